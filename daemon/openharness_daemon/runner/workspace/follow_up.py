"""Decides what a follow-up job inherits from an earlier job whose result has not landed."""

from openharness_daemon.git.repo import Repo
from openharness_daemon.runner.job.changes import TreeChange
from openharness_daemon.runner.job.recorder import Recorder
from openharness_daemon.runner.job.records import Job


def inherit(recorder: Recorder, earlier: Job, user_repo: Repo | None) -> None:
    """Set the job's `inherited`, which `resuming` then merges into its copy."""
    job, changes = recorder.job, earlier.not_landed()
    if job.result or job.landed or not any(change.paths for change in changes):
        return
    if not user_repo or earlier.store != job.store:
        recorder.warn(f"job {earlier.id} is of another repository, so its files are not here")
        return
    if commit := earlier.branch_commit:
        in_history = user_repo.call("merge-base", "--is-ancestor", commit, "HEAD", ok=(0, 1, 128))
        if in_history.returncode == 0:
            return  # The user has checked that branch out, or merged it.
        if user_repo.resolve(f"refs/heads/{earlier.applied_branch}") != commit:
            recorder.warn(f"it starts from job {earlier.id}, without later commits on its branch")
    job.inherited = TreeChange(
        before=changes[0].before,
        after=changes[-1].after,
        paths=sorted({path for change in changes for path in change.paths}),
        permissions={path: bits for c in changes for path, bits in c.permissions.items()},
    )
    job.stacked_on, job.in_place = earlier.branch_commit, False
    # A stacked branch has the files that the checks see only if both jobs began on one clean tree.
    job.was_dirty = bool(job.stacked_on) and (
        earlier.was_dirty or earlier.head != user_repo.resolve("HEAD")
    )
