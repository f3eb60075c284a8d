"""A teammate's turn at work: its place is made ready, and one agent or the next does the work."""

import contextlib
from pathlib import Path

from openharness_daemon.errors import OpenHarnessError
from openharness_daemon.git import GitError, trees, worktrees
from openharness_daemon.runner.job.ledger import JobLedger
from openharness_daemon.runner.job.records import Attempt, now
from openharness_daemon.runner.job.states import Halt
from openharness_daemon.runner.planning import prompt, trust
from openharness_daemon.runner.planning.plan import Seat
from openharness_daemon.runner.proving import verdicts
from openharness_daemon.runner.running import commands, transcripts
from openharness_daemon.runner.running.launch import CliRun
from openharness_daemon.runner.tree import guard, workplace
from openharness_daemon.teams.team import Team


class TeammateRun:
    """`base` is the snapshot to make a worktree from; with None it works in the project."""

    def __init__(self, ledger: JobLedger, team: Team, seat: Seat, base: str | None) -> None:
        self._ledger, self._team, self._seat, self._base = ledger, team, seat, base
        self._member = member = seat.member
        self._attempt = Attempt(key=f"{member.phase}-{member.name}-{member.attempts + 1}")
        if base:
            name = f"{ledger.job.id}-{self._attempt.key}"
            self._attempt.worktree = str(ledger.folder / "worktrees" / name)

    def run(self) -> None:
        """Leaves the member in a final state, with its attempt still to be cleared up."""
        text = prompt.compose(self._team, self._seat, self._ledger)
        try:
            self._begin(self._seat)
            self._work(text, *self._make_ready())
            self._take_verdict()
            self._end(None)
        except Exception as error:
            self._end(self._ledger.ending(error))

    def _begin(self, seat: Seat) -> None:
        ledger, member = self._ledger, self._member
        with ledger.changing():
            member.begin_attempt(seat.teammate.agent, seat.model, ledger.job.fix_rounds)
            member.attempt = self._attempt
        shared = "the job's private copy" if ledger.job.held else "the project directory"
        place = "a worktree" if self._base else shared
        ledger.log(f"running on {member.agent}, in {place}: {member.isolation_reason}", member)

    def _end(self, halt: Halt | None) -> None:
        ledger, member = self._ledger, self._member
        if halt:
            member.move(halt.state, ledger.redact(str(halt)), halt.failure)
        else:
            member.move("succeeded")
        member.ended_at = now()
        # Or a crash while its transcript is read would have finished work done again.
        with contextlib.suppress(OpenHarnessError):  # a full disk is reported by the next save
            ledger.save()
        ledger.log(f"{member.state}: {member.error}" if member.error else member.state, member)

    def _make_ready(self) -> tuple[Path, dict[str, str]]:
        """Return the directory and the environment to work in."""
        ledger, attempt, base = self._ledger, self._attempt, self._base
        scratch = workplace.scratch(ledger, attempt)
        scratch.mkdir(parents=True, exist_ok=True)
        if base:
            cwd = workplace.create(ledger, self._team, attempt, base)
            trust.check_worktree(self._team, cwd)
        else:  # it may have waited for a free place, behind others of its wave
            cwd = ledger.directory
            trust.check_settings(self._team, ledger)
        env = commands.environment_for(ledger, cwd, attempt.key)
        if ledger.job.repository:
            env |= guard.install(ledger.repo, scratch, env)
        if base:
            if command := self._team.manifest.setup:
                ledger.log("running the setup command", self._member)
                commands.set_up(ledger, command, cwd, env)
                base = workplace.take_base(ledger, attempt, base)  # none of that is its work
            attempt.base = base
            ledger.save()
            self._restore_work(cwd)
        return cwd, env

    def _restore_work(self, cwd: Path) -> None:
        """A teammate that only had to wait goes on with its work, where that still fits."""
        ledger, member = self._ledger, self._member
        waited = member.history and member.history[-1].failure in ("blocked", "limit")
        if not (waited and member.outcome and self._attempt.worktree):
            return
        settings = self._team.settings_changes(cwd)
        patch = trees.patch(ledger.repo, member.outcome.base, member.outcome.commit)
        with contextlib.suppress(GitError):  # the prompt names the ref that holds it
            worktree = worktrees.view(ledger.repo, Path(self._attempt.worktree))
            worktree.call("apply", "--whitespace=nowarn", stdin=patch)
            ledger.log("has the work of its last attempt back", member)
        trust.check_unchanged(self._team, cwd, settings)

    def _work(self, text: str, cwd: Path, env: dict[str, str]) -> None:
        ledger, member, seat = self._ledger, self._member, self._seat
        fallbacks = list(seat.fallbacks)
        settings = self._team.settings_changes(cwd) if fallbacks else []
        while True:
            try:
                return CliRun(ledger, seat, self._attempt, cwd).run(text, env)
            except Halt as halt:
                if halt.failure != "limit":
                    raise
                if not fallbacks:
                    reason = "; ".join([str(halt), *self._seat.unusable_fallbacks])
                    raise Halt("failed", reason, "limit") from None
                trust.check_unchanged(self._team, cwd, settings)
                self._end(halt)
            transcripts.consult(ledger, member, self._attempt)
            if spent := ledger.over_budget():
                raise spent
            text += prompt.takeover(member.agent, transcripts.brief(ledger, member))
            seat = fallbacks.pop(0)
            with ledger.lock:
                member.record_attempt()
                self._begin(seat)

    def _take_verdict(self) -> None:
        member, report = self._member, self._member.report or ""
        verdict = verdicts.read(report)
        if not verdict and (quoted := verdicts.passed_over(report)):
            self._ledger.warn(
                f"the report of {member.name} has `{quoted}` in its text, but is taken as done: "
                "only `changes` or `blocked` on its last line counts"
            )
        member.verdict = verdict or "done"
        if verdict == "blocked":
            raise Halt("failed", f"it is blocked: {verdicts.gist(report)}", "blocked")
