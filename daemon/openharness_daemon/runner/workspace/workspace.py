"""The tree that a team shares: the job's private copy, or else the user's own."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import pathspec

from openharness_daemon.git import GitError, disk, listing, store, trees
from openharness_daemon.git.repo import Repo
from openharness_daemon.process_trees import MARK
from openharness_daemon.runner import trash
from openharness_daemon.runner.copies import copying, toolchains
from openharness_daemon.runner.copies.private_copy import PrivateCopy
from openharness_daemon.runner.copies.user_tree import UserTree
from openharness_daemon.runner.job import environment
from openharness_daemon.runner.job.changes import Step, TreeChange
from openharness_daemon.runner.job.context import JobContext
from openharness_daemon.runner.job.records import Teammate
from openharness_daemon.runner.job.repository import gone_message, is_gone
from openharness_daemon.runner.job.snapshots import Snapshots
from openharness_daemon.runner.job.states import Halt
from openharness_daemon.runner.workspace.attribution import attribute, note_files, paths_below
from openharness_daemon.runner.workspace.collecting import Collector
from openharness_daemon.runner.workspace.landing import Landing
from openharness_daemon.teams.manager_docs import is_documentation


class Workspace:
    """Records what teammates change, as the difference between a snapshot before and one after.

    Such a span is a step. Outside git there are no snapshots, and so no steps.
    """

    def __init__(self, context: JobContext, worktree_include: str | None = None) -> None:
        self._context = context
        self.job, self.recorder, self.folder = context.job, context.recorder, context.folder
        self._wanted = pathspec.GitIgnoreSpec.from_lines((worktree_include or "").splitlines())

    @property
    def snapshots(self) -> Snapshots:
        return self._context.snapshots

    @property
    def store(self) -> Repo:
        return self.snapshots.store

    @cached_property
    def user_tree(self) -> UserTree:
        repo = self._context.repository.get()
        store.create(self.store, repo.object_format())
        return UserTree(repo, self.store, self._user_tree_index)

    @cached_property
    def copy(self) -> PrivateCopy:
        return PrivateCopy(self.folder / "copy", self.store)

    @property
    def directory(self) -> Path:
        """The project's directory, or its counterpart in the copy."""
        return Path(self.job.project) if self.job.in_place else self.directory_in(self.copy)

    def landing(self) -> Landing:
        return Landing(self.recorder, self.snapshots, self.user_tree)

    def collector(self) -> Collector:
        return Collector(self.recorder, self.snapshots, self._context.state_dir / "kept")

    def throw_away(self, folder: Path) -> None:
        trash.throw_away(folder, self._context.state_dir)

    def directory_in(self, copy: PrivateCopy) -> Path:
        return copy.top / Path(self.job.project).relative_to(self.job.repository or "")

    def environment_for(self, key: str, copy: PrivateCopy | None = None) -> dict[str, str]:
        """The environment for the team's tree, or for `copy`. `key` marks the processes."""
        job = self.job
        env = environment.for_teammates(self._context.env) | {MARK: f"{job.id}/{key}"}
        if job.in_place and not copy:
            return env
        if job.head:  # The copy's own HEAD also has what the user had not committed.
            env["OPENHARNESS_HEAD"] = job.head
        top, project = Path(job.repository or ""), Path(job.project)
        return toolchains.for_copy(env, project, top, (copy or self.copy).top)

    def check_present(self) -> None:
        if is_gone(self.job):
            raise Halt("failed", gone_message(self.job))

    def open_copy(self) -> str:
        """Copy the user's tree as it now is, and return its snapshot."""
        job, folder = self.job, self.folder / "copy"
        listing.check_merged(self.user_tree.repo)
        self.throw_away(folder)
        self.copy, base = self.make_copy(folder, self.user_tree)
        with self.recorder.changing():
            job.has_copy, job.head = True, self.user_tree.repo.resolve("HEAD")
            is_dirty = self.copy.first_commit() != job.head
            job.was_dirty = is_dirty or bool(job.stacked_on and job.was_dirty)
        return base

    def make_copy(self, folder: Path, source: UserTree | PrivateCopy) -> tuple[PrivateCopy, str]:
        try:
            copy, base, left_out = copying.create(
                folder, self.user_tree, source, self._wanted, self._context.stop.check
            )
            self.snapshots.keep(base)
        except Exception as error:
            trash.delete(folder)  # On a full disk, the failure can be saved only after this.
            self.check_present()
            if isinstance(error, GitError | OSError) and not self._context.stop.is_requested():
                halt = self._context.stop.halt_for(error)
                raise Halt("failed", f"the copy was not made: {halt}", halt.failure) from error
            raise
        for path, reason in left_out.items():
            self.recorder.warn(f"the copy lacks {self.job.short_list([path])}: {reason}")
        self._context.catalog.history.remember_worktree(str(copy.top), str(self.user_tree.top))
        self.directory_in(copy).mkdir(parents=True, exist_ok=True)
        return copy, base

    def snapshot(self) -> str:
        """Take a snapshot of the team's tree."""
        if self.job.in_place:  # Earlier snapshots' files are included, even if now ignored.
            snapshot = self.user_tree.snapshot(self.user_tree.view.fields("ls-files", "-z"))
        else:
            snapshot = self.copy.snapshot()
        self.snapshots.keep(snapshot)
        return snapshot

    @contextmanager
    def step(self, teammates: list[Teammate]) -> Iterator[str | None]:
        """Record what these teammates change in the team's tree. Yield the snapshot before."""
        job = self.job
        if not job.repository:
            yield None
            return
        self.check_present()
        if not job.in_place:
            self.copy.watch_ignored()
        before = self.snapshot()
        with self.recorder.changing():
            job.step = Step(before=before, teammates=[teammate.key for teammate in teammates])
            if job.in_place:
                files = trees.entries(self.store, before)
                job.step.permissions = disk.private_permissions(self.user_tree.top, files)
                job.step.ignored = listing.ignored(self.user_tree.repo)
        yield before
        self.close_step()
        # A lost copy fails the teammates that shared it. If none did, the job itself must fail.
        if not (job.in_place or job.has_copy or teammates):
            raise Halt("failed", "the job's copy could not be recorded; see its log")

    def note_edits(self, teammate: Teammate, edited: list[str]) -> None:
        """`edited` has the real paths that the teammate's edit tools wrote in the team's tree."""
        job = self.job
        if not job.repository:
            note_files(job, teammate, paths := paths_below(job.project, edited))
            self._count_revision([teammate], paths)
        elif job.step:
            top = job.repository if job.in_place else self.copy.top
            job.step.edited[teammate.key] = paths_below(top, edited)

    def close_step(self) -> None:
        """Record what changed since the step began. After a crash this may run a second time."""
        job, step = self.job, self.job.step
        assert step
        teammates = [job.teammate(key) for key in step.teammates]
        if not job.in_place:
            change = self.collector().from_copy(self.copy, step.before, teammates, step.edited)
        elif is_gone(job):
            change = None
        else:
            change = self.collector().from_user_tree(self.user_tree, step)
        with self.recorder.changing():
            if change:
                self._add(change)
                self._count_revision(teammates, change.paths)
                for teammate in teammates:
                    is_alone = len(teammates) == 1 and not job.in_place
                    own = change.paths if is_alone else step.edited.get(teammate.key, [])
                    attribute(job, teammate, change, own)
            job.step = None
            if change is None:  # The copy was deleted, or moved away to keep its files.
                job.has_copy = False

    def merge(self, teammate: Teammate) -> None:
        """Merge the work from a teammate's worktree. Raises ConflictError or BlockedError."""
        change, job = teammate.unmerged, self.job
        assert change
        merged = self.copy.merge(change, self.snapshot())
        self.snapshots.keep(merged.after)
        with self.recorder.changing():
            self._add(merged)
            self._count_revision([teammate], merged.paths)
            attribute(job, teammate, merged, merged.paths)
            teammate.kept_refs = [ref for ref in teammate.kept_refs if ref != change.ref]
            teammate.unmerged, teammate.awaits_merge, teammate.conflicts = None, False, []
            teammate.move("succeeded")
        self.recorder.log(f"integrated {job.short_list(change.paths)}", teammate)

    def _count_revision(self, teammates: list[Teammate], paths: list[str]) -> None:
        """Reviewers look again after a change, unless it only documents what they have seen."""
        writers = [teammate for teammate in teammates if not teammate.reviews]
        if all(teammate.phase == "sync" for teammate in writers):
            paths = [path for path in self.job.project_paths(paths) if not is_documentation(path)]
        if writers and paths:
            self.job.revision += 1

    def _add(self, change: TreeChange) -> None:
        """Merge a change into the result.

        A snapshot of the copy cannot serve as the result, since it also has what `setup` wrote.
        """
        job, repo = self.job, self.store
        if job.in_place:
            job.landed.append(change)
        elif job.result and change.paths:
            result = self._with_revealed_files(job.result, change)
            try:
                after = trees.merge(repo, change.before, result.after, change.after)
            except trees.ConflictError as conflict:
                names = job.short_list(conflict.paths)
                self.recorder.warn(
                    f"the team built on what `setup` wrote in {names}, so that lands too"
                )
                files = {c.path: c.new for c in trees.changes(repo, change.before, change.after)}
                after = trees.build(repo, files, result.after)
            self.set_result(result.before, after, result.permissions | change.permissions)

    def _with_revealed_files(self, result: TreeChange, change: TreeChange) -> TreeChange:
        """Add the hidden files that a change edits or deletes to both sides of the result."""
        if not change.revealed:
            return result
        known = trees.entries(self.store, result.before)
        committed = trees.entries(self.store, change.before)
        files = {path: committed.get(path) for path in change.revealed if path not in known}
        before = trees.build(self.store, files, result.before)
        after = trees.build(self.store, files, result.after)
        return result.model_copy(update={"before": before, "after": after})

    def set_result(self, before: str, after: str, permissions: dict[str, int]) -> None:
        repo = self.store
        paths = [change.path for change in trees.changes(repo, before, after)]
        result = TreeChange(before=before, after=after, paths=paths, permissions=permissions)
        if paths or self.job.result:
            self.snapshots.keep_change(result, "result")
        self.job.result = result

    def note_ignored_changes(self, copy: PrivateCopy) -> list[str]:
        job, changed = self.job, copy.end_watch()
        job.ignored_changes = sorted({*job.ignored_changes, *job.project_paths(changed)})
        return changed

    def restore_ignored(self, *, keep_packages: bool) -> list[str]:
        """Undo what teammates did to ignored files in the copy, and return the restored paths."""
        job, copy = self.job, self.copy
        changed = self.note_ignored_changes(copy)
        if kept := [path for path in changed if keep_packages and _holds_packages(copy.top / path)]:
            names = job.short_list(kept)
            self.recorder.warn(
                f"the checks ran with what the team installed in {names}; install that too"
            )
        if restored := [path for path in changed if path not in kept]:
            self.recorder.log(f"takes back the changes to the ignored {job.short_list(restored)}")
            copy.copy_again(self.user_tree.top, restored, self._context.stop.check)
            # The restored build output must look older than the team's sources, to be rebuilt.
            for path in disk.statuses(copy.top, (p for c in job.not_landed() for p in c.paths)):
                os.utime(copy.top / path, follow_symlinks=False)
        return restored

    def close(self) -> None:
        self._user_tree_index.unlink(missing_ok=True)

    @property
    def _user_tree_index(self) -> Path:
        return self._context.scratch / f"{self.job.id}-index"


def _holds_packages(folder: Path) -> bool:
    return folder.name in ("node_modules", "vendor") or (folder / "pyvenv.cfg").exists()
