"""Runs a program for a job: an agent's CLI, the setup command or a check."""

import re
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from openharness_daemon.runner.job.ledger import JobLedger
from openharness_daemon.runner.job.states import Failure, Halt
from openharness_daemon.runner.running import environment
from openharness_daemon.runner.running.processes import MARK, Supervised
from openharness_daemon.runner.running.worktree_env import for_worktree

CANNOT_START = (126, 127)  # the shell's codes for "not executable" and "not found"
_TERMINAL_CODE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


class Ended(NamedTuple):
    code: int | None  # None if a limit stopped it
    how: str  # such as "exited with code 1"
    output: str  # the end of it
    failure: Failure | None = None
    left_running: bool = False

    @property
    def last_words(self) -> str:
        return " ".join(self.output.split())[-600:]


def environment_for(ledger: JobLedger, cwd: Path, key: str) -> dict[str, str]:
    """`key` tells the processes that get it from the job's others."""
    env = environment.for_teammates(ledger.env) | {MARK: f"{ledger.job.id}/{key}"}
    project = Path(ledger.job.project)
    return env if cwd == project else for_worktree(env, project, cwd)


def run_shell(ledger: JobLedger, command: str, cwd: Path, env: Mapping[str, str]) -> Ended:
    # A command with a syntax error is one that cannot start, and not one that failed.
    script = '/bin/sh -nc "$0" || exit 126; exec /bin/sh -c "$0"'
    return run(ledger, ["/bin/sh", "-c", script, command], cwd, env)


def set_up(ledger: JobLedger, command: str, cwd: Path, env: Mapping[str, str]) -> None:
    ended = run_shell(ledger, command, cwd, env)
    if ended.code != 0:
        raise Halt("failed", f"the setup command {ended.how}: {ended.last_words}", ended.failure)


def run(
    ledger: JobLedger,
    argv: Sequence[str],
    cwd: Path,
    env: Mapping[str, str],
    stdin: str = "",
    on_event: Callable[[bytes], None] | None = None,
) -> Ended:
    """Returns once all that it started has ended. Raises Halt if the job is stopped."""
    job = ledger.job
    deadline = time.monotonic() + job.options.timeout_seconds

    def check() -> None:
        ledger.check_stop()
        if time.monotonic() > deadline:
            how = f"timed out after {job.options.timeout_seconds:g} s (--timeout sets the limit)"
            raise Halt("failed", how, "timeout")

    ledger.check_stop()
    code, failure = None, None
    with Supervised(argv, cwd, {**env, "PWD": str(cwd)}, job.options.umask, on_event) as process:
        with ledger.changing():  # so that the next daemon finds it, should this one die
            job.processes[process.pid] = process.created
        try:
            code = process.run(stdin.encode(errors="replace"), check)
            how = f"was ended by signal {-code}" if code < 0 else f"exited with code {code}"
        except Halt as limit:
            ledger.check_stop()
            how, failure = str(limit), limit.failure
        finally:
            with ledger.lock:
                del job.processes[process.pid]
    output = _TERMINAL_CODE.sub("", ledger.redact(process.tail))
    return Ended(code, how, output, failure, process.left_running and code is not None)
