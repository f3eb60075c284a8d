"""What the user let the agents read. The shim asks on its calls, so this module stays light."""

import json
import os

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


def _covers(granted: str | None, project: str) -> bool:
    return granted is None or f"{os.path.realpath(project)}/".startswith(f"{granted}/")
