"""Whether a team's approval still holds, at the moments when something is about to run."""

import os
from pathlib import Path

from openharness_agents import AGENTS
from openharness_daemon.runner.job.ledger import JobLedger
from openharness_daemon.runner.job.states import Halt
from openharness_daemon.teams.approvals import Approvals
from openharness_daemon.teams.settings import settings_files
from openharness_daemon.teams.team import Team


def check_not_revoked(team: Team, approvals: Approvals) -> None:
    if not approvals.find(Path(team.project), team.slug):
        raise Halt("failed", f"{team.slug} was removed while the job waited")


def check_settings(team: Team, ledger: JobLedger) -> None:
    """A CLI loads the project's hooks from disk, where a teammate may have put new ones."""
    if changes := team.settings_changes(Path(team.project)):
        raise Halt(
            "failed",
            f"{', '.join(changes)} since the team was approved; "
            f"review it with `ohctl harness activate {team.slug}`, then resume",
        )
    if ledger.job.held:
        check_unchanged(team, ledger.directory, ledger.settings_of_copy)


def check_unchanged(team: Team, directory: Path, known_changes: list[str]) -> None:
    """One agent's work must not give hooks to the next that runs in the same directory."""
    if new := [
        change for change in team.settings_changes(directory) if change not in known_changes
    ]:
        raise Halt("failed", f"{', '.join(new)} by an earlier attempt, and is not approved")


def check_worktree(team: Team, directory: Path) -> None:
    """A checkout brings back a settings file that the user has removed under skip-worktree."""
    for name in (name for agent in AGENTS.values() for name in settings_files(directory, agent)):
        if os.path.exists(directory / name) and not os.path.exists(Path(team.project, name)):
            raise Halt(
                "failed",
                f"a worktree gets {name} from git, but it is not in your tree and so not "
                "approved; restore it or commit its removal, then resume",
            )
