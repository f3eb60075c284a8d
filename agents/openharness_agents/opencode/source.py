"""`opencode.db`, whose rows change in place.

The same database holds the user's credentials, in tables that are never read.
"""

import contextlib
import functools
import os
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import apsw

from openharness_agents.opencode import version1
from openharness_agents.opencode.reader import DELETED, OpenCodeReader
from openharness_agents.opencode.tables import VERSION_1, VERSION_2, Tables, tables_in, text
from openharness_agents.parsing.records import Record, UnknownFormat, Unreadable
from openharness_agents.sources import sqlite
from openharness_agents.sources.database import DatabaseSource, Key, Listing

# A build that is not the released one, such as Nix's, has a database named after its channel.
_DATABASE = re.compile(r"opencode(-[\w.-]+)?\.db")
_TABLES = {tables.version: tables for tables in (VERSION_1, VERSION_2)}

_HEADER = """
SELECT time_created, CAST(directory AS BLOB), CAST(title AS BLOB), parent_id, time_archived,
    CASE WHEN json_valid(revert) THEN revert ->> 'messageID' END,
    NOT EXISTS (SELECT 1 FROM {0.messages} WHERE session_id = s.id), {0.origins}
FROM {0.sessions} AS s WHERE id = ?
"""
_header_query = functools.cache(_HEADER.format)
_KEY = "SELECT {0.key} FROM {0.messages} WHERE id = ?"
_AUTHOR = """
SELECT id FROM {sessions} AS s WHERE time_created <= :at AND {among}
AND EXISTS (SELECT 1 FROM {messages} WHERE session_id = s.id AND time_created = :at)
"""
# Each version so far has counted a session's changes here, wherever it kept the session.
_NEWEST = """
SELECT aggregate_id FROM event_sequence WHERE +aggregate_id LIKE 'ses%' ORDER BY rowid DESC LIMIT 1
"""
_IN_NEWER_FORM = "SELECT 1 FROM session_message WHERE session_id = ? AND type = 'user'"
_CALLER = f"""
SELECT (SELECT max(time_created) FROM message WHERE session_id = session.id), id FROM session
WHERE directory = ? AND parent_id IS NULL AND id IN ({VERSION_1.at_work})
"""


class OpenCodeSource(DatabaseSource):
    reader = OpenCodeReader
    boilerplate = version1.REJECTED
    top_names = ("opencode.db",)

    def tops(self, root: str) -> dict[str, str]:
        try:
            names = sorted(filter(_DATABASE.fullmatch, os.listdir(root)))
        except FileNotFoundError:
            return {}
        except NotADirectoryError:  # OPENCODE_DB names the database itself.
            return {os.path.basename(root): root}
        except OSError:
            return super().tops(root)
        return {name: os.path.join(root, name) for name in names}

    def listing_in(self, db: apsw.Connection) -> Listing:
        versions: dict[str, object] = {}
        if not db.execute("PRAGMA schema_version").get:  # The database is new, and has no tables.
            return Listing(versions)
        for tables in reversed(tables_in(db)):
            # These trial queries make a missing column one problem, and not one for each session.
            db.execute(_header_query(tables), ("",))
            list(tables.rows(db, "", tables.first_key))
            versions.update(db.execute(tables.versions(db)))
        newest = db.table_exists(None, "event_sequence") and db.execute(_NEWEST).get
        if newest and newest not in versions:
            return Listing(versions, "its newest session is in none of the tables that are known")
        return Listing(versions)

    def header(self, db: apsw.Connection, session_id: str) -> Record | None:
        for tables in tables_in(db):
            if session := db.execute(_header_query(tables), (session_id,)).fetchone():
                break
        else:
            return None
        began, directory, title, parent, archived, undone, is_empty, fork, left = session
        if is_empty and tables is VERSION_1 and _is_in_newer_form(db, session_id):
            raise UnknownFormat("a newer OpenCode wrote it, in a form that is not known yet")
        return {
            "session": session_id,
            "version": tables.version,
            "began": began,
            "directory": text(left or directory),
            "movedTo": text(left and directory),
            "title": text(title),
            "parent": parent,
            "fork": fork,
            "archived": archived,
            "undoneFrom": undone and db.execute(_KEY.format(tables), (undone,)).fetchone(),
            "empty": is_empty,
        }

    def rows(self, db: apsw.Connection, header: Record, after: Key) -> Iterator[tuple[Key, Record]]:
        tables, author, undone = _TABLES[header["version"]], header["fork"], header["undoneFrom"]
        began = header["began"]
        for key, at, record in tables.rows(db, header["session"], after or tables.first_key):
            if undone and key >= undone:
                record["undone"] = True
            if at < began:  # A fork copies messages under new ids, but with their times.
                author = record["copiedFrom"] = _author(db, tables, at, author)
            yield key, record

    def last_settled(self, db: apsw.Connection, header: Record) -> Key | None:
        query = _TABLES[header["version"]].last_settled
        return db.execute(query, {"id": header["session"]}).fetchone()

    def count_through(self, db: apsw.Connection, header: Record, key: Key) -> int:
        tables, marks = _TABLES[header["version"]], ", ".join("?" * len(key))
        among = f"{tables.messages} WHERE session_id = ? AND ({tables.key}) <= ({marks})"
        return int(db.execute(f"SELECT count(*) FROM {among}", (header["session"], *key)).get)

    def written_in(self, db: apsw.Connection, since: float) -> Iterable[tuple[float, str]]:
        query = "SELECT id, time_updated FROM {0.sessions} WHERE time_updated >= ?"
        query += " AND parent_id IS NULL"
        times = dict(_in_each(db, query.format, since * 1000))
        return [(at / 1000, session_id) for session_id, at in times.items()]

    def subagents(self, path: str, session_id: str) -> list[str]:
        file, query = path.rpartition("#")[0], "SELECT id FROM {0.sessions} WHERE parent_id = ?"
        children = _found([file], lambda db: _in_each(db, query.format, session_id))
        return [f"{file}#{child}" for (child,) in dict.fromkeys(children)]

    def sessions_at_work(self, root: str, since: float) -> list[str]:
        """The sessions with an open turn on which a server may have worked since that time."""
        files, start = self.tops(root).values(), since * 1000
        found = _found(files, lambda db: _in_each(db, lambda tables: tables.at_work, start))
        return [session_id for (session_id,) in found]

    def caller_in(self, roots: Iterable[str], directory: str) -> str | None:
        """The directory's session of version 1 that has an open turn and was written last."""
        files = [file for root in roots for file in self.tops(root).values()]
        found = _found(files, lambda db: db.execute(_CALLER, (directory, 0)).fetchall())
        return str(max(found)[1]) if found else None


def _in_each(db: apsw.Connection, query: Callable[[Tables], str], value: str | float) -> list[Any]:
    return [row for one in reversed(tables_in(db)) for row in db.execute(query(one), (value,))]


def _found(files: Iterable[str], select: Callable[[apsw.Connection], list[Any]]) -> list[Any]:
    """A database that cannot be read adds nothing."""
    found = []
    for file in files:
        with contextlib.suppress(OSError, Unreadable):
            found += sqlite.access.read(file, select)
    return found


def _author(db: apsw.Connection, tables: Tables, at: int, likely: str | None) -> str:
    """The session that first wrote the message of this time."""
    if likely == DELETED:  # Searching again for every message would take too long.
        return likely
    for among in ("id = :likely", "true"):
        query = _AUTHOR.format(sessions=tables.sessions, messages=tables.messages, among=among)
        if found := db.execute(query, {"at": at, "likely": likely}).fetchall():
            return str(found[0][0])
    return DELETED


def _is_in_newer_form(db: apsw.Connection, session_id: str) -> bool:
    has_table = db.table_exists(None, "session_message")
    return has_table and bool(db.execute(_IN_NEWER_FORM, (session_id,)).fetchall())


SOURCE = OpenCodeSource()
