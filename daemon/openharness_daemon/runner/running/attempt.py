"""Runs one teammate: prepares its directory, launches its agent, and falls back at a limit."""

import contextlib
from pathlib import Path
from typing import cast

from openharness_daemon.errors import OpenHarnessError
from openharness_daemon.git import trees, writer
from openharness_daemon.runner.copies.private_copy import PrivateCopy
from openharness_daemon.runner.job.records import Attempt, now
from openharness_daemon.runner.job.states import Halt, Verdict
from openharness_daemon.runner.planning import prompt
from openharness_daemon.runner.planning.plan import TeammatePlan
from openharness_daemon.runner.planning.trust import ApprovedSettings
from openharness_daemon.runner.running.launch import Launch
from openharness_daemon.runner.running.run import JobRun
from openharness_daemon.runner.verification import verdicts
from openharness_daemon.runner.workspace import diffs, worktrees


class TeammateRun:
    """`plans` has the teammate's plan for its own agent, and then one for each fallback.

    `base` is the snapshot to make a worktree from. With None, it works in the team's tree.
    """

    def __init__(self, run: JobRun, plans: list[TeammatePlan], base: str | None) -> None:
        self._run, self._base = run, base
        self._plan, *self._fallbacks = plans
        self._unusable = self._plan.unusable_fallbacks
        self._workspace, self._recorder, self._job = run.workspace, run.recorder, run.job
        self._teammate = teammate = self._plan.record
        key = f"{teammate.phase}-{teammate.name}-{teammate.attempts + 1}"
        self._attempt = Attempt(key=key, has_worktree=bool(base))

    def run(self) -> None:
        """Bring the teammate to a final state. The caller then closes its attempt."""
        try:
            opening, text = self._opening(), self._prompt()
            self._begin()
            cwd, env = self._prepare()
            self._work(opening, text, cwd, env)
            if self._lacks_verdict():
                report = self._recorder.redact.restore(self._teammate.report or "")
                self._recorder.log("is asked once more for its verdict", self._teammate)
                self._end(None)
                self._begin_again()
                self._work("", text + prompt.ASK_AGAIN.format(report), cwd, env)
            self._take_verdict()
            self._end(None)
        except Exception as error:
            self._teammate.move("running")  # The error may have come between two launches.
            self._end(self._run.stop.halt_for(error))

    def _opening(self) -> str:
        """The brief of the teammate's own session that hit a limit, or else of `--from`."""
        transcripts, teammate = self._run.transcripts, self._teammate
        last = teammate.history[-1] if teammate.history else None
        own = last.session_id if last and last.failure == "limit" else None
        if brief := transcripts.takeover(own, "limit"):
            return brief
        return transcripts.takeover(
            self._job.from_session, "review" if teammate.reviews else "stop"
        )

    def _prompt(self) -> str:
        job, earlier = self._job, self._teammate.unmerged
        material = prompt.Material(self._recorder.redact.restore, self._run.background)
        if earlier:
            material = material._replace(unmerged=diffs.patch(self._workspace.store, [earlier]))
        if self._teammate.reviews and job.repository:
            material = material._replace(
                to_review=diffs.patch(self._workspace.store, job.changes())
            )
        return prompt.compose(self._run.team, self._plan, job, material)

    def _begin(self) -> None:
        teammate, plan = self._teammate, self._plan
        with self._recorder.changing():
            teammate.begin_attempt(plan.spec.agent, plan.model, self._job.fix_rounds)
            teammate.attempt, teammate.seen_revision = self._attempt, self._job.revision
        if self._base:
            place = f"a worktree: {teammate.isolation_reason}"
        else:
            place = "the project directory" if self._job.in_place else "the job's private copy"
        self._recorder.log(f"running on {teammate.agent}, in {place}", teammate)

    def _begin_again(self) -> None:
        """Record the launch that has ended, and begin the next in the same place."""
        teammate = self._teammate
        self._run.transcripts.complete(teammate, self._attempt)
        if spent := self._job.over_budget():
            raise spent
        with self._recorder.lock:
            teammate.record_attempt()
            self._begin()

    def _end(self, halt: Halt | None) -> None:
        teammate = self._teammate
        if halt:
            teammate.move(halt.state, self._recorder.redact(str(halt)), halt.failure)
        else:
            teammate.move("succeeded")
        teammate.ended_at = now()
        # This is stored at once, so that finished work is not done again after a crash.
        with contextlib.suppress(OpenHarnessError):  # The next save reports a full disk.
            self._recorder.save()
        error = f": {teammate.error}" if teammate.error else ""
        self._recorder.log(f"{teammate.state}{error}", teammate)

    def _prepare(self) -> tuple[Path, dict[str, str]]:
        """Return the directory and the environment to work in."""
        workspace, attempt = self._workspace, self._attempt
        worktree = worktrees.create(workspace, attempt, self._base) if self._base else None
        cwd = workspace.directory_in(worktree) if worktree else workspace.directory
        # Others of its wave may have changed the settings while it waited for its turn.
        self._run.settings.check(cwd)
        env = workspace.environment_for(attempt.key, worktree)
        if worktree:
            if command := self._run.team.manifest.setup:
                self._recorder.log("running the setup command", self._teammate)
                self._run.commands.set_up(command, cwd, env)
            worktree.watch_ignored()
            workspace.snapshots.keep(base := worktree.snapshot())
            with self._recorder.changing():
                attempt.base = base
        if not self._job.in_place:
            self._restore_work(worktree or workspace.copy, cwd)
        return cwd, env

    def _restore_work(self, copy: PrivateCopy, cwd: Path) -> None:
        """Give a teammate that was blocked, or at a limit, its work back if that still merges."""
        teammate, earlier = self._teammate, self._teammate.unmerged
        if not self._base:
            teammate.unmerged = None  # What it does now is part of the job's result.
        if earlier and teammate.history and teammate.history[-1].failure in ("blocked", "limit"):
            settings = ApprovedSettings(self._run.team, cwd)
            # If the work does not merge, the teammate still has its patch in the prompt.
            with contextlib.suppress(trees.ConflictError, writer.BlockedError):
                copy.merge(earlier, copy.snapshot())
                self._recorder.log("has the work of its last attempt back", teammate)
            settings.check(cwd)

    def _work(self, opening: str, text: str, cwd: Path, env: dict[str, str]) -> None:
        teammate, limits = self._teammate, self._run.limits
        settings = ApprovedSettings(self._run.team, cwd) if self._fallbacks else self._run.settings
        while True:
            try:
                self._launch(opening + text, cwd, env)
                limits.lifted(teammate.agent)
                return
            except Halt as halt:
                if halt.failure != "limit":
                    raise
                limits.reached(teammate.agent, self._run.transcripts.reset_time(teammate))
                if not self._fallbacks:
                    reason = "; ".join([str(halt), *self._unusable])
                    raise Halt("failed", reason, "limit") from None
                settings.check(cwd)
                self._end(halt)
            self._plan = self._fallbacks.pop(0)
            session_id = teammate.session_id
            self._begin_again()
            opening = self._run.transcripts.takeover(session_id, "limit") or opening

    def _launch(self, text: str, cwd: Path, env: dict[str, str]) -> None:
        run, attempt = self._run, self._attempt
        launch = Launch(run.recorder, run.commands, run.transcripts, self._plan, attempt, cwd)
        launch.run(text, env, self._workspace.folder / "attempts" / attempt.key)

    def _lacks_verdict(self) -> bool:
        """A reviewer must give a verdict, and a writer need not. An unknown word never counts."""
        word = verdicts.read(self._teammate.report or "")
        return word not in verdicts.KNOWN and bool(word or self._teammate.reviews)

    def _take_verdict(self) -> None:
        teammate, report = self._teammate, self._teammate.report or ""
        if self._lacks_verdict():
            reason = f"asked twice, it gives no verdict that counts: {verdicts.excerpt(report)}"
            raise Halt("failed", reason, "review")
        word = verdicts.read(report)
        teammate.verdict, teammate.silent = cast(Verdict, word or "done"), not word
        if word == "blocked":
            raise Halt("failed", f"it is blocked: {verdicts.excerpt(report)}", "blocked")
