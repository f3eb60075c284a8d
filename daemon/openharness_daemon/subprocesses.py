"""Starts the programs that the daemon runs, each in a session of its own, and runs short ones."""

import contextlib
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, wait
from pathlib import Path

from openharness_daemon.errors import Cancelled

Finished = subprocess.CompletedProcess[bytes]

TICK_SECONDS = 0.1

_running: set[subprocess.Popen[bytes]] = set()


def never() -> bool:
    return False


@contextlib.contextmanager
def started(
    argv: Sequence[str],
    cwd: Path | str,
    env: Mapping[str, str],
    umask: int,
    stderr: int = subprocess.PIPE,
) -> Iterator[subprocess.Popen[bytes]]:
    """Start a program with unbuffered pipes. If the daemon exits meanwhile, it ends the program."""
    process = subprocess.Popen(
        argv,
        cwd=cwd,
        env=env,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=stderr,
        bufsize=0,
        start_new_session=True,
        umask=umask,
    )
    _running.add(process)
    try:
        yield process
    finally:
        _running.discard(process)


def run(
    argv: Sequence[str],
    *,
    seconds: float,
    env: Mapping[str, str],
    cwd: Path | str = "/",
    stdin: bytes = b"",
    cancelled: Callable[[], bool] = never,
    umask: int = -1,
) -> Finished:
    """Run a program to its end. TimeoutError or Cancelled is raised once its processes are gone."""
    deadline = time.monotonic() + seconds
    with started(argv, cwd, env, umask) as process:
        try:
            output = _communicate(process, stdin)
            while not wait([output], TICK_SECONDS).done:
                if cancelled():
                    raise Cancelled
                if time.monotonic() > deadline:
                    raise TimeoutError(f"{argv[0]} did not finish within {seconds:g} s")
                if process.poll() is not None:  # A child in the background holds the pipes open.
                    _end(process)
            return subprocess.CompletedProcess(argv, process.wait(), *output.result())
        except BaseException:
            _end(process)
            raise


def end_all() -> None:
    """End the programs that still run. In their own sessions they would outlive the daemon."""
    for process in list(_running):
        _end(process)


def _communicate(process: subprocess.Popen[bytes], stdin: bytes) -> Future[tuple[bytes, bytes]]:
    """Use a thread, because `communicate` sends no more input once it has timed out."""
    output = Future[tuple[bytes, bytes]]()

    def communicate() -> None:
        try:
            output.set_result(process.communicate(stdin))
        except Exception as error:
            output.set_exception(error)

    threading.Thread(target=communicate, daemon=True).start()
    return output


def _end(process: subprocess.Popen[bytes]) -> None:
    from openharness_daemon import process_trees  # It needs psutil, which is slow to load.

    process_trees.end([process.pid])
    process.poll()
