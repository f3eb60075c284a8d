"""A teammate that could collide with another works in a worktree: a copy of the job's copy."""

from openharness_daemon.runner.copies.private_copy import PrivateCopy
from openharness_daemon.runner.job.records import Attempt, Teammate
from openharness_daemon.runner.workspace.attribution import note_files, paths_below
from openharness_daemon.runner.workspace.workspace import Workspace


def create(workspace: Workspace, attempt: Attempt, base: str) -> PrivateCopy:
    """Make a worktree with the files of the snapshot `base`, even if the job's copy changed."""
    worktree, found = workspace.make_copy(workspace.folder / attempt.key, workspace.copy)
    worktree.reset(found, base)
    return worktree


def leave(workspace: Workspace, teammate: Teammate, attempt: Attempt) -> None:
    """Keep the teammate's work and remove the worktree. After a crash this may run again."""
    folder = workspace.folder / attempt.key
    if attempt.base:
        worktree = PrivateCopy(folder, workspace.store)
        edited = {teammate.key: paths_below(worktree.top, attempt.edited)}
        change = workspace.collector().from_copy(worktree, attempt.base, [teammate], edited)
        if change:
            workspace.note_ignored_changes(worktree)
        work = change if change and change.paths else None
        if work:
            work.ref = workspace.snapshots.keep_change(work, "kept", attempt.key)
        with workspace.recorder.changing():
            teammate.unmerged, attempt.base = work, None
            teammate.awaits_merge = bool(work) and teammate.state == "succeeded"
            paths = [path for earlier in teammate.changes for path in earlier.paths]
            if work and work.ref:
                teammate.add_kept_ref(work.ref)
                paths += work.paths
            teammate.files_changed = []
            note_files(workspace.job, teammate, paths)
    workspace.throw_away(folder)
