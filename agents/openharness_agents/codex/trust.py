"""Codex runs a hook only if its settings hold the hook's hash as trusted."""

import hashlib
import json
import re
from typing import Any


def event_key(event: str) -> str:
    """`PreToolUse` is `pre_tool_use` in a hook's key and in its hash."""
    return re.sub(r"\B(?=[A-Z])", "_", event).lower()


def trusted_hash(event: str, entry: dict[str, Any]) -> str:
    """The hash that Codex computes for one item in the event's list of hooks."""
    handlers = [{**handler, "async": False} for handler in entry["hooks"]]
    identity = {**entry, "event_name": event_key(event), "hooks": handlers}
    text = json.dumps(identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return f"sha256:{hashlib.sha256(text.encode()).hexdigest()}"
