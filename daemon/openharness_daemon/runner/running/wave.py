"""Runs the teammates of one wave, and brings their results into the tree."""

from concurrent.futures import ThreadPoolExecutor

from openharness_daemon.git import trees, writer
from openharness_daemon.runner.job.ledger import JobLedger
from openharness_daemon.runner.job.records import Member
from openharness_daemon.runner.job.states import Halt
from openharness_daemon.runner.planning import trust
from openharness_daemon.runner.planning.plan import Seat
from openharness_daemon.runner.running import teardown
from openharness_daemon.runner.running.attempt import TeammateRun
from openharness_daemon.runner.tree import integration, watch
from openharness_daemon.teams.team import Team


class Wave:
    """Only those who have not succeeded run, so a wave can be repeated."""

    def __init__(self, ledger: JobLedger, team: Team, seats: list[Seat]) -> None:
        self.ledger, self._job, self._team, self._seats = ledger, ledger.job, team, seats

    def run(self) -> None:
        wave = self._seats
        clashing = self._integrate(wave)  # what an earlier run of this job left
        self._run([seat for seat in wave if seat in clashing or seat.member.has_work_left()])
        clashing = self._integrate(wave, new_only=True)
        if self._job.options.on_conflict == "retry":
            for seat in clashing:
                self.ledger.log("runs once more, on the tree as it now is", seat.member)
                self._run([seat])
                self._integrate([seat], new_only=True)
        members = [seat.member for seat in wave]
        for state in ("failed", "conflict"):
            if stuck := [member for member in members if member.state == state]:
                raise Halt(
                    state, "; ".join(f"{m.name}: {m.error}" for m in stuck), stuck[0].failure
                )
        if any(member.state != "succeeded" for member in members):
            raise self.ledger.over_budget() or Halt("failed", "a teammate did not run")

    def _run(self, seats: list[Seat]) -> None:
        ledger = self.ledger
        if not seats:
            return
        ledger.check_stop()
        trust.check_settings(self._team, ledger)
        if self._job.verified:  # it was true of a result that is about to change
            self._job.verified = None
        if halt := self.ledger.over_budget():
            raise halt
        names = [seat.teammate.name for seat in seats]
        # With no permission checks, nothing holds a teammate to its worktree.
        any_in_place = any(not seat.member.isolated or seat.permissions.bypasses for seat in seats)
        with watch.watching(ledger, names, any_in_place=any_in_place) as base:
            self._run_together(seats, base)
        ledger.check_stop()

    def _run_together(self, seats: list[Seat], base: str | None) -> None:
        def run(seat: Seat) -> None:
            if not (self.ledger.stop or self.ledger.over_budget()):
                own_base = base if seat.member.isolated else None
                TeammateRun(self.ledger, self._team, seat, own_base).run()
                teardown.close_attempt(self.ledger, seat.member)

        with ThreadPoolExecutor(self._job.options.max_parallel, "teammate") as pool:
            futures = [pool.submit(run, seat) for seat in seats]
        for future in futures:
            future.result()

    def _integrate(self, seats: list[Seat], *, new_only: bool = False) -> list[Seat]:
        """Merge the waiting results in order, and return who could do better by running again."""
        clashing = []
        for seat in seats:
            member = seat.member
            if not member.awaits_merge or (new_only and member.state == "conflict"):
                continue
            self.ledger.check_stop()
            try:
                integration.integrate(self.ledger, member)
            except trees.ConflictError as conflict:
                member.conflicts = self._job.shown(conflict.paths)
                self._hold(member, f"its result conflicts in {trees.name_some(member.conflicts)}")
                clashing.append(seat)
            except writer.BlockedError as error:
                self._hold(member, f"its result cannot be written: {error}")
        return clashing

    def _hold(self, member: Member, cause: str) -> None:
        assert member.outcome
        member.move("conflict", f"{cause}; it is kept under {member.outcome.ref}")
        self.ledger.save()
        self.ledger.log(f"conflict: {member.error}", member)
