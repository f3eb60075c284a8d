"""How an agent's CLI is run headless as a teammate, and what its event stream means.

An agent that can be a teammate has a `launch` module in its package, with a `LAUNCHER`.
"""

import importlib
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

Event = dict[str, Any]

# Tools are named as in an agent file, which is Claude Code's format.
EDIT_TOOLS = frozenset({"Write", "Edit", "MultiEdit", "NotebookEdit"})
SHELL_TOOL = "Bash"

# These change what belongs to the user: the stash, branches, settings and remotes.
FORBIDDEN_COMMANDS = tuple(
    f"git {words}"
    for words in ("stash", "checkout -b", "checkout -B", "switch", "config", "push", "worktree")
)
# In the user's own directory these would also move HEAD, stage files or discard uncommitted work.
FORBIDDEN_IN_PLACE = tuple(
    f"git {word}"
    for word in (
        *("add", "am", "checkout", "cherry-pick", "clean", "commit", "merge", "mv", "pull"),
        *("rebase", "reset", "restore", "revert", "rm"),
    )
)


@dataclass(frozen=True)
class Permissions:
    mode: str  # default, acceptEdits or bypassPermissions
    tools: Sequence[str] | None  # None means all
    allow: Sequence[str]
    forbid: Sequence[str] = ()
    only_edits: Sequence[str] = ()  # globs; where there are any, other edits are denied

    def tool_names(self) -> set[str] | None:
        """Return the tools without their argument patterns, as in `Bash(git:*)`."""
        return None if self.tools is None else {tool.partition("(")[0] for tool in self.tools}

    def has_tool(self, *names: str) -> bool:
        offered = self.tool_names()
        return offered is None or not offered.isdisjoint(names)

    def allowed_commands(self) -> list[str]:
        """The CLIs judge each part of `cd web && npm test` by itself."""
        parts = (part for command in self.allow for part in (command, *command.split(" && ")))
        return list(dict.fromkeys(part.strip() for part in parts if part.strip()))


@dataclass(frozen=True)
class Assignment:
    prompt: str
    model: str | None
    permissions: Permissions
    env: Mapping[str, str]
    scratch: Path  # for files that the CLI reads; removed afterwards


class Command(NamedTuple):
    arguments: list[str]
    stdin: str


class ToolUse(NamedTuple):
    name: str
    path: str | None = None


@dataclass
class Turn(ABC):
    """What one run of a CLI has reported so far."""

    session_id: str | None = None
    succeeded: bool | None = None  # None until the result event
    error: str | None = None
    report: str = ""
    tokens: int | None = None
    cost_usd: float | None = None
    denied: list[str] = field(default_factory=list)
    edited: list[str] = field(default_factory=list)  # absolute, or relative to where it runs

    @abstractmethod
    def read(self, event: Event) -> list[ToolUse]:
        """Take in the next event, and return the tool calls that it announces."""


class Launcher(ABC):
    login_hint: str
    reports_cost: bool = False
    own_models: re.Pattern[str]
    nesting_marks: re.Pattern[str]  # variables that the CLI sets for its own children
    session_variable: str | None = None  # the one among them that names its session
    project_files: tuple[str, ...] = ()  # what it reads in a project, and git may ignore

    @abstractmethod
    def command(self, assignment: Assignment) -> Command: ...

    @abstractmethod
    def new_turn(self) -> Turn: ...

    def unenforced(self, permissions: Permissions) -> list[str]:
        """Say which of these permissions the CLI cannot hold a teammate to."""
        return []


def launcher_for(agent: str) -> Launcher:
    module = importlib.import_module(f"openharness_agents.{agent.replace('-', '_')}.launcher")
    launcher: Launcher = module.LAUNCHER
    return launcher


def describe_call(tool: str, target: object) -> str:
    return f"{tool}: {target}" if target else tool
