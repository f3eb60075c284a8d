"""Copilot CLI keeps its to-do list in a table, and a transcript holds only the SQL that changed it.

So the statements are run again, in a small database in memory where they can do nothing else.
"""

import contextlib
import sqlite3

from openharness_agents.contract.reading.entry import Step

MOST_STEPS = 200
MOST_INSTRUCTIONS = 200_000
LONGEST_VALUE = 100_000

_SCHEMA = """
PRAGMA max_page_count = 1000;
CREATE TABLE todos (
    id TEXT PRIMARY KEY, title TEXT NOT NULL, description TEXT, status TEXT DEFAULT 'pending',
    created_at TEXT, updated_at TEXT
);
CREATE TABLE todo_deps (todo_id TEXT, depends_on TEXT, PRIMARY KEY (todo_id, depends_on));
"""
_PERMITTED = (
    *(sqlite3.SQLITE_INSERT, sqlite3.SQLITE_UPDATE, sqlite3.SQLITE_DELETE),
    *(sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION),
    sqlite3.SQLITE_TRANSACTION,
)
_STATUSES = {"done": "completed", "in_progress": "in_progress"}


class Todos:
    def __init__(self) -> None:
        self._db = db = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
        db.executescript(_SCHEMA)
        db.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, LONGEST_VALUE)
        db.set_authorizer(
            lambda action, *_: sqlite3.SQLITE_OK if action in _PERMITTED else sqlite3.SQLITE_DENY
        )

    def __del__(self) -> None:
        self._db.close()

    def after(self, statements: str) -> list[Step] | None:
        """The list, if the statements changed it."""
        db, before = self._db, self._db.total_changes
        db.set_progress_handler(lambda: True, MOST_INSTRUCTIONS)
        with contextlib.suppress(sqlite3.Error, ValueError):
            db.executescript(statements)
        db.set_progress_handler(None, 0)
        if db.total_changes == before:
            return None
        with contextlib.suppress(sqlite3.Error):
            rows = db.execute(
                "SELECT title, status FROM todos ORDER BY rowid LIMIT ?", [MOST_STEPS]
            )
            return [Step(title, _STATUSES.get(status, "pending")) for title, status in rows]
        return None
