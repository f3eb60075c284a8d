"""The agents to set up, and the options for each."""

import os
import shlex
import shutil
from pathlib import Path

from openharness_agents import AGENTS, ROOT_VARIABLES, find_agent, home_of, shell
from openharness_agents.contract.agent import Agent
from openharness_agents.contract.launching.registration import (
    SERVER,
    SettingsFile,
    SetupOptions,
    WholeFile,
)
from openharness_client.errors import InvalidParams
from openharness_client.setup.grants import command, reading_commands
from openharness_client.wire import paths

REGISTRABLE = [agent for agent in AGENTS.values() if agent.has("registration")]


def named_agents(names: list[str] | None) -> list[Agent]:
    """The agents of `--agent`, which may be repeated or hold a list with commas."""
    try:
        agents = [find_agent(name) for text in names or () for name in text.split(",")]
        return [agent for agent in dict.fromkeys(agents) if agent.registration]
    except ValueError as error:
        raise InvalidParams(str(error)) from None


def installed_agents() -> list[Agent]:
    return [
        agent
        for agent in REGISTRABLE
        if shutil.which(agent.command)
        or os.path.isdir(home_of(agent.name))
        or server_file(agent).path.exists()
    ]


def options_for(
    agent: Agent,
    project: Path | None = None,
    *,
    may_read: bool = False,
    keep_history: bool = False,
    hooks: bool = False,
) -> SetupOptions:
    home = Path(home_of(agent.name))
    if project:
        # A project's files may be committed, so they hold no path of this machine.
        allowed = reading_commands("ohctl") if may_read else []
        return SetupOptions(home, project, SERVER, {}, "ohctl", allowed)
    ohctl = command("ohctl")
    allowed = reading_commands("ohctl", shell.quote(ohctl)) if may_read else []
    hook = _hook_command(agent, ohctl) if hooks and agent.has("notes") else ""
    return SetupOptions(
        home, None, command(SERVER), relocations(), ohctl, allowed, keep_history, hook
    )


def _hook_command(agent: Agent, ohctl: str) -> str:
    variables = [f"{name}={shlex.quote(value)}" for name, value in relocations().items()]
    return " ".join([*variables, shlex.quote(ohctl), "hook", agent.name])


def server_file(agent: Agent, project: Path | None = None) -> SettingsFile:
    return agent.registration.server_file(options_for(agent, project))


def files_for(agent: Agent, options: SetupOptions) -> list[SettingsFile | WholeFile]:
    return [agent.registration.server_file(options), *agent.registration.other_files(options)]


def relocations() -> dict[str, str]:
    """Return the variables that move a root or our state, for a process that won't inherit them."""
    moved = {name: paths.absolute(os.environ[name]) for name in ROOT_VARIABLES if os.getenv(name)}
    if os.getenv("OPENHARNESS_HOME") or os.getenv("XDG_STATE_HOME"):
        moved["OPENHARNESS_HOME"] = paths.state_dir()
    return moved
