"""Decides `verified`: the checks pass on real work, and not because the yardstick was changed.

The yardstick is the tests that existed when the job began, and the files that configure the checks.
"""

import os
from collections.abc import Sequence
from pathlib import Path

from openharness_agents.contract.launching import globs
from openharness_daemon.git import trees
from openharness_daemon.runner.job.changes import Stamps
from openharness_daemon.runner.job.records import Check
from openharness_daemon.runner.verification import conventions, outside_git
from openharness_daemon.runner.verification.checks import Checks
from openharness_daemon.runner.verification.named_files import NamedFiles
from openharness_daemon.runner.verification.runner_output import shortfall
from openharness_daemon.runner.verification.yardstick import Rules, Yardstick
from openharness_daemon.runner.workspace.workspace import Workspace
from openharness_daemon.teams import manager_docs


class Verifier:
    def __init__(self, workspace: Workspace, checks: Checks, protected: Sequence[str]) -> None:
        self._workspace, self._checks, self._job = workspace, checks, workspace.job
        job = workspace.job
        directory = os.path.relpath(job.project, job.repository or job.project)
        self._rules = Rules(directory, checks.commands, protected, job.options.may_change)
        self._passed_on: str | None = None  # The old yardstick last passed on this snapshot.

    def before_work(self) -> None:
        job = self._job
        self._checks.before_work()
        if not (job.repository or job.stamps):
            files = outside_git.stamps(job.project)
            yardstick = outside_git.yardstick(job.project, files, self._rules)
            job.stamps = Stamps(of_all=outside_git.digest(files), of_yardstick=yardstick)

    def has_work(self) -> bool:
        """Whether anybody but the built-in writer of documentation has changed a file."""
        job = self._job
        if job.stamps:
            return outside_git.digest(outside_git.stamps(job.project)) != job.stamps.of_all
        own = (change for change in job.changes() if change is not job.inherited)
        for path in job.project_paths({path for change in own for path in change.paths}):
            authors = {
                teammate.name for teammate in job.teammates if path in teammate.files_changed
            }
            if authors != {manager_docs.NAME}:
                return True
        return False

    def failed_checks(self) -> list[Check]:
        """Set `verified`. Return the checks that failed, with the new yardstick or the old one."""
        job, has_work = self._job, self.has_work()
        self._workspace.check_present()
        current = self._workspace.snapshot() if job.repository else None
        yardstick = self._yardstick(current) if current else None
        if yardstick:
            job.yardstick_changed = job.project_paths(yardstick.changed())
        else:
            job.yardstick_changed = self._changed_by_stamps()
        failed = self._checks.on_result(current)
        to_repeat = yardstick.checks_to_repeat() if yardstick and not failed else []
        if yardstick and to_repeat and (old := yardstick.with_old_files()) != self._passed_on:
            self._workspace.recorder.log("checking again with the tests as they were")
            failed = self._checks.on_old_yardstick(old, to_repeat)
            self._passed_on = None if failed else old
        reason = None if failed else self._why_unverified(yardstick, has_work)
        job.verified = None if reason else not failed
        job.why_unverified = reason
        return failed

    def _why_unverified(self, yardstick: Yardstick | None, has_work: bool) -> str | None:
        job = self._job
        if not self._checks.commands:
            none = "there is no check; `checks` in the manifest, or --check, names one"
            return "the checks were skipped" if job.options.no_checks else none
        if not has_work:
            return "the team changed nothing"
        if yardstick and (lost := yardstick.lost_doctests()):
            return f"the team changed or removed doctests in {job.short_list(lost)}"
        forbidden = [
            p for p in job.yardstick_changed if not globs.covers(self._rules.may_change, p)
        ]
        if forbidden and not yardstick:
            return f"the team changed {trees.short_list(forbidden)}, which has no snapshot"
        if yardstick and not job.in_place and (place := self._outside_the_copy(yardstick.named)):
            return f"a check runs in {place}, and so did not test the job's copy"
        return self._tests_not_run(yardstick)

    def _outside_the_copy(self, named: NamedFiles) -> str | None:
        if named.enters_container:
            return "a container that it did not start"
        if any(Path(folder).is_relative_to(self._job.project) for folder in named.folders):
            return "your own directory, which it names by its absolute path"
        return None

    def _tests_not_run(self, yardstick: Yardstick | None) -> str | None:
        """Compare each check's latest runs with its run before the job."""
        job = self._job
        repeated = yardstick.checks_to_repeat() if yardstick else []
        # Any file may hold tests, since doctests stand beside the code.
        may_drop_tests = any(globs.covers(self._rules.may_change, p) for p in job.files_changed)
        latest = {(check.command, check.old_yardstick): check for check in job.checks}
        for (command, is_old), check in latest.items():
            if command not in (repeated if is_old else self._checks.commands):
                continue
            # If the team changed tests, only the run with the old ones must have as many.
            may_have_fewer = may_drop_tests or (command in repeated and not is_old)
            if reason := shortfall(job.baseline(command), check, may_have_fewer=may_have_fewer):
                return reason
        return None

    def _yardstick(self, current: str) -> Yardstick:
        job, store = self._job, self._workspace.store
        if job.result and job.result.after == current:
            return Yardstick(store, job.result.before, current, self._rules)
        # The oldest version of each file that the job changed is laid over the tree as it is.
        originals: dict[str, trees.TreeEntry | None] = {}
        own = [job.result] if job.result else []
        for change in reversed(job.landed if job.in_place else own):
            files = trees.changes(store, change.before, change.after)
            originals |= {file.path: file.old for file in files}
        return Yardstick(store, trees.build(store, originals, current), current, self._rules)

    def _changed_by_stamps(self) -> list[str]:
        job = self._job
        old = job.stamps.of_yardstick if job.stamps else {}
        new = outside_git.yardstick(job.project, outside_git.stamps(job.project), self._rules)
        added = [path for path in new.keys() - old.keys() if conventions.is_configuration(path)]
        return sorted([*added, *(path for path in old if new.get(path) != old[path])])
