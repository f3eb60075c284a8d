"""Leaves nothing of a job running or half done, whether it ended by itself or in a crash."""

import contextlib
from collections.abc import Iterator

from openharness_daemon import process_trees
from openharness_daemon.git import store
from openharness_daemon.git.repo import Repo
from openharness_daemon.runner import trash
from openharness_daemon.runner.job.context import JobContext
from openharness_daemon.runner.job.recorder import Recorder
from openharness_daemon.runner.job.records import Attempt, Job, Teammate, now
from openharness_daemon.runner.job.stopping import explain
from openharness_daemon.runner.running.transcripts import Transcripts
from openharness_daemon.runner.workspace import worktrees
from openharness_daemon.runner.workspace.attribution import paths_below
from openharness_daemon.runner.workspace.workspace import Workspace


def clean_up(context: JobContext, workspace: Workspace) -> None:
    """This never raises. A step that fails becomes a warning, and the others are still done."""
    recorder, job = context.recorder, context.job
    transcripts = Transcripts(context.catalog, recorder, context.env)
    for teammate in job.teammates:
        with _warning_on_error(recorder, f"clearing up after {teammate.name}"):
            close_attempt(workspace, transcripts, teammate)
    if job.step:
        with _warning_on_error(recorder, "recording the job's last changes"):
            workspace.close_step()
    if job.has_copy and not job.step:
        with _warning_on_error(recorder, "looking at the ignored files"):
            workspace.note_ignored_changes(workspace.copy)
        job.has_copy = False
    if job.pending_write:
        with _warning_on_error(recorder, "finishing the write to your tree"):
            workspace.landing().finish_interrupted()
    if job.result:
        with _warning_on_error(recorder, "marking the result as held"):
            recorder.hold()
    # Until everything is recorded, the folder may hold the only copy of some work.
    if context.folder.exists() and job.is_cleaned_up():
        with _warning_on_error(recorder, "removing the job's folder"):
            recorder.save()
            trash.throw_away(context.folder, context.state_dir)
    workspace.close()


def close_attempt(workspace: Workspace, transcripts: Transcripts, teammate: Teammate) -> None:
    """Keep the work of an attempt that has ended. After a crash this may run a second time."""
    if not (attempt := teammate.attempt):
        return
    if teammate.state == "running":
        teammate.move("interrupted")
        teammate.ended_at = now()
    transcripts.complete(teammate, attempt)
    _warn_of_edits_outside_the_copy(workspace, teammate, attempt)
    if attempt.has_worktree:
        worktrees.leave(workspace, teammate, attempt)
    else:
        workspace.note_edits(teammate, attempt.edited)
    with workspace.recorder.changing():
        teammate.record_attempt()
        teammate.attempt = None


def _warn_of_edits_outside_the_copy(
    workspace: Workspace, teammate: Teammate, attempt: Attempt
) -> None:
    """With no permission checks, an absolute path leads a teammate into the user's own files."""
    job = workspace.job
    outside = [path for path in attempt.edited if not path.startswith(f"{workspace.folder}/")]
    if job.result and (edited := paths_below(job.repository or "", outside)):
        workspace.recorder.warn(
            f"{teammate.name} left its copy and edited {job.short_list(edited)} in your tree, "
            f"which undo leaves; the tree before is {workspace.snapshots.keep(job.result.before)}"
        )


def end_processes(job: Job) -> None:
    """End the job's processes that an earlier daemon left running."""
    alive = [pid for pid, created in job.processes.items() if process_trees.is_same(pid, created)]
    process_trees.end(alive, job.id)
    job.processes = {}


def expire(job: Job, repo: Repo | None) -> None:
    """Drop the job's snapshots from its store, since they hold the user's untracked files."""
    if job.held:  # Its 30 days start anew when it is applied or discarded.
        job.expires_at = None
        return
    if repo:
        repo.set_refs({ref: None for ref in repo.refs(job.ref()) if ref not in job.lasting_refs})
        store.prune(repo)
    for teammate in job.teammates:
        teammate.kept_refs = [ref for ref in teammate.kept_refs if ref in job.lasting_refs]
    job.expired, job.expires_at = True, None


@contextlib.contextmanager
def _warning_on_error(recorder: Recorder, activity: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        recorder.warn(f"{activity} failed: {explain(error)}")
