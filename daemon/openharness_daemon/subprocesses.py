"""Runs a short program to its end. Nothing in the daemon waits for one in any other way."""

import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, wait
from pathlib import Path

from openharness_daemon.errors import Cancelled

Finished = subprocess.CompletedProcess[bytes]

TICK_SECONDS = 0.1

_running: set[subprocess.Popen[bytes]] = set()


def never() -> bool:
    return False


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
    """Raises TimeoutError or Cancelled, once the program and all that it started are ended."""
    pipe = subprocess.PIPE
    process = subprocess.Popen(
        argv,
        cwd=cwd,
        env=env,
        stdin=pipe,
        stdout=pipe,
        stderr=pipe,
        start_new_session=True,
        umask=umask,
    )
    _running.add(process)
    deadline = time.monotonic() + seconds
    try:
        output = _communicate(process, stdin)
        while not wait([output], TICK_SECONDS).done:
            if cancelled():
                raise Cancelled
            if time.monotonic() > deadline:
                raise TimeoutError(f"{argv[0]} did not finish within {seconds:g} s")
            if process.poll() is not None:  # what it left in the background holds the pipes open
                _end(process)
        return subprocess.CompletedProcess(argv, process.wait(), *output.result())
    except BaseException:
        _end(process)
        raise
    finally:
        _running.discard(process)


def end_all() -> None:
    """For a daemon that exits: the programs have sessions of their own, and would outlive it."""
    for process in list(_running):
        _end(process)


def _communicate(process: subprocess.Popen[bytes], stdin: bytes) -> Future[tuple[bytes, bytes]]:
    """In a thread, since `communicate` sends no more input once it has timed out."""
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
