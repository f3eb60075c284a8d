"""The tree that a team shares: the job's private copy, or else the user's own."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import pathspec

from openharness_agents.contract import globs
from openharness_daemon.git import GitError, disk, listing, store, trees
from openharness_daemon.git.repo import Repo
from openharness_daemon.process_trees import MARK
from openharness_daemon.runner import trash
from openharness_daemon.runner.job.changes import Change, Step
from openharness_daemon.runner.job.context import JobContext, gone
from openharness_daemon.runner.job.records import Job, Teammate
from openharness_daemon.runner.job.states import Halt
from openharness_daemon.runner.running import environment
from openharness_daemon.runner.workspace import copying, taking, toolchains
from openharness_daemon.runner.workspace.private_copy import PrivateCopy
from openharness_daemon.runner.workspace.user_tree import UserTree
from openharness_daemon.teams.manager_docs import is_documentation


class Workspace:
    """It records what teammates change, one step at a time. Outside git it records nothing."""

    def __init__(self, context: JobContext, worktree_include: str | None = None) -> None:
        self.context, self.job = context, context.job
        self._wanted = pathspec.GitIgnoreSpec.from_lines((worktree_include or "").splitlines())

    @cached_property
    def user_tree(self) -> UserTree:
        repo, context = self.context.repository(), self.context
        store.create(context.store, repo.object_format())
        return UserTree(repo, context.store, self._user_tree_index)

    @cached_property
    def copy(self) -> PrivateCopy:
        return PrivateCopy(self.context.folder / "copy", self.context.store)

    @property
    def directory(self) -> Path:
        """The project's directory, or its counterpart in the copy."""
        return Path(self.job.project) if self.job.in_place else self.directory_in(self.copy)

    def directory_in(self, copy: PrivateCopy) -> Path:
        return copy.top / Path(self.job.project).relative_to(self.job.repository or "")

    def environment_for(self, key: str, copy: PrivateCopy | None = None) -> dict[str, str]:
        """For commands in the team's tree, or in another copy. `key` marks their processes."""
        job = self.job
        env = environment.for_teammates(self.context.env) | {MARK: f"{job.id}/{key}"}
        if job.in_place and not copy:
            return env
        if job.head:  # The copy's own HEAD also has what the user had not committed.
            env["OPENHARNESS_HEAD"] = job.head
        top, project = Path(job.repository or ""), Path(job.project)
        return toolchains.for_copy(env, project, top, (copy or self.copy).top)

    def check_present(self) -> None:
        if self.context.is_gone():
            raise Halt("failed", gone(self.job))

    def open_copy(self) -> str:
        """Copy the user's tree as it now is, and return its snapshot."""
        job, folder = self.job, self.context.folder / "copy"
        listing.check_merged(self.user_tree.repo)
        trash.throw_away(folder, self.context.state_dir)
        self.copy, base = self.make_copy(folder, self.user_tree)
        with self.context.changing():
            job.has_copy, job.head = True, self.user_tree.repo.resolve("HEAD")
            is_dirty = self.copy.first_commit() != job.head
            job.was_dirty = is_dirty or bool(job.stacked_on and job.was_dirty)
        return base

    def make_copy(self, folder: Path, source: UserTree | PrivateCopy) -> tuple[PrivateCopy, str]:
        context = self.context
        try:
            copy, base, left_out = copying.create(
                folder, self.user_tree, source, self._wanted, context.check_stop
            )
            context.keep(base)
        except Exception as error:
            trash.delete(folder)  # On a full disk, nothing can be recorded before this is gone.
            self.check_present()
            if isinstance(error, GitError | OSError) and not context.stop:
                halt = context.ending(error)
                raise Halt("failed", f"the copy was not made: {halt}", halt.failure) from error
            raise
        for path, reason in left_out.items():
            context.warn(f"the copy lacks {self.job.name_some([path])}: {reason}")
        context.catalog.history.remember_worktree(str(copy.top), str(self.user_tree.top))
        self.directory_in(copy).mkdir(parents=True, exist_ok=True)
        return copy, base

    def snapshot(self) -> str:
        """The team's tree as it is."""
        if self.job.in_place:  # A file that was recorded stays so, even if git now ignores it.
            snapshot = self.user_tree.snapshot(self.user_tree.view.fields("ls-files", "-z"))
        else:
            snapshot = self.copy.snapshot()
        self.context.keep(snapshot)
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
        with self.context.changing():
            job.step = Step(before=before, teammates=[teammate.key for teammate in teammates])
            if job.in_place:
                files = trees.entries(self.context.store, before)
                job.step.permissions = disk.private_permissions(self.user_tree.top, files)
                job.step.ignored = listing.ignored(self.user_tree.repo)
        yield before
        self.close_step()
        if not (job.in_place or job.has_copy or teammates):
            raise Halt("failed", "the job's copy could not be recorded; see its log")

    def note_edits(self, teammate: Teammate, edited: list[str]) -> None:
        """`edited` are the real paths that its edit tools wrote in the team's tree."""
        job = self.job
        if not job.repository:
            note_files(job, teammate, paths := inside(job.project, edited))
            self._revise([teammate], paths)
        elif job.step:
            top = job.repository if job.in_place else self.copy.top
            job.step.edited[teammate.key] = inside(top, edited)

    def close_step(self) -> None:
        """After a crash this may run a second time."""
        job, step = self.job, self.job.step
        assert step
        teammates = [job.teammate(key) for key in step.teammates]
        if job.in_place:
            change = (
                None
                if self.context.is_gone()
                else taking.from_user_tree(self.context, self.user_tree, step)
            )
        else:
            change = taking.from_copy(self.context, self.copy, step.before, teammates, step.edited)
        with self.context.changing():
            if change:
                self._add(change)
                self._revise(teammates, change.paths)
                for teammate in teammates:
                    is_alone = len(teammates) == 1 and not job.in_place
                    own = change.paths if is_alone else step.edited.get(teammate.key, [])
                    credit(job, teammate, change, own)
            job.step, job.has_copy = None, job.has_copy and change is not None

    def merge(self, teammate: Teammate) -> None:
        """Bring its work into the copy. Raises ConflictError or BlockedError."""
        change, job = teammate.unmerged, self.job
        assert change
        merged = merge_into(self.copy, change, self.snapshot())
        self.context.keep(merged.after)
        with self.context.changing():
            self._add(merged)
            self._revise([teammate], merged.paths)
            credit(job, teammate, merged, merged.paths)
            teammate.kept_refs = [ref for ref in teammate.kept_refs if ref != change.ref]
            teammate.unmerged, teammate.awaits_merge, teammate.conflicts = None, False, []
            teammate.move("succeeded")
        self.context.log(f"integrated {job.name_some(change.paths)}", teammate)

    def _revise(self, teammates: list[Teammate], paths: list[str]) -> None:
        """Reviewers look again after a change, unless it only documents what they have seen."""
        writers = [teammate for teammate in teammates if not teammate.reviews]
        if all(teammate.phase == "sync" for teammate in writers):
            paths = [path for path in self.job.shown(paths) if not is_documentation(path)]
        if writers and paths:
            self.job.revision += 1

    def _add(self, change: Change) -> None:
        """The change is merged into the result, which so has nothing that `setup` left."""
        job, repo = self.job, self.context.store
        if job.in_place:
            job.landed.append(change)
        elif (result := job.result) and change.paths:
            try:
                after = trees.merge(repo, change.before, result.after, change.after)
            except trees.ConflictError as conflict:
                names = job.name_some(conflict.paths)
                self.context.warn(
                    f"the team built on what `setup` wrote in {names}, so that lands too"
                )
                files = {c.path: c.new for c in trees.changes(repo, change.before, change.after)}
                after = trees.build(repo, files, result.after)
            self.set_result(result.before, after, result.permissions | change.permissions)

    def set_result(self, before: str, after: str, permissions: dict[str, int]) -> None:
        repo = self.context.store
        paths = [change.path for change in trees.changes(repo, before, after)]
        result = Change(before=before, after=after, paths=paths, permissions=permissions)
        if paths or self.job.result:
            self.context.keep(as_commit(repo, result), "result")
        self.job.result = result

    def note_ignored_changes(self, copy: PrivateCopy) -> list[str]:
        job, changed = self.job, copy.end_watch()
        job.ignored_changes = sorted({*job.ignored_changes, *job.shown(changed)})
        return changed

    def restore_ignored(self, *, keep_packages: bool) -> list[str]:
        """Take back what teammates did to ignored files in the copy, and return those."""
        job, copy = self.job, self.copy
        changed = self.note_ignored_changes(copy)
        if kept := [path for path in changed if keep_packages and _holds_packages(copy.top / path)]:
            names = job.name_some(kept)
            self.context.warn(
                f"the checks ran with what the team installed in {names}; install that too"
            )
        if restored := [path for path in changed if path not in kept]:
            self.context.log(f"takes back the changes to the ignored {job.name_some(restored)}")
            copy.copy_again(self.user_tree.top, restored, self.context.check_stop)
            # A build tool must not take the user's newer output for that of the team's code.
            for path in disk.statuses(copy.top, (p for c in job.not_landed() for p in c.paths)):
                os.utime(copy.top / path, follow_symlinks=False)
        return restored

    def close(self) -> None:
        self._user_tree_index.unlink(missing_ok=True)

    @property
    def _user_tree_index(self) -> Path:
        return self.context.scratch / f"{self.job.id}-index"


def _holds_packages(folder: Path) -> bool:
    return folder.name in ("node_modules", "vendor") or (folder / "pyvenv.cfg").exists()


def merge_into(copy: PrivateCopy, change: Change, before: str) -> Change:
    """Merge a change into a copy whose snapshot is `before`, and return what that changed."""
    after = trees.merge(copy.view, change.before, before, change.after)
    paths = copy.reset(before, after, change.permissions)
    return Change(before=before, after=after, paths=paths, permissions=change.permissions)


def as_commit(repo: Repo, change: Change) -> str:
    """A commit for which `git show` prints the change."""
    return repo.commit(change.after, repo.commit(change.before))


def credit(job: Job, teammate: Teammate, change: Change, paths: Iterable[str]) -> None:
    if own := sorted(set(paths).intersection(change.paths)):
        teammate.changes.append(Change(before=change.before, after=change.after, paths=own))
        note_files(job, teammate, own)


def note_files(job: Job, teammate: Teammate, paths: Iterable[str]) -> None:
    teammate.files_changed = sorted({*teammate.files_changed, *job.shown(paths)})
    allowed = ["**"] if teammate.writes is None else teammate.writes
    teammate.outside_writes = [p for p in teammate.files_changed if not globs.covers(allowed, p)]


def inside(top: Path | str, paths: Iterable[str]) -> list[str]:
    """Those of the absolute paths that lie below `top`, made relative to it."""
    return [path.removeprefix(f"{top}/") for path in paths if path.startswith(f"{top}/")]
