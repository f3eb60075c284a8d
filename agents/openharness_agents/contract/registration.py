"""What an agent's settings must say for it to use OpenHarness.

A registration only declares files and entries. The client writes them and takes them out again.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol

SERVER = "openharness"
"""The name of the MCP server, and of its command."""
TOOLS = ("get_agent_sessions", "get_agent_session", "get_session_outline", "search_sessions")

Keys = tuple[str, ...]
"""The way to a value in a settings file."""
Item = tuple[Keys, str]
"""A list, and one of its items."""
Syntax = Literal["json", "jsonc", "toml"]


@dataclass(frozen=True)
class Offer:
    """What `init` has for one agent. A project's files travel, so they get no full path."""

    home: Path
    """The agent's own folder."""
    project: Path | None
    """The project to register in, or None for the user's own settings."""
    server: str
    """The command of the MCP server, which takes no arguments."""
    env: Mapping[str, str]
    """The variables that the server needs."""
    ohctl: str
    readable: Sequence[tuple[Path, str]] = ()
    """The session folders that the agent may read, each as a root and a pattern below it."""

    def entry(self) -> dict[str, Any]:
        """The server, as most agents spell it."""
        return {"command": self.server, "args": [], **({"env": self.env} if self.env else {})}


@dataclass(frozen=True)
class SettingsFile:
    """Our entries in a file of the agent's."""

    path: Path
    syntax: Syntax
    purpose: str
    server_keys: Keys = ()
    server: dict[str, Any] | None = None
    items: Sequence[Item] = ()
    locked: bool = False
    """Whether the agent makes a folder `<path>.lock` while it writes the file."""
    limits: Collection[str] = ()
    """The server's keys that say what it may do. A value of the user's there stands."""


class WholeFile(NamedTuple):
    """A file that is ours alone."""

    path: Path
    text: str
    purpose: str


class Obstacle(NamedTuple):
    """A choice of the user's that keeps our entries from working. We only point it out."""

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


class Registration:
    session_folders: tuple[str, ...] = ()
    """Below its root; a `*` stands for any one folder."""
    grant_terms: str
    """What `init --allow-read` comes to in this agent, for the user to decide on."""

    def server_file(self, offer: Offer) -> SettingsFile:
        """The file that names the server."""
        raise NotImplementedError

    def other_files(self, offer: Offer) -> Iterable[SettingsFile | WholeFile]:
        return ()

    def folders(self, offer: Offer) -> Iterable[Path]:
        """Those that must exist."""
        return ()

    def obstacles(self, offer: Offer, parse: Parse) -> Iterable[Obstacle]:
        return ()

    def server_environment(self, entry: dict[str, Any], env: dict[str, str]) -> dict[str, str]:
        """What the server gets when the agent runs with `env`."""
        return {**env, **entry.get("env", {})}
