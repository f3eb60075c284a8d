"""How an agent's CLI is run headless as a teammate.

An agent that can be a teammate has a `launcher` module in its folder, with a `LAUNCHER`.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from openharness_agents import AGENTS
from openharness_agents.contract.permissions import Permissions
from openharness_agents.contract.progress import Progress


@dataclass(frozen=True)
class Assignment:
    prompt: str
    model: str | None
    permissions: Permissions
    env: Mapping[str, str]
    scratch: Path  # for files that the CLI reads; removed afterwards
    directory: Path  # where it works


class Command(NamedTuple):
    arguments: list[str]
    stdin: str
    env: Mapping[str, str] = {}  # on top of the assignment's


class Launcher(ABC):
    progress: type[Progress]
    login_hint: str
    reports_cost: bool = False
    own_models: re.Pattern[str]
    nesting_marks: re.Pattern[str]  # variables that the CLI sets for its own children
    session_variable: str | None = None  # the one among them that names its session
    project_files: tuple[str, ...] = ()  # what it reads in a project, and git may ignore

    @abstractmethod
    def command(self, assignment: Assignment) -> Command: ...

    def unenforced(self, permissions: Permissions) -> list[str]:
        """Say which of these permissions the CLI cannot hold a teammate to."""
        return []


def launchers() -> dict[str, Launcher]:
    """By the name of each agent that can be a teammate."""
    return {name: agent.launcher for name, agent in AGENTS.items() if agent.has("launcher")}
