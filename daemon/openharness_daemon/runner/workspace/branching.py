"""Makes a job's result a commit on a new branch of the user's repository."""

import re
import textwrap

from openharness_daemon.errors import OpenHarnessError
from openharness_daemon.git import branch, trees
from openharness_daemon.git.repo import Repo
from openharness_daemon.runner.job.recorder import Recorder
from openharness_daemon.runner.job.records import Job
from openharness_daemon.runner.workspace.landing import DoesNotFitError


def make_branch(recorder: Recorder, repo: Repo, store: Repo, name: str) -> None:
    """The commit has the job's changes alone, without what the user had not committed."""
    job, result = recorder.job, recorder.job.result
    if not (result and any(change.paths for change in job.not_landed())):
        raise OpenHarnessError(f"job {job.id} changed nothing, so there is nothing to commit")
    branch.check_name(repo, name)
    subject = textwrap.shorten(re.split("[\n\0]", job.task.strip())[0], 72, placeholder="…")
    message = f"{subject}\n\nMade by {job.team} in the OpenHarness job {job.id}.\n"
    stacked_on = job.stacked_on and job.inherited and repo.resolve(job.stacked_on)
    parents: list[str | None]
    if stacked_on:
        span, parents = (result.before, result.after), [stacked_on]
    else:
        span, parents = (job.not_landed()[0].before, result.after), _parents(job, repo)
    for parent in parents:
        try:
            job.branch_commit = branch.create(repo, store, span, parent, name, message)
            break
        except trees.ConflictError as conflict:
            if parent == parents[-1]:
                raise DoesNotFitError(
                    f"no branch was made: the job built on your uncommitted changes in "
                    f"{job.short_list(conflict.paths)}; commit those, or apply without --branch"
                ) from None
    if job.verified and (job.was_dirty or parent not in (job.head, stacked_on or job.head)):
        recorder.mark_unverified(
            "the checks saw other files than the branch has, such as uncommitted work"
        )
    job.applied_branch = name
    recorder.release(f"the result is on the branch {name}")


def _parents(job: Job, repo: Repo) -> list[str | None]:
    """The commits to try as the parent: the one that the job began on, and then today's HEAD.

    HEAD may have the work that was uncommitted when the job built on it.
    """
    head = repo.resolve("HEAD")
    is_lost = job.head and not repo.resolve(job.head)
    return [head] if is_lost or job.head == head else [job.head, head]
