"""The only writes to the user's files: a result lands, or is undone.

Each is one merge with the tree as it then stands. It is recorded first, and after a crash or an
error it is either finished or taken back.
"""

import re
import textwrap
import threading
import time
from collections.abc import Sequence
from pathlib import Path

from openharness_daemon.errors import OpenHarnessError
from openharness_daemon.git import GitError, branch, disk, listing, trees, writer
from openharness_daemon.git.repo import Repo
from openharness_daemon.runner import trash
from openharness_daemon.runner.job.changes import Change, PendingWrite, Purpose
from openharness_daemon.runner.job.context import LIFETIME_SECONDS, JobContext, explain
from openharness_daemon.runner.job.records import Job, Undo
from openharness_daemon.runner.workspace.diffs import check_recorded
from openharness_daemon.runner.workspace.user_tree import UserTree

TRIES = 5  # A file may be saved between the snapshot and the write.
_WRITING = threading.Lock()  # Jobs in two folders of a repository may write the same file.


class DoesNotFitError(OpenHarnessError):
    """The user's tree conflicts with what was to be written, and nothing was."""


def land(context: JobContext, user_tree: UserTree) -> None:
    job, result = context.job, context.job.result
    if not result:
        raise OpenHarnessError(f"job {job.id} ended before it began its work; resume or discard it")
    listing.check_merged(user_tree.repo)
    try:
        _write(context, user_tree, "land", job.not_landed())
    except trees.ConflictError as conflict:
        cause = f"your tree has changed in the same places of {job.name_some(conflict.paths)}"
        raise DoesNotFitError(f"nothing was written: {cause}") from None
    except writer.BlockedError as error:
        raise DoesNotFitError(f"nothing was written: {error}") from None


def undo(context: JobContext, user_tree: UserTree, *, everything: bool, this_branch: bool) -> None:
    job = context.job
    changes = [change for change in reversed(job.landed) if not change.undone]
    checkout = user_tree.repo.checkout()
    if any(change.paths for change in changes) and not (this_branch or job.began_on(checkout)):
        raise OpenHarnessError(
            f"nothing was undone: the job landed on {job.branch or 'a detached HEAD'}, and now "
            f"{checkout} is checked out; switch back, or add --this-branch"
        )
    if not everything and (unnamed := {path for change in changes for path in change.unnamed}):
        raise OpenHarnessError(
            f"nothing was undone: {job.name_some(unnamed)} changed while the team worked in your "
            "directory, and no transcript tells whether a command or you did that; "
            "`jobs diff` shows it, and --all takes it out too"
        )
    inverse = [c.model_copy(update={"before": c.after, "after": c.before}) for c in changes]
    try:
        _write(context, user_tree, "undo", inverse)
    except trees.ConflictError as conflict:
        raise OpenHarnessError(
            "nothing was undone: later edits overlap the job's changes in "
            f"{job.name_some(conflict.paths)}; take them out first"
        ) from None
    except writer.BlockedError as error:
        raise OpenHarnessError(f"nothing was undone: {error}") from None


def check_undoable(job: Job) -> None:
    check_recorded(job, "undone")
    if job.held or not (job.landed or job.in_place):
        way_out = "; `ohctl jobs discard` drops its result" if job.held else ""
        raise OpenHarnessError(f"job {job.id} was not applied to your tree{way_out}")
    if job.undo and all(change.undone for change in job.landed):
        raise OpenHarnessError(f"job {job.id} is already undone")


def _write(
    context: JobContext, user_tree: UserTree, purpose: Purpose, merged: Sequence[Change]
) -> None:
    for tries_left in reversed(range(TRIES)):
        with _WRITING:
            _record(context, _prepare(context, user_tree, purpose, merged))
            try:
                finish(context, user_tree)
                return
            except writer.MovedError as path:
                if not tries_left:
                    raise writer.BlockedError(f"{path} keeps changing") from None
            except (GitError, OSError) as error:
                is_half_done = context.job.pending_write
                outcome = "the write stopped" if is_half_done else "nothing was written"
                raise OpenHarnessError(f"{outcome}: {explain(error)}") from error


def _prepare(
    context: JobContext, user_tree: UserTree, purpose: Purpose, merged: Sequence[Change]
) -> PendingWrite:
    before = after = user_tree.snapshot(path for change in merged for path in change.paths)
    # An attribute such as `merge=union` would keep the very lines that an undo is to take out.
    merging = user_tree.view if purpose == "land" else context.store
    for change in merged:
        after = trees.merge(merging, change.before, after, change.after)
    permissions = {path: bits for change in merged for path, bits in change.permissions.items()}
    writes = writer.prepare(user_tree.view, before, after, permissions)
    above = {folder for w in writes if not w.old for folder in disk.folders_above(w.path)}
    written = Change(
        before=before,
        after=after,
        paths=[write.path for write in writes],
        permissions={w.path: w.permissions for w in writes if w.old and w.permissions},
        folders=[folder for folder in above if _is_empty(user_tree.top / folder)],
    )
    context.keep(before)
    context.keep(after)
    spared = [folder for change in merged for folder in change.folders]
    checkout = user_tree.repo.checkout()
    return PendingWrite(
        purpose=purpose, checkout=checkout, change=written, writes=writes, spared=spared
    )


def _is_empty(folder: Path) -> bool:
    return folder.is_dir() and not any(folder.iterdir())


def _record(context: JobContext, pending: PendingWrite) -> None:
    context.job.pending_write = pending
    try:
        context.save()
    except Exception:
        context.job.pending_write = None  # Nothing of it has happened, and nothing will.
        raise


def finish(context: JobContext, user_tree: UserTree) -> None:
    """Carry out the pending write. If that fails, take back the part that was written."""
    job, pending = context.job, context.job.pending_write
    assert pending
    try:
        writer.apply(user_tree.view, pending.writes, spared=pending.spared)
    except (writer.MovedError, writer.BlockedError, GitError, OSError):
        _roll_back(context, user_tree, pending)
        raise
    with context.lock:
        if pending.purpose == "land":
            job.branch = pending.checkout
            _mark_landed(context, pending.change)
        else:
            _mark_undone(context, pending.change)


def _roll_back(context: JobContext, user_tree: UserTree, pending: PendingWrite) -> None:
    writer.roll_back(user_tree.view, pending.writes, pending.change.folders)
    with context.changing():
        context.job.pending_write = None


def finish_interrupted(context: JobContext, user_tree: UserTree) -> None:
    pending = context.job.pending_write
    assert pending
    try:
        with _WRITING:
            if pending.checkout not in (None, checkout := user_tree.repo.checkout()):
                _roll_back(context, user_tree, pending)
                raise writer.BlockedError(f"{checkout} was checked out")
            finish(context, user_tree)
    except (writer.MovedError, writer.BlockedError) as error:
        verb = "apply" if pending.purpose == "land" else "undo"
        cause = f"{error} changed" if isinstance(error, writer.MovedError) else error
        context.warn(
            f"writing to your tree was interrupted, and then {cause}, so the other files are "
            f"back as they were; `ohctl jobs {verb} {context.job.id}` merges anew"
        )


def _mark_landed(context: JobContext, change: Change) -> None:
    job = context.job
    if job.verified and job.result and change.after != job.result.after:
        _doubt(
            context, "your tree changed meanwhile, and the checks have not run on the two together"
        )
    job.landed.append(change)
    job.pending_write = job.result = job.inherited = None
    release(context, f"applied {job.name_some(change.paths) or 'nothing new'}")


def _doubt(context: JobContext, reason: str) -> None:
    context.job.verified, context.job.why_unverified = None, reason
    context.log(f"not verified: {reason}")


def _mark_undone(context: JobContext, change: Change) -> None:
    job = context.job
    saved = context.keep(change.before, "before-undo", change.before[:8])
    job.undo, job.pending_write = Undo(saved_ref=saved, reverted=job.shown(change.paths)), None
    for landed in job.landed:
        landed.undone = True
    context.move("undone")


def make_branch(context: JobContext, user_tree: UserTree, name: str) -> None:
    """The commit has the job's changes alone, without what the user had not committed."""
    job, repo, result = context.job, user_tree.repo, context.job.result
    if not (result and any(change.paths for change in job.not_landed())):
        raise OpenHarnessError(f"job {job.id} changed nothing, so there is nothing to commit")
    branch.check_name(repo, name)
    subject = textwrap.shorten(re.split("[\n\0]", job.task.strip())[0], 72, placeholder="…")
    message = f"{subject}\n\nMade by {job.team} in the OpenHarness job {job.id}.\n"
    stacked_on = job.stacked_on and job.inherited and repo.resolve(job.stacked_on)
    if stacked_on:
        span, parents = (result.before, result.after), list[str | None]([stacked_on])
    else:
        span, parents = (job.not_landed()[0].before, result.after), _parents(job, repo)
    for parent in parents:
        try:
            job.branch_commit = branch.create(repo, context.store, span, parent, name, message)
            break
        except trees.ConflictError as conflict:
            if parent == parents[-1]:
                raise DoesNotFitError(
                    f"no branch was made: the job built on your uncommitted changes in "
                    f"{job.name_some(conflict.paths)}; commit those, or apply without --branch"
                ) from None
    if job.verified and (job.was_dirty or parent not in (job.head, stacked_on or job.head)):
        _doubt(context, "the checks saw other files than the branch has, such as uncommitted work")
    job.applied_branch = name
    release(context, f"the result is on the branch {name}")


def _parents(job: Job, repo: Repo) -> list[str | None]:
    """The user may since have committed the work that the job built on."""
    is_lost = job.head and not repo.resolve(job.head)
    return list(dict.fromkeys([*([] if is_lost else [job.head]), repo.resolve("HEAD")]))


def hold(context: JobContext) -> None:
    """The mark tells `ohctl uninstall --purge`, which asks no daemon, that a result is waiting."""
    job = context.job
    has_work = any(change.paths for change in job.not_landed()) or any(
        t.unmerged for t in job.teammates
    )
    if has_work and not (job.applied_branch or job.discarded):
        job.held = True
        (context.state_dir / "held" / job.id).mkdir(parents=True, exist_ok=True)


def discard(context: JobContext) -> None:
    context.job.discarded, context.job.ready = True, False
    release(context, "the result was discarded")


def release(context: JobContext, outcome: str) -> None:
    job = context.job
    job.held, job.expires_at = False, time.time() + LIFETIME_SECONDS
    context.log(outcome)
    if job.ready and job.state not in ("running", "succeeded"):
        context.move("succeeded")
    context.save()
    trash.delete(context.state_dir / "held" / job.id)
