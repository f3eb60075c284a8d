"""Sends failed checks and objections back to the team, until all pass or no round is left."""

from pathlib import Path

from openharness_daemon.git.trees import short_list
from openharness_daemon.runner.job.records import Check, Teammate
from openharness_daemon.runner.job.states import Halt
from openharness_daemon.runner.planning import prompt
from openharness_daemon.runner.planning.plan import TeammatePlan
from openharness_daemon.runner.running.run import JobRun
from openharness_daemon.runner.running.wave import Wave
from openharness_daemon.runner.verification import verdicts
from openharness_daemon.runner.verification.runner_output import missing_script
from openharness_daemon.runner.verification.verifier import Verifier


class FixRounds:
    """Verifies the work of the teammates in `plans`, who have all run, and has it mended.

    A fix round makes teammates pending again. A resumed job therefore continues the round.
    """

    def __init__(self, run: JobRun, plans: list[TeammatePlan], verifier: Verifier) -> None:
        self._run, self._recorder, self._job = run, run.recorder, run.job
        self._plans, self._verifier = plans, verifier

    def run(self) -> None:
        while plans := self._judge():
            with self._recorder.changing():
                for plan in plans:
                    plan.record.move("pending")
            # The teammates run one at a time, so that each sees the fixes before its own.
            for plan in plans:
                Wave(self._run, [plan]).run()

    def _judge(self) -> list[TeammatePlan]:
        """Return the teammates that must run again."""
        job = self._job
        _check_for_work(self._plans, self._verifier)
        failed = self._verifier.failed_checks()
        self._refuse_missing_scripts([check for check in failed if not check.old_yardstick])
        outdated = [plan for plan in self._plans if self._has_outdated_review(plan.record)]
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
            reason = describe_failures(failed, reviews)
            if not writers:
                reason = f"no teammate may write, and {reason}"
            elif job.fix_rounds:
                rounds = "round" if job.fix_rounds == 1 else "rounds"
                reason = f"after {job.fix_rounds} fix {rounds}, {reason}"
            raise Halt("failed", reason, "checks" if failed else "review")
        job.fix_rounds += 1
        redact = self._recorder.redact
        job.feedback = redact(
            prompt.feedback(failed, reviews, job.yardstick_changed, redact.restore)
        )
        names = ", ".join(plan.spec.name for plan in writers)
        self._recorder.log(
            f"fix round {job.fix_rounds}, for {names}: {describe_failures(failed, reviews)}"
        )
        return writers

    def _refuse_missing_scripts(self, failed: list[Check]) -> None:
        """A script that is missing before the job and after it is likely a mistake in the check.

        A fix round would only have the team invent it. The user can ask for that in the task, by
        naming the script, or in a message.
        """
        job = self._job
        for check in failed:
            before, name = job.baseline(check.command), missing_script(check)
            if not (name and before and missing_script(before) == name):
                continue
            if not (job.messages or Path(name).name in job.task):
                reason = (
                    f"the check `{check.command}` names {name}, which does not exist; correct the "
                    "check, or resume with --message if the team is to create it"
                )
                raise Halt("failed", reason, "checks")

    def _has_outdated_review(self, teammate: Teammate) -> bool:
        if teammate.verdict == "changes" and teammate.fix_round < self._job.fix_rounds:
            return True
        return teammate.reviews and teammate.seen_revision < self._job.revision

    def _tell_of_yardstick(self, failed: list[Check], writers: list[TeammatePlan]) -> None:
        """The team gets one extra round to pass the old tests. A second failure ends the job."""
        job = self._job
        if job.told_of_yardstick or not writers:
            changed = short_list(job.yardstick_changed)
            reason = f"the team changed {changed}, and {describe_failures(failed, [])}"
            raise Halt("failed", reason, "tests")
        job.told_of_yardstick = True

    def _writers(self, objectors: list[TeammatePlan]) -> list[TeammatePlan]:
        """The teammates to mend the work. Planners and reviewers do so only if nobody else can."""
        able = [plan for plan in self._plans if plan.may_write]
        others = [plan for plan in able if plan not in objectors and not plan.record.reviews]
        return [plan for plan in others if plan.phase.name != "plan"] or others or able


def _check_for_work(plans: list[TeammatePlan], verifier: Verifier) -> None:
    """Fail the job if no file changed, unless every writer said that it is done."""
    silent = [plan.record for plan in plans if plan.is_writer and plan.record.silent]
    if silent and not verifier.has_work():
        for teammate in silent:
            teammate.verdict = None
        said = verdicts.excerpt(silent[-1].report or "")
        reason = f"no file was changed, and {silent[-1].name} does not say that it is done: {said}"
        raise Halt("failed", reason, "unchanged")


def describe_failures(failed: list[Check], reviews: list[Teammate]) -> str:
    found = [
        f"the check `{check.command}` {check.ending}"
        + (" with the tests as they were" if check.old_yardstick else "")
        for check in failed
    ]
    found += [f"{r.name} asks for changes: {verdicts.excerpt(r.report or '')}" for r in reviews]
    return "; ".join(found)
