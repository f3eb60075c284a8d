"""A teammate that could collide with another works in a worktree: a copy of the job's copy."""

from openharness_daemon.runner import trash
from openharness_daemon.runner.job.records import Attempt, Teammate
from openharness_daemon.runner.workspace import taking
from openharness_daemon.runner.workspace.private_copy import PrivateCopy
from openharness_daemon.runner.workspace.workspace import Workspace, as_commit, inside, note_files


def create(workspace: Workspace, attempt: Attempt, base: str) -> PrivateCopy:
    """It has the files of the snapshot `base`, though others may be at work in the job's copy."""
    worktree, found = workspace.make_copy(workspace.context.folder / attempt.key, workspace.copy)
    worktree.reset(found, base)
    return worktree


def leave(workspace: Workspace, teammate: Teammate, attempt: Attempt) -> None:
    """Keep the teammate's work and remove the worktree. After a crash this may run again."""
    context, folder = workspace.context, workspace.context.folder / attempt.key
    if attempt.base:
        worktree = PrivateCopy(folder, context.store)
        edited = {teammate.key: inside(worktree.top, attempt.edited)}
        change = taking.from_copy(context, worktree, attempt.base, [teammate], edited)
        if change:
            workspace.note_ignored_changes(worktree)
        if change and change.paths:
            change.ref = context.keep(as_commit(context.store, change), "kept", attempt.key)
        with context.changing():
            teammate.unmerged, attempt.base = change if change and change.ref else None, None
            teammate.awaits_merge = bool(teammate.unmerged) and teammate.state == "succeeded"
            teammate.files_changed = []
            own = [*teammate.changes, *filter(None, [teammate.unmerged])]
            note_files(context.job, teammate, (path for each in own for path in each.paths))
            if change and change.ref:
                teammate.kept_refs = list(dict.fromkeys([*teammate.kept_refs, change.ref]))
    trash.throw_away(folder, context.state_dir)
