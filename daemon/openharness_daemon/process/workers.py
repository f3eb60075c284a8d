"""Child processes for heavy work, which keep it off the daemon's interpreter lock and heap.

`multiprocessing` would leave a tracker process behind, and orphans after a `kill -9`.
A worker here ends when its pipe closes.
"""

import contextlib
import os
import pickle
import select
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Self, TypeVar, TypeVarTuple, cast

from openharness_daemon.errors import Cancelled, OpenHarnessError
from openharness_daemon.process import own_code
from openharness_daemon.subprocesses import never

CANCEL_POLL_MILLISECONDS = 50
# With more workers the disk is the limit, and each worker costs memory.
MOST_WORKERS = 16
HEAVY_SLOTS = 3

Result = TypeVar("Result")
Arguments = TypeVarTuple("Arguments")

_heavy_slots = threading.BoundedSemaphore(HEAVY_SLOTS)


class WorkerDied(OpenHarnessError):
    """The process ended without an answer."""


def core_count() -> int:
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
    return min(cores or 1, MOST_WORKERS)


class Worker:
    """One process that runs module-level functions, one call at a time."""

    def __init__(self, niceness: int = 0) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "openharness_daemon.process.worker_main", str(niceness)],
            env=own_code.environment(),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        assert self._process.stdin and self._process.stdout
        self._calls, self._replies = self._process.stdin, self._process.stdout

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self._replies.close()
        with contextlib.suppress(BrokenPipeError):
            self._calls.close()

    def run(
        self,
        function: Callable[[*Arguments], Result],
        *arguments: *Arguments,
        cancelled: Callable[[], bool] = never,
    ) -> Result:
        """Call the function in the worker. After `Cancelled`, the worker must not be used again."""
        replied = select.poll()
        replied.register(self._replies, select.POLLIN)
        try:
            pickle.dump((function, arguments), self._calls, pickle.HIGHEST_PROTOCOL)
            self._calls.flush()
            while not replied.poll(CANCEL_POLL_MILLISECONDS):
                if cancelled():
                    raise Cancelled
            succeeded, value = pickle.load(self._replies)
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            status = self._process.wait()
            raise WorkerDied(f"a worker process ended with status {status}; try again") from None
        if not succeeded:
            raise value
        return cast(Result, value)


def run_in_worker(
    function: Callable[[*Arguments], Result],
    *arguments: *Arguments,
    cancelled: Callable[[], bool] = never,
) -> Result:
    """Run one call in a process of its own. Arguments, result and exceptions must pickle."""
    with Worker() as worker:
        return worker.run(function, *arguments, cancelled=cancelled)


@contextlib.contextmanager
def heavy_slot(cancelled: Callable[[], bool]) -> Iterator[None]:
    """Limit how many requests at once do work that may hold a huge record in memory."""
    while not _heavy_slots.acquire(timeout=CANCEL_POLL_MILLISECONDS / 1000):
        if cancelled():
            raise Cancelled
    try:
        yield
    finally:
        _heavy_slots.release()
