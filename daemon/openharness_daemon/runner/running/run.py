"""What the stages of a running job share."""

from dataclasses import dataclass

from openharness_daemon.runner.planning.trust import ApprovedSettings
from openharness_daemon.runner.workspace.workspace import Workspace
from openharness_daemon.teams.team import Team


@dataclass
class Run:
    team: Team
    workspace: Workspace
    settings: ApprovedSettings
    background: str | None = None  # what the team is told of the job before
