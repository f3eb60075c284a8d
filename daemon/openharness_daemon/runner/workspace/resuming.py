"""Puts earlier work into a fresh copy: a resumed job's own, and that of the job before it."""

from openharness_daemon.git import trees, writer
from openharness_daemon.git.repo import Repo
from openharness_daemon.runner.job.changes import Change
from openharness_daemon.runner.job.states import Halt
from openharness_daemon.runner.workspace.workspace import Workspace, as_commit, merge_into


def restore(workspace: Workspace, base: str) -> None:
    """`base` is the copy's snapshot. Where the user's edits conflict with the work, they win."""
    job, repo = workspace.job, workspace.context.store
    if job.inherited:
        base = _inherit(workspace, job.inherited, base)
    work = job.result or Change(before=base, after=base, paths=[])
    fitting, lost = _split(repo, work, base)
    try:
        restored = merge_into(workspace.copy, fitting, base) if fitting.paths else None
    except writer.BlockedError as error:
        raise Halt("conflict", f"the work so far does not fit into your tree: {error}") from None
    with workspace.context.changing():
        if lost.paths:
            _hand_back(workspace, lost)
        workspace.set_result(base, restored.after if restored else base, work.permissions)


def _inherit(workspace: Workspace, earlier: Change, base: str) -> str:
    job = workspace.job
    try:
        merged = merge_into(workspace.copy, earlier, base)
    except (trees.ConflictError, writer.BlockedError) as error:
        job.inherited = earlier if job.result else None
        cause = f"the result of job {job.after} does not fit into your tree any more ({error})"
        raise Halt("conflict", f"{cause}; merge the two yourself, and resume") from None
    workspace.context.keep(merged.after)
    job.inherited = merged if merged.paths else None
    if job.inherited and job.options.lands:
        job.options.hold = True
        workspace.context.warn(f"job {job.after} has not landed, so this result is held too")
    return merged.after


def _split(repo: Repo, work: Change, base: str) -> tuple[Change, Change]:
    """The part of the work that merges into `base`, and the rest."""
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


def _part(repo: Repo, work: Change, paths: set[str]) -> Change:
    after = trees.restrict(repo, work.before, work.after, paths)
    return work.model_copy(update={"after": after, "paths": sorted(paths)})


def _hand_back(workspace: Workspace, lost: Change) -> None:
    """Those who made the conflicting changes make them again."""
    context, job = workspace.context, workspace.job
    lost.ref = context.keep(as_commit(context.store, lost), "kept", f"conflict-{lost.after[:8]}")
    names = job.shown(lost.paths)
    launched = [teammate for teammate in job.teammates if teammate.attempts]
    authors = [teammate for teammate in launched if {*teammate.files_changed} & {*names}]
    for teammate in authors or launched:
        teammate.move("pending")
        teammate.conflicts, teammate.unmerged, teammate.awaits_merge = names, lost, False
        teammate.kept_refs.append(lost.ref)
    context.log(f"your edits of {trees.name_some(names)} come first, so that work is done again")
