"""What the user let the agents read. The shim asks on its calls, so this module stays light."""

import json
import os
import sys

from openharness_agents import shell
from openharness_client.wire import paths


def read_allowed(agent: str | None, project: str) -> bool:
    """Whether this agent (None: any), working in `project`, may read the session folders."""
    try:
        with open(os.path.join(paths.state_dir(), paths.RECORD_NAME), "rb") as record:
            return any(
                agent in (None, grant["agent"]) and _covers(grant["project"], project)
                for grant in json.load(record)["read_grants"]
            )
    except (OSError, ValueError, LookupError, TypeError):
        return False


def ohctl_command() -> str:
    """How an agent's shell runs `ohctl`, in one of the two spellings that the grant allows."""
    if any(os.access(f"{folder}/ohctl", os.X_OK) for folder in os.get_exec_path()):
        return "ohctl"
    return shell.quote(os.path.join(os.path.dirname(os.path.realpath(sys.argv[0])), "ohctl"))


def _covers(granted: str | None, project: str) -> bool:
    return granted is None or f"{os.path.realpath(project)}/".startswith(f"{granted}/")
