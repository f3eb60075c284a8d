"""Where a job's repository is, also after its folder was moved."""

import contextlib
import fcntl
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from openharness_daemon.git import GitError, worktrees
from openharness_daemon.git.repo import NoRepositoryError, Repo, locate
from openharness_daemon.runner.job.records import Job
from openharness_daemon.runner.job.states import Halt


class Location:
    def __init__(
        self, job: Job, env: Mapping[str, str], scratch: Path, stopped: Callable[[], bool]
    ) -> None:
        self._job, self._env, self._scratch, self._stopped = job, env, scratch, stopped
        self._repo: Repo | None = None
        self._handle: int | None = None
        self._former: list[str] = []  # where the repository was earlier in this run

    @property
    def repo(self) -> Repo:
        """The tree that the job works in: its private copy, or else the user's."""
        copy = self._job.hold.worktree
        return worktrees.view(self.users, Path(copy)) if copy else self.users

    @property
    def users(self) -> Repo:
        job = self._job
        self._catch_up()
        if not self._repo or str(self._repo.top) != job.repository:
            self._repo = self._open(job.repository or job.project)
        if str(self._repo.top) != job.repository:
            raise GitError(f"{job.repository} is no longer a git repository")
        return self._repo

    def tops(self) -> list[str]:
        """Each name that the top of the user's tree has had in this run."""
        self._catch_up()
        return [self._job.repository or self._job.project, *self._former]

    def is_gone(self) -> bool:
        return not Path(self.tops()[0], ".git").exists()

    def check_unchanged(self) -> None:
        """Stop the job where the user has moved the project, or checked out something else."""
        job, checkout = self._job, self.users.checkout()
        if self._former:
            reason = f"the project was moved to {job.project}; resume with --yes to go on there"
            raise Halt("failed", reason)
        if not job.held and not job.began_on(checkout):
            raise Halt(
                "failed",
                f"the job began on {job.branch or 'a detached HEAD'}, and now {checkout} is "
                "checked out; switch back and resume, or resume with --this-branch",
            )

    @contextlib.contextmanager
    def followed(self) -> Iterator[None]:
        """Keep the folder open, since the system knows where an open folder has gone."""
        with contextlib.suppress(OSError):
            self._handle = os.open(self._job.repository or "", os.O_RDONLY)
        try:
            yield
        finally:
            if (handle := self._handle) is not None:
                self._handle = None
                os.close(handle)

    def look_in(self, folder: str) -> None:
        """Take the repository there for the job's, if it has the job's refs."""
        repo = self._open(folder)
        if repo.refs(self._job.ref()):
            self._move_to(str(repo.top))
            for record in repo.common_dir.glob(f"worktrees/{self._job.id}-*"):
                worktrees.forget(repo, record.name)

    def _catch_up(self) -> None:
        if self._handle is not None and (top := _path_of(self._handle)):
            self._move_to(top)

    def _move_to(self, top: str) -> None:
        job = self._job
        if (old := job.repository) and old != top:
            job.repository = top
            job.project = top + job.project.removeprefix(old)
            self._former.append(old)

    def _open(self, folder: str) -> Repo:
        options = self._job.options
        with contextlib.suppress(NoRepositoryError):
            if os.path.isdir(folder):
                repo = locate(Path(folder), self._env, self._scratch, options.umask)
                return replace(repo, seconds=options.timeout_seconds, stopped=self._stopped)
        gone = f"the repository {self._job.repository} is gone"
        raise GitError(f"{gone}; if you moved it, run this command there")


def _path_of(handle: int) -> str | None:
    with contextlib.suppress(OSError):  # it was deleted
        if sys.platform == "darwin":
            path = os.fsdecode(fcntl.fcntl(handle, fcntl.F_GETPATH, bytes(1024)).rstrip(b"\0"))
        else:
            path = os.readlink(f"/proc/self/fd/{handle}")
        if os.path.samestat(os.stat(path), os.fstat(handle)):
            return path
    return None
