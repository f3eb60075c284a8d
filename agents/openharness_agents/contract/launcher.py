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
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from openharness_agents import AGENTS
from openharness_agents.contract import hook
from openharness_agents.contract.commands import prefix_pattern
from openharness_agents.contract.permissions import Loophole, Permissions, glob_pattern
from openharness_agents.contract.progress import Progress

_NEVER_EDITED = [r"\.\.(/|$)", r"(.*/)?\.git(/|$)"]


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

    def hook_command(self, harmless_tools: str, sandboxed: bool = False) -> str:
        """A shell command that judges a tool call; see `hook`. The tools are a pattern."""
        permissions = self.permissions
        any_command = permissions.has_whole_shell and (permissions.bypasses or sandboxed)
        called, excepted = (
            _either(re.escape(name).replace(r"\*", ".*") + "(__.*)?" for name in names)
            for names in permissions.mcp_tools()
        )
        if permissions.bypasses and permissions.tools is None:
            called = ".*"
        protected = [f"{glob_pattern(glob)}(/|$)" for glob in permissions.protected()]
        rules = hook.Rules(
            directory=str(self.directory),
            editable=_either(map(glob_pattern, permissions.editable())),
            protected=_either(protected + ([] if permissions.bypasses else _NEVER_EDITED)),
            allowed=None if any_command else permissions.allowed_prefixes(),
            forbidden=_either(map(prefix_pattern, permissions.forbidden_prefixes())),
            tools=f"(?!({excepted})$)({harmless_tools}|{called})",
            may_read=permissions.has_tool("Read", "Grep", "Glob", "Bash"),
        )
        folder = self._hook_folder
        folder.mkdir(exist_ok=True)
        (folder / hook.RULES_FILE).write_text(json.dumps(rules._asdict()), encoding="utf-8")
        # To a CLI any other failure of a hook means "go on".
        words = [sys.executable, "-I", "-S", hook.__file__, str(folder)]
        return f"{shlex.join(words)} || exit 2"

    def stray_links(self) -> Iterator[str]:
        """For a CLI that judges a file by its name: the symlinks not to edit through."""
        directory, is_free = self.directory.resolve(), self.permissions.edits_freely
        for parent, folders, files in os.walk(directory) if self.permissions.editable() else ():
            for path in (os.path.join(parent, name) for name in (*folders, *files)):
                if not os.path.islink(path):
                    continue
                if not (is_free and os.path.realpath(path).startswith(f"{directory}/")):
                    yield os.path.relpath(path, directory)
            folders[:] = set(folders) - {".git", "node_modules"}

    def hook_never_ran(self) -> bool:
        """Whether the CLI was given the hook and did not call it once."""
        return self._hook_folder.exists() and not (self._hook_folder / hook.REFUSALS_FILE).exists()

    def refusals(self) -> list[str]:
        """The calls that the hook refused, which a CLI may leave out of its events."""
        path = self._hook_folder / hook.REFUSALS_FILE
        return path.read_text(encoding="utf-8").splitlines() if path.exists() else []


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
