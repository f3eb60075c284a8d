"""The Runner runs the checks itself, and takes no teammate's word for them."""

import time
from collections.abc import Mapping
from pathlib import Path

from openharness_agents.contract import globs
from openharness_daemon.git import trees
from openharness_daemon.runner.job.changes import Change
from openharness_daemon.runner.job.context import JobContext
from openharness_daemon.runner.job.records import Check
from openharness_daemon.runner.job.states import Halt
from openharness_daemon.runner.running import commands
from openharness_daemon.runner.workspace.workspace import Workspace
from openharness_daemon.teams import manager_docs

LONGEST_OUTPUT = 6000  # characters; test runners put what failed at the end
# A folder of documentation may hold a website's code, and `CHANGE*` also matches `changes.py`.
_PROSE = {"", ".md", ".mdx", ".rst", ".adoc", ".txt", ".png", ".jpg", ".gif", ".svg"}


def run_check(context: JobContext, command: str, cwd: Path, env: Mapping[str, str]) -> Check:
    context.log(f"checking `{command}`")
    began = time.monotonic()
    ended = commands.run_shell(context, command, cwd, env)
    check = Check(
        command=command,
        round=0,
        exit_code=ended.code,
        seconds=round(time.monotonic() - began, 3),
        ending=ended.how,
        output=None if ended.code == 0 else ended.output[-LONGEST_OUTPUT:],
    )
    context.log(f"the check `{command}` {'passed' if check.passed else check.ending}")
    if ended.left_running:
        context.warn(f"the check `{command}` left processes running, which were ended")
    return check


class Checks:
    def __init__(self, workspace: Workspace, to_run: list[str]) -> None:
        self._workspace, self._context, self._job = workspace, workspace.context, workspace.job
        self._commands = to_run
        self._checked: str | None = None  # the tree as the last round left it
        self._passed = False

    def before_work(self) -> None:
        """Run them once before any teammate."""
        job = self._job
        if any(teammate.attempts for teammate in job.teammates):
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
        changes = trees.changes(self._context.store, self._checked, self._workspace.snapshot())
        return all(
            globs.covers(manager_docs.WRITES, path) and Path(path).suffix.lower() in _PROSE
            for path in self._job.shown(change.path for change in changes)
        )

    def _run_round(self, number: int) -> list[Check]:
        if not self._commands:
            return []
        self._workspace.check_present()
        before = self._workspace.snapshot() if self._job.repository else None
        checks = [self._run_one(command, number) for command in self._commands]
        if before:
            self._checked = self._clear_up(before)
        return [check for check in checks if not check.passed]

    def _run_one(self, command: str, number: int) -> Check:
        env = self._workspace.environment_for("checks")
        check = run_check(self._context, command, self._workspace.directory, env)
        with self._context.changing():
            check.round = number
            self._job.checks.append(check)
        return check

    def _clear_up(self, before: str) -> str:
        """Deal with what the checks changed, and return the tree as it then is."""
        job, context, after = self._job, self._context, self._workspace.snapshot()
        if not job.in_place:  # The next round must not pass on what the result does not have.
            self._workspace.copy.reset(after, before)
            return before
        changes = trees.changes(context.store, before, after)
        said = "while the checks ran, which does not count as the job's change"
        if new := [change.path for change in changes if not change.old]:
            context.warn(f"{job.name_some(new)} appeared {said}")
        if old := [change.path for change in changes if change.old]:
            context.warn(
                f"{job.name_some(old)} changed {said}; the tree before is {context.keep(before)}"
            )
        # A formatter's edit of the job's own lines would otherwise stand in the way of every undo.
        if both := sorted({path for change in job.landed for path in change.paths} & {*old}):
            context.keep(formatted := trees.restrict(context.store, before, after, both))
            job.landed.append(Change(before=before, after=formatted, paths=both, unnamed=both))
        return after
