"""Sends failed checks and objections back to the team, until none is left or no round."""

from openharness_daemon.runner.job.records import Check, Teammate
from openharness_daemon.runner.job.states import Halt
from openharness_daemon.runner.planning import prompt
from openharness_daemon.runner.planning.plan import TeammatePlan
from openharness_daemon.runner.proving import verdicts
from openharness_daemon.runner.proving.checks import Checks
from openharness_daemon.runner.running.run import Run
from openharness_daemon.runner.running.wave import Wave


class Verification:
    """The stage that judges the work of `plans`, who have all run.

    A fix round makes teammates pending again. That is all a resumed job needs to go on with it.
    """

    def __init__(self, run: Run, plans: list[TeammatePlan], checks: Checks) -> None:
        self._run, self._context, self._job = run, run.workspace.context, run.workspace.job
        self._plans, self._checks = plans, checks
        self._follows_sync = plans[-1].phase.name == "sync"

    def run(self) -> None:
        while plans := self._judge():
            with self._context.changing():
                for plan in plans:
                    plan.record.move("pending")
            # One at a time: side by side, two would each bend their half to the other's old one.
            for plan in plans:
                Wave(self._run, [plan]).run()

    def _judge(self) -> list[TeammatePlan]:
        """Return who must run again."""
        job = self._job
        objectors = [plan for plan in self._plans if plan.record.verdict == "changes"]
        if stale := [plan for plan in objectors if plan.record.fix_round < job.fix_rounds]:
            return stale
        if self._follows_sync and not job.feedback and self._checks.only_docs_changed():
            job.verified, failed = True, []
        else:
            failed = self._checks.on_result()
        job.feedback = None
        if not (failed or objectors):
            return []
        reviews, writers = [plan.record for plan in objectors], self._writers(objectors)
        if not (job.rounds_left and writers):
            reason = causes(failed, reviews)
            if not writers:
                reason = f"no teammate may write, and {reason}"
            elif count := job.fix_rounds:
                reason = f"after {count} fix round{'s' * (count > 1)}, {reason}"
            raise Halt("failed", reason, "checks" if failed else "review")
        job.fix_rounds, job.rounds_left = job.fix_rounds + 1, job.rounds_left - 1
        job.feedback = prompt.feedback(failed, reviews)
        names = ", ".join(plan.spec.name for plan in writers)
        self._context.log(f"fix round {job.fix_rounds}, for {names}: {causes(failed, reviews)}")
        return writers

    def _writers(self, objectors: list[TeammatePlan]) -> list[TeammatePlan]:
        """Who can mend the work. Planners and those who object do so only if nobody else can."""
        able = [plan for plan in self._plans if plan.may_write]
        others = [plan for plan in able if plan not in objectors]
        return [plan for plan in others if plan.phase.name != "plan"] or others or able


def causes(failed: list[Check], reviews: list[Teammate]) -> str:
    found = [f"the check `{check.command}` {check.ending}" for check in failed]
    found += [f"{m.name} asks for changes: {verdicts.gist(m.report or '')}" for m in reviews]
    return "; ".join(found)
