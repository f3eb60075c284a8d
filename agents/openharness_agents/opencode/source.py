"""`opencode.db`, whose rows in `session`, `message` and `part` change in place.

The same database holds the user's credentials, in tables that are never read.
"""

import contextlib
import os
import re
from collections.abc import Iterable, Iterator
from typing import Any

import apsw
import orjson

from openharness_agents.opencode.reader import OpenCodeReader
from openharness_agents.sources.database import DatabaseSource
from openharness_agents.sources.records import Unreadable

# A build that is not the released one, such as Nix's, has a database named after its channel.
_DATABASE = re.compile(r"opencode(-[\w.-]+)?\.db")

# OpenCode counts each session's changes. Older versions and `opencode import` do not: there a new
# part shows a change, and in a session of the last day also the times of its last messages.
# People who move a project change `directory` by hand.
_VERSIONS = """
SELECT id, directory || time_updated || ' ' || coalesce({counted}, printf('%d %s',
    (SELECT max(rowid) FROM part WHERE session_id = session.id),
    CASE WHEN time_updated > (unixepoch() - 86400) * 1000 THEN (
        SELECT total(time_updated + (SELECT total(time_updated) FROM part WHERE message_id = m.id))
        FROM (SELECT id, time_updated FROM message WHERE session_id = session.id
              ORDER BY time_created DESC LIMIT 8) AS m
    ) END
)) FROM session
"""
_COUNTED = "(SELECT seq FROM event_sequence WHERE aggregate_id = session.id)"
_SESSION = """
SELECT time_created, directory, title, parent_id, time_archived,
    CASE WHEN json_valid(revert) THEN revert ->> 'messageID' END,
    NOT EXISTS (SELECT 1 FROM message WHERE session_id = session.id)
FROM session WHERE id = ?
"""
_MESSAGES = """
SELECT id, time_created, CAST(data AS BLOB), CAST('[' || coalesce((
    SELECT group_concat(data) FROM (SELECT data FROM part WHERE message_id = message.id ORDER BY id)
), '') || ']' AS BLOB)
FROM message WHERE session_id = ? ORDER BY time_created, id
"""
_AUTHOR = """
SELECT id FROM session WHERE time_created <= :at AND {among}
AND EXISTS (SELECT 1 FROM message WHERE session_id = session.id AND time_created = :at)
"""
_AT_WORK = """
SELECT message.time_created, session.id FROM session JOIN message ON message.id = (
    SELECT id FROM message WHERE session_id = session.id ORDER BY time_created DESC LIMIT 1
) WHERE directory = ? AND parent_id IS NULL AND json_valid(data)
AND data ->> '$.time.completed' IS NULL
"""
_IN_NEWER_FORM = "SELECT 1 FROM session_message WHERE session_id = ? AND type = 'user'"


class OpenCodeSource(DatabaseSource):
    reader = OpenCodeReader
    top_names = ("opencode.db",)

    def tops(self, root: str) -> dict[str, str]:
        try:
            names = sorted(filter(_DATABASE.fullmatch, os.listdir(root)))
        except FileNotFoundError:
            return {}
        except NotADirectoryError:  # OPENCODE_DB names the database itself
            return {os.path.basename(root): root}
        except OSError:
            return super().tops(root)
        return {name: os.path.join(root, name) for name in names}

    def versions_in(self, db: apsw.Connection) -> dict[str, object]:
        if not db.execute("PRAGMA schema_version").get:  # just made, and still without tables
            return {}
        for query in (_SESSION, _MESSAGES):  # so that a missing column is one problem in all
            db.execute(query, ("",)).fetchall()
        counted = _COUNTED if db.table_exists(None, "event_sequence") else "NULL"
        return dict(db.execute(_VERSIONS.format(counted=counted)))

    def rows(self, db: apsw.Connection, session_id: str) -> Iterator[dict[str, Any]]:
        """The session, and then each message with its parts."""
        if not (session := db.execute(_SESSION, (session_id,)).fetchone()):
            return
        began, directory, title, parent, archived, first_undone, is_empty = session
        if is_empty and _is_in_newer_form(db, session_id):
            raise Unreadable("a newer OpenCode wrote it, in a form that is not known yet")
        yield {
            "session": session_id,
            "directory": directory,
            "title": title,
            "parent": parent,
            "archived": archived,
            "empty": is_empty,
        }
        author, is_undone = None, False
        for message_id, at, message, parts in db.execute(_MESSAGES, (session_id,)):
            is_undone = is_undone or message_id == first_undone
            row = {"message": orjson.Fragment(message), "parts": orjson.Fragment(parts)}
            marks: dict[str, object] = {"undone": True} if is_undone else {}
            if at < began:  # a fork copies messages under new ids, but with their times
                author = marks["copiedFrom"] = _author(db, at, author)
            yield {"id": message_id, **marks, **row}

    def subagents(self, path: str, session_id: str) -> list[str]:
        file = path.rpartition("#")[0]
        with contextlib.suppress(OSError, Unreadable):
            children = self.select(file, "SELECT id FROM session WHERE parent_id = ?", session_id)
            return [f"{file}#{child}" for (child,) in children]
        return []

    def session_at_work(self, roots: Iterable[str], directory: str) -> str | None:
        """Of the directory's sessions whose last message is not complete, the latest to write."""
        found = []
        for file in (file for root in roots for file in self.tops(root).values()):
            with contextlib.suppress(OSError, Unreadable):
                found += self.select(file, _AT_WORK, directory)
        return str(max(found)[1]) if found else None


def _author(db: apsw.Connection, at: int, likely: str | None) -> str:
    """The session that first wrote the message of this time, or `deleted`."""
    if likely == "deleted":  # to search again for every message would take too long
        return likely
    for among in ("id = :likely", "true"):
        if found := db.execute(
            _AUTHOR.format(among=among), {"at": at, "likely": likely}
        ).fetchall():
            return str(found[0][0])
    return "deleted"


def _is_in_newer_form(db: apsw.Connection, session_id: str) -> bool:
    has_table = db.table_exists(None, "session_message")
    return has_table and bool(db.execute(_IN_NEWER_FORM, (session_id,)).fetchall())


SOURCE = OpenCodeSource()
