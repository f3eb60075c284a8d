"""What the daemon needs to know about an agent."""

import enum
import importlib.util
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from openharness_agents.contract.entry import LANDMARKS
from openharness_agents.contract.reader import Landmarks, Origin, Reader
from openharness_agents.sources import scan

if TYPE_CHECKING:
    import psutil

    from openharness_agents.contract.launcher import Launcher


class Kind(enum.Enum):
    FOLDER = enum.auto()
    SESSION_FILE = enum.auto()
    SIDE_FILE = enum.auto()


class SideFacts(NamedTuple):
    """What an agent keeps about its sessions outside their files."""

    titles: Mapping[str, str] = {}
    """By session id."""
    directories: Mapping[str, str] = {}
    """The project's directory, by `Origin.folder`."""


class Unsupported(ValueError):
    """The agent's folder lacks the optional part that is needed."""


class Agent:
    """An agent with a file per session supplies a `reader`.

    One that keeps many sessions in a database overrides `read`, `peek` and `landmarks` instead.
    """

    name: str
    aliases: tuple[str, ...] = ()
    label: str
    command: str
    top_names: tuple[str, ...]
    """The entries of the root that matter. Nothing else there is listed or watched."""
    matched_by: str
    reader: type[Reader]
    boilerplate: re.Pattern[str] | None = None
    """Injected passages inside otherwise searchable text."""
    project_settings: tuple[str, ...] = ()
    """The files in a project that can give the agent hooks or MCP servers."""
    ancestor_settings: tuple[str, ...] = ()
    """Those that it also loads from every folder above the project."""
    repository_settings: tuple[str, ...] = ()
    """Those that it also loads from the top of the repository and of its main checkout."""
    project_skills: tuple[str, ...] = ()
    model_aliases: tuple[str, ...] = ()
    """Model names that only this agent takes."""
    routine_model = "inherit"
    """The model for repetitive work."""

    def has(self, part: str) -> bool:
        """Whether its folder has this optional module: `launcher` or `registration`."""
        return importlib.util.find_spec(f"{self.__module__}.{part}") is not None

    @property
    def launcher(self) -> "Launcher":
        launcher: Launcher = self._part("launcher", "cannot be a teammate")
        return launcher

    @property
    def registration(self) -> Any:
        return self._part("registration", "cannot be set up to use the MCP server")

    def _part(self, part: str, lack: str) -> Any:
        if not self.has(part):
            raise Unsupported(f"{self.label} {lack}: OpenHarness has no {part} for it")
        return getattr(importlib.import_module(f"{self.__module__}.{part}"), part.upper())

    def kind_of(self, parts: tuple[str, ...]) -> Kind | None:
        """What the path below the root would be. Its depth limit also ends symlink loops."""
        raise NotImplementedError

    def resume_command(self, session_id: str) -> list[str]:
        return [self.command, "--resume", session_id]

    def read(self, path: str, checkpoint: bytes | None, budget: int | None) -> scan.Reading:
        return scan.read(self.reader, path, checkpoint, budget)

    def peek(self, path: str) -> Origin | None:
        return scan.peek(self.reader(path))

    def landmarks(self, path: str, session_id: str) -> tuple[Landmarks, int]:
        return scan.landmarks(self.reader(path, LANDMARKS))

    def read_side_file(self, path: str) -> SideFacts:
        return SideFacts()

    def folder_stands_for(self, folder: str, directory: str) -> bool:
        """Whether the agent would keep that directory's sessions in a folder of this name."""
        return False

    def sessions_in_use(self, process: "psutil.Process", root: str) -> list[str] | None:
        """The ids that one of the agent's processes works on; None where it does not show."""
        return None
