"""The approved copy of each team, bound to its project's real path."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from openharness_daemon.errors import OpenHarnessError
from openharness_daemon.process.userdata import Schema, UserData
from openharness_daemon.teams.discovery import Team
from openharness_daemon.teams.gate import describe
from openharness_daemon.teams.team import Snapshot, take_snapshot

SCHEMA = Schema(
    "approvals",
    [
        """CREATE TABLE approvals (
            project TEXT NOT NULL,
            slug TEXT NOT NULL,
            snapshot TEXT NOT NULL,
            approved_at TEXT NOT NULL,
            PRIMARY KEY (project, slug)
        )"""
    ],
)


@dataclass(frozen=True)
class Approval:
    snapshot: Snapshot
    approved_at: str


class Approvals:
    def __init__(self, userdata: UserData) -> None:
        self._userdata = userdata

    def record(self, snapshot: Snapshot) -> None:
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        with self._userdata.transaction(SCHEMA) as db:
            db.execute(
                "REPLACE INTO approvals VALUES (?, ?, ?, ?)",
                (snapshot.project, snapshot.slug, snapshot.model_dump_json(), now),
            )

    def find(self, project: Path, slug: str) -> Approval | None:
        with self._userdata.transaction(SCHEMA) as db:
            row = db.execute(
                "SELECT snapshot, approved_at FROM approvals WHERE project = ? AND slug = ?",
                (str(project), slug),
            ).get
        return Approval(Snapshot.model_validate_json(row[0]), row[1]) if row else None

    def revoke(self, project: Path, slug: str) -> None:
        with self._userdata.transaction(SCHEMA) as db:
            db.execute("DELETE FROM approvals WHERE project = ? AND slug = ?", (str(project), slug))

    def require(self, team: Team, env: Mapping[str, str]) -> Snapshot:
        """The approved copy, if the team is still what was approved.

        Otherwise the error's data has the `gate` to show, its `digest`, and the `changes`.
        """
        current = take_snapshot(team, env)
        approval = self.find(team.project, team.slug)
        changes = current.changes_since(approval.snapshot) if approval else []
        if approval and not changes:
            return approval.snapshot
        cause = f"changed since it was approved ({', '.join(changes)})" if changes else None
        raise OpenHarnessError(
            f"{team.slug} {cause or 'is not approved in this directory'}; "
            f"review and approve it with `ohctl harness activate {team.slug}`",
            {"gate": describe(current), "digest": current.digest(), "changes": changes},
        )
