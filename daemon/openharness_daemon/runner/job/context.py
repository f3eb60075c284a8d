"""One job while something is done to it: its record, its log, its folder and its repositories."""

import contextlib
import errno
import logging
import os
import threading
import time
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from openharness_agents.contract.agent import Unsupported
from openharness_daemon.catalog.catalog import Catalog
from openharness_daemon.errors import OpenHarnessError
from openharness_daemon.git import GitError, GitHungError, store
from openharness_daemon.git.repo import NoRepositoryError, Repo, locate
from openharness_daemon.process_trees import MARK
from openharness_daemon.runner.job.records import Job, Teammate, now
from openharness_daemon.runner.job.states import ACTIVE, Failure, Halt, JobState, check_transition
from openharness_daemon.runner.job.store import JobStore
from openharness_daemon.runner.running.environment import Redactor

LIFETIME_SECONDS = 30 * 24 * 3600
EXPECTED_ERRORS = (Unsupported, GitError, OpenHarnessError, OSError)

log = logging.getLogger(__name__)


class JobContext:
    """`env` is the caller's, and lives only as long as this object."""

    def __init__(
        self, job: Job, jobs: JobStore, catalog: Catalog, state_dir: Path, env: Mapping[str, str]
    ) -> None:
        self.job = job
        self.catalog = catalog
        self.env = env
        self.redact = Redactor(env)
        self.state_dir = state_dir.resolve()
        self.folder = self.state_dir / "jobs" / job.id
        self.scratch = self.state_dir / "scratch"
        self.stop: Halt | None = None
        self.lock = threading.RLock()
        self._jobs = jobs
        self._kept: dict[str, str] = {}

    def repository(self) -> Repo:
        repo = self._around(self.job.repository)
        if not (repo and str(repo.top) == self.job.repository and self._is_the_jobs(repo)):
            raise GitError(gone(self.job))
        return repo

    def _around(self, folder: str | None) -> Repo | None:
        with contextlib.suppress(NoRepositoryError):
            if folder and os.path.isdir(folder):
                umask = self.job.options.umask
                return self._limited(locate(Path(folder), self._git_env(), self.scratch, umask))
        return None

    def _is_the_jobs(self, repo: Repo) -> bool:
        """It is the very repository, or else has what the job began from."""
        job = self.job
        if job.to_import:
            needs_refs = job.to_import["steps"] or job.to_import["hold"].get("base")
            return job.expired or not needs_refs or bool(repo.refs(job.ref()))
        return job.identity in (None, repo.identity()) or bool(job.head and repo.resolve(job.head))

    def is_gone(self) -> bool:
        return bool(self.job.repository) and not os.path.exists(f"{self.job.repository}/.git")

    def follow_to(self, folder: str) -> None:
        """Take the repository there for the job's, if the project was moved to it."""
        job, repo = self.job, self._around(folder)
        if not repo or str(repo.top) == job.repository:
            return
        if job.to_import:
            is_moved = bool(repo.refs(job.ref())) and not self.is_in_its_place()
        else:
            has_head = bool(job.head and repo.resolve(job.head))
            is_moved = job.identity == repo.identity() or (has_head and not self.is_in_its_place())
        if is_moved:
            job.project = str(repo.top) + job.project.removeprefix(job.repository or "")
            job.repository = str(repo.top)

    def is_in_its_place(self) -> bool:
        with contextlib.suppress(GitError):
            return bool(self.repository())
        return False

    @cached_property
    def store(self) -> Repo:
        return self._limited(store.at(self.store_path(), self.scratch, self._git_env()))

    def store_path(self) -> Path:
        assert self.job.store
        return self.state_dir / "stores" / Path(self.job.store).name  # The folder may have moved.

    def keep(self, snapshot: str, *name: object) -> str:
        """Keep a snapshot until the job expires, and return its ref."""
        ref = self.job.ref(*name) if name else self.job.ref("snapshots", snapshot)
        if self._kept.get(ref) != snapshot:
            self.store.set_refs({ref: snapshot})
            self._kept[ref] = snapshot
        return ref

    def save(self) -> None:
        with self.lock:
            job = self.job
            self._jobs.save(vars(job), unsettled=job.state in ACTIVE or not job.is_settled())

    @contextlib.contextmanager
    def changing(self) -> Iterator[None]:
        """Store changes together: no other thread saves the job halfway through them."""
        with self.lock:
            yield
            self.save()

    def log(self, message: str, teammate: Teammate | None = None) -> None:
        name = teammate.name if teammate else None
        with contextlib.suppress(OpenHarnessError):  # `save` reports a full disk.
            self._jobs.append_log(self.job.id, now(), name, self.redact(message))

    def warn(self, message: str) -> None:
        if (message := self.redact(message)) not in self.job.warnings:
            self.job.warnings.append(message)
            self.log(f"warning: {message}")

    def move(
        self, state: JobState, reason: str | None = None, failure: Failure | None = None
    ) -> None:
        job = self.job
        if state != job.state:
            check_transition(job.id, job.state, state)
        # The line comes first, so that whoever follows the log up to a final state has it.
        self.log(f"job {state}: {reason}" if reason else f"job {state}")
        with self.changing():
            job.error, job.failure = reason and self.redact(reason), failure
            if state in ACTIVE:
                job.ended_at = job.expires_at = None
            else:
                job.ended_at = job.ended_at or now()
                job.expires_at = time.time() + LIFETIME_SECONDS
            if state == "running":
                job.started_at = job.started_at or now()
            job.state, job.waits_until = state, None

    def over_budget(self) -> Halt | None:
        limit, spent = self.job.options.max_cost, self.job.cost_usd or 0
        if limit is None or spent < limit:
            return None
        reason = f"the cost limit of ${limit:g} is reached (${spent:g} spent); raise --max-cost"
        return Halt("failed", reason, "cost")

    def check_stop(self) -> None:
        if self.stop:
            raise Halt(self.stop.state, str(self.stop))

    def ending(self, error: Exception) -> Halt:
        """What an error means for the job, or for the teammate that met it."""
        if isinstance(error, Halt):
            return error
        kind: Failure = "timeout" if isinstance(error, GitHungError) else "error"
        return self.stop or Halt("failed", explain(error), kind)

    def _git_env(self) -> dict[str, str]:
        return {**self.env, MARK: self.job.id}

    def _limited(self, repo: Repo) -> Repo:
        seconds = self.job.options.timeout_seconds
        return replace(repo, seconds=seconds, stopped=lambda: bool(self.stop))


def gone(job: Job) -> str:
    return (
        f"the repository {job.repository} is gone; if you moved it, run this job's commands there"
    )


def explain(error: BaseException) -> str:
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return f"the disk that holds {error.filename or 'the state directory'} is full"
    if isinstance(error, (Halt, *EXPECTED_ERRORS)):
        return str(error)
    log.error("a job met an internal error", exc_info=error)
    return f"internal error ({type(error).__name__}); see the daemon's log"
