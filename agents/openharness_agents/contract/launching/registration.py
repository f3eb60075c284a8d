"""What an agent's settings must say for it to use OpenHarness.

A registration only declares files and entries. The client writes them and takes them out again.
"""

import json
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol

from openharness_agents.contract.launching.notes import (
    EDIT,
    START,
    TIMEOUT_SECONDS,
    Notes,
    command_line,
)

SERVER = "openharness"
"""The name of the MCP server, and of its command."""
TOOLS = ("get_agent_sessions", "get_agent_session", "get_session_outline", "search_sessions")
REGISTERS_SERVER = "registers the MCP server"
ALLOWS_READING = "allows `ohctl brief`, `show`, `recall` and `recap`"
KEEPS_HISTORY = "keeps old sessions"
ADDS_HOOKS = "adds the hooks for notes"

Keys = tuple[str, ...]
"""The keys that lead to a value in a settings file."""
Item = tuple[Keys, str | dict[str, Any]]
"""The keys of a list, and one of its items."""
Syntax = Literal["json", "jsonc", "jsonc-trailing-commas", "toml"]


@dataclass(frozen=True)
class SetupOptions:
    """What `init` is to set up for one agent. A project's files are shared and get no full path."""

    home: Path
    """The agent's own folder."""
    project: Path | None
    """The project to register in, or None for the user's own settings."""
    server: str
    """The command of the MCP server, which takes no arguments."""
    env: Mapping[str, str]
    """The variables that the server needs."""
    ohctl: str
    allowed: Sequence[str] = ()
    """The beginnings of the shell commands that the agent may run unasked."""
    keep_history: bool = False
    """Whether the agent is to stop deleting old sessions."""
    hook: str = ""
    """The start of the shell command that prints a note, if the agent is to get notes."""

    def entry(self) -> dict[str, Any]:
        """The server's entry, in the form that most agents use."""
        return {"command": self.server, "args": [], **({"env": self.env} if self.env else {})}

    def folder(self, in_project: str) -> Path:
        """The folder of the settings: this one in the project, or else the agent's own."""
        return self.project / in_project if self.project else self.home

    def project_and_parents(self) -> list[str]:
        """The folders whose trust may cover the project, the nearest first."""
        return [str(at) for at in (self.project, *self.project.parents)] if self.project else []


@dataclass(frozen=True)
class SettingsFile:
    """Our entries in one of the agent's settings files."""

    path: Path
    syntax: Syntax
    purpose: str
    server_keys: Keys = ()
    server: dict[str, Any] | None = None
    items: Sequence[Item] = ()
    values: Mapping[Keys, object] = field(default_factory=dict)
    """Single settings. The user's earlier value is restored when ours is removed."""
    item_patterns: Mapping[Keys, str] = field(default_factory=dict)
    """For each list, a regular expression for the items that any installation of ours put there."""
    locked: bool = False
    """Whether the agent makes a folder `<path>.lock` while it writes the file."""
    limits: Collection[str] = ()
    """The keys that say what the server may do. A value that the user gave one is kept."""


class WholeFile(NamedTuple):
    """A file that is ours alone."""

    path: Path
    text: str
    purpose: str


class Obstacle(NamedTuple):
    """A setting of the user's that keeps our entries from working. We only point it out."""

    path: Path
    message: str
    fix: str


class Parsed(Protocol):
    """A settings file as it is on disk."""

    @property
    def text(self) -> str: ...

    def get(self, keys: Keys, kind: type = object) -> Any: ...

    def has_comments(self) -> bool: ...


Parse = Callable[[SettingsFile], Parsed]


def purpose(*parts: object) -> str:
    """Joins the phrases that say what a file's entries do, and skips the false values."""
    return "; ".join(str(part) for part in parts if part)


def hook_items(notes: Notes, options: SetupOptions) -> list[Item]:
    return [(("hooks", event), entry) for event, entry in notes.entries(options.hook).items()]


def hook_patterns(notes: Notes) -> dict[Keys, str]:
    """Regular expressions for our hooks, whichever installation wrote them."""
    pattern = rf".*ohctl\S* hook \S+ ({START}|{EDIT}) 2>/dev/null .*"
    return {("hooks", event): pattern for event in (notes.start_event, notes.edit_event)}


def hook_script(path: Path, options: SetupOptions, adapter: Path) -> WholeFile:
    """The file for an agent whose hooks are JavaScript. `adapter` calls `ask` of `notes.js`."""
    commands = {moment: command_line(options.hook, moment) for moment in (START, EDIT)}
    head = (
        "// Written by `openharness init --hooks`.\n"
        f"const COMMANDS = {json.dumps(commands, indent=2)}\n"
        f"const TIMEOUT_MS = {TIMEOUT_SECONDS * 1000}\n"
    )
    parts = (file.read_text("utf-8") for file in (Path(__file__).with_name("notes.js"), adapter))
    return WholeFile(path, "\n".join([head, *parts]), ADDS_HOOKS)


def hooks_switched_off(path: Path, fix: str = "delete `disableAllHooks`") -> Obstacle:
    return Obstacle(path, "hooks are switched off, so it gets no notes", fix)


def server_switched_off(path: Path, fix: str) -> Obstacle:
    return Obstacle(path, "the server is switched off", fix)


def server_excluded(path: Path) -> Obstacle:
    fix = f"add `{SERVER}` to `mcp.allowed`, or take it out of `mcp.excluded`"
    return Obstacle(path, "`mcp` shuts the server out", fix)


def project_not_trusted(path: Path, label: str, command: str) -> Obstacle:
    message = f"{label} reads this file only in a project that you trust"
    return Obstacle(path, message, f"start `{command}` there once and answer its question")


class Registration:
    ages_by_file_time = False
    """Whether the agent's cleanup goes by a file's last change, and not by the last message."""

    def server_file(self, options: SetupOptions) -> SettingsFile:
        """The file that names the server."""
        raise NotImplementedError

    def other_files(self, options: SetupOptions) -> Iterable[SettingsFile | WholeFile]:
        return ()

    def days_kept(self, options: SetupOptions, parse: Parse) -> float | None:
        """After how many days the agent deletes a session, as it is set now. None means never."""
        return None

    def obstacles(self, options: SetupOptions, parse: Parse) -> Iterable[Obstacle]:
        return ()

    def server_environment(self, entry: dict[str, Any], env: dict[str, str]) -> dict[str, str]:
        """The variables that the server gets when the agent runs with `env`."""
        return {**env, **entry.get("env", {})}
