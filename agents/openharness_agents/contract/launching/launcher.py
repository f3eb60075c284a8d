"""How an agent's CLI is run headless as a teammate.

An agent that can be a teammate has a `launcher` module in its folder, with a `LAUNCHER`.
"""

import json
import os
import re
import secrets
import shlex
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from openharness_agents import AGENTS
from openharness_agents.contract.launching import globs, hook
from openharness_agents.contract.launching.commands import prefix_pattern
from openharness_agents.contract.launching.permissions import Loophole, Permissions
from openharness_agents.contract.launching.progress import Progress

_OUTSIDE = "/.*"
_GIT = "**/.git"
_PATH_RULE = re.compile(r"((?:read|edit|write)\w*)\((.+)\)", re.IGNORECASE)


@dataclass(frozen=True)
class Assignment:
    """All that a launcher needs in order to start one teammate."""

    prompt: str
    model: str | None
    permissions: Permissions
    env: Mapping[str, str]
    scratch: Path
    """A folder for files that the CLI reads. It is removed afterwards."""
    directory: Path
    """The teammate's working directory."""
    project: Path
    """The user's own directory, of which `directory` may be a copy."""
    key: str = field(default_factory=lambda: secrets.token_hex(4))
    """Tells this launch's files from those of a fallback, which shares `scratch`."""

    @property
    def _hook_folder(self) -> Path:
        return self.scratch / f"hook-{self.key}"

    def model_option(self) -> list[str]:
        return ["--model", self.model] if self.model else []

    def editable(self) -> list[str]:
        """Regular expressions for the files that may be edited, in the form of `hook.Rules`."""
        return self._regexes(self.permissions.editable())

    def protected(self) -> list[str]:
        """Regular expressions for the files that may not be edited, whatever `editable` says."""
        written = _widened(self.permissions.protected())
        if not self.permissions.bypasses:
            return [*self._regexes([*written, _GIT]), _OUTSIDE]
        if self.project.resolve() == self.directory.resolve():
            return self._regexes(written)
        return [*self._regexes(written), re.escape(str(repository_of(self.project))) + _OUTSIDE]

    def unreadable(self) -> list[str]:
        """Regular expressions for the files that may not be read."""
        return self._regexes(_widened(self.permissions.unreadable()))

    def rules_for_the_copy(self, rules: Iterable[str]) -> list[str]:
        """For each rule such as `Read(//home/me/app/.env)`, the same rule for the copy."""
        if self.directory == self.project:
            return []
        found = filter(None, map(_PATH_RULE.fullmatch, rules))
        return [f"{rule[1]}(./{glob})" for rule in found for glob in self._globs_inside(rule[2])]

    def _globs_inside(self, glob: str) -> list[str]:
        """What an absolute glob covers in the user's project, as globs from the directory."""
        folders = {str(self.project), str(self.directory.resolve())}
        found = (globs.below(path, folder) for path in self._absolute(glob) for folder in folders)
        return sorted({rest for rests in found for rest in rests})

    def _absolute(self, glob: str) -> list[str]:
        """An absolute glob as written and with symlinks followed. A relative glob gives []."""
        starts = {"//": "/", "~/": f"{self.env.get('HOME', '')}/", "../": f"{self.project.parent}/"}
        paths = [starts[start] + glob[len(start) :] for start in starts if glob.startswith(start)]
        return sorted({*paths, *map(os.path.realpath, paths)})

    def _regexes(self, written: list[str]) -> list[str]:
        found: list[str] = []
        for glob in written:
            absolute = self._absolute(glob)
            for relative in self._globs_inside(glob) if absolute else [glob]:
                found += globs.regexes(relative)
            found += [f"/{regex}" for path in absolute for regex in globs.regexes(path)]
        return list(dict.fromkeys(found))

    def hook_command(
        self, harmless_tools: str, cli_limits_commands: bool = False, cli_has_rules: bool = False
    ) -> str:
        """Writes the rules for `hook`, and returns the shell command that judges one tool call.

        `harmless_tools` is a regular expression for the tools that may take any arguments.
        With `cli_limits_commands`, a teammate that has the whole shell is left to the CLI's own
        sandbox or rules. With `cli_has_rules`, the CLI reports each refusal itself, and its own
        rules hold even if the hook never runs.
        """
        permissions = self.permissions
        any_command = permissions.has_whole_shell and (permissions.bypasses or cli_limits_commands)
        allowed = _mcp_regex(permissions.allowed_mcp_tools())
        denied = _mcp_regex(permissions.denied_mcp_tools())
        if permissions.gets_every_tool:
            allowed = ".*"
        rules = hook.Rules(
            directory=str(self.directory.resolve()),
            editable=_either(self.editable()),
            protected=_either(self.protected()),
            unreadable=_either(self.unreadable()),
            allowed=None if any_command else permissions.allowed_prefixes(),
            forbidden=_either(map(prefix_pattern, permissions.forbidden_prefixes())),
            tools=f"(?!({denied})$)({harmless_tools}|{allowed})",
            may_read=permissions.has_tool("Read", "Grep", "Glob", "Bash"),
            lists_refusals=not cli_has_rules,
        )
        folder = self._hook_folder
        folder.mkdir(exist_ok=True)
        (folder / hook.RULES_FILE).write_text(json.dumps(rules._asdict()), encoding="utf-8")
        if cli_has_rules and not permissions.bypasses:
            (folder / hook.REFUSALS_FILE).touch()
        # A CLI goes on after any exit code but 2, so a crash of the hook must give 2 as well.
        words = [sys.executable, "-I", "-S", hook.__file__, str(folder)]
        return f"{shlex.join(words)} || exit 2"

    def hook_never_ran(self) -> bool:
        """Whether the CLI needed the hook and did not call it once."""
        return self._hook_folder.exists() and not (self._hook_folder / hook.REFUSALS_FILE).exists()

    def refusals(self) -> list[str]:
        """The calls that the hook refused, which a CLI may leave out of its events."""
        path = self._hook_folder / hook.REFUSALS_FILE
        return path.read_text(encoding="utf-8").splitlines() if path.exists() else []


def repository_of(directory: Path) -> Path:
    """The top of the checkout around a directory, or outside git the directory itself."""
    folders = (directory, *directory.parents)
    return next((at for at in folders if os.path.exists(at / ".git")), directory)


def _widened(denied: list[str]) -> list[str]:
    """Adds the other readings of globs that deny, since it is safer to deny too much."""
    # One slash starts at the project, but whoever writes /home/me/app/secrets means the root.
    denied = denied + [f"/{glob}" for glob in denied if re.match("/[^/]", glob)]
    # A last name with a wildcard may be a folder's as well as a file's.
    return denied + [f"{glob}/**" for glob in denied if re.search(r"[*?][^/]*(?<!\*\*)$", glob)]


def _mcp_regex(names: Iterable[str]) -> str:
    return _either(re.escape(name).replace(r"\*", ".*") + "(__.*)?" for name in names)


def _either(patterns: Iterable[str]) -> str:
    return "|".join(patterns) or hook.NOTHING


class Command(NamedTuple):
    arguments: list[str]
    stdin: str
    env: Mapping[str, str] = {}
    """Variables to add to those of the assignment."""
    session_id: str | None = None
    """The id that the CLI is told to use, if it would report its own only at the end."""


class Launcher(ABC):
    progress: type[Progress]
    login_hint: str
    own_models: re.Pattern[str]
    """Matches the names of the models that belong to this agent."""
    child_env_vars: re.Pattern[str]
    """Matches the variables that the CLI sets for its child processes."""

    @abstractmethod
    def command(self, assignment: Assignment) -> Command: ...

    def loopholes(self, permissions: Permissions) -> list[Loophole]:
        """What the CLI, as `command` starts it, lets a teammate do beyond these permissions."""
        found = [Loophole.PATTERNS] if permissions.other_patterns() else []
        return [*found, Loophole.INDIRECT_READS] if permissions.unreadable() else found


def launchers() -> dict[str, Launcher]:
    """The launcher of each agent that can be a teammate, by the agent's name."""
    return {name: agent.launcher for name, agent in AGENTS.items() if agent.has("launcher")}
