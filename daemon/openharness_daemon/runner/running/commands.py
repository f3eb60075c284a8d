"""Runs a program for a job: an agent's CLI, the setup command or a check."""

import re
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import psutil

from openharness_daemon import subprocesses
from openharness_daemon.process_trees import MARK
from openharness_daemon.runner.job.context import JobContext
from openharness_daemon.runner.job.states import Failure, Halt
from openharness_daemon.runner.running.processes import Supervised

CANNOT_START = (126, 127)  # the shell's codes for "not executable" and "not found"
_TERMINAL_CODE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


class Ended(NamedTuple):
    code: int | None  # None if a limit stopped it
    how: str  # such as "exited with code 1"
    output: str  # the end of it, which may quote the environment
    last_words: str  # a shorter end on one line, fit to be stored
    failure: Failure | None = None
    left_running: bool = False


def run_shell(context: JobContext, command: str, cwd: Path, env: Mapping[str, str]) -> Ended:
    # A command with a syntax error is one that cannot start, and not one that failed.
    script = '/bin/sh -nc "$0" || exit 126; exec /bin/sh -c "$0"'
    return run(context, ["/bin/sh", "-c", script, command], cwd, env)


def set_up(context: JobContext, command: str, cwd: Path, env: Mapping[str, str]) -> None:
    ended = run_shell(context, command, cwd, env)
    if ended.code != 0:
        raise Halt("failed", f"the setup command {ended.how}: {ended.last_words}", ended.failure)


def run(
    context: JobContext,
    argv: Sequence[str],
    cwd: Path,
    env: Mapping[str, str],
    stdin: str = "",
    on_event: Callable[[bytes], None] | None = None,
) -> Ended:
    """Returns once all that it started has ended. Raises Halt if the job is stopped."""
    job = context.job
    deadline = time.monotonic() + job.options.timeout_seconds

    def check() -> None:
        context.check_stop()
        if time.monotonic() > deadline:
            how = f"timed out after {job.options.timeout_seconds:g} s (--timeout sets the limit)"
            raise Halt("failed", how, "timeout")

    context.check_stop()
    code, failure = None, None
    env, stderr = {**env, "PWD": str(cwd)}, subprocess.PIPE if on_event else subprocess.STDOUT
    with (
        subprocesses.started(argv, cwd, env, job.options.umask, stderr) as child,
        Supervised(child, env[MARK], on_event, None) as process,
    ):
        with context.changing():  # so that the next daemon finds it, should this one die
            job.processes[child.pid] = psutil.Process(child.pid).create_time()
        try:
            code = process.run(stdin.encode(errors="replace"), check)
            how = f"was ended by signal {-code}" if code < 0 else f"exited with code {code}"
        except Halt as limit:
            context.check_stop()
            how, failure = str(limit), limit.failure
        finally:
            with context.lock:
                del job.processes[child.pid]
    output = _TERMINAL_CODE.sub("", process.tail)
    last_words = " ".join(context.redact.end_of(output, 600).split())
    return Ended(code, how, output, last_words, failure, process.left_running and code is not None)
