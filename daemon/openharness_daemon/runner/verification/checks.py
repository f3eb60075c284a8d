"""The Runner runs the checks itself, and takes no teammate's word for them."""

import contextlib
import os
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

from openharness_daemon.git import trees
from openharness_daemon.runner.commands import CANNOT_START, Commands
from openharness_daemon.runner.copies.private_copy import PrivateCopy
from openharness_daemon.runner.job.changes import TreeChange
from openharness_daemon.runner.job.recorder import Recorder
from openharness_daemon.runner.job.records import Check
from openharness_daemon.runner.job.states import Halt
from openharness_daemon.runner.verification import conventions
from openharness_daemon.runner.verification.runner_output import Counter
from openharness_daemon.runner.workspace.workspace import Workspace

# This many characters are kept from the end of the output, where test runners list failures.
LONGEST_OUTPUT = 6000
_MAY_EXIT_IN_GO = (b"Exit(", b"func init(")


def run_check(
    recorder: Recorder,
    commands: Commands,
    command: str,
    cwd: Path,
    env: Mapping[str, str],
    *,
    probe_go: bool = False,
) -> Check:
    """With `probe_go`, a passing `go test` runs again, with no test selected.

    Go prints `ok` even for a package that exits early, and only `-v` shows the difference.
    """
    recorder.log(f"checking `{command}`")
    began, counter = time.monotonic(), Counter()
    ended = commands.shell(command, cwd, env, counter.read)
    check = Check(
        command=command,
        round=0,
        exit_code=ended.code,
        seconds=round(time.monotonic() - began, 3),
        ending=ended.how,
        output=None if ended.code == 0 else recorder.redact.end_of(ended.output, LONGEST_OUTPUT),
        tests_run=counter.tests(),
        cut_short=counter.was_cut_short(),
    )
    if probe_go and check.passed and counter.go_packages:
        probe, flags = Counter(), f"{env.get('GOFLAGS', '')} -v -run=^$"  # It selects no test.
        commands.shell(command, cwd, {**env, "GOFLAGS": flags}, probe.read)
        check.cut_short |= probe.go_packages_finished < probe.go_packages
    recorder.log(f"the check `{command}` {'passed' if check.passed else check.ending}")
    if ended.left_running:
        recorder.warn(f"the check `{command}` left processes running, which were ended")
    return check


@contextlib.contextmanager
def _restored(copy: PrivateCopy, snapshot: str) -> Iterator[list[str]]:
    """Reset the copy afterwards, so that one round's leftovers cannot affect the next.

    The list that this yields is then filled with the new files that were removed.
    """
    folders, removed = copy.folders_without_files(), list[str]()
    yield removed
    current = copy.snapshot()
    removed += [file.path for file in trees.changes(copy.view, current, snapshot) if not file.new]
    copy.reset(current, snapshot)
    for folder in sorted(copy.folders_without_files() - folders, reverse=True):
        with contextlib.suppress(OSError):
            os.rmdir(folder)
    for folder in folders:
        os.makedirs(folder, exist_ok=True)


class Checks:
    def __init__(
        self, workspace: Workspace, runner: Commands, to_run: list[str], setup: str | None
    ) -> None:
        self._workspace, self._recorder, self._job = workspace, workspace.recorder, workspace.job
        self._runner = runner
        self.commands, self._setup = to_run, setup
        self._passed_on: str | None = None  # All checks last passed on this snapshot.
        # These were the changes to dependency files when `setup` last ran.
        self._installed: list[trees.FileChange] | None = None

    def before_work(self) -> None:
        """Run the checks once before any teammate, as round 0."""
        job = self._job
        self._installed = self._dependency_changes()
        if any(teammate.attempts for teammate in job.teammates) or not self.commands:
            return
        job.checks = []
        for check in self._run_round(0, self._snapshot()):
            if check.exit_code is None or check.exit_code in CANNOT_START:
                job.verified = False
                cause = check.ending if check.exit_code is None else "cannot start"
                said = " ".join((check.output or "").split())[-200:]
                reason = f"no teammate was launched, since the check `{check.command}` {cause}"
                raise Halt("failed", f"{reason}: {said}".strip(": "), "checks")

    def on_result(self, tree: str | None) -> list[Check]:
        """Run the checks on the team's work, unless they passed on it. Return the failed ones."""
        if not self.commands:
            return []
        if tree and tree == self._passed_on:
            return []
        if not self._job.in_place:
            self._renew_ignored_files()
        failed = self._run_round(self._next_round(), tree)
        self._passed_on = None if failed else tree
        return failed

    def on_old_yardstick(self, snapshot: str, to_run: list[str]) -> list[Check]:
        """Run checks on the snapshot that has the old yardstick, and return the failed ones."""
        workspace, number = self._workspace, self._next_round()
        folder = workspace.folder / "yardstick"
        if self._job.in_place:
            copy, current = workspace.make_copy(folder, workspace.user_tree)
        else:
            copy, current = workspace.copy, workspace.snapshot()
        workspace.snapshots.keep(snapshot)
        with _restored(copy, current):
            copy.reset(current, snapshot)
            checks = self._run_all(number, copy, with_old_yardstick=to_run)
        workspace.throw_away(folder)
        return [check for check in checks if not check.passed]

    def _snapshot(self) -> str | None:
        self._workspace.check_present()
        return self._workspace.snapshot() if self._job.repository else None

    def _next_round(self) -> int:
        return 1 + max((check.round for check in self._job.checks), default=0)

    def _renew_ignored_files(self) -> None:
        """Undo the team's changes to ignored files. They do not land, so no check may rely on them.

        `setup` then runs again, as it does when the team has changed the project's dependencies.
        """
        workspace, recorder = self._workspace, self._recorder
        dependencies = self._dependency_changes()
        # With no `setup`, nothing could install a new dependency again, so the packages stay.
        restored = workspace.restore_ignored(keep_packages=bool(dependencies and not self._setup))
        if self._setup and (restored or dependencies != self._installed):
            recorder.log("running the setup command again")
            env = workspace.environment_for("setup")
            ended = self._runner.shell(self._setup, workspace.directory, env)
            if ended.code != 0:
                recorder.warn(f"on the team's work, the setup command {ended.how}: {ended.summary}")
        self._installed = dependencies

    def _dependency_changes(self) -> list[trees.FileChange]:
        result = self._job.result
        if not (result and any(map(conventions.names_dependencies, result.paths))):
            return []
        changes = trees.changes(self._workspace.store, result.before, result.after)
        return [change for change in changes if conventions.names_dependencies(change.path)]

    def _run_round(self, number: int, before: str | None) -> list[Check]:
        if before and not self._job.in_place:
            with _restored(self._workspace.copy, before) as outputs:
                checks = self._run_all(number, self._workspace.copy)
            if number == 0:
                self._job.check_outputs = outputs
        else:
            checks = self._run_all(number, None)
            if before:
                self._report_changes(before)
        return [check for check in checks if not check.passed]

    def _run_all(
        self, number: int, copy: PrivateCopy | None, with_old_yardstick: list[str] | None = None
    ) -> list[Check]:
        workspace, checks = self._workspace, []
        directory = workspace.directory_in(copy) if copy else workspace.directory
        is_after_work = number > 0
        if copy and is_after_work:
            copy.clear_caches()
        probe_go = is_after_work and self._go_code_may_exit()
        for command in with_old_yardstick or self.commands:
            env = workspace.environment_for("checks", copy)
            check = run_check(
                self._recorder, self._runner, command, directory, env, probe_go=probe_go
            )
            checks.append(check)
            with self._recorder.changing():
                check.round, check.old_yardstick = number, bool(with_old_yardstick)
                self._job.checks.append(check)
        return checks

    def _go_code_may_exit(self) -> bool:
        """Whether the team added an exit or an `init` function to Go code."""
        for change in self._job.changes():
            store = self._workspace.store
            for path, old, new in trees.changes(store, change.before, change.after):
                if new and path.endswith(".go"):
                    after = next(store.blobs([new.id]))
                    before = next(store.blobs([old.id])) if old else b""
                    if any(after.count(sign) > before.count(sign) for sign in _MAY_EXIT_IN_GO):
                        return True
        return False

    def _report_changes(self, before: str) -> None:
        """Warn of what the checks changed in the user's own directory, where it is not undone."""
        job, recorder, workspace = self._job, self._recorder, self._workspace
        after = workspace.snapshot()
        changes = trees.changes(workspace.store, before, after)
        said = "while the checks ran, which does not count as the job's change"
        if new := [change.path for change in changes if not change.old]:
            recorder.warn(f"{job.short_list(new)} appeared {said}")
        if old := [change.path for change in changes if change.old]:
            ref = workspace.snapshots.keep(before)
            recorder.warn(f"{job.short_list(old)} changed {said}; the tree before is {ref}")
        # A formatter's edit of the job's files is recorded, or it would conflict with every undo.
        if both := sorted({path for change in job.landed for path in change.paths} & {*old}):
            formatted = trees.restrict(workspace.store, before, after, both)
            workspace.snapshots.keep(formatted)
            job.landed.append(TreeChange(before=before, after=formatted, paths=both, unnamed=both))
