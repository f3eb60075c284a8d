"""Which jobs run and which wait. One job at a time works in a project's directory."""

import contextlib
import logging
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from openharness_daemon.errors import Cancelled, OpenHarnessError
from openharness_daemon.git import disk
from openharness_daemon.runner.job.ledger import JobLedger
from openharness_daemon.runner.job.records import Job
from openharness_daemon.runner.job.states import Halt
from openharness_daemon.runner.running.execution import Execution

SHUTDOWN_PATIENCE_SECONDS = 45
CLIENT_CHECK_SECONDS = 1.0

log = logging.getLogger(__name__)


class JobQueue:
    """`lock` guards the tables below. It is never held while git or an agent runs."""

    def __init__(self, trash: Path) -> None:
        self.lock = threading.Condition()
        self.active: dict[str, Execution] = {}  # queued and running, oldest first
        self.busy: dict[str, JobLedger] = {}  # running, or being undone, applied or cleared up
        self._unsaved: dict[str, JobLedger] = {}  # ended while the database could not be written
        self._closing = False
        self._trash, self._emptying = trash, threading.Lock()

    def add(self, execution: Execution) -> None:
        ledger = execution.ledger
        with self.lock:
            self._check_open()
            ledger.move("queued")
            self._unsaved.pop(ledger.job.id, None)
            self.active[ledger.job.id] = execution
            if other := self._ahead_of(ledger.job):
                ledger.log(f"waits for job {other}")
            self._dispatch()

    def live(self, job_id: str) -> Job | None:
        """The job, where memory may be ahead of the database."""
        if execution := self.active.get(job_id):
            return execution.ledger.job
        if ledger := self._unsaved.get(job_id):
            with contextlib.suppress(OpenHarnessError):
                ledger.save()
                self._unsaved.pop(job_id, None)
            return ledger.job
        return None

    def running(self) -> list[str]:
        with self.lock:
            return list(self.busy | self.active)

    def wait(self, job_id: str, seconds: float | None, cancelled: Callable[[], bool]) -> None:
        deadline = time.monotonic() + (float("inf") if seconds is None else seconds)
        with self.lock:
            while job_id in self.active and (left := deadline - time.monotonic()) > 0:
                if cancelled():
                    raise Cancelled
                self.lock.wait(min(left, CLIENT_CHECK_SECONDS))

    @contextlib.contextmanager
    def occupying(self, load: Callable[[], JobLedger], *, writes: bool) -> Iterator[JobLedger]:
        """Keep others away from a job that has ended, and if it `writes`, from its project."""
        with self.lock:
            self._check_open()
            ledger = load()
            job = ledger.job
            if job.id in self.active:
                raise OpenHarnessError(f"job {job.id} is {job.state}; wait or cancel it")
            if other := job.id if job.id in self.busy else writes and self._occupant(job):
                raise OpenHarnessError(f"job {other} is at work there; wait for it or cancel it")
            self.busy[job.id] = ledger
        try:
            yield ledger
        finally:
            with self.lock:
                self._unsaved[job.id] = ledger  # the work may have stopped halfway
                self.live(job.id)
                self._release(job.id)

    def halt(self, job_id: str, halt: Halt) -> None:
        if ledger := self.busy.get(job_id):
            ledger.stop = ledger.stop or halt
        else:
            self.end(self.active[job_id].ledger, halt)

    def end(self, ledger: JobLedger, halt: Halt | None) -> None:
        with self.lock:  # whoever sees the final state finds the project free
            for member in ledger.job.teammates:
                if member.state == "pending":
                    member.move("skipped")
            try:
                if halt:
                    ledger.move(halt.state, str(halt), halt.failure)
                else:
                    ledger.move("succeeded")
            except OpenHarnessError as error:
                log.error("job %s ended, but that is not stored yet: %s", ledger.job.id, error)
                self._unsaved[ledger.job.id] = ledger
            self._release(ledger.job.id)

    def close(self) -> None:
        with self.lock:
            self._closing = True
            for job_id in self.running():
                self.halt(job_id, Halt("interrupted", "the daemon was stopped"))
            self.lock.wait_for(lambda: not self.busy, SHUTDOWN_PATIENCE_SECONDS)

    def empty_trash(self) -> None:
        with self._emptying:
            for folder in self._trash.glob("*"):
                disk.delete(folder)

    def _check_open(self) -> None:
        if self._closing:
            raise OpenHarnessError("the daemon is stopping; try again")

    def _ahead_of(self, job: Job) -> str | None:
        return job.after if job.after in self.active else self._occupant(job)

    def _occupant(self, job: Job) -> str | None:
        """Who is at work in the job's tree. A held job that runs has a tree of its own."""
        private = {key for key, execution in self.active.items() if execution.ledger.job.held}
        for job_id in self.busy.keys() - private if job.id not in private else ():
            own, other = Path(job.project), Path(self.busy[job_id].job.project)
            if own.is_relative_to(other) or other.is_relative_to(own):
                return job_id
        return None

    def _dispatch(self) -> None:
        for job_id, execution in self.active.items():
            if not (self._closing or job_id in self.busy or self._ahead_of(execution.ledger.job)):
                self.busy[job_id] = execution.ledger
                threading.Thread(target=self._run, args=[execution], daemon=True).start()
        self.lock.notify_all()

    def _run(self, execution: Execution) -> None:
        self.end(execution.ledger, execution.run())
        self.empty_trash()

    def _release(self, job_id: str) -> None:
        self.active.pop(job_id, None)
        self.busy.pop(job_id, None)
        self._dispatch()
