"""Writes a job's record and its log, with the values of the caller's environment masked."""

import contextlib
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from openharness_daemon.errors import OpenHarnessError
from openharness_daemon.runner import trash
from openharness_daemon.runner.job.environment import Redactor
from openharness_daemon.runner.job.records import Job, Teammate, now
from openharness_daemon.runner.job.states import ACTIVE, Failure, JobState, check_transition
from openharness_daemon.runner.job.store import JobStore

LIFETIME_SECONDS = 30 * 24 * 3600


class Recorder:
    """With no `JobStore`, as in a trial, it changes the job in memory only."""

    def __init__(self, job: Job, jobs: JobStore | None, redact: Redactor, state_dir: Path) -> None:
        self.job, self.redact = job, redact
        self.lock = threading.RLock()
        self._jobs = jobs
        # `ohctl uninstall --purge` asks no daemon, and learns of a held result from this folder.
        self._held_mark = state_dir / "held" / job.id

    def save(self) -> None:
        job = self.job
        with self.lock:
            if self._jobs:
                needs_cleanup = job.state in ACTIVE or not job.is_cleaned_up()
                self._jobs.save(vars(job), needs_cleanup=needs_cleanup)

    @contextlib.contextmanager
    def changing(self) -> Iterator[None]:
        """Save several changes together, so that no other thread saves only some of them."""
        with self.lock:
            yield
            self.save()

    def log(self, message: str, teammate: Teammate | None = None) -> None:
        name = teammate.name if teammate else None
        if self._jobs:
            with contextlib.suppress(OpenHarnessError):  # The next save reports a full disk.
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
        # A client stops reading the log once it sees a final state, so the line comes first.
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

    def mark_unverified(self, reason: str) -> None:
        self.job.verified, self.job.why_unverified = None, reason
        self.log(f"not verified: {reason}")

    def hold(self) -> None:
        """Mark the job as held, if it has work that is neither applied nor discarded."""
        job = self.job
        has_result = any(change.paths for change in job.not_landed())
        has_unmerged_work = any(teammate.unmerged for teammate in job.teammates)
        if (has_result or has_unmerged_work) and not (job.applied_branch or job.discarded):
            job.held = True
            self._held_mark.mkdir(parents=True, exist_ok=True)

    def release(self, outcome: str) -> None:
        """Record that the result was applied, made a branch or discarded."""
        job = self.job
        job.held, job.expires_at = False, time.time() + LIFETIME_SECONDS
        self.log(outcome)
        if job.ready and job.state not in ("running", "succeeded"):
            self.move("succeeded")
        self.save()
        trash.delete(self._held_mark)
