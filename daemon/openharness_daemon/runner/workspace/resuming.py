"""Puts earlier work into a fresh copy: a resumed job's own, and that of the job before it."""

from openharness_daemon.git import trees, writer
from openharness_daemon.git.repo import Repo
from openharness_daemon.runner.job.changes import TreeChange
from openharness_daemon.runner.job.states import Halt
from openharness_daemon.runner.workspace.workspace import Workspace


def restore(workspace: Workspace, base: str) -> None:
    """`base` is the copy's snapshot. The user's edits win over work that conflicts with them."""
    job, repo = workspace.job, workspace.store
    if job.inherited:
        base = _inherit(workspace, job.inherited, base)
    work = job.result or TreeChange(before=base, after=base, paths=[])
    base = workspace.copy.reveal(work, base)
    fitting, conflicting = _split(repo, work, base)
    try:
        restored = workspace.copy.merge(fitting, base) if fitting.paths else None
    except writer.BlockedError as error:
        raise Halt("conflict", f"the work so far does not fit into your tree: {error}") from None
    with workspace.recorder.changing():
        if conflicting.paths:
            _schedule_redo(workspace, conflicting)
        workspace.set_result(base, restored.after if restored else base, work.permissions)


def _inherit(workspace: Workspace, earlier: TreeChange, base: str) -> str:
    job = workspace.job
    try:
        merged = workspace.copy.merge(earlier, base)
    except (trees.ConflictError, writer.BlockedError) as error:
        job.inherited = earlier if job.result else None
        cause = f"the result of job {job.after} does not fit into your tree any more ({error})"
        raise Halt("conflict", f"{cause}; merge the two yourself, and resume") from None
    workspace.snapshots.keep(merged.after)
    job.inherited = merged if merged.paths else None
    if job.inherited and job.options.lands:
        job.options.hold = True
        workspace.recorder.warn(f"job {job.after} has not landed, so this result is held too")
    return merged.after


def _split(repo: Repo, work: TreeChange, base: str) -> tuple[TreeChange, TreeChange]:
    """Split the work into the part that merges into `base` and the part that conflicts."""
    paths = set(work.paths)
    while True:
        fitting = _part(repo, work, paths)
        try:
            trees.merge(repo, fitting.before, base, fitting.after)
        except trees.ConflictError as conflict:
            # After a rename, git may name a file that the work knows by another name.
            paths = paths.difference(conflict.paths) if paths & {*conflict.paths} else set()
        else:
            return fitting, _part(repo, work, set(work.paths) - paths)


def _part(repo: Repo, work: TreeChange, paths: set[str]) -> TreeChange:
    after = trees.restrict(repo, work.before, work.after, paths)
    return work.model_copy(update={"after": after, "paths": sorted(paths)})


def _schedule_redo(workspace: Workspace, conflicting: TreeChange) -> None:
    """Make the authors of the conflicting changes pending, so that they redo them."""
    job = workspace.job
    conflicting.ref = workspace.snapshots.keep_change(
        conflicting, "kept", f"conflict-{conflicting.after[:8]}"
    )
    names = job.project_paths(conflicting.paths)
    launched = [teammate for teammate in job.teammates if teammate.attempts]
    authors = [teammate for teammate in launched if {*teammate.files_changed} & {*names}]
    for teammate in authors or launched:
        teammate.move("pending")
        teammate.conflicts, teammate.unmerged, teammate.awaits_merge = names, conflicting, False
        teammate.kept_refs.append(conflicting.ref)
    workspace.recorder.log(
        f"your edits of {trees.short_list(names)} come first, so that work is done again"
    )
