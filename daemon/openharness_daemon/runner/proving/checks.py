"""The Runner runs the checks itself, and takes no teammate's word for them."""

import contextlib
import time
from pathlib import Path

from openharness_agents.contract import globs
from openharness_daemon.git import trees, writer
from openharness_daemon.git.snapshot import snapshot
from openharness_daemon.runner.job.ledger import JobLedger
from openharness_daemon.runner.job.records import Check
from openharness_daemon.runner.job.states import Halt
from openharness_daemon.runner.running import commands
from openharness_daemon.runner.tree import integration, workplace
from openharness_daemon.runner.tree.records import TreeStep
from openharness_daemon.teams import manager_docs

LONGEST_OUTPUT = 6000  # characters; test runners put what failed at the end
# A folder of documentation may hold a website's code, and `CHANGE*` also matches `changes.py`.
_PROSE = {"", ".md", ".mdx", ".rst", ".adoc", ".txt", ".png", ".jpg", ".gif", ".svg"}


class Checks:
    def __init__(self, ledger: JobLedger, to_run: list[str]) -> None:
        self._ledger, self._job, self._commands = ledger, ledger.job, to_run
        self._checked: str | None = None  # the tree as the last round left it
        self._passed = False

    def before_work(self) -> None:
        """Run them once before any teammate."""
        job = self._job
        if any(member.attempts for member in job.teammates):
            return
        job.checks = []
        for check in self._run_round(0):
            if check.exit_code is None or check.exit_code in commands.CANNOT_START:
                job.verified = False
                cause = check.ending if check.exit_code is None else "cannot start"
                said = " ".join((check.output or "").split())[-200:]
                reason = f"no teammate was launched, since the check `{check.command}` {cause}"
                raise Halt("failed", f"{reason}: {said}".strip(": "), "checks")

    def on_result(self) -> list[Check]:
        """Run them on the team's work, and return those that failed."""
        job = self._job
        failed = self._run_round(1 + max((check.round for check in job.checks), default=0))
        self._passed = not failed
        job.verified = not failed if self._commands else None
        return failed

    def only_docs_changed(self) -> bool:
        """Since they passed on the team's work. Outside git that cannot be told."""
        if not (self._checked and self._passed):
            return False
        repo = self._ledger.repo
        changes = trees.changes(repo, self._checked, snapshot(repo, [self._checked]))
        return all(
            globs.covers(manager_docs.WRITES, path) and Path(path).suffix.lower() in _PROSE
            for path in self._job.shown(change.path for change in changes)
        )

    def _run_round(self, number: int) -> list[Check]:
        ledger = self._ledger
        if not self._commands:
            return []
        # A check may overwrite uncommitted work.
        before = workplace.take_base(ledger) if self._job.repository else None
        checks = [self._run_one(command, number) for command in self._commands]
        if before:
            ledger.location.check_unchanged()  # on another branch, they prove nothing
            self._checked = self._clear_up(before)
        return [check for check in checks if not check.passed]

    def _run_one(self, command: str, number: int) -> Check:
        ledger, cwd, began = self._ledger, self._ledger.directory, time.monotonic()
        ledger.log(f"checking `{command}`")
        env = commands.environment_for(ledger, cwd, "checks")
        ended = commands.run_shell(ledger, command, cwd, env)
        check = Check(
            command=command,
            round=number,
            exit_code=ended.code,
            seconds=round(time.monotonic() - began, 3),
            ending=ended.how,
            output=None if ended.code == 0 else ended.output[-LONGEST_OUTPUT:],
        )
        self._job.checks.append(check)
        ledger.save()
        ledger.log(f"the check `{command}` {'passed' if check.passed else check.ending}")
        if ended.left_running:
            ledger.warn(f"the check `{command}` left processes running, which were ended")
        return check

    def _clear_up(self, before: str) -> str:
        """Deal with what the checks changed, and return the tree as it then is."""
        job, repo = self._job, self._ledger.repo
        after = snapshot(repo, [before])
        if job.held:  # the next round must not pass on what the result does not have
            with contextlib.suppress(writer.BlockedError):
                writer.apply(repo, writer.prepare(repo, after, before))
                return before
        changes = trees.changes(repo, before, after)
        said = "while the checks ran, which does not count as the job's change"
        if new := [change.path for change in changes if not change.old]:
            self._ledger.warn(f"{job.name_some(new)} appeared {said}")
        if old := [change.path for change in changes if change.old]:
            names, ref = job.name_some(old), job.ref("bases", before)
            self._ledger.warn(f"{names} changed {said}; the tree before is {ref}")
        # Or a formatter's edit of the job's own lines would stand in the way of every undo.
        own = {path for step in job.work_steps() for path in step.paths}
        if both := sorted(own.intersection(old)):
            step = TreeStep(kind="in-place", done=True, before=before, after=after, others=both)
            integration.begin(self._ledger, step)
        return after
