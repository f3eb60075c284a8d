"""Which commands the user lets the agents run unasked, and how those commands are written.

The shim uses this module on each call, so it imports little.
"""

import json
import os
import sys
from collections.abc import Mapping, Sequence

from openharness_agents import shell
from openharness_agents.contract.agent import Agent
from openharness_client.errors import OpenHarnessError
from openharness_client.wire import paths

# When another machine asks for a brief, this variable holds the start of the `show` command that
# works on that machine.
SHOW_VARIABLE = "OPENHARNESS_SHOW"
COMMANDS = ("openharness", "ohctl", "openharnessd")
READING = ("brief", "show", "recall", "recap")


def command(name: str) -> str:
    """The full path of one of our commands. PATH is not used: it may lead to another install."""
    import sysconfig

    for folder in (os.path.dirname(os.path.realpath(sys.argv[0])), sysconfig.get_path("scripts")):
        if all(os.access(os.path.join(folder, each), os.X_OK) for each in COMMANDS):
            return os.path.join(folder, name)
    raise OpenHarnessError(f"cannot find the `{name}` command; install OpenHarness again")


def ohctl_command(
    agent: Agent | None = None, env: Mapping[str, str] | None = None, full_path: str = ""
) -> str:
    """How to write `ohctl` in a shell command for an agent, so that the grant covers it.

    The daemon passes `env` and `full_path`, since its own variables and path are not the agent's.
    """
    on_path = any(os.access(f"{folder}/ohctl", os.X_OK) for folder in os.get_exec_path(env))
    keeps_path = not (agent and agent.uses_login_shell)
    return "ohctl" if on_path and keeps_path else shell.quote(full_path or command("ohctl"))


def brief_command(agent: Agent | None, session: Mapping[str, str], ohctl: str = "") -> str:
    """How this agent reads a session. A path works in a sandbox too, since it needs no daemon."""
    key = "sessionId" if agent and agent.asks_about_outside_paths else "path"
    address = ":".join(filter(None, (session.get("host"), session[key])))
    return f"{ohctl or ohctl_command(agent)} brief {shell.quote(address)}"


def show_flags(turn: Mapping[str, object]) -> str:
    """Return the flags with which `show` prints a turn that `recall` found."""
    # `--line` reaches only the session's latest file, and would print a prompt without its answer.
    prompt = turn.get("prompt")
    is_only_prompt = turn.get("passage") == prompt and turn.get("ending") != prompt
    needs_turn = "inFile" in turn or is_only_prompt
    return f"--turn {turn['turn']}" if needs_turn else f"--line {turn['line']}"


def reading_commands(*programs: str, names: Sequence[str] = READING) -> list[str]:
    """The beginnings of the command lines that a grant allows."""
    return [f"{program} {name}" for program in programs for name in names]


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


def has_hooks(agent: str) -> bool:
    """Raises `OSError`, `ValueError` or `LookupError` if the record is missing or damaged."""
    with open(os.path.join(paths.state_dir(), paths.RECORD_NAME), "rb") as record:
        return agent in json.load(record)["hooked_agents"]


def _covers(granted: str | None, project: str) -> bool:
    return granted is None or f"{os.path.realpath(project)}/".startswith(f"{granted}/")
