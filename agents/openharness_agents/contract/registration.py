"""What set-up needs to know about an agent."""

import shutil
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path

from openharness_agents import home_of
from openharness_client.setup.findings import Finding
from openharness_client.setup.own_files import WholeFile
from openharness_client.setup.settings import Settings


class Agent(ABC):
    name: str
    aliases: tuple[str, ...]
    title: str
    command: str
    session_folders: tuple[str, ...]
    """Below its root; a `*` stands for any one folder."""
    grant_terms: str
    """What reading the session folders comes to in this agent, for the user to decide on."""

    @property
    def root(self) -> Path:
        return Path(home_of(self.name))

    def is_installed(self) -> bool:
        return bool(shutil.which(self.command)) or self.root.is_dir()

    @abstractmethod
    def registration(self, project: Path | None) -> Settings:
        """The file that names the server."""

    def plan(
        self, project: Path | None, readable: Sequence["Folder"]
    ) -> list[Settings | WholeFile]:
        """Everything that it needs, with a grant to read these folders."""
        return [self.registration(project)]

    def folders_to_read(self, agents: Sequence["Agent"]) -> list["Folder"]:
        """The session folders that a grant to this agent has to name."""
        return []

    def folders_to_create(self, readable: Sequence["Folder"]) -> list[Path]:
        return []

    def obstacles(self, project: Path | None) -> list[Finding]:
        """Choices of the user's that keep the registration from working. We leave them be."""
        return []

    def server_environment(self, entry: dict[str, object], env: dict[str, str]) -> dict[str, str]:
        """The part of its own environment that it passes to a server."""
        return env


Folder = tuple[Path, str]
"""An agent's root, and one of its `session_folders`."""


def below_home(path: Path) -> Path | None:
    return path.relative_to(Path.home()) if path.is_relative_to(Path.home()) else None
