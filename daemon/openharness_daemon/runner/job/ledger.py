"""One job in the making: its record, its log, its folder and its repository."""

import contextlib
import errno
import logging
import os
import threading
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

from openharness_agents.contract.agent import Unsupported
from openharness_daemon.catalog.catalog import Catalog
from openharness_daemon.errors import OpenHarnessError
from openharness_daemon.git import GitError, GitHungError
from openharness_daemon.git.repo import Repo
from openharness_daemon.runner.job.records import Job, Member, now
from openharness_daemon.runner.job.states import ACTIVE, Failure, Halt, JobState, check_transition
from openharness_daemon.runner.job.store import JobStore
from openharness_daemon.runner.running.environment import Redactor
from openharness_daemon.runner.running.processes import MARK
from openharness_daemon.runner.tree.location import Location

REF_LIFETIME_SECONDS = 30 * 24 * 3600
EXPECTED_ERRORS = (Unsupported, GitError, OpenHarnessError, OSError)

log = logging.getLogger(__name__)


class JobLedger:
    """`env` is the caller's, and lives only as long as this object."""

    def __init__(
        self, job: Job, store: JobStore, catalog: Catalog, state_dir: Path, env: Mapping[str, str]
    ) -> None:
        self.job = job
        self.catalog = catalog
        self.env = env
        self.redact = Redactor(env)
        self.state_dir = state_dir.resolve()
        self.folder = self.state_dir / "jobs" / job.id
        self.trash = self.state_dir / "trash"
        self.stop: Halt | None = None
        self.background: str | None = None  # what the team is told of the job before
        self.settings_of_copy: list[str] = []  # how they differed from the approved ones at first
        self.lock = threading.RLock()
        self.location = Location(
            job, {**env, MARK: job.id}, self.state_dir / "scratch", lambda: bool(self.stop)
        )
        self._store = store

    @property
    def repo(self) -> Repo:
        return self.location.repo

    @property
    def directory(self) -> Path:
        """The project's directory, or its counterpart in a held job's private copy."""
        job = self.job
        if not job.hold.worktree:
            return Path(job.project)
        return Path(job.hold.worktree, os.path.relpath(job.project, job.repository))

    def save(self) -> None:
        with self.lock:
            job = self.job
            unsettled = job.state in ACTIVE or not job.is_settled()
            self._store.save(vars(job), unsettled=unsettled)

    @contextlib.contextmanager
    def changing(self) -> Iterator[None]:
        """Store changes together: no other thread saves the job halfway through them."""
        with self.lock:
            yield
            self.save()

    def log(self, message: str, member: Member | None = None) -> None:
        name = member.name if member else None
        with contextlib.suppress(OpenHarnessError):  # a full disk is reported by `save`
            self._store.append_log(self.job.id, now(), name, self.redact(message))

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
        # Logged first, so that whoever follows the log up to a final state has this line.
        self.log(f"job {state}: {reason}" if reason else f"job {state}")
        with self.changing():
            job.error, job.failure = reason and self.redact(reason), failure
            if state in ACTIVE:
                job.ended_at = job.expires_at = None
            else:
                job.ended_at = job.ended_at or now()
                job.expires_at = time.time() + REF_LIFETIME_SECONDS
            if state == "running":
                job.started_at = job.started_at or now()
            job.state = state

    def neighbours(self) -> list[Path]:
        """The projects whose jobs can run at the same time as this one."""
        own, known = Path(self.job.project), map(Path, self._store.projects())
        return [at for at in known if not (own.is_relative_to(at) or at.is_relative_to(own))]

    def of_job(self, job_id: str) -> "JobLedger":
        job = Job.model_validate(self._store.find(job_id))
        return JobLedger(job, self._store, self.catalog, self.state_dir, self.env)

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


def explain(error: BaseException) -> str:
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return f"the disk is full: {error}"
    if isinstance(error, (Halt, *EXPECTED_ERRORS)):
        return str(error)
    log.error("a job met an internal error", exc_info=error)
    return f"internal error ({type(error).__name__}); see the daemon's log"
