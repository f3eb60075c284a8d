"""Takes teammates' work out of the tree that they have worked in, and into the store."""

import contextlib
import os
from collections.abc import Mapping

from openharness_daemon.git import GitError, disk, store, trees
from openharness_daemon.runner.job.changes import Change, Step
from openharness_daemon.runner.job.context import EXPECTED_ERRORS, JobContext, explain
from openharness_daemon.runner.job.records import Teammate
from openharness_daemon.runner.workspace import corrections
from openharness_daemon.runner.workspace.private_copy import PrivateCopy
from openharness_daemon.runner.workspace.user_tree import UserTree


def from_user_tree(context: JobContext, tree: UserTree, step: Step) -> Change:
    repo, ignored = context.store, set(step.ignored)
    after = tree.snapshot(trees.entries(repo, step.before))
    # A file that merely stopped being ignored is not new, and undo must not delete it.
    paths = [
        path
        for path, old, _ in trees.changes(repo, step.before, after)
        if old or ignored.isdisjoint([path, *disk.folders_above(path)])
    ]
    context.keep(after := trees.restrict(repo, step.before, after, paths))
    named = {path for edited in step.edited.values() for path in edited}
    return Change(
        before=step.before,
        after=after,
        paths=paths,
        unnamed=[path for path in paths if path not in named],
        permissions={path: step.permissions[path] for path in step.permissions.keys() & paths},
    )


def from_copy(
    context: JobContext,
    copy: PrivateCopy,
    before: str,
    teammates: list[Teammate],
    edited: Mapping[str, list[str]],
) -> Change | None:
    """If the work cannot be stored, the copy's files are kept, and this returns None."""
    try:
        if not copy.top.is_dir():
            raise GitError(f"{copy.top} was deleted")
        _remove_check_outputs(context, copy, before, edited)
        after, changes = copy.work_since(before)
        paths = [change.path for change in changes]
        context.keep(after := trees.restrict(context.store, before, after, paths))
        for teammate in teammates:
            _keep_ignored(context, copy, after, teammate, edited.get(teammate.key, []))
    except EXPECTED_ERRORS as error:
        _keep_files(context, copy, teammates, explain(error))
        return None
    _warn_of_hidden_deletions(context, copy)
    private = disk.private_permissions(copy.top, (c.path for c in changes if not c.old))
    return Change(before=before, after=after, paths=paths, permissions=private)


def _remove_check_outputs(
    context: JobContext, copy: PrivateCopy, before: str, edited: Mapping[str, list[str]]
) -> None:
    """A teammate that runs the checks makes the same files as they do, and those are no work."""
    found = disk.statuses(copy.top, context.job.check_outputs)
    known = trees.entries(context.store, before) if found else {}
    for path in found.keys() - known.keys() - {p for paths in edited.values() for p in paths}:
        (copy.top / path).unlink()


def _keep_ignored(
    context: JobContext, copy: PrivateCopy, recorded: str, teammate: Teammate, edited: list[str]
) -> None:
    """A snapshot lacks ignored files, and what an edit tool wrote there is work too."""
    repo = context.store
    paths = set(edited).difference(trees.entries(repo, recorded) if edited else ())
    if files := disk.statuses(copy.top, paths):
        name = f"{teammate.phase}-{teammate.name}-{teammate.attempts}-ignored"
        ref = context.keep(repo.commit(store.snapshot_of(repo, copy.top, files)), "kept", name)
        teammate.kept_refs = list(dict.fromkeys([*teammate.kept_refs, ref]))
        names = context.job.name_some(files)
        context.warn(f"{teammate.name} wrote {names}, which git ignores; it is kept as {ref}")


def _keep_files(
    context: JobContext, copy: PrivateCopy, teammates: list[Teammate], cause: str
) -> None:
    name = f"{context.job.id}-{copy.folder.name}-{os.urandom(2).hex()}"
    kept = context.state_dir / "kept" / name
    if copy.top.exists():
        kept.parent.mkdir(exist_ok=True)
        copy.top.rename(kept)
    cause = context.redact(f"its work could not be stored ({cause})")
    context.warn(f"the files of a copy are kept in {kept}" if kept.exists() else cause)
    for teammate in teammates:
        if teammate.state != "pending":
            state = "failed" if teammate.state == "succeeded" else teammate.state
            error = f"{teammate.error}; {cause}" if teammate.error else cause
            teammate.move(state, error, teammate.failure)
            teammate.kept_path = str(kept) if kept.exists() else None
            context.log(cause, teammate)


def _warn_of_hidden_deletions(context: JobContext, copy: PrivateCopy) -> None:
    job = context.job
    if job.result and corrections.is_sparse(copy.top):
        with contextlib.suppress(GitError):
            if paths := corrections.deleted_while_hidden(copy.view, job.result.before):
                names = job.name_some(paths)
                context.warn(f"the team deleted {names}, outside your sparse checkout; it stays")
