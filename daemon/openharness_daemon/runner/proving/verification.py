"""Sends failed checks and objections back to the team, until none is left or no round."""

from openharness_daemon.git.trees import name_some
from openharness_daemon.runner.job.records import Check, Teammate
from openharness_daemon.runner.job.states import Halt
from openharness_daemon.runner.planning import prompt
from openharness_daemon.runner.planning.plan import TeammatePlan
from openharness_daemon.runner.proving import verdicts
from openharness_daemon.runner.proving.proof import Proof
from openharness_daemon.runner.running.run import Run
from openharness_daemon.runner.running.wave import Wave


class Verification:
    """The stage that judges the work of `plans`, who have all run.

    A fix round makes teammates pending again. That is all a resumed job needs to go on with it.
    """

    def __init__(self, run: Run, plans: list[TeammatePlan], proof: Proof) -> None:
        self._run, self._context, self._job = run, run.workspace.context, run.workspace.job
        self._plans, self._proof = plans, proof

    def run(self) -> None:
        while plans := self._judge():
            with self._context.changing():
                for plan in plans:
                    plan.record.move("pending")
            # They go one at a time, so that each sees what the one before has mended.
            for plan in plans:
                Wave(self._run, [plan]).run()

    def _judge(self) -> list[TeammatePlan]:
        """Return who must run again."""
        job = self._job
        check_for_work(self._plans, self._proof)
        failed = self._proof.failed_checks()
        outdated = [plan for plan in self._plans if self._must_look_again(plan.record)]
        if outdated and not failed:
            return outdated
        job.feedback = None
        objectors = [p for p in self._plans if p.record.verdict == "changes" and p not in outdated]
        if not (failed or objectors):
            return []
        reviews, writers = [plan.record for plan in objectors], self._writers(objectors)
        if any(check.old_yardstick for check in failed):
            self._tell_of_yardstick(failed, writers)
        elif job.rounds_left and writers:
            job.rounds_left -= 1
        else:
            reason = causes(failed, reviews)
            if not writers:
                reason = f"no teammate may write, and {reason}"
            elif count := job.fix_rounds:
                reason = f"after {count} fix round{'s' * (count > 1)}, {reason}"
            raise Halt("failed", reason, "checks" if failed else "review")
        job.fix_rounds += 1
        redact = self._context.redact
        job.feedback = redact(
            prompt.feedback(failed, reviews, job.yardstick_changed, redact.restore)
        )
        names = ", ".join(plan.spec.name for plan in writers)
        self._context.log(f"fix round {job.fix_rounds}, for {names}: {causes(failed, reviews)}")
        return writers

    def _must_look_again(self, teammate: Teammate) -> bool:
        if teammate.verdict == "changes" and teammate.fix_round < self._job.fix_rounds:
            return True
        return teammate.reviews and teammate.seen_revision < self._job.revision

    def _tell_of_yardstick(self, failed: list[Check], writers: list[TeammatePlan]) -> None:
        job = self._job
        if job.told_of_yardstick or not writers:
            reason = (
                f"the team changed {name_some(job.yardstick_changed)}, and {causes(failed, [])}"
            )
            raise Halt("failed", reason, "tests")
        job.told_of_yardstick = True

    def _writers(self, objectors: list[TeammatePlan]) -> list[TeammatePlan]:
        """Who can mend the work. Planners and those who judge do so only if nobody else can."""
        able = [plan for plan in self._plans if plan.may_write]
        others = [plan for plan in able if plan not in objectors and not plan.record.reviews]
        return [plan for plan in others if plan.phase.name != "plan"] or others or able


def check_for_work(plans: list[TeammatePlan], proof: Proof) -> None:
    """Writers who changed nothing must have said that nothing was needed."""
    silent = [plan.record for plan in plans if plan.is_to_write and plan.record.silent]
    if silent and not proof.has_work():
        for teammate in silent:
            teammate.verdict = None
        said = verdicts.gist(silent[-1].report or "")
        reason = f"no file was changed, and {silent[-1].name} does not say that it is done: {said}"
        raise Halt("failed", reason, "unchanged")


def causes(failed: list[Check], reviews: list[Teammate]) -> str:
    found = [
        f"the check `{check.command}` {check.ending}"
        + (" with the tests as they were" if check.old_yardstick else "")
        for check in failed
    ]
    found += [f"{r.name} asks for changes: {verdicts.gist(r.report or '')}" for r in reviews]
    return "; ".join(found)
