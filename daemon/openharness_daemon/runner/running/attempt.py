"""A teammate's turn at work: its place is made ready, and one agent or the next does the work."""

import contextlib
from pathlib import Path

from openharness_daemon.errors import OpenHarnessError
from openharness_daemon.git import trees, writer
from openharness_daemon.runner.job.records import Attempt, now
from openharness_daemon.runner.job.states import Halt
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
    """`base` is the snapshot to make a worktree from; with None it works in the team's tree."""

    def __init__(self, run: Run, plan: TeammatePlan, base: str | None) -> None:
        self._run, self._plan, self._base = run, plan, base
        self._workspace, self._context = run.workspace, run.workspace.context
        self._teammate = teammate = plan.record
        key = f"{teammate.phase}-{teammate.name}-{teammate.attempts + 1}"
        self._attempt = Attempt(key=key, has_worktree=bool(base))

    def run(self) -> None:
        """Leaves the teammate in a final state, with its attempt still to be cleared up."""
        try:
            text = self._prompt()
            self._begin(self._plan)
            self._work(text, *self._make_ready())
            self._take_verdict()
            self._end(None)
        except Exception as error:
            self._teammate.move("running")  # The error may have come before that.
            self._end(self._context.ending(error))

    def _prompt(self) -> str:
        earlier = self._teammate.unmerged
        patch = diffs.patch(self._context.store, [earlier]) if earlier else b""
        job, background = self._context.job, self._run.background
        return prompt.compose(self._run.team, self._plan, job, background, patch)

    def _begin(self, plan: TeammatePlan) -> None:
        context, teammate = self._context, self._teammate
        with context.changing():
            teammate.begin_attempt(plan.spec.agent, plan.model, context.job.fix_rounds)
            teammate.attempt = self._attempt
        if self._base:
            place = f"a worktree: {teammate.isolation_reason}"
        else:
            place = "the project directory" if context.job.in_place else "the job's private copy"
        context.log(f"running on {teammate.agent}, in {place}", teammate)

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
            worktree.note_ignored()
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

    def _work(self, text: str, cwd: Path, env: dict[str, str]) -> None:
        context, teammate, plan = self._context, self._teammate, self._plan
        fallbacks = list(plan.fallbacks)
        settings = ApprovedSettings(self._run.team, cwd) if fallbacks else self._run.settings
        while True:
            try:
                return CliRun(context, plan, self._attempt, cwd).run(text, env)
            except Halt as halt:
                if halt.failure != "limit":
                    raise
                if not fallbacks:
                    reason = "; ".join([str(halt), *self._plan.unusable_fallbacks])
                    raise Halt("failed", reason, "limit") from None
                settings.check(cwd)
                self._end(halt)
            transcripts.consult(context, teammate, self._attempt)
            if spent := context.over_budget():
                raise spent
            text += prompt.takeover(teammate.agent, transcripts.brief(context, teammate))
            plan = fallbacks.pop(0)
            with context.lock:
                teammate.record_attempt()
                self._begin(plan)

    def _take_verdict(self) -> None:
        teammate, report = self._teammate, self._teammate.report or ""
        verdict = verdicts.read(report)
        if not verdict and (quoted := verdicts.passed_over(report)):
            self._context.warn(
                f"the report of {teammate.name} has `{quoted}` in its text, but is taken as done: "
                "only `changes` or `blocked` on its last line counts"
            )
        teammate.verdict = verdict or "done"
        if verdict == "blocked":
            raise Halt("failed", f"it is blocked: {verdicts.gist(report)}", "blocked")
