"""Checks that a team's approval still holds, just before something runs."""

from pathlib import Path

from openharness_daemon.runner.job.states import Halt
from openharness_daemon.teams.approvals import Approvals
from openharness_daemon.teams.settings import project_settings
from openharness_daemon.teams.team import Team


def check_not_revoked(team: Team, approvals: Approvals) -> None:
    if not approvals.find(Path(team.project), team.approval_key()):
        raise Halt("failed", f"{team.slug} was removed while the job waited")


class ApprovedSettings:
    """A CLI loads the project's hooks from disk, where a teammate may have put new ones."""

    def __init__(self, team: Team, directory: Path | None = None) -> None:
        """With `directory`, the settings that are now in that copy count as approved."""
        if directory:
            team = team.model_copy(update={"settings": project_settings(directory, team.agents)})
        self._team, self._is_copy = team, bool(directory)

    def check(self, directory: Path) -> None:
        if changes := self._team.settings_changes(directory):
            first = "apply the job's work, " if self._is_copy else ""
            raise Halt(
                "failed",
                f"{', '.join(changes)} since the team was approved; {first}"
                f"approve it with {self._team.how_to_approve()}, and resume",
            )
