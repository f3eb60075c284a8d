"""The approved copy of each team, bound to its project's real path."""

from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from openharness_daemon.errors import OpenHarnessError
from openharness_daemon.process.userdata import Schema, UserData
from openharness_daemon.teams.approval_text import describe
from openharness_daemon.teams.team import Team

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


class Approval(NamedTuple):
    team: Team
    approved_at: str


class Approvals:
    def __init__(self, userdata: UserData) -> None:
        self._userdata = userdata

    def record(self, team: Team) -> None:
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        with self._userdata.transaction(SCHEMA) as db:
            db.execute(
                "REPLACE INTO approvals VALUES (?, ?, ?, ?)",
                (team.project, team.approval_key(), team.model_dump_json(), now),
            )

    def find(self, project: Path, slug: str) -> Approval | None:
        with self._userdata.transaction(SCHEMA) as db:
            row = db.execute(
                "SELECT snapshot, approved_at FROM approvals WHERE project = ? AND slug = ?",
                (str(project), slug),
            ).get
        return Approval(Team.model_validate_json(row[0]), row[1]) if row else None

    def revoke(self, project: Path, slug: str) -> None:
        with self._userdata.transaction(SCHEMA) as db:
            db.execute("DELETE FROM approvals WHERE project = ? AND slug = ?", (str(project), slug))

    def require(self, team: Team) -> Team:
        """Returns the approved copy, if the team is still what was approved.

        Otherwise it raises, with the approval text (`gate`), its `digest` and the `changes`.
        """
        approval = self.find(Path(team.project), team.approval_key())
        changes = team.changes_since(approval.team) if approval else []
        if approval and not changes:
            return approval.team
        cause = "is not approved in this directory"
        if changes:
            cause = f"changed since it was approved ({', '.join(changes)})"
        raise OpenHarnessError(
            f"{team.slug} {cause}; review and approve it with {team.how_to_approve()}",
            {"gate": describe(team), "digest": team.digest(), "changes": changes},
        )
