"""The catalog's database. All of it is derived, so a damaged one is made anew."""

import contextlib
import json
import logging
import marshal
import operator
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import apsw

from openharness_agents.contract.calls import Call, unpacked
from openharness_agents.contract.links import key_of
from openharness_agents.contract.summary import MadeCommit, Origin
from openharness_agents.sources.records import Stretches
from openharness_daemon.catalog.changes.nodes import File, Root, stable_id
from openharness_daemon.catalog.index.reading import ReadResult
from openharness_daemon.catalog.index.schema import FACTS, FORMAT, KEYS, SCHEMA, Row, Spender

FILE_NAME = "catalog.db"
# Room for 150,000 sessions. It is used only while indexing, and given back at rest.
CACHE_KIBIBYTES = 128 << 10
FEWEST_FILES_PER_COMMIT = 4000
LOG_LIMIT_BYTES = 1 << 20
# Folding the log in waits for the disk. Up to this size, that is left until the daemon rests.
LOG_PAGES = 16_000
BUSY_MILLISECONDS = 1000
FIRST_ROWS = 32
OUT_OF_REACH = (
    *(apsw.BusyError, apsw.FullError, apsw.IOError, apsw.CantOpenError, apsw.ReadOnlyError),
    OSError,
)

# The most complete copy of a session, among the roots that the answer covers.
IS_BEST_COPY = """+s.root IN (SELECT value FROM json_each(:roots))
AND (NOT s.is_copied OR NOT EXISTS (
    SELECT 1 FROM sessions other WHERE other.identity = s.identity
    AND +other.root IN (SELECT value FROM json_each(:roots))
    AND (other.segment, other.updated, other.messages, other.preference, other.path, other.id)
        > (s.segment, s.updated, s.messages, s.preference, s.path, s.id)))"""
AMONG = "IN (SELECT value FROM json_each(?))"

log = logging.getLogger(__name__)


class Stored(NamedTuple):
    signature: int
    origins: list[Origin]


COLUMNS = ", ".join(f"s.{column}" for column in KEYS + FACTS)
INSERT_SESSION = f"INSERT INTO sessions VALUES (?, ?, ?{', ?' * len(KEYS + FACTS)})"
_facts_of = operator.attrgetter(*FACTS)


def identity_of(root: Root, session_id: str, parent_id: str | None) -> int:
    """A subagent's id may be short, and unique only under its parent."""
    return stable_id(root.agent.name, session_id, parent_id)


class Store:
    """Not thread-safe: the catalog's lock guards it."""

    def __init__(self, state_dir: Path) -> None:
        self._path = state_dir / FILE_NAME
        self.problem: str | None = None
        self.version = 0
        """Rises with every change to the sessions."""
        self._files_written = self._files_committed = 0
        self._continued: set[str] | None = None
        """At least the keys that sessions name as their predecessor. It spares a query per row."""
        try:
            self._db = _connect(self._path)
        except (apsw.Error, OSError) as error:
            self._db = self._start_afresh(error)

    def reset(self, cause: Exception) -> None:
        self.version += 1
        self._disconnect()
        self._db = self._start_afresh(cause)

    def close(self) -> None:
        with contextlib.suppress(apsw.Error):
            self.commit()
        self._disconnect()

    def has_uncommitted(self) -> bool:
        return self._db.in_transaction

    def commit(self) -> None:
        """Writes wait for this. Queries see them before it, and a crash only loses work."""
        if self._db.in_transaction:
            self._db.execute("COMMIT")
        self._files_committed = self._files_written

    def commit_now_and_then(self) -> None:
        """A commit during a large index rewrites most pages, so each one waits twice as long."""
        if self._files_written >= max(FEWEST_FILES_PER_COMMIT, 2 * self._files_committed):
            self.commit()

    def rest(self) -> None:
        """Fold the write-ahead log into the database and give memory back."""
        self.commit()
        self._db.wal_checkpoint(mode=apsw.SQLITE_CHECKPOINT_TRUNCATE)
        self._db.release_memory()

    def load_root(self, root: Root) -> dict[str, Stored]:
        self._db.execute(
            "INSERT OR IGNORE INTO roots VALUES (?, ?)", (root.id, os.fsencode(root.path))
        )
        origins = {key: Origin(*rest) for key, *rest in self._db.execute("SELECT * FROM places")}
        stored: dict[str, Stored] = {}
        for path, signature, place in self._db.execute(
            "SELECT f.path, signature, place FROM files f"
            " LEFT JOIN sessions s ON s.id = f.id WHERE f.root = ?",
            (root.id,),
        ):
            entry = stored.setdefault(path, Stored(signature, []))
            if place is not None:
                if place not in origins:
                    raise apsw.CorruptError("a session has no place")
                entry.origins.append(origins[place])
        return stored

    def forget_missing_roots(self) -> None:
        for root, path in list(self._db.execute("SELECT id, path FROM roots")):
            if not os.path.exists(path):
                for (file,) in list(
                    self._db.execute("SELECT id FROM files WHERE root = ?", (root,))
                ):
                    self.delete(file)
                self._db.execute("DELETE FROM roots WHERE id = ?", (root,))
        self._db.execute("DELETE FROM places WHERE id NOT IN (SELECT place FROM sessions)")

    def checkpoint(self, file: File) -> bytes | None:
        state: bytes | None = self._db.execute(
            "SELECT state FROM checkpoints WHERE file = ?", (file.id,)
        ).get
        return state

    def delete(self, file_id: int) -> None:
        self.version += 1
        if not self._db.in_transaction:
            self._db.execute("BEGIN")
        if self._db.execute("DELETE FROM files WHERE id = ? RETURNING 1", (file_id,)).get:
            self._db.execute(
                "DELETE FROM edits WHERE session = :file;"
                "DELETE FROM commits WHERE session = :file;"
                "DELETE FROM spenders WHERE id = :file;"
                "DELETE FROM dialogues WHERE session = :file;"
                "DELETE FROM calls WHERE session = :file;"
                "DELETE FROM sessions WHERE id = :file;"
                "DELETE FROM checkpoints WHERE file = :file",
                {"file": file_id},
            )

    def replace(self, file: File, signature: int, result: ReadResult) -> None:
        """Store what was read. The file must already be in its places."""
        root, file_id, execute = file.folder.root, file.id, self._db.execute
        self.delete(file_id)
        self._files_written += 1
        problem = result.problem or (None, None)
        execute(
            "INSERT INTO files VALUES (?, ?, ?, ?, ?, ?)",
            (file_id, root.id, signature, file.path, *problem),
        )
        if result.checkpoint:
            execute("INSERT INTO checkpoints VALUES (?, ?)", (file_id, result.checkpoint))
        if not (summary := result.summary):
            return
        identity = identity_of(root, summary.session_id, summary.parent_id)
        place = root.places[summary.origin]
        places = f"INSERT OR IGNORE INTO places VALUES (?{', ?' * len(place.origin)})"
        execute(places, (place.id, *place.origin))
        execute("UPDATE sessions SET is_copied = 1 WHERE identity = ?", (identity,))
        keys = (file_id, root.id, place.id, identity, file.path, result.size)
        copies = (root.source.segment_of(file.path)[1], self._db.changes() > 0)
        predecessor = key_of(summary.continues) if summary.continues else None
        if predecessor and self._continued is not None:
            self._continued.add(predecessor)
        execute(INSERT_SESSION, (*keys, *copies, predecessor, *_facts_of(summary)))
        if result.stretches:
            execute("INSERT INTO dialogues VALUES (?, ?)", (file_id, result.stretches))
        if result.edits:
            execute("INSERT INTO edits VALUES (?, ?, ?)", (file_id, *result.edits))
        for commit in summary.commits.values():
            execute("INSERT INTO commits VALUES (?, ?, ?, ?)", (file_id, *commit))
        if (calls := summary.earlier_calls).keys:
            sums = marshal.dumps(calls.sums)
            spender = (*keys[:3], summary.session_id, summary.parent_id, calls.keys, sums)
            execute("INSERT INTO spenders VALUES (?, ?, ?, ?, ?, ?, ?)", spender)
            execute("INSERT INTO calls VALUES (?, ?)", (file_id, calls.details))

    def identities_in(self, file_id: int) -> list[int]:
        rows = self._db.execute("SELECT identity FROM sessions WHERE id = ?", (file_id,))
        return [identity for (identity,) in rows]

    def newest(
        self, roots: Sequence[Root], places: Iterable[int] | None, subagents: bool, since: float
    ) -> Iterator[Row]:
        """Sessions, newest first. Only the rows that the caller takes are fetched."""
        kinds = "(0, 1)" if subagents else "(0)"
        wanted = f"s.updated >= :since AND {IS_BEST_COPY}"
        if places is None:
            source = f"""sessions s INDEXED BY sessions_by_time WHERE s.subagent IN {kinds}
                AND {wanted} ORDER BY s.updated DESC, s.id DESC"""
            yield from self._rows(source, roots, since=since)
            return
        ids = json.dumps(list(places))
        # With a limit SQLite sorts only the newest of each place, and most callers need no more.
        for page in (f"LIMIT {FIRST_ROWS}", f"LIMIT -1 OFFSET {FIRST_ROWS}"):
            source = f"""(
                SELECT id, updated FROM sessions INDEXED BY sessions_by_project
                WHERE place IN (SELECT value FROM json_each(:places)) AND subagent IN {kinds}
                ORDER BY updated DESC, id DESC {page}
            ) ordered CROSS JOIN sessions s WHERE s.id = ordered.id
            AND {wanted} ORDER BY ordered.updated DESC, ordered.id DESC"""
            yield from self._rows(source, roots, places=ids, since=since)

    def unsettled(self, roots: Sequence[Root], since: float, ended_since: float) -> list[Row]:
        """Main sessions that did not finish or that ask, and any of the later period."""
        source = f"""sessions s INDEXED BY sessions_by_time
            WHERE s.updated >= min(:since, :ended) AND NOT s.subagent
            AND (s.state != 'finished' OR s.question IS NOT NULL OR s.updated >= :ended)
            AND {IS_BEST_COPY} ORDER BY s.updated DESC"""
        return list(self._rows(source, roots, since=since, ended=ended_since))

    def with_identity(self, roots: Sequence[Root], identity: int) -> Row | None:
        source = f"sessions s WHERE s.identity = :identity AND {IS_BEST_COPY}"
        return next(self._rows(source, roots, identity=identity), None)

    def with_id_prefix(self, roots: Sequence[Root], prefix: str, most: int) -> list[Row]:
        source = f"""sessions s WHERE s.session_id BETWEEN :prefix AND :prefix || char(1114111)
            AND {IS_BEST_COPY} ORDER BY s.session_id, s.updated DESC LIMIT :most"""
        return list(self._rows(source, roots, prefix=prefix, most=most))

    def children(self, roots: Sequence[Root], parent_id: str) -> list[Row]:
        source = f"sessions s WHERE s.parent_id = :parent AND {IS_BEST_COPY} ORDER BY s.started"
        return list(self._rows(source, roots, parent=parent_id))

    def with_path(self, roots: Sequence[Root], path: str) -> Row | None:
        return next(self.with_ids(roots, [stable_id(root.id, path) for root in roots]), None)

    def with_open_plan(self, roots: Sequence[Root], key: str, before: float) -> Row | None:
        source = f"""sessions s WHERE s.open_plan = :key AND s.started <= :before
            AND {IS_BEST_COPY} ORDER BY s.updated DESC"""
        return next(self._rows(source, roots, key=key, before=before), None)

    def successors(self, roots: Sequence[Root], keys: Sequence[str]) -> list[Row]:
        """The sessions that name one of these keys as their predecessor, the latest first."""
        if self._continued is None:
            named = "SELECT predecessor FROM sessions WHERE predecessor IS NOT NULL"
            self._continued = {key for (key,) in self._db.execute(named)}
        if self._continued.isdisjoint(keys):
            return []
        source = f"""sessions s WHERE s.predecessor IN (SELECT value FROM json_each(:keys))
            AND {IS_BEST_COPY} ORDER BY s.started DESC, s.session_id DESC"""
        return list(self._rows(source, roots, keys=json.dumps(keys)))

    def neighbouring_ids(self, session_id: str) -> list[str]:
        rows = self._db.execute(
            "SELECT max(session_id) FROM sessions WHERE session_id < ?;"
            "SELECT min(session_id) FROM sessions WHERE session_id > ?",
            (session_id, session_id),
        )
        return [neighbour for (neighbour,) in rows if neighbour]

    def signatures(self, ids: Iterable[int]) -> dict[int, int]:
        """Each one changes whenever its file does."""
        return dict(
            self._db.execute(f"SELECT id, signature FROM files WHERE id {AMONG}", _json(ids))
        )

    def stretches(self, ids: Iterable[int]) -> dict[int, Stretches]:
        """Where the dialogue lies in those of the sessions for which that is known."""
        rows = self._db.execute(f"SELECT * FROM dialogues WHERE session {AMONG}", _json(ids))
        return {session: marshal.loads(stretches) for session, stretches in rows}

    def edits_of(self, row: Row) -> list[str]:
        paths = self._db.execute("SELECT paths FROM edits WHERE session = ?", (row.id,)).get
        return _split(paths or b"")

    def edit_times(self, row: Row) -> Iterator[tuple[str, list[int]]]:
        for paths, times in self._db.execute(
            "SELECT paths, times FROM edits WHERE session = ?", (row.id,)
        ):
            yield from zip(_split(paths), marshal.loads(times), strict=True)

    def commits_of(self, row: Row) -> list[MadeCommit]:
        found = self._db.execute("SELECT * FROM commits WHERE session = ?", (row.id,))
        return [MadeCommit(*rest) for _, *rest in found]

    def commits(
        self, roots: Sequence[Root], places: Iterable[int], subjects: Iterable[int]
    ) -> list[tuple[Row, MadeCommit]]:
        """Those made in one of these places, or with one of these subjects' checksums."""
        found = self._db.execute(
            "SELECT * FROM commits WHERE subject_checksum IN (SELECT value FROM json_each(?))"
            " UNION SELECT c.* FROM sessions s CROSS JOIN commits c ON c.session = s.id"
            " WHERE s.place IN (SELECT value FROM json_each(?))",
            (json.dumps(list(subjects)), json.dumps(list(places))),
        )
        made = list(found)
        rows = {row.id: row for row in self.with_ids(roots, [session for session, *_ in made])}
        return [(rows[session], MadeCommit(*rest)) for session, *rest in made if session in rows]

    def edits_under(
        self, roots: Sequence[Root], targets: Iterable[str]
    ) -> Iterator[tuple[Row, list[str]]]:
        """Sessions with their edited paths, where one of those may be at or below a target."""
        openings = [b"\0" + target.encode(errors="replace") for target in targets]
        # A relative path may be anywhere, until its session's directory is known.
        wanted = re.compile(b"|".join([*map(re.escape, openings), b"\0[^/]"]))
        edits = self._db.execute("SELECT session, paths FROM edits")
        found = {session: paths for session, paths in edits if wanted.search(paths)}
        for row in self.with_ids(roots, list(found)):
            yield row, _split(found[row.id])

    def spenders(self, roots: Sequence[Root]) -> list[Spender]:
        """Every file with model calls, also one that is not its session's most complete copy."""
        wanted = {root.id for root in roots}
        rows = self._db.execute("SELECT * FROM spenders").fetchall()
        return [Spender._make(row) for row in rows if row[1] in wanted]

    def branches(self) -> dict[int, tuple[str, bytes]]:
        """By file: the latest branch, and `branches_left` as it is stored."""
        asked = "SELECT id, git_branch, branches_left FROM sessions WHERE git_branch IS NOT NULL"
        return {file: (latest, left) for file, latest, left in self._db.execute(asked)}

    def row_of(self, spender: Spender) -> Row:
        return next(self._rows("sessions s WHERE s.id = :id", (), id=spender.id))

    def calls_of(self, spender: Spender) -> list[Call]:
        details = self._db.execute("SELECT details FROM calls WHERE session = ?", (spender.id,)).get
        return unpacked(marshal.loads(details))

    def totals_by_place(self, roots: Sequence[Root]) -> list[tuple[int, int, float]]:
        """Each place with its number of main sessions and the time of the newest."""
        rows = self._db.execute(
            "SELECT place, count(*), max(updated) FROM sessions s NOT INDEXED"
            f" WHERE NOT subagent AND {IS_BEST_COPY} GROUP BY place",
            {"roots": _ids(roots)},
        )
        return list(rows)

    def files_and_bytes(self) -> tuple[int, int]:
        files, size = self._db.execute("SELECT count(*), total(size) FROM sessions").get
        return files, int(size)

    def problems(self, root: Root) -> list[tuple[str, str, str]]:
        rows = self._db.execute(
            "SELECT path, problem_kind, problem FROM files WHERE root = ? AND problem IS NOT NULL",
            (root.id,),
        )
        return list(rows)

    def with_ids(self, roots: Sequence[Root], ids: list[int]) -> Iterator[Row]:
        source = f"sessions s WHERE s.id IN (SELECT value FROM json_each(:ids)) AND {IS_BEST_COPY}"
        return self._rows(source, roots, ids=json.dumps(ids))

    def _rows(self, source: str, roots: Sequence[Root], **values: str | float) -> Iterator[Row]:
        rows = self._db.execute(f"SELECT {COLUMNS} FROM {source}", {"roots": _ids(roots), **values})
        return map(Row._make, rows)

    def _disconnect(self) -> None:
        with contextlib.suppress(apsw.Error):
            self._db.close(force=True)

    def _start_afresh(self, cause: Exception) -> apsw.Connection:
        """A file that is only out of reach for now is left as it is, for the next start."""
        if not (self.problem or isinstance(cause, OUT_OF_REACH)):
            log.warning("rebuilding the catalog: %s", cause)
            try:
                for suffix in ("", "-wal", "-shm"):
                    Path(f"{self._path}{suffix}").unlink(missing_ok=True)
                return _connect(self._path)
            except (apsw.Error, OSError) as error:
                cause = error
        guess = (
            "does another program use it" if type(cause) is apsw.BusyError else "is the disk full"
        )
        self.problem = self.problem or (
            f"cannot write {self._path} ({cause}; {guess}?), "
            "so the catalog is kept in memory until the daemon restarts"
        )
        log.warning("%s", self.problem)
        return _connect(None)


def _connect(path: Path | None) -> apsw.Connection:
    if path:
        path.touch(0o600)
    db = apsw.Connection(str(path or ":memory:"))
    # In version 2 equal values get equal bytes, so rows can be compared as they are stored.
    db.convert_binding = lambda _cursor, _number, value: marshal.dumps(value, 2)
    try:
        db.set_busy_timeout(BUSY_MILLISECONDS)
        # With the lock held for good there is no shared-memory file, whose loss is a SIGBUS.
        db.pragma("locking_mode", "exclusive")
        db.pragma("journal_mode", "wal")
        db.pragma("synchronous", "normal")
        db.pragma("wal_autocheckpoint", LOG_PAGES)
        db.pragma("temp_store", "memory")
        db.pragma("cache_size", -CACHE_KIBIBYTES)
        db.pragma("journal_size_limit", LOG_LIMIT_BYTES)
        if not db.pragma("user_version"):
            with db:
                db.execute(SCHEMA)
                db.pragma("user_version", FORMAT)
        elif db.pragma("user_version") != FORMAT:
            raise apsw.CorruptError("it was written by another version")
        elif db.execute("PRAGMA quick_check(1)").get != "ok":
            raise apsw.CorruptError("the integrity check failed")
    except apsw.Error:
        db.close(force=True)
        raise
    return db


def _ids(roots: Sequence[Root]) -> str:
    return str([root.id for root in roots])


def _json(ids: Iterable[int]) -> tuple[str]:
    return (json.dumps(list(ids)),)


def _split(paths: bytes) -> list[str]:
    return paths.decode(errors="replace").split("\0")[1:-1]
