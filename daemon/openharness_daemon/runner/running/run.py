"""What the stages of a running job share."""

from openharness_daemon.runner.commands import Commands
from openharness_daemon.runner.job.context import JobContext
from openharness_daemon.runner.planning.plan import TeammatePlan
from openharness_daemon.runner.planning.trust import ApprovedSettings
from openharness_daemon.runner.running.limits import UsageLimits
from openharness_daemon.runner.running.transcripts import Transcripts
from openharness_daemon.runner.workspace.workspace import Workspace
from openharness_daemon.teams.team import Team


class JobRun:
    def __init__(self, context: JobContext, team: Team, limits: UsageLimits) -> None:
        self.team, self.limits = team, limits
        self.job, self.recorder, self.stop = context.job, context.recorder, context.stop
        self.workspace = Workspace(context, team.worktree_include)
        self.commands = Commands(context.recorder, context.stop)
        self.transcripts = Transcripts(context.catalog, context.recorder, context.env)
        self.settings = ApprovedSettings(team)
        self.background: str | None = None  # A follow-up's team is told this of the earlier job.

    def available(self, plan: TeammatePlan) -> list[TeammatePlan]:
        """The teammate and its fallbacks. A job that waits skips agents at their usage limit."""
        plans = [plan, *plan.fallbacks]
        if self.job.options.on_limit != "wait":
            return plans
        return [each for each in plans if not self.limits.until([each.spec.agent])]
