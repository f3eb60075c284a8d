"""Writes to the user's files, which happens only when a result lands or is undone.

Each write is one merge with the tree as it then stands. It is recorded first, so that after a
crash or an error it is either finished or rolled back.
"""

import threading
from collections.abc import Sequence
from pathlib import Path

from openharness_daemon.errors import OpenHarnessError
from openharness_daemon.git import GitError, disk, listing, trees, writer
from openharness_daemon.runner.copies.user_tree import UserTree
from openharness_daemon.runner.job.changes import PendingWrite, Purpose, TreeChange
from openharness_daemon.runner.job.recorder import Recorder
from openharness_daemon.runner.job.records import Job, Undo
from openharness_daemon.runner.job.snapshots import Snapshots
from openharness_daemon.runner.job.stopping import explain
from openharness_daemon.runner.workspace.diffs import check_recorded

TRIES = 5  # The user may save a file between the snapshot and the write.
_WRITING = threading.Lock()  # Jobs in two folders of a repository may write the same file.


class DoesNotFitError(OpenHarnessError):
    """The result conflicts with the user's tree, so nothing was written."""


def check_undoable(job: Job) -> None:
    check_recorded(job, "undone")
    if job.held or not (job.landed or job.in_place):
        way_out = "; `ohctl jobs discard` drops its result" if job.held else ""
        raise OpenHarnessError(f"job {job.id} was not applied to your tree{way_out}")
    if job.undo and all(change.undone for change in job.landed):
        raise OpenHarnessError(f"job {job.id} is already undone")


class Landing:
    def __init__(self, recorder: Recorder, snapshots: Snapshots, user_tree: UserTree) -> None:
        self._recorder, self._job = recorder, recorder.job
        self._snapshots, self._tree = snapshots, user_tree

    def land(self) -> None:
        job = self._job
        if not job.result:
            raise OpenHarnessError(
                f"job {job.id} ended before it began its work; resume or discard it"
            )
        listing.check_merged(self._tree.repo)
        try:
            self._tree.reveal_for(job.not_landed())
            self._write("land", job.not_landed())
        except trees.ConflictError as conflict:
            cause = f"your tree has changed in the same places of {job.short_list(conflict.paths)}"
            raise DoesNotFitError(f"nothing was written: {cause}") from None
        except writer.BlockedError as error:
            raise DoesNotFitError(f"nothing was written: {error}") from None

    def undo(self, *, everything: bool, this_branch: bool) -> None:
        job = self._job
        changes = [change for change in reversed(job.landed) if not change.undone]
        checkout = self._tree.repo.checkout()
        if any(change.paths for change in changes) and not (this_branch or job.began_on(checkout)):
            raise OpenHarnessError(
                f"nothing was undone: the job landed on {job.branch or 'a detached HEAD'}, and now "
                f"{checkout} is checked out; switch back, or add --this-branch"
            )
        if not everything and (unnamed := {path for change in changes for path in change.unnamed}):
            raise OpenHarnessError(
                f"nothing was undone: {job.short_list(unnamed)} changed while the team worked in "
                "your directory, and no transcript tells whether a command or you did that; "
                "`jobs diff` shows it, and --all takes it out too"
            )
        inverse = [c.model_copy(update={"before": c.after, "after": c.before}) for c in changes]
        try:
            self._write("undo", inverse)
        except trees.ConflictError as conflict:
            raise OpenHarnessError(
                "nothing was undone: later edits overlap the job's changes in "
                f"{job.short_list(conflict.paths)}; take them out first"
            ) from None
        except writer.BlockedError as error:
            raise OpenHarnessError(f"nothing was undone: {error}") from None

    def finish_interrupted(self) -> None:
        """Finish the write that a crash cut off, or roll it back if the tree has changed since."""
        pending = self._job.pending_write
        assert pending
        try:
            with _WRITING:
                if pending.checkout not in (None, checkout := self._tree.repo.checkout()):
                    self._roll_back(pending)
                    raise writer.BlockedError(f"{checkout} was checked out")
                self._finish(pending)
        except (writer.ChangedError, writer.BlockedError) as error:
            verb = "apply" if pending.purpose == "land" else "undo"
            cause = f"{error} changed" if isinstance(error, writer.ChangedError) else error
            self._recorder.warn(
                f"writing to your tree was interrupted, and then {cause}, so the other files are "
                f"back as they were; `ohctl jobs {verb} {self._job.id}` merges anew"
            )

    def _write(self, purpose: Purpose, changes: Sequence[TreeChange]) -> None:
        for tries_left in reversed(range(TRIES)):
            with _WRITING:
                pending = self._prepare(purpose, changes)
                self._record(pending)
                try:
                    self._finish(pending)
                    return
                except writer.ChangedError as path:
                    if not tries_left:
                        raise writer.BlockedError(f"{path} keeps changing") from None
                except (GitError, OSError) as error:
                    is_half_done = self._job.pending_write
                    outcome = "the write stopped" if is_half_done else "nothing was written"
                    raise OpenHarnessError(f"{outcome}: {explain(error)}") from error

    def _prepare(self, purpose: Purpose, changes: Sequence[TreeChange]) -> PendingWrite:
        tree = self._tree
        before = after = tree.snapshot(path for change in changes for path in change.paths)
        # An undo ignores the tree's attributes, since `merge=union` would keep the job's lines.
        merging = tree.view if purpose == "land" else self._snapshots.store
        for change in changes:
            after = trees.merge(merging, change.before, after, change.after)
        permissions = {path: bits for c in changes for path, bits in c.permissions.items()}
        writes = writer.prepare(tree.view, before, after, permissions)
        above = {folder for w in writes if not w.old for folder in disk.folders_above(w.path)}
        written = TreeChange(
            before=before,
            after=after,
            paths=[write.path for write in writes],
            permissions={w.path: w.permissions for w in writes if w.old and w.permissions},
            folders=[folder for folder in above if _is_empty(tree.top / folder)],
        )
        self._snapshots.keep(before)
        self._snapshots.keep(after)
        return PendingWrite(
            purpose=purpose,
            checkout=tree.repo.checkout(),
            change=written,
            writes=writes,
            spared=[folder for change in changes for folder in change.folders],
        )

    def _record(self, pending: PendingWrite) -> None:
        self._job.pending_write = pending
        try:
            self._recorder.save()
        except Exception:
            self._job.pending_write = None  # No file was written, and none must be later.
            raise

    def _finish(self, pending: PendingWrite) -> None:
        """Carry out the write. If that fails, roll back the part that was written."""
        try:
            writer.apply(self._tree.view, pending.writes, spared=pending.spared)
        except (writer.ChangedError, writer.BlockedError, GitError, OSError):
            self._roll_back(pending)
            raise
        with self._recorder.lock:
            if pending.purpose == "land":
                self._job.branch = pending.checkout
                self._mark_landed(pending.change)
            else:
                self._mark_undone(pending.change)

    def _roll_back(self, pending: PendingWrite) -> None:
        writer.roll_back(self._tree.view, pending.writes, pending.change.folders)
        with self._recorder.changing():
            self._job.pending_write = None

    def _mark_landed(self, change: TreeChange) -> None:
        job = self._job
        if job.verified and job.result and change.after != job.result.after:
            self._recorder.mark_unverified(
                "your tree changed meanwhile, and the checks have not run on the two together"
            )
        job.landed.append(change)
        job.pending_write = job.result = job.inherited = None
        self._recorder.release(f"applied {job.short_list(change.paths) or 'nothing new'}")

    def _mark_undone(self, change: TreeChange) -> None:
        job = self._job
        saved = self._snapshots.keep(change.before, "before-undo", change.before[:8])
        job.undo = Undo(saved_ref=saved, reverted=job.project_paths(change.paths))
        job.pending_write = None
        for landed in job.landed:
            landed.undone = True
        self._recorder.move("undone")


def _is_empty(folder: Path) -> bool:
    return folder.is_dir() and not any(folder.iterdir())
