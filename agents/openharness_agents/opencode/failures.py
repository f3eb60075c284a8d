"""The errors that end an OpenCode turn. Its database and its events spell them alike."""

import re
from typing import NamedTuple

from openharness_agents.sources.records import Record

_LIMIT_IN_BODY = re.compile(r"UsageLimitError|usage_limit_reached|insufficient_quota")


class Failure(NamedTuple):
    text: str
    is_limit: bool
    needs_login: bool
    wait_seconds: int | None


def failure_of(error: Record) -> Failure:
    details = error.get("data") or {}
    status = details.get("statusCode")
    wait = str((details.get("responseHeaders") or {}).get("retry-after"))
    return Failure(
        str(details.get("message") or error["name"]),
        status == 429 or bool(_LIMIT_IN_BODY.search(details.get("responseBody") or "")),
        status == 401 or error["name"] == "ProviderAuthError",
        int(wait) if re.fullmatch("[0-9]{1,9}", wait) else None,
    )
