"""Leaves nothing of a job running or half done, whether it ended by itself or in a crash."""

import contextlib
from collections.abc import Iterator

from openharness_daemon import process_trees
from openharness_daemon.errors import OpenHarnessError
from openharness_daemon.git import store
from openharness_daemon.runner import trash
from openharness_daemon.runner.job.context import JobContext, explain
from openharness_daemon.runner.job.records import Attempt, Teammate, now
from openharness_daemon.runner.running import transcripts
from openharness_daemon.runner.workspace import landing, worktrees
from openharness_daemon.runner.workspace.workspace import Workspace, inside


def settle(workspace: Workspace) -> None:
    """Never raises: whatever goes wrong becomes a warning, and the rest is still done."""
    context, job = workspace.context, workspace.job
    for teammate in job.teammates:
        with _reported(context, f"clearing up after {teammate.name}"):
            close_attempt(workspace, teammate)
    if job.step:
        with _reported(context, "recording the job's last changes"):
            workspace.close_step()
    if job.has_copy and not job.step:
        with _reported(context, "looking at the ignored files"):
            workspace.note_ignored_changes(workspace.copy)
        job.has_copy = False
    if job.pending_write:
        with _reported(context, "finishing the write to your tree"):
            landing.finish_interrupted(context, workspace.user_tree)
    if job.result:
        with _reported(context, "marking the result as held"):
            landing.hold(context)
    # Until all is recorded, the folder may hold the only copy of something.
    if context.folder.exists() and job.is_settled():
        with _reported(context, "removing the job's folder"):
            context.save()
            trash.throw_away(context.folder, context.state_dir)
    workspace.close()


def close_attempt(workspace: Workspace, teammate: Teammate) -> None:
    """Keep the work of an attempt that has ended. After a crash this may run a second time."""
    context = workspace.context
    if not (attempt := teammate.attempt):
        return
    if teammate.state == "running":
        teammate.move("interrupted")
        teammate.ended_at = now()
    transcripts.consult(context, teammate, attempt)
    _warn_of_strays(context, teammate, attempt)
    if attempt.has_worktree:
        worktrees.leave(workspace, teammate, attempt)
    else:
        workspace.note_edits(teammate, attempt.edited)
    with context.changing():
        teammate.record_attempt()
        teammate.attempt = None


def _warn_of_strays(context: JobContext, teammate: Teammate, attempt: Attempt) -> None:
    """With no permission checks, an absolute path leads a teammate into the user's own files."""
    job = context.job
    outside = [path for path in attempt.edited if not path.startswith(f"{context.folder}/")]
    if job.result and (strays := inside(job.repository or "", outside)):
        context.warn(
            f"{teammate.name} left its copy and edited {job.name_some(strays)} in your tree, "
            f"which undo leaves; the tree before is {context.keep(job.result.before)}"
        )


def ensure_settled(workspace: Workspace) -> None:
    """Catch up on what could not be recorded when the job ended, as on a full disk."""
    job = workspace.job
    if not job.is_settled():
        settle(workspace)
        workspace.context.save()
    if not job.is_settled():
        raise OpenHarnessError(job.warnings[-1])


def end_survivors(context: JobContext) -> None:
    """End what a daemon before this one left running."""
    job = context.job
    alive = [pid for pid, born in job.processes.items() if process_trees.is_same(pid, born)]
    process_trees.end(alive, job.id)
    job.processes = {}


def expire(context: JobContext) -> None:
    """Drop the snapshots, which hold the user's untracked files."""
    job = context.job
    if job.held:  # Its time starts anew when it is applied or discarded.
        job.expires_at = None
        return
    if job.store and (repo := context.store).git_dir.exists():
        repo.set_refs({ref: None for ref in repo.refs(job.ref()) if ref not in job.lasting_refs})
        store.prune(repo)
    for teammate in job.teammates:
        teammate.kept_refs = [ref for ref in teammate.kept_refs if ref in job.lasting_refs]
    job.expired, job.expires_at = True, None
    context.save()


@contextlib.contextmanager
def _reported(context: JobContext, activity: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        context.warn(f"{activity} failed: {explain(error)}")
