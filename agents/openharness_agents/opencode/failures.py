"""The errors that end an OpenCode turn. Its database and its events spell them alike."""

from typing import NamedTuple

from openharness_agents.opencode import version1
from openharness_agents.parsing.records import Record

# OpenCode tries again after a limit. A longer wait than this counts as the end of the turn.
LONGEST_WAIT_SECONDS = 60


class Failure(NamedTuple):
    text: str
    is_limit: bool
    needs_login: bool
    wait_seconds: float | None


def failure_of(error: Record) -> Failure:
    error = error if "type" in error else version1.error_of(error)
    kind, status, wait = error["type"], error.get("status"), error.get("retryAfterMs")
    return Failure(
        str(error.get("message") or kind),
        status == 429 or (kind.startswith("provider.") and kind.endswith(("limit", "quota"))),
        status == 401 or kind == "provider.auth",
        wait / 1000 if wait else None,
    )
