"""Finds the user's repository for a job. It may have been moved or replaced since the job began."""

import os
from collections.abc import Callable
from pathlib import Path

from openharness_daemon.git import GitError
from openharness_daemon.git.repo import NoRepositoryError, Repo
from openharness_daemon.runner.job.records import Job


class RepositoryFinder:
    """`locate` returns the repository around a folder."""

    def __init__(self, job: Job, locate: Callable[[Path], Repo]) -> None:
        self._job, self._locate = job, locate

    def get(self) -> Repo:
        repo = self._around(self._job.repository)
        if not (repo and str(repo.top) == self._job.repository and self._belongs_to_job(repo)):
            raise GitError(gone_message(self._job))
        return repo

    def is_unmoved(self) -> bool:
        try:
            self.get()
        except GitError:
            return False
        return True

    def follow_to(self, folder: str) -> None:
        """If the project was moved to this folder, update the job's paths."""
        job, repo = self._job, self._around(folder)
        if not repo or str(repo.top) == job.repository:
            return
        if job.to_import:
            is_moved = bool(repo.refs(job.ref())) and not self.is_unmoved()
        else:
            has_head = bool(job.head and repo.resolve(job.head))
            is_moved = job.identity == repo.identity() or (has_head and not self.is_unmoved())
        if is_moved:
            job.project = str(repo.top) + job.project.removeprefix(job.repository or "")
            job.repository = str(repo.top)

    def _around(self, folder: str | None) -> Repo | None:
        try:
            return self._locate(Path(folder)) if folder and os.path.isdir(folder) else None
        except NoRepositoryError:
            return None

    def _belongs_to_job(self, repo: Repo) -> bool:
        """Accept the same repository, or another clone that has the commit the job began from."""
        job = self._job
        if job.to_import:
            needs_refs = job.to_import["steps"] or job.to_import["hold"].get("base")
            return job.expired or not needs_refs or bool(repo.refs(job.ref()))
        return job.identity in (None, repo.identity()) or bool(job.head and repo.resolve(job.head))


def is_gone(job: Job) -> bool:
    return bool(job.repository) and not os.path.exists(f"{job.repository}/.git")


def gone_message(job: Job) -> str:
    return (
        f"the repository {job.repository} is gone; if you moved it, run this job's commands there"
    )
