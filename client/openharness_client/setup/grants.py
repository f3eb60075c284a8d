"""What the user let the agents read. The shim asks on its calls, so this module stays light."""

import json
import os
import sys

from openharness_agents import shell
from openharness_agents.contract.agent import Agent
from openharness_client.errors import OpenHarnessError
from openharness_client.wire import paths

# For a brief that another machine asked for: how the command that prints a path begins there.
SHOW_VARIABLE = "OPENHARNESS_SHOW"
COMMANDS = ("openharness", "ohctl", "openharnessd")


def command(name: str) -> str:
    """The full path of one of our commands. PATH could lead to another installation."""
    import sysconfig

    for folder in (os.path.dirname(os.path.realpath(sys.argv[0])), sysconfig.get_path("scripts")):
        if all(os.access(os.path.join(folder, each), os.X_OK) for each in COMMANDS):
            return os.path.join(folder, name)
    raise OpenHarnessError(f"cannot find the `{name}` command; install OpenHarness again")


def ohctl_command(agent: Agent | None = None) -> str:
    """How to write `ohctl` in a shell command for an agent, so that the grant covers it."""
    on_path = any(os.access(f"{folder}/ohctl", os.X_OK) for folder in os.get_exec_path())
    keeps_path = not (agent and agent.uses_login_shell)
    return "ohctl" if on_path and keeps_path else shell.quote(command("ohctl"))


def reading_commands(*programs: str) -> list[str]:
    """The beginnings of the command lines that a grant allows."""
    return [f"{program} {name}" for program in programs for name in ("brief", "show")]


def read_allowed(agent: str | None, project: str) -> bool:
    """Whether this agent (None: any), working in `project`, may read all sessions."""
    try:
        with open(os.path.join(paths.state_dir(), paths.RECORD_NAME), "rb") as record:
            return any(
                agent in (None, grant["agent"]) and _covers(grant["project"], project)
                for grant in json.load(record)["read_grants"]
            )
    except (OSError, ValueError, LookupError, TypeError):
        return False


def _covers(granted: str | None, project: str) -> bool:
    return granted is None or f"{os.path.realpath(project)}/".startswith(f"{granted}/")
