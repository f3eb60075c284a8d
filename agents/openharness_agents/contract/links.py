"""How a session names the earlier one of its thread, and the keys on which the two are joined."""

import re
from typing import Literal

from openharness_agents.contract.fields import checksum

Link = Literal[
    "plan",  # the user accepted the earlier session's plan into this one
    "handoff",  # the first prompt tells the agent to read the earlier session's brief
    "fork",  # the conversation begins with the earlier session's history
]
PLAN_KEY = "plan/"

_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def plan_key(plan: str) -> str:
    """It joins two sessions where the later one has the plan, but not the earlier one's name."""
    return f"{PLAN_KEY}{checksum(plan):08x}{len(plan.strip()):x}"


def key_of(continues: str) -> str:
    """An id where one can be told, since a session's file may be archived or compressed later."""
    if not continues.startswith("/"):
        return continues.rpartition(":")[2]
    folder, name = continues.split("/")[-2:]
    if "#" in name:
        return name.rpartition("#")[2]
    found = _UUID.search(name) or _UUID.fullmatch(folder)
    return found[0] if found else continues


def keys_of(session_id: str, path: str, open_plan: str | None) -> tuple[str, str, str]:
    """Each key by which a later session may name this one."""
    return session_id, path, open_plan or session_id
