"""How a session names the earlier one of its thread, and the keys on which the two are joined."""

import re
from typing import Literal

from openharness_agents.contract.reading.fields import checksum

Link = Literal[
    "plan",  # the user accepted the earlier session's plan into this one
    "handoff",  # the first prompt tells the agent to read the earlier session's brief
    "fork",  # the conversation begins with the earlier session's history
]
PLAN_KEY = "plan/"

# Anything else would be a prompt's own text, which the catalog must not keep.
_NAME = re.compile(r"/[^\0]*|(?:[^\s:]{1,255}:)?[\w/-]{1,200}")
_ID_IN_DATABASE = re.compile(r"#([\w-]{1,200})\Z")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def plan_key(plan: str) -> str:
    """A key that joins two sessions if the later one has the plan, but not the earlier one's id."""
    return f"{PLAN_KEY}{checksum(plan):08x}{len(plan.strip()):x}"


def names_a_session(text: str) -> bool:
    """Whether it is a path, an id, `HOST:ID` or a plan's key."""
    return bool(_NAME.fullmatch(text))


def key_of(continues: str) -> str:
    """The session's id if the name holds one, since a path changes when a file is archived."""
    if not continues.startswith("/"):
        return continues.rpartition(":")[2]
    folder, name = continues.split("/")[-2:]
    if in_database := _ID_IN_DATABASE.search(name):
        return in_database[1]
    found = _UUID.search(name) or _UUID.fullmatch(folder)
    return found[0] if found else continues


def keys_of(session_id: str, path: str, open_plan: str | None) -> tuple[str, str, str]:
    """Each key by which a later session may name this one."""
    return session_id, path, open_plan or session_id
