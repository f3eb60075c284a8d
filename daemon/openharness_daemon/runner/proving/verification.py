"""Sends failed checks and objections back to the team, until none is left or no round."""

from openharness_daemon.runner.job.ledger import JobLedger
from openharness_daemon.runner.job.records import Check, Member
from openharness_daemon.runner.job.states import Halt
from openharness_daemon.runner.planning import prompt
from openharness_daemon.runner.planning.plan import Seat
from openharness_daemon.runner.proving import verdicts
from openharness_daemon.runner.proving.checks import Checks
from openharness_daemon.runner.running.wave import Wave
from openharness_daemon.teams.team import Team


class Verification:
    """The stage that judges the work of `seats`, who have all run.

    A fix round makes teammates pending again. That is all a resumed job needs to go on with it.
    """

    def __init__(self, ledger: JobLedger, team: Team, seats: list[Seat], checks: Checks) -> None:
        self._ledger, self._job, self._team = ledger, ledger.job, team
        self._seats, self._checks = seats, checks
        self._follows_sync = seats[-1].phase.name == "sync"

    def run(self) -> None:
        while seats := self._judge():
            with self._ledger.changing():
                for seat in seats:
                    seat.member.move("pending")
            # One at a time: side by side, two would each bend their half to the other's old one.
            for seat in seats:
                Wave(self._ledger, self._team, [seat]).run()

    def _judge(self) -> list[Seat]:
        """Return who must run again."""
        job = self._job
        objectors = [seat for seat in self._seats if seat.member.verdict == "changes"]
        if stale := [seat for seat in objectors if seat.member.fix_round < job.fix_rounds]:
            return stale
        if self._follows_sync and not job.feedback and self._checks.only_docs_changed():
            job.verified, failed = True, []
        else:
            failed = self._checks.on_result()
        job.feedback = None
        if not (failed or objectors):
            return []
        reviews, writers = [seat.member for seat in objectors], self._writers(objectors)
        if not (job.rounds_left and writers):
            causes = _causes(failed, reviews)
            if not writers:
                causes = f"no teammate may write, and {causes}"
            elif count := job.fix_rounds:
                causes = f"after {count} fix round{'s' * (count > 1)}, {causes}"
            raise Halt("failed", causes, "checks" if failed else "review")
        job.fix_rounds, job.rounds_left = job.fix_rounds + 1, job.rounds_left - 1
        job.feedback = prompt.feedback(failed, reviews)
        names = ", ".join(seat.teammate.name for seat in writers)
        self._ledger.log(f"fix round {job.fix_rounds}, for {names}: {_causes(failed, reviews)}")
        return writers

    def _writers(self, objectors: list[Seat]) -> list[Seat]:
        """Who can mend the work. Planners and those who object do so only if nobody else can."""
        able = [seat for seat in self._seats if seat.may_write]
        others = [seat for seat in able if seat not in objectors]
        return [seat for seat in others if seat.phase.name != "plan"] or others or able


def _causes(failed: list[Check], reviews: list[Member]) -> str:
    causes = [f"the check `{check.command}` {check.ending}" for check in failed]
    causes += [f"{m.name} asks for changes: {verdicts.gist(m.report or '')}" for m in reviews]
    return "; ".join(causes)
