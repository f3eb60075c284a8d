"""This installation: where its commands are, and the variables that lead to its daemon."""

import os
import sys
import sysconfig
from pathlib import Path

from openharness_agents import ROOT_VARIABLES
from openharness_client.errors import OpenHarnessError
from openharness_client.wire import paths

SERVER = "openharness"
"""The name of the shim's command, and of its registration."""
TOOLS = ("get_agent_sessions", "get_agent_session", "get_session_outline", "search_sessions")
COMMANDS = (SERVER, "ohctl", "openharnessd")


def command(name: str) -> str:
    """The full path of one of our commands. PATH could lead to another installation."""
    for folder in (Path(sys.argv[0]).resolve().parent, Path(sysconfig.get_path("scripts"))):
        if all(os.access(folder / each, os.X_OK) for each in COMMANDS):
            return str(folder / name)
    raise OpenHarnessError(f"cannot find the `{name}` command; install OpenHarness again")


def relocations() -> dict[str, str]:
    """Whatever is not in its usual place, for a process that will not inherit our variables."""
    moved = {name: paths.absolute(os.environ[name]) for name in ROOT_VARIABLES if os.getenv(name)}
    if os.getenv("OPENHARNESS_HOME") or os.getenv("XDG_STATE_HOME"):
        moved["OPENHARNESS_HOME"] = paths.state_dir()
    return moved


def launch_entry(project: Path | None) -> dict[str, object]:
    """How an agent starts the shim. A project's files travel, so they get no path."""
    if project:
        return {"command": SERVER, "args": []}
    env = relocations()
    return {"command": command(SERVER), "args": [], **({"env": env} if env else {})}
