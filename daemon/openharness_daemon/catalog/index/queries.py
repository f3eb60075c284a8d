"""The questions that the daemon asks of the catalog's database."""

import json
import marshal
import re
from collections.abc import Iterable, Iterator, Sequence

from openharness_agents.contract.reading.model_calls import ModelCall, unpacked
from openharness_agents.contract.reading.summary import MadeCommit
from openharness_agents.parsing.records import Ranges
from openharness_daemon.catalog.changes.nodes import Root, stable_id
from openharness_daemon.catalog.index.database import CatalogDatabase
from openharness_daemon.catalog.index.schema import FACTS, KEYS, Row, SessionUsage

FIRST_ROWS = 32

# This holds for the most complete copy of a session among the roots that the answer covers.
IS_BEST_COPY = """+s.root IN (SELECT value FROM json_each(:roots))
AND (NOT s.is_copied OR NOT EXISTS (
    SELECT 1 FROM sessions other WHERE other.identity = s.identity
    AND +other.root IN (SELECT value FROM json_each(:roots))
    AND (other.segment, other.updated, other.messages, other.preference, other.path, other.id)
        > (s.segment, s.updated, s.messages, s.preference, s.path, s.id)))"""
AMONG = "IN (SELECT value FROM json_each(?))"
COLUMNS = ", ".join(f"s.{column}" for column in KEYS + FACTS)


class Queries(CatalogDatabase):
    _continued: set[str] | None = None
    """It holds every key that a session names as its predecessor, which saves a query per row."""

    def identities_in(self, file_id: int) -> list[int]:
        rows = self._db.execute("SELECT identity FROM sessions WHERE id = ?", (file_id,))
        return [identity for (identity,) in rows]

    def newest(
        self, roots: Sequence[Root], workdirs: Iterable[int] | None, subagents: bool, since: float
    ) -> Iterator[Row]:
        """The sessions, newest first. Only the rows that the caller takes are fetched."""
        kinds = "(0, 1)" if subagents else "(0)"
        wanted = f"s.updated >= :since AND {IS_BEST_COPY}"
        if workdirs is None:
            source = f"""sessions s INDEXED BY sessions_by_time WHERE s.subagent IN {kinds}
                AND {wanted} ORDER BY s.updated DESC, s.id DESC"""
            yield from self._rows(source, roots, since=since)
            return
        ids = json.dumps(list(workdirs))
        # With a limit SQLite sorts only the newest of each workdir, and most callers need no more.
        for page in (f"LIMIT {FIRST_ROWS}", f"LIMIT -1 OFFSET {FIRST_ROWS}"):
            source = f"""(
                SELECT id, updated FROM sessions INDEXED BY sessions_by_project
                WHERE workdir IN (SELECT value FROM json_each(:workdirs)) AND subagent IN {kinds}
                ORDER BY updated DESC, id DESC {page}
            ) ordered CROSS JOIN sessions s WHERE s.id = ordered.id
            AND {wanted} ORDER BY ordered.updated DESC, ordered.id DESC"""
            yield from self._rows(source, roots, workdirs=ids, since=since)

    def unsettled(self, roots: Sequence[Root], since: float, ended_since: float) -> list[Row]:
        """The main sessions that are unfinished or ask a question, and all after `ended_since`."""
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
        """Each file's signature, which changes whenever the file does."""
        return dict(
            self._db.execute(f"SELECT id, signature FROM files WHERE id {AMONG}", _json(ids))
        )

    def ranges(self, ids: Iterable[int]) -> dict[int, Ranges]:
        """The byte ranges of each session's conversation, where its reader has marked them."""
        rows = self._db.execute(f"SELECT * FROM conversations WHERE session {AMONG}", _json(ids))
        return {session: marshal.loads(ranges) for session, ranges in rows}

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
        self, roots: Sequence[Root], workdirs: Iterable[int], subjects: Iterable[int]
    ) -> list[tuple[Row, MadeCommit]]:
        """The commits that were made in one of these workdirs, or whose subject's checksum fits."""
        found = self._db.execute(
            "SELECT * FROM commits WHERE subject_checksum IN (SELECT value FROM json_each(?))"
            " UNION SELECT c.* FROM sessions s CROSS JOIN commits c ON c.session = s.id"
            " WHERE s.workdir IN (SELECT value FROM json_each(?))",
            (json.dumps(list(subjects)), json.dumps(list(workdirs))),
        )
        made = list(found)
        rows = {row.id: row for row in self.with_ids(roots, [session for session, *_ in made])}
        return [(rows[session], MadeCommit(*rest)) for session, *rest in made if session in rows]

    def edits_under(
        self, roots: Sequence[Root], targets: Iterable[str]
    ) -> Iterator[tuple[Row, list[str]]]:
        """The sessions that may have edited a path at or below a target, with all their paths."""
        openings = [b"\0" + target.encode(errors="replace") for target in targets]
        # A relative path may be anywhere, until its session's directory is known.
        wanted = re.compile(b"|".join([*map(re.escape, openings), b"\0[^/]"]))
        edits = self._db.execute("SELECT session, paths FROM edits")
        found = {session: paths for session, paths in edits if wanted.search(paths)}
        for row in self.with_ids(roots, list(found)):
            yield row, _split(found[row.id])

    def session_usage(self, roots: Sequence[Root]) -> list[SessionUsage]:
        """The usage of every file with model calls, also of a session's less complete copies."""
        wanted = {root.id for root in roots}
        rows = self._db.execute("SELECT * FROM usage").fetchall()
        return [usage for usage in map(SessionUsage._make, rows) if usage.root in wanted]

    def branches(self) -> dict[int, tuple[str, bytes]]:
        """The latest branch and the marshalled `branches_left`, by the file's id."""
        asked = "SELECT id, git_branch, branches_left FROM sessions WHERE git_branch IS NOT NULL"
        return {file: (latest, left) for file, latest, left in self._db.execute(asked)}

    def row_of(self, usage: SessionUsage) -> Row:
        return next(self._rows("sessions s WHERE s.id = :id", (), id=usage.id))

    def calls_of(self, usage: SessionUsage) -> list[ModelCall]:
        details = self._db.execute("SELECT details FROM calls WHERE session = ?", (usage.id,)).get
        return unpacked(marshal.loads(details))

    def totals_by_workdir(self, roots: Sequence[Root]) -> list[tuple[int, int, float]]:
        """Each workdir with its number of main sessions and the time of the newest."""
        rows = self._db.execute(
            "SELECT workdir, count(*), max(updated) FROM sessions s NOT INDEXED"
            f" WHERE NOT subagent AND {IS_BEST_COPY} GROUP BY workdir",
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

    def skipped_records(self, roots: Sequence[Root]) -> int:
        """How many records were damaged, too large, or not understood."""
        query = f"SELECT total(skipped) FROM files WHERE skipped > 0 AND root {AMONG}"
        return int(self._db.execute(query, (_ids(roots),)).get)

    def with_ids(self, roots: Sequence[Root], ids: list[int]) -> Iterator[Row]:
        source = f"sessions s WHERE s.id IN (SELECT value FROM json_each(:ids)) AND {IS_BEST_COPY}"
        return self._rows(source, roots, ids=json.dumps(ids))

    def _rows(self, source: str, roots: Sequence[Root], **values: str | float) -> Iterator[Row]:
        rows = self._db.execute(f"SELECT {COLUMNS} FROM {source}", {"roots": _ids(roots), **values})
        return map(Row._make, rows)


def _ids(roots: Sequence[Root]) -> str:
    return str([root.id for root in roots])


def _json(ids: Iterable[int]) -> tuple[str]:
    return (json.dumps(list(ids)),)


def _split(paths: bytes) -> list[str]:
    return paths.decode(errors="replace").split("\0")[1:-1]
