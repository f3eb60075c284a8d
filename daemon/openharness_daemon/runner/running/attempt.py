"""A teammate's turn at work: its place is made ready, and one agent or the next does the work."""

import contextlib
from pathlib import Path
from typing import cast

from openharness_daemon.errors import OpenHarnessError
from openharness_daemon.git import trees, writer
from openharness_daemon.runner.job.records import Attempt, now
from openharness_daemon.runner.job.states import Halt, Verdict
from openharness_daemon.runner.planning import prompt
from openharness_daemon.runner.planning.plan import TeammatePlan
from openharness_daemon.runner.planning.trust import ApprovedSettings
from openharness_daemon.runner.proving import verdicts
from openharness_daemon.runner.running import commands, transcripts
from openharness_daemon.runner.running.launch import CliRun
from openharness_daemon.runner.running.run import Run
from openharness_daemon.runner.workspace import diffs, worktrees
from openharness_daemon.runner.workspace.private_copy import PrivateCopy
from openharness_daemon.runner.workspace.workspace import merge_into


class TeammateRun:
    """`plans` are the teammate on each agent that may do the work, in order.

    `base` is the snapshot to make a worktree from; with None it works in the team's tree.
    """

    def __init__(self, run: Run, plans: list[TeammatePlan], base: str | None) -> None:
        self._run, self._base = run, base
        self._plan, *self._fallbacks = plans
        self._unusable = self._plan.unusable_fallbacks
        self._workspace, self._context = run.workspace, run.workspace.context
        self._teammate = teammate = self._plan.record
        key = f"{teammate.phase}-{teammate.name}-{teammate.attempts + 1}"
        self._attempt = Attempt(key=key, has_worktree=bool(base))

    def run(self) -> None:
        """Leaves the teammate in a final state, with its attempt still to be cleared up."""
        try:
            opening, text = self._opening(), self._prompt()
            self._begin()
            cwd, env = self._make_ready()
            self._work(opening, text, cwd, env)
            if self._lacks_verdict():
                report = self._context.redact.restore(self._teammate.report or "")
                self._context.log("is asked once more for its verdict", self._teammate)
                self._end(None)
                self._begin_again()
                self._work("", text + prompt.ASK_AGAIN.format(report), cwd, env)
            self._take_verdict()
            self._end(None)
        except Exception as error:
            self._teammate.move("running")  # The error may have come between two launches.
            self._end(self._context.ending(error))

    def _opening(self) -> str:
        """The brief of the session that it goes on from: its own before a limit, or the user's."""
        context, teammate = self._context, self._teammate
        last = teammate.history[-1] if teammate.history else None
        own = last.session_id if last and last.failure == "limit" else None
        return transcripts.takeover(context, own, "limit") or transcripts.takeover(
            context, context.job.from_session, "review" if teammate.reviews else "stop"
        )

    def _prompt(self) -> str:
        context, job, earlier = self._context, self._context.job, self._teammate.unmerged
        material = prompt.Material(context.redact.restore, self._run.background)
        if earlier:
            material = material._replace(unmerged=diffs.patch(context.store, [earlier]))
        if self._teammate.reviews and job.repository:
            material = material._replace(to_review=diffs.patch(context.store, job.changes()))
        return prompt.compose(self._run.team, self._plan, job, material)

    def _begin(self) -> None:
        context, teammate, plan = self._context, self._teammate, self._plan
        with context.changing():
            teammate.begin_attempt(plan.spec.agent, plan.model, context.job.fix_rounds)
            teammate.attempt, teammate.seen_revision = self._attempt, context.job.revision
        if self._base:
            place = f"a worktree: {teammate.isolation_reason}"
        else:
            place = "the project directory" if context.job.in_place else "the job's private copy"
        context.log(f"running on {teammate.agent}, in {place}", teammate)

    def _begin_again(self) -> None:
        """Record the launch that has ended, and begin the next in the same place."""
        context, teammate = self._context, self._teammate
        transcripts.consult(context, teammate, self._attempt)
        if spent := context.over_budget():
            raise spent
        with context.lock:
            teammate.record_attempt()
            self._begin()

    def _end(self, halt: Halt | None) -> None:
        context, teammate = self._context, self._teammate
        if halt:
            teammate.move(halt.state, context.redact(str(halt)), halt.failure)
        else:
            teammate.move("succeeded")
        teammate.ended_at = now()
        # This is stored at once, so that finished work is not done again after a crash.
        with contextlib.suppress(OpenHarnessError):  # The next save reports a full disk.
            context.save()
        error = f": {teammate.error}" if teammate.error else ""
        context.log(f"{teammate.state}{error}", teammate)

    def _make_ready(self) -> tuple[Path, dict[str, str]]:
        """Return the directory and the environment to work in."""
        context, workspace, attempt = self._context, self._workspace, self._attempt
        worktree = worktrees.create(workspace, attempt, self._base) if self._base else None
        cwd = workspace.directory_in(worktree) if worktree else workspace.directory
        # It may have waited for a free place, behind others of its wave.
        self._run.settings.check(cwd)
        env = workspace.environment_for(attempt.key, worktree)
        if worktree:
            if command := self._run.team.manifest.setup:
                context.log("running the setup command", self._teammate)
                commands.set_up(context, command, cwd, env)
            worktree.watch_ignored()
            context.keep(base := worktree.snapshot())
            with context.changing():
                attempt.base = base
        if not context.job.in_place:
            self._restore_work(worktree or workspace.copy, cwd)
        return cwd, env

    def _restore_work(self, copy: PrivateCopy, cwd: Path) -> None:
        """A teammate that only had to wait goes on with its work, where that still fits."""
        teammate, earlier = self._teammate, self._teammate.unmerged
        if not self._base:
            teammate.unmerged = None  # What it does now is part of the job's result.
        if earlier and teammate.history and teammate.history[-1].failure in ("blocked", "limit"):
            settings = ApprovedSettings(self._run.team, cwd)
            # The prompt has the patch, for the case that it does not fit.
            with contextlib.suppress(trees.ConflictError, writer.BlockedError):
                merge_into(copy, earlier, copy.snapshot())
                self._context.log("has the work of its last attempt back", teammate)
            settings.check(cwd)

    def _work(self, opening: str, text: str, cwd: Path, env: dict[str, str]) -> None:
        context, teammate, limits = self._context, self._teammate, self._run.limits
        settings = ApprovedSettings(self._run.team, cwd) if self._fallbacks else self._run.settings
        while True:
            try:
                CliRun(context, self._plan, self._attempt, cwd).run(opening + text, env)
                limits.lifted(teammate.agent)
                return
            except Halt as halt:
                if halt.failure != "limit":
                    raise
                limits.reached(teammate.agent, transcripts.reset_time(context, teammate))
                if not self._fallbacks:
                    reason = "; ".join([str(halt), *self._unusable])
                    raise Halt("failed", reason, "limit") from None
                settings.check(cwd)
                self._end(halt)
            self._plan = self._fallbacks.pop(0)
            session_id = teammate.session_id
            self._begin_again()
            opening = transcripts.takeover(context, session_id, "limit") or opening

    def _lacks_verdict(self) -> bool:
        """A writer may be silent, but not a reviewer; and an unknown word is never `done`."""
        word = verdicts.read(self._teammate.report or "")
        return word not in verdicts.KNOWN and bool(word or self._teammate.reviews)

    def _take_verdict(self) -> None:
        teammate, report = self._teammate, self._teammate.report or ""
        if self._lacks_verdict():
            reason = f"asked twice, it gives no verdict that counts: {verdicts.gist(report)}"
            raise Halt("failed", reason, "review")
        word = verdicts.read(report)
        teammate.verdict, teammate.silent = cast(Verdict, word or "done"), not word
        if word == "blocked":
            raise Halt("failed", f"it is blocked: {verdicts.gist(report)}", "blocked")
