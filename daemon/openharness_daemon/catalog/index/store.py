"""Writes what was read into the catalog's database."""

import marshal
import operator
import os
from pathlib import Path
from typing import NamedTuple

import apsw

from openharness_agents.contract.reading.links import key_of
from openharness_agents.contract.reading.summary import Origin
from openharness_daemon.catalog.changes.nodes import File, Root, stable_id
from openharness_daemon.catalog.index.queries import Queries
from openharness_daemon.catalog.index.reading import ReadResult
from openharness_daemon.catalog.index.schema import FACTS, KEYS

FILE_NAME = "catalog.db"
FEWEST_FILES_PER_COMMIT = 4000
INSERT_WORKDIR = f"INSERT OR IGNORE INTO workdirs VALUES (?{', ?' * len(Origin._fields)})"
INSERT_SESSION = f"INSERT INTO sessions VALUES (?, ?, ?{', ?' * len(KEYS + FACTS)})"
_facts_of = operator.attrgetter(*FACTS)


class Stored(NamedTuple):
    """What the database knew of a file when the daemon started."""

    signature: int
    origins: list[Origin]


def identity_of(root: Root, session_id: str, parent_id: str | None) -> int:
    """A subagent's id may be short, and unique only under its parent."""
    return stable_id(root.agent.name, session_id, parent_id)


class Store(Queries):
    def __init__(self, state_dir: Path) -> None:
        super().__init__(state_dir / FILE_NAME)
        self._files_written = self._files_committed = 0

    def commit(self) -> None:
        super().commit()
        self._files_committed = self._files_written

    def commit_now_and_then(self) -> None:
        """A commit in a large index rewrites most pages, so the gap between commits doubles."""
        if self._files_written >= max(FEWEST_FILES_PER_COMMIT, 2 * self._files_committed):
            self.commit()

    def load_root(self, root: Root) -> dict[str, Stored]:
        self._db.execute(
            "INSERT OR IGNORE INTO roots VALUES (?, ?)", (root.id, os.fsencode(root.path))
        )
        origins = {key: Origin(*rest) for key, *rest in self._db.execute("SELECT * FROM workdirs")}
        stored: dict[str, Stored] = {}
        for path, signature, workdir in self._db.execute(
            "SELECT f.path, signature, workdir FROM files f"
            " LEFT JOIN sessions s ON s.id = f.id WHERE f.root = ?",
            (root.id,),
        ):
            entry = stored.setdefault(path, Stored(signature, []))
            if workdir is not None:
                if workdir not in origins:
                    raise apsw.CorruptError("a session has no workdir")
                entry.origins.append(origins[workdir])
        return stored

    def forget_missing_roots(self) -> None:
        for root, path in list(self._db.execute("SELECT id, path FROM roots")):
            if not os.path.exists(path):
                for (file,) in list(
                    self._db.execute("SELECT id FROM files WHERE root = ?", (root,))
                ):
                    self.delete(file)
                self._db.execute("DELETE FROM roots WHERE id = ?", (root,))
        self._db.execute("DELETE FROM workdirs WHERE id NOT IN (SELECT workdir FROM sessions)")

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
                "DELETE FROM usage WHERE id = :file;"
                "DELETE FROM conversations WHERE session = :file;"
                "DELETE FROM calls WHERE session = :file;"
                "DELETE FROM sessions WHERE id = :file;"
                "DELETE FROM checkpoints WHERE file = :file",
                {"file": file_id},
            )

    def replace(self, file: File, signature: int, result: ReadResult) -> None:
        """Store what was read. The file must already be in its workdirs."""
        root, file_id, execute = file.folder.root, file.id, self._db.execute
        self.delete(file_id)
        self._files_written += 1
        problem = result.problem or (None, None)
        execute(
            "INSERT INTO files VALUES (?, ?, ?, ?, ?, ?, ?)",
            (file_id, root.id, signature, file.path, *problem, result.skipped),
        )
        if result.checkpoint:
            execute("INSERT INTO checkpoints VALUES (?, ?)", (file_id, result.checkpoint))
        if not (summary := result.summary):
            return
        identity = identity_of(root, summary.session_id, summary.parent_id)
        workdir = root.workdirs[summary.origin]
        execute(INSERT_WORKDIR, (workdir.id, *workdir.origin))
        execute("UPDATE sessions SET is_copied = 1 WHERE identity = ?", (identity,))
        keys = (file_id, root.id, workdir.id, identity, file.path, result.size)
        segment, is_copied = root.source.segment_of(file.path)[1], self._db.changes() > 0
        predecessor = key_of(summary.continues) if summary.continues else None
        if predecessor and self._continued is not None:
            self._continued.add(predecessor)
        execute(INSERT_SESSION, (*keys, segment, is_copied, predecessor, *_facts_of(summary)))
        if result.ranges:
            execute("INSERT INTO conversations VALUES (?, ?)", (file_id, result.ranges))
        if result.edits:
            execute("INSERT INTO edits VALUES (?, ?, ?)", (file_id, *result.edits))
        for commit in summary.commits.values():
            execute("INSERT INTO commits VALUES (?, ?, ?, ?)", (file_id, *commit))
        if (calls := summary.earlier_calls).keys:
            sums = marshal.dumps(calls.sums)
            session = (file_id, root.id, workdir.id, summary.session_id, summary.parent_id)
            execute("INSERT INTO usage VALUES (?, ?, ?, ?, ?, ?, ?)", (*session, calls.keys, sums))
            execute("INSERT INTO calls VALUES (?, ?)", (file_id, calls.details))
