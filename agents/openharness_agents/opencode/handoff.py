"""Lets one launch of OpenCode run some commands without asking."""

import json
import os
from pathlib import Path

from openharness_agents.contract.agent import Unsupported
from openharness_agents.opencode.program import is_version_1
from openharness_agents.opencode.registration import SHELL_KEYS, shell_rules


def grant(allowed: list[str], extra: list[str], scratch: str) -> tuple[str, list[str]]:
    """The variable to set, as `NAME=VALUE`, and the flags that go with it."""
    rules = dict.fromkeys(SHELL_KEYS, shell_rules(allowed))
    if is_version_1(os.environ):
        try:
            own = json.loads(os.environ.get("OPENCODE_PERMISSION") or "{}")
            return f"OPENCODE_PERMISSION={json.dumps(own | rules)}", []
        except (ValueError, TypeError):
            raise Unsupported("OPENCODE_PERMISSION does not hold a JSON object") from None
    # The background service would not see the variable.
    has_server = any(word.startswith(("--server", "--standalone")) for word in extra)
    flags, settings = [] if has_server else ["--standalone"], json.dumps({"permission": rules})
    if not os.environ.get("OPENCODE_CONFIG_CONTENT"):
        return f"OPENCODE_CONFIG_CONTENT={settings}", flags
    # The user's own value may hold keys, which must stay off the command line.
    if users_file := os.environ.get("OPENCODE_CONFIG"):
        return f"OPENCODE_CONFIG={users_file}", []
    path = Path(scratch, "opencode-handoff.json")
    path.write_text(settings, encoding="utf-8")
    return f"OPENCODE_CONFIG={path}", flags
