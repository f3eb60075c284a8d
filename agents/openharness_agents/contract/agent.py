"""The plain facts about an agent, and the way to the other modules in its folder.

Commands that must start quickly import this and each agent's `__init__`, so both stay light.
"""

from __future__ import annotations

import importlib
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import psutil

    from openharness_agents.contract.launching.launcher import Launcher
    from openharness_agents.contract.launching.registration import Registration
    from openharness_agents.contract.reading.source import Source
    from openharness_agents.contract.reading.state import State

    InUse = dict[str, State | None]
    """The ids of the sessions that a process works on, each with its state if that is known."""


class Unsupported(ValueError):
    """The agent's folder lacks the optional part that is needed."""


class Agent:
    name: str
    aliases: tuple[str, ...] = ()
    label: str
    command: str
    programs: tuple[str, ...] = ()
    """Other paths by which its program or its script is run. `*` matches slashes too."""
    matched_by = "workspace-field"
    """What ties its sessions to a project, as `matchedBy` reports it."""
    tested_version = ""
    """The version that the tests run. This and `lacks` go into the manual."""
    lacks: tuple[str, ...] = ()
    """A sentence for each thing that it cannot do, or that its files do not tell."""
    colour = "none"
    """The colour of its name in tables, as a rich style."""
    resume_word = "--resume"
    """The option or subcommand before the id of a session to resume."""
    session_variable = ""
    """The variable that tells its commands and MCP servers which session started them."""
    directory_variable = ""
    """The variable that tells its MCP servers the project's directory."""
    reads_anywhere = False
    """Whether it may run a command that reads outside the project, without a grant."""
    uses_login_shell = False
    """Whether it runs commands in a login shell, whose PATH may be another than its own."""
    asks_about_outside_paths = False
    """Whether it asks before any command that takes an outside path from a tool's result."""
    hides_text_results = False
    """Whether its model sees only the structured content of an MCP result."""
    project_files: tuple[str, ...] = ()
    """The instructions and settings that it reads in a project, and that git may ignore."""
    project_settings: tuple[str, ...] = ()
    """The files in a project that can give the agent hooks or MCP servers. `*` is a wildcard."""
    ancestor_settings: tuple[str, ...] = ()
    """The settings files that it also loads from every folder above the project."""
    repository_settings: tuple[str, ...] = ()
    """The files that it also loads from the top of the repository and of its main checkout."""
    project_skills: tuple[str, ...] = ()
    model_aliases: tuple[str, ...] = ()
    """Model names that only this agent takes."""
    routine_model = "inherit"
    """The model for repetitive work."""
    _source: Source | None = None

    @property
    def a_label(self) -> str:
        """The label with "a" or "an" before it."""
        return f"{'an' if self.label[0] in 'AEIOU' else 'a'} {self.label}"

    @property
    def source(self) -> Source:
        self._source = self._source or importlib.import_module(f"{self.__module__}.source").SOURCE
        return self._source

    @property
    def launcher(self) -> Launcher:
        launcher: Launcher = self._part("launcher", "cannot be a teammate")
        return launcher

    @property
    def registration(self) -> Registration:
        registration: Registration = self._part("registration", "cannot use the MCP server")
        return registration

    def has(self, part: str) -> bool:
        """Whether its folder has this optional module: `launcher`, `registration` or `notes`."""
        from importlib.util import find_spec

        return find_spec(f"{self.__module__}.{part}") is not None

    def is_home(self, root: str) -> bool:
        """Whether the root also holds its settings. Override it if the path does not tell."""
        return True

    def resume_command(self, session_id: str) -> list[str]:
        return [self.command, self.resume_word, session_id]

    def resume_elsewhere_command(self, session_id: str, path: str) -> list[str]:
        """The command that resumes a session whose own directory is gone."""
        return self.resume_command(session_id)

    def handoff_command(
        self, prompt: str, allowed: list[str], extra: list[str], scratch: str
    ) -> list[str]:
        """The command that starts it, interactive, with a first prompt and the user's `extra`.

        For this launch it may run the shell commands that begin as `allowed` without asking.
        A file that says so goes into the folder `scratch`.
        """
        raise Unsupported(f"{self.label} cannot be started with a first prompt")

    def own_session(self, env: Mapping[str, str], meta: Mapping[str, object]) -> str | None:
        """The id of the session that started this process, or sent an MCP call with this `meta`."""
        return env.get(self.session_variable) or None

    def sessions_in_use(self, process: psutil.Process, root: str) -> InUse | None:
        """With None, the process is taken to have the newest session of its directory."""
        return None

    def _part(self, part: str, lack: str) -> Any:
        if not self.has(part):
            raise Unsupported(f"{self.label} {lack}: OpenHarness has no {part} for it")
        return getattr(importlib.import_module(f"{self.__module__}.{part}"), part.upper())
