"""The tables of sessions. Version 1 and version 2 each have their own, in the same database.

The upgrade copies every session into the new tables, and leaves the old ones as they are. Text
is fetched as bytes, because SQLite does not check that it is UTF-8.
"""

import re
from collections.abc import Iterator

import apsw
import orjson

from openharness_agents.parsing.records import LONGEST_RECORD, Record
from openharness_agents.sources.database import Key

# The start of a longer message is read first, since the rest may not be needed.
SHORT_MESSAGE_BYTES = 4096
# In version 1, a user's message holds no words but the diffs of its turn, often many megabytes.
_USERS = re.compile(rb'"role": ?"user"|"summary": ?\{.*"diffs":')
_USER = b'{"role":"user"}'

Row = tuple[Key, int, Record]
"""A message's key, its time, and its record."""


class Tables:
    version: int
    sessions: str
    """The table, or the query, that has the sessions which are read from these tables."""
    messages: str
    key: str
    """The columns that order a session's messages."""
    first_key: Key
    origins: str
    """The columns of the session that this is a fork of, and of the directory that it left."""
    last_settled: str
    """The query for the key of a session's last message that can no longer change."""
    at_work: str
    """The query for the sessions with an open turn that was active since a given time."""

    def versions(self, db: apsw.Connection) -> str:
        """The query for each session's id and version. People change `directory` by hand."""
        raise NotImplementedError

    def rows(self, db: apsw.Connection, session_id: str, after: Key) -> Iterator[Row]:
        raise NotImplementedError


class Version2(Tables):
    version, sessions, messages = 2, "session_v2", "session_message"
    key, first_key = "seq", (-1,)
    origins = """fork_session_id, (
        SELECT CAST(data ->> '$.previous.location.directory' AS BLOB) FROM session_message
        WHERE session_id = s.id AND type = 'location-switched' AND json_valid(data)
        ORDER BY seq LIMIT 1
    )"""
    # Only the model's last message, and a command that the user typed, may still change.
    last_settled = """
    SELECT max(seq) FROM session_message WHERE session_id = :id AND seq < (SELECT min(seq) FROM (
        SELECT max(seq) AS seq FROM session_message WHERE session_id = :id AND type = 'assistant'
        UNION ALL SELECT seq FROM session_message WHERE session_id = :id AND type = 'shell'
        AND json_valid(data) AND data ->> 'status' = 'running'
    )) HAVING max(seq) IS NOT NULL
    """
    # A server sets `time_suspended` as a turn begins, so that it can go on after a restart.
    at_work = """
    SELECT coalesce(parent_id, id) FROM session_v2 WHERE time_suspended IS NOT NULL
    AND max(time_suspended, time_updated) >= ? AND coalesce(agent, '') NOT LIKE 'teammate-%'
    """
    # A message's `content` is in `session_part` if it has rows there.
    _ROWS = f"""
    SELECT seq, time_created, CAST(type AS BLOB), CAST(CASE
        WHEN type = 'user' AND octet_length(data) > {SHORT_MESSAGE_BYTES} AND json_valid(data)
        THEN json_remove(data, '$.files')
        WHEN octet_length(data) < {LONGEST_RECORD} THEN data ELSE 'null'
    END AS BLOB), {{parts}}
    FROM session_message AS m WHERE session_id = ? AND seq > ? ORDER BY seq
    """
    _PARTS = f"""CAST('[' || (SELECT group_concat(data) FROM (
        SELECT data FROM session_part
        WHERE message_id = m.id AND octet_length(data) < {LONGEST_RECORD // 2} ORDER BY ordinal
    )) || ']' AS BLOB)"""

    def versions(self, db: apsw.Connection) -> str:
        return """
        SELECT id, CAST(directory || time_updated || ' ' || coalesce(seq, '') AS BLOB)
        FROM session_v2 LEFT JOIN event_sequence ON aggregate_id = id
        """

    def rows(self, db: apsw.Connection, session_id: str, after: Key) -> Iterator[Row]:
        parts = self._PARTS if db.table_exists(None, "session_part") else "NULL"
        query = self._ROWS.format(parts=parts)
        for seq, at, kind, message, content in db.execute(query, (session_id, *after)):
            record = {"type": text(kind), "message": orjson.Fragment(message)}
            yield (seq,), at, record | {"content": orjson.Fragment(content)} if content else record


class Version1(Tables):
    version, sessions, messages = 1, "session", "message"
    key, first_key = "time_created, id", (-1, "")
    origins = "NULL, NULL"
    # Prompts may queue up behind the model's last message, which may still change.
    last_settled = f"""
    SELECT time_created, id FROM message WHERE session_id = :id AND (time_created, id) < (
        SELECT time_created, id FROM message WHERE session_id = :id
        AND octet_length(data) < {SHORT_MESSAGE_BYTES} AND json_valid(data)
        AND data ->> 'role' = 'assistant' ORDER BY time_created DESC, id DESC LIMIT 1
    ) ORDER BY time_created DESC, id DESC LIMIT 1
    """
    at_work = f"""
    SELECT s.id FROM session AS s JOIN message ON message.id = (
        SELECT id FROM message WHERE session_id = s.id ORDER BY time_created DESC LIMIT 1
    ) WHERE s.time_updated >= ? AND CASE
        WHEN octet_length(data) > {SHORT_MESSAGE_BYTES} OR NOT json_valid(data) THEN true
        ELSE data ->> '$.time.completed' IS NULL OR data ->> 'finish' IN ('tool-calls', 'unknown')
    END
    """
    # OpenCode counts each session's changes. Older versions and `opencode import` do not: there a
    # new part shows a change, and in a session of the last day also the times of its last messages.
    _VERSIONS = """
    SELECT id, CAST(directory || time_updated || ' ' || coalesce({counted}, printf('%d %s',
        (SELECT max(rowid) FROM part WHERE session_id = s.id),
        CASE WHEN time_updated > (unixepoch() - 86400) * 1000 THEN (
            SELECT total(
                time_updated + (SELECT total(time_updated) FROM part WHERE message_id = m.id)
            ) FROM (SELECT id, time_updated FROM message WHERE session_id = s.id
                    ORDER BY time_created DESC LIMIT 8) AS m
        ) END
    )) || ' of 1' AS BLOB) FROM {sessions} AS s
    """
    _COUNTED = "(SELECT seq FROM event_sequence WHERE aggregate_id = s.id)"
    _ROWS = f"""
    SELECT rowid, time_created, id,
        CAST(CASE
            WHEN octet_length(data) > {SHORT_MESSAGE_BYTES} THEN NULL
            WHEN instr(data, '"role":"user"') AND NOT instr(data, '"role":"assistant"')
            THEN '{_USER.decode()}' ELSE data
        END AS BLOB),
        CAST('[' || coalesce((SELECT group_concat(data) FROM (
            SELECT data FROM part
            WHERE message_id = m.id AND octet_length(data) < {LONGEST_RECORD // 2} ORDER BY id
        )), '') || ']' AS BLOB)
    FROM message AS m WHERE session_id = ? AND (time_created, id) > (?, ?) ORDER BY time_created, id
    """

    def versions(self, db: apsw.Connection) -> str:
        counted = self._COUNTED if db.table_exists(None, "event_sequence") else "NULL"
        return self._VERSIONS.format(counted=counted, sessions=self.sessions)

    def rows(self, db: apsw.Connection, session_id: str, after: Key) -> Iterator[Row]:
        for rowid, at, message_id, short, parts in db.execute(self._ROWS, (session_id, *after)):
            message = orjson.Fragment(_long_message(db, rowid) if short is None else short)
            record = {"at": at, "message": message, "parts": orjson.Fragment(parts)}
            yield (at, message_id), at, record


class Version1Upgraded(Version1):
    """The upgrade's copy lacks details, so the original is read until version 2 alters the copy."""

    sessions = """(SELECT * FROM session WHERE coalesce(
        time_updated >= (SELECT time_updated FROM session_v2 WHERE id = session.id),
        time_updated > (SELECT coalesce(max(time_created), 0) FROM kv
                        WHERE key = 'migration.v1-v2' AND value LIKE '%"completed"%')
    ))"""


VERSION_1, VERSION_2, _UPGRADED = Version1(), Version2(), Version1Upgraded()


def tables_in(db: apsw.Connection) -> tuple[Tables, ...]:
    """A session is read from the first of them that has it."""
    if not db.table_exists(None, "session_v2"):
        return (VERSION_1,)
    return (_UPGRADED, VERSION_2) if db.table_exists(None, "session") else (VERSION_2,)


def text(value: bytes | None) -> str | None:
    return None if value is None else value.decode(errors="replace")


def _long_message(db: apsw.Connection, rowid: int) -> bytes:
    with db.blob_open("main", "message", "data", rowid, False) as stored:
        start = stored.read(SHORT_MESSAGE_BYTES)
        if _USERS.search(start):
            return _USER
        if stored.length() < LONGEST_RECORD:
            return start + stored.read()
    return b"null"
