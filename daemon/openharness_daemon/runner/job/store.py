"""Jobs and their logs in the user's database. A starting daemon loads this, so it stays light."""

import json
import os
import time
from collections.abc import Iterable
from typing import Any

from openharness_daemon.errors import Ambiguous, NotFound
from openharness_daemon.process.userdata import Schema, UserData

Record = dict[str, Any]

SCHEMA = Schema(
    "runner",
    [
        """
        CREATE TABLE jobs (
            number INTEGER PRIMARY KEY,
            id TEXT NOT NULL UNIQUE,
            project BLOB NOT NULL,
            team TEXT NOT NULL,
            unsettled INTEGER NOT NULL,
            expires_at REAL,
            record TEXT NOT NULL
        );
        CREATE INDEX jobs_of_project ON jobs (project, team);
        CREATE TABLE job_log (
            number INTEGER PRIMARY KEY,
            job TEXT NOT NULL,
            at TEXT NOT NULL,
            teammate TEXT,
            message TEXT NOT NULL
        );
        CREATE INDEX job_log_of_job ON job_log (job);
        """,
        "ALTER TABLE jobs ADD COLUMN to_import INTEGER NOT NULL DEFAULT 1",
    ],
)


class JobStore:
    def __init__(self, userdata: UserData) -> None:
        self._userdata = userdata

    def save(self, record: Record, *, needs_cleanup: bool) -> None:
        """The next daemon cleans up each job with `needs_cleanup`, whose column is `unsettled`."""
        self._run(
            "INSERT INTO jobs (id, project, team, unsettled, expires_at, to_import, record)"
            " VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE SET"
            " unsettled = excluded.unsettled, expires_at = excluded.expires_at,"
            " project = excluded.project, to_import = excluded.to_import, record = excluded.record",
            record["id"],
            os.fsencode(record["project"]),
            record["team"],
            needs_cleanup,
            record["expires_at"],
            record["to_import"] is not None,
            json.dumps(record, default=vars),  # Unlike orjson, json keeps non-UTF-8 file names.
        )

    def find(self, prefix: str) -> Record:
        found = self._records("substr(id, 1, length(?1)) = ?1 LIMIT 6", prefix.lower())
        if not found:
            raise NotFound(f"there is no job {prefix!r}; see `ohctl jobs list`")
        if len(found) > 1:
            ids = ", ".join(record["id"] for record in found)
            raise Ambiguous(f"{prefix!r} starts several job ids: {ids}")
        return found[0]

    def newest(self, project: str | None, limit: int, offset: int) -> list[Record]:
        """The jobs of the project that a directory belongs to, or of every project."""
        return self._records(
            "?1 IS NULL OR substr(?1, 1, length(project) + 1) = CAST(project || '/' AS BLOB)"
            " ORDER BY number DESC LIMIT ?2 OFFSET ?3",
            os.fsencode(f"{project}/") if project else None,
            limit or -1,
            offset,
        )

    def held_or_ended_since(self, moment: float) -> list[Record]:
        ended = "unixepoch(coalesce(record ->> 'ended_at', record ->> 'created_at'))"
        return self._records(f"record ->> 'held' OR {ended} + 1 >= ? ORDER BY number DESC", moment)

    def with_ids(self, ids: Iterable[str]) -> list[Record]:
        return self._records("id IN (SELECT value FROM json_each(?))", json.dumps(list(ids)))

    def last_summary(self, project: str, team: str) -> Record | None:
        where = "project = ? AND team = ? ORDER BY number DESC LIMIT 1"
        for record in self._records(where, os.fsencode(project), team):
            summary = {name: record[name] for name in ("id", "state", "task")}
            return summary | {"createdAt": record["created_at"], "endedAt": record["ended_at"]}
        return None

    def needing_cleanup(self) -> list[Record]:
        return self._records("unsettled ORDER BY number")

    def expired(self) -> list[Record]:
        return self._records("expires_at < ? AND NOT unsettled", time.time())

    def to_import(self) -> list[Record]:
        """The jobs of earlier versions whose snapshots are still in a project that is there."""
        records = self._records("to_import ORDER BY number")
        return [record for record in records if os.path.isdir(record["project"])]

    def needs_maintenance(self) -> bool:
        due = self._run("SELECT 1 FROM jobs WHERE unsettled OR expires_at < ?", time.time())
        return bool(due or self.to_import())

    def append_log(self, job_id: str, at: str, teammate: str | None, message: str) -> None:
        insert = "INSERT INTO job_log (job, at, teammate, message) VALUES (?, ?, ?, ?)"
        self._run(insert, job_id, at, teammate, message.encode(errors="backslashreplace").decode())

    def log(self, job_id: str, offset: int, limit: int) -> list[Record]:
        rows = self._run(
            "SELECT at, teammate, message FROM job_log WHERE job = ?"
            " ORDER BY number LIMIT ? OFFSET ?",
            job_id,
            limit or -1,
            offset,
        )
        return [dict(zip(("at", "teammate", "message"), row, strict=True)) for row in rows]

    def _records(self, where: str, *values: Any) -> list[Record]:
        rows = self._run(f"SELECT record FROM jobs WHERE {where}", *values)
        return [json.loads(text) for (text,) in rows]

    def _run(self, statement: str, *values: Any) -> list[Any]:
        # A query must not create the tables, since their absence tells that there are no jobs.
        if statement.startswith("SELECT") and not self._userdata.has(SCHEMA.component):
            return []
        with self._userdata.transaction(SCHEMA) as db:
            return db.execute(statement, values).fetchall()
