"""What a session has not yet been told about the other sessions in its working tree."""

import time
from datetime import datetime
from typing import NamedTuple

from openharness_agents.contract.reading.state import UNDER_WAY
from openharness_client.results import Session
from openharness_daemon.catalog.catalog import Cancel, Catalog
from openharness_daemon.catalog.index.index import RootNames
from openharness_daemon.inbox import neighbours
from openharness_daemon.process.userdata import Schema, UserData

KEPT_SECONDS = 30 * 86400
SCHEMA = Schema(
    "notes",
    [
        "CREATE TABLE notes_given (session TEXT, other TEXT, subject TEXT, at INTEGER NOT NULL,"
        " PRIMARY KEY (session, other, subject)) WITHOUT ROWID"
    ],
)


class Fact(NamedTuple):
    other: Session
    subject: str
    """A file that the other session edited, or else its state."""
    at: int


class Notes:
    """The notes for one session."""

    def __init__(
        self,
        catalog: Catalog,
        userdata: UserData,
        roots: RootNames,
        session_id: str,
        cancelled: Cancel,
    ) -> None:
        self._catalog, self._userdata, self._roots = catalog, userdata, roots
        self._session_id, self._cancelled = session_id, cancelled

    def at_start(self, directory: str, continues: str | None) -> list[Fact]:
        """Return the new facts, newest first. A waiting session counts as working."""
        others = neighbours.in_working_tree(
            self._catalog, self._roots, directory, self._session_id, self._cancelled
        )
        facts = [
            Fact(
                other,
                "working" if other["state"] in UNDER_WAY else str(other["state"]),
                int(datetime.fromisoformat(other["updatedAt"]).timestamp()),
            )
            for other in others
            if other["sessionId"] != continues
        ]
        return [fact for fact in facts if self._given_at(fact.other, fact.subject) is None]

    def after_edit(self, files: list[str]) -> list[Fact]:
        """Return the new facts, newest first.

        Another session's edits of a file are reported once. After the reported edit has been
        committed, a later edit is a new fact.
        """
        edits = neighbours.edits_by_others(
            self._catalog, self._roots, files, self._session_id, self._cancelled
        )
        unreported: list[tuple[neighbours.Edit, neighbours.Edit | None]] = []
        for edit in edits:
            at = self._given_at(edit.session, edit.file)
            if at != edit.at:
                unreported.append((edit, edit._replace(at=at) if at else None))
        both = [edit for pair in unreported for edit in pair if edit]
        uncommitted = neighbours.uncommitted(both, self._cancelled)
        return [
            Fact(edit.session, edit.file, edit.at)
            for edit, reported in unreported
            if edit in uncommitted and reported not in uncommitted
        ]

    def give(self, facts: list[Fact]) -> bool:
        """Record the facts as given. False if the hook has gone, or another hook gave them."""
        with self._userdata.transaction(SCHEMA) as db:
            first = facts[0]
            if self._cancelled() or self._given_at(first.other, first.subject) == first.at:
                return False
            db.execute("DELETE FROM notes_given WHERE at < ?", (time.time() - KEPT_SECONDS,))
            rows = [
                (self._session_id, one.other["sessionId"], one.subject, one.at) for one in facts
            ]
            db.executemany("REPLACE INTO notes_given VALUES (?, ?, ?, ?)", rows)
        return True

    def _given_at(self, other: Session, subject: str) -> int | None:
        with self._userdata.transaction(SCHEMA) as db:
            at: int | None = db.execute(
                "SELECT at FROM notes_given WHERE session = ? AND other = ? AND subject = ?",
                (self._session_id, other["sessionId"], subject),
            ).get
        return at
