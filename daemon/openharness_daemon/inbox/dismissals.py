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
    if session:
        return session["sessionId"]
    return job["id"] if job else ""


def key_of(row: InboxRow) -> Key:
    """Return a key that changes when the row does. An overlap changes only with its files."""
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
