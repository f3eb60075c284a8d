"""What the stages of a running job share."""

from dataclasses import dataclass

from openharness_daemon.runner.planning.plan import TeammatePlan
from openharness_daemon.runner.planning.trust import ApprovedSettings
from openharness_daemon.runner.running.limits import UsageLimits
from openharness_daemon.runner.workspace.workspace import Workspace
from openharness_daemon.teams.team import Team


@dataclass
class Run:
    team: Team
    workspace: Workspace
    settings: ApprovedSettings
    limits: UsageLimits
    background: str | None = None  # what the team is told of the job before

    def available(self, plan: TeammatePlan) -> list[TeammatePlan]:
        """The teammate and its fallbacks. A job that waits leaves out those at their limit."""
        waits = self.workspace.job.options.on_limit == "wait"
        plans = (plan, *plan.fallbacks)
        return [each for each in plans if not (waits and self.limits.until([each.spec.agent]))]
