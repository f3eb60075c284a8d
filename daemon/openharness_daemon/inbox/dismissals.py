"""The rows that the user has put aside. Each stays away until it changes."""

import hashlib
from collections.abc import Iterable

from openharness_client.results import InboxRow
from openharness_daemon.process.userdata import Schema, UserData

SCHEMA = Schema(
    "inbox",
    ["CREATE TABLE dismissals (id TEXT, reason TEXT, version TEXT, PRIMARY KEY (id, reason))"],
)

Key = tuple[str, str, str]


def id_of(row: InboxRow) -> str:
    session, job = row["session"], row["job"]
    return session["sessionId"] if session else job["id"] if job else ""


def key_of(row: InboxRow) -> Key:
    """An overlap changes with its files, and not with every message of a session that works."""
    messages = row["session"] and row["session"]["messages"]
    version = sorted(row["files"]) if row["files"] else (row["at"], messages)
    return id_of(row), row["reason"], hashlib.sha256(repr(version).encode()).hexdigest()


def dismissed(userdata: UserData) -> set[Key]:
    if not userdata.has(SCHEMA.component):
        return set()
    with userdata.transaction(SCHEMA) as db:
        return set(db.execute("SELECT * FROM dismissals"))


def dismiss(userdata: UserData, rows: Iterable[InboxRow]) -> None:
    with userdata.transaction(SCHEMA) as db:
        db.executemany("REPLACE INTO dismissals VALUES (?, ?, ?)", map(key_of, rows))
