"""Decides which jobs run and which wait. Jobs that land in one project run one at a time."""

import contextlib
import logging
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from openharness_daemon.errors import Cancelled, OpenHarnessError
from openharness_daemon.runner.job.context import JobContext
from openharness_daemon.runner.job.records import Job, iso_time
from openharness_daemon.runner.job.states import Halt
from openharness_daemon.runner.running.execution import Execution

SHUTDOWN_SECONDS = 45
CLIENT_CHECK_SECONDS = 1.0
# A timer stops while the machine sleeps, so a waiting job looks at the clock this often.
CLOCK_CHECK_SECONDS = 30.0

log = logging.getLogger(__name__)


def interruption(job: Job, what: str) -> Halt:
    """`what` completes the sentence "the daemon …", as "was stopped" does."""
    if not job.waits_until:
        return Halt("interrupted", f"the daemon {what}")
    return Halt(
        "interrupted",
        f"the daemon {what} while the job waited for a usage limit, until {job.waits_until}; "
        "your environment is never stored, so resume it",
    )


class JobQueue:
    """`lock` guards the tables below. It is never held while git or an agent runs."""

    def __init__(self) -> None:
        self.lock = threading.Condition()
        # These jobs are queued or running, oldest first.
        self.active: dict[str, Execution] = {}
        # These jobs are running, or are reserved for an undo, an apply or a cleanup.
        self.busy: dict[str, JobContext] = {}
        # These jobs ended while the database could not be written.
        self._unsaved: dict[str, JobContext] = {}
        self._closing = self._has_timer = False

    def add(self, execution: Execution) -> None:
        context = execution.context
        with self.lock:
            self._check_open()
            context.recorder.move("queued")
            self._unsaved.pop(context.job.id, None)
            self.active[context.job.id] = execution
            if other := self._ahead_of(context.job):
                context.recorder.log(f"waits for job {other}")
            self._dispatch()

    def live(self, job_id: str) -> Job | None:
        """Return the job from memory, if it may be newer there than in the database."""
        if execution := self.active.get(job_id):
            return execution.context.job
        if context := self._unsaved.get(job_id):
            with contextlib.suppress(OpenHarnessError):
                context.recorder.save()
                self._unsaved.pop(job_id, None)
            return context.job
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
    def reserving(self, load: Callable[[], JobContext], *, writes: bool) -> Iterator[JobContext]:
        """Reserve a job that has ended for the caller. With `writes`, reserve its project too."""
        with self.lock:
            self._check_open()
            context = load()
            job = context.job
            if job.id in self.active:
                raise OpenHarnessError(f"job {job.id} is {job.state}; wait or cancel it")
            other = job.id if job.id in self.busy else None
            if writes and not other:
                other = self._busy_nearby(job, lambda running: running.in_place)
            if other:
                raise OpenHarnessError(f"job {other} is at work there; wait for it or cancel it")
            self.busy[job.id] = context
        try:
            yield context
        finally:
            with self.lock:
                self._unsaved[job.id] = context  # The work may have stopped halfway.
                self.live(job.id)  # This saves the job, if the database can be written.
                self._release(job.id)

    def halt(self, job_id: str, halt: Halt) -> None:
        if context := self.busy.get(job_id):
            context.stop.request(halt)
        else:
            self.end(self.active[job_id].context, halt)

    def end(self, context: JobContext, halt: Halt | None) -> None:
        with self.lock:  # A caller that sees the final state then finds the project free.
            for teammate in context.job.teammates:
                if teammate.state == "pending":
                    teammate.move("skipped")
            try:
                if halt:
                    context.recorder.move(halt.state, str(halt), halt.failure)
                else:
                    context.recorder.move("succeeded")
            except OpenHarnessError as error:
                log.error("job %s ended, but that is not stored yet: %s", context.job.id, error)
                self._unsaved[context.job.id] = context
            self._release(context.job.id)

    def close(self) -> None:
        with self.lock:
            self._closing = True
            waiting = {job_id: execution.context for job_id, execution in self.active.items()}
            for job_id, context in (self.busy | waiting).items():
                self.halt(job_id, interruption(context.job, "was stopped"))
            self.lock.wait_for(lambda: not self.busy, SHUTDOWN_SECONDS)

    def _check_open(self) -> None:
        if self._closing:
            raise OpenHarnessError("the daemon is stopping; try again")

    def _ahead_of(self, job: Job) -> str | None:
        """The job that must end first, since this one starts from its result."""
        if job.after in self.active:
            return job.after
        if job.options.lands:
            return self._busy_nearby(job, lambda running: running.options.lands)
        return None

    def _busy_nearby(self, job: Job, counts: Callable[[Job], bool]) -> str | None:
        """Find a reserved job in the same project, or a running one for which `counts` is true."""
        own = Path(job.project)
        for other in (context.job for context in self.busy.values()):
            is_near = own.is_relative_to(other.project) or Path(other.project).is_relative_to(own)
            if is_near and (other.id not in self.active or counts(other)):
                return other.id
        return None

    def _dispatch(self) -> None:
        for job_id, execution in self.active.items():
            if self._closing or job_id in self.busy or self._waits_for_limit(execution):
                continue
            if not self._ahead_of(execution.context.job):
                self.busy[job_id] = execution.context
                threading.Thread(target=self._run, args=[execution], daemon=True).start()
        self.lock.notify_all()

    def _waits_for_limit(self, execution: Execution) -> bool:
        context, until = execution.context, execution.waits_until()
        if (shown := iso_time(until) if until else None) != context.job.waits_until:
            context.job.waits_until = shown
            if shown:
                context.recorder.log(f"waits for a usage limit to reset, until {shown}")
            with contextlib.suppress(OpenHarnessError):
                context.recorder.save()
        if until and not self._has_timer:
            self._has_timer = True
            threading.Thread(target=self._wake_in_time, name="usage limits", daemon=True).start()
        return bool(until)

    def _wake_in_time(self) -> None:
        with self.lock:
            while not self._closing and (waiting := self._waiting()):
                next_time = min(execution.waits_until() or 0 for execution in waiting)
                self.lock.wait(min(max(next_time - time.time(), 0), CLOCK_CHECK_SECONDS))
                self._dispatch()
            self._has_timer = False

    def _waiting(self) -> list[Execution]:
        queued = (execution for key, execution in self.active.items() if key not in self.busy)
        return [execution for execution in queued if execution.context.job.waits_until]

    def _run(self, execution: Execution) -> None:
        context, halt = execution.context, execution.run()
        with self.lock:
            waits = halt and halt.failure == "limit" and context.job.options.on_limit == "wait"
            if waits and context.stop.reason:
                self.end(context, context.stop.reason)
            elif waits and not self._closing and context.job.is_cleaned_up():
                self._queue_again(context)
            else:
                self.end(context, halt)

    def _queue_again(self, context: JobContext) -> None:
        for teammate in context.job.teammates:
            if teammate.failure == "limit":
                teammate.move("pending")
        with contextlib.suppress(OpenHarnessError):  # The next save reports a full disk.
            context.recorder.move("queued")
        del self.busy[context.job.id]
        self._dispatch()

    def _release(self, job_id: str) -> None:
        self.active.pop(job_id, None)
        self.busy.pop(job_id, None)
        self._dispatch()
