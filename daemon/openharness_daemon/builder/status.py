"""A team's state: valid or not, approved or not, and changed since."""

from collections.abc import Mapping
from typing import Any

from openharness_client.harness_results import TeammateStatus, TeamState, TeamStatus
from openharness_daemon.errors import OpenHarnessError
from openharness_daemon.teams.approvals import Approval, Approvals
from openharness_daemon.teams.discovery import ManifestFile
from openharness_daemon.teams.manifest import Manifest
from openharness_daemon.teams.team import load_team


def team_status(
    team: ManifestFile,
    approvals: Approvals,
    env: Mapping[str, str],
    last_job: dict[str, Any] | None,
) -> TeamStatus:
    manifest, approval = team.parsed.manifest, approvals.find(team.project, team.slug)
    state, details = _state(team, approval, env)
    return {
        "slug": team.slug,
        "name": manifest.name if manifest else None,
        "project": str(team.project),
        "manifest": team.path,
        "state": state,
        "details": details,
        "approvedAt": approval.approved_at if approval else None,
        "isolation": manifest.worktree_isolation if manifest else None,
        "checks": manifest.checks if manifest else [],
        "teammates": _teammates(manifest) if manifest else [],
        "lastJob": last_job,
    }


def _state(
    team: ManifestFile, approval: Approval | None, env: Mapping[str, str]
) -> tuple[TeamState, list[str]]:
    if team.parsed.errors:
        return "invalid", [str(error) for error in team.parsed.errors]
    try:
        loaded = load_team(team, env)
    except OpenHarnessError as error:
        return "invalid", [str(error)]
    if approval is None:
        return "inactive", []
    changes = loaded.changes_since(approval.team)
    return "changed" if changes else "active", changes


def _teammates(manifest: Manifest) -> list[TeammateStatus]:
    return [
        {
            "name": teammate.name,
            "phase": phase.name,
            "role": teammate.role,
            "agent": teammate.agent,
            "model": teammate.model,
            "mode": teammate.mode,
            "parallel": teammate.isolation is not None,
        }
        for phase in manifest.ordered_phases()
        for teammate in phase.teammates
    ]
