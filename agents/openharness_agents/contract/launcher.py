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
from openharness_agents.contract import globs, hook
from openharness_agents.contract.commands import prefix_pattern
from openharness_agents.contract.permissions import Loophole, Permissions
from openharness_agents.contract.progress import Progress

_OUTSIDE = "/.*"
_GIT = "**/.git"


@dataclass(frozen=True)
class Assignment:
    prompt: str
    model: str | None
    permissions: Permissions
    env: Mapping[str, str]
    scratch: Path  # for files that the CLI reads; removed afterwards
    directory: Path  # where it works
    project: Path  # the user's own directory, of which `directory` may be a copy
    key: str = field(default_factory=lambda: secrets.token_hex(4))  # a fallback shares `scratch`

    @property
    def _hook_folder(self) -> Path:
        return self.scratch / f"hook-{self.key}"

    def editable(self) -> list[str]:
        """Regular expressions for the files that it may edit, as `hook.Rules` names them."""
        return self._regexes(self.permissions.editable())

    def protected(self) -> list[str]:
        """The same for the files that it may not edit, whatever `editable` says."""
        written = self.permissions.protected()
        # One slash starts at the project, but whoever writes /home/me/app/secrets means the root.
        written += [f"/{glob}" for glob in written if re.match("/[^/]", glob)]
        written += [f"{glob}/**" for glob in written if re.search(r"[*?][^/]*(?<!\*\*)$", glob)]
        if not self.permissions.bypasses:
            return [*self._regexes([*written, _GIT]), _OUTSIDE]
        if self.project.resolve() == self.directory.resolve():
            return self._regexes(written)
        return [*self._regexes(written), re.escape(str(repository_of(self.project))) + _OUTSIDE]

    def globs_inside(self, glob: str) -> list[str]:
        """What an absolute glob covers in the user's project, as globs from the directory."""
        folders = {str(self.project), str(self.directory.resolve())}
        found = (globs.below(path, folder) for path in self._absolute(glob) for folder in folders)
        return sorted({rest for rests in found for rest in rests})

    def _absolute(self, glob: str) -> list[str]:
        """As it is written and with its symlinks followed. There is none for a relative glob."""
        starts = {"//": "/", "~/": f"{self.env.get('HOME', '')}/", "../": f"{self.project.parent}/"}
        paths = [starts[start] + glob[len(start) :] for start in starts if glob.startswith(start)]
        return sorted({*paths, *map(os.path.realpath, paths)})

    def _regexes(self, written: list[str]) -> list[str]:
        found: list[str] = []
        for glob in written:
            absolute = self._absolute(glob)
            for relative in self.globs_inside(glob) if absolute else [glob]:
                found += globs.regexes(relative)
            found += [f"/{regex}" for path in absolute for regex in globs.regexes(path)]
        return list(dict.fromkeys(found))

    def hook_command(
        self, harmless_tools: str, cli_limits_commands: bool = False, is_backed: bool = False
    ) -> str:
        """A shell command that judges a tool call; see `hook`. The tools are a pattern.

        Where the CLI has a sandbox or rules of its own, a whole shell is left to those. A hook
        `is_backed` if the CLI reports each refusal itself, and its rules hold without the hook.
        """
        permissions = self.permissions
        any_command = permissions.has_whole_shell and (permissions.bypasses or cli_limits_commands)
        called, excepted = (
            _either(re.escape(name).replace(r"\*", ".*") + "(__.*)?" for name in names)
            for names in permissions.mcp_tools()
        )
        if permissions.bypasses and permissions.tools is None:
            called = ".*"
        rules = hook.Rules(
            directory=str(self.directory.resolve()),
            editable=_either(self.editable()),
            protected=_either(self.protected()),
            allowed=None if any_command else permissions.allowed_prefixes(),
            forbidden=_either(map(prefix_pattern, permissions.forbidden_prefixes())),
            tools=f"(?!({excepted})$)({harmless_tools}|{called})",
            may_read=permissions.has_tool("Read", "Grep", "Glob", "Bash"),
            lists_refusals=not is_backed,
        )
        folder = self._hook_folder
        folder.mkdir(exist_ok=True)
        (folder / hook.RULES_FILE).write_text(json.dumps(rules._asdict()), encoding="utf-8")
        if is_backed and not permissions.bypasses:
            (folder / hook.REFUSALS_FILE).touch()
        # To a CLI any other failure of a hook means "go on".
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


def _either(patterns: Iterable[str]) -> str:
    return "|".join(patterns) or "(?!)"


class Command(NamedTuple):
    arguments: list[str]
    stdin: str
    env: Mapping[str, str] = {}  # on top of the assignment's
    session_id: str | None = None  # for a CLI that is told it, and would name it only at the end


class Launcher(ABC):
    progress: type[Progress]
    login_hint: str
    own_models: re.Pattern[str]
    nesting_marks: re.Pattern[str]  # variables that the CLI sets for its own children
    project_files: tuple[str, ...] = ()  # what it reads in a project, and git may ignore

    @abstractmethod
    def command(self, assignment: Assignment) -> Command: ...

    def loopholes(self, permissions: Permissions) -> list[Loophole]:
        """What the CLI, as `command` starts it, lets a teammate do beyond these permissions."""
        return [Loophole.PATTERNS] if permissions.other_patterns() else []


def launchers() -> dict[str, Launcher]:
    """By the name of each agent that can be a teammate."""
    return {name: agent.launcher for name, agent in AGENTS.items() if agent.has("launcher")}
