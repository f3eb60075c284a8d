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
from openharness_daemon.runner.job.recorder import Recorder
from openharness_daemon.runner.job.states import Failure, Halt
from openharness_daemon.runner.job.stopping import StopSignal
from openharness_daemon.runner.supervised import Supervised

CANNOT_START = (126, 127)  # These are the shell's codes for "not executable" and "not found".
TERMINAL_CODE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")

Listener = Callable[[bytes], None]


class Ended(NamedTuple):
    code: int | None  # It is None if a limit stopped the program.
    how: str  # An example is "exited with code 1".
    output: str  # This is the end of the output, and is not masked.
    summary: str  # This is a shorter end, masked and on one line.
    failure: Failure | None = None
    left_running: bool = False


class Commands:
    def __init__(self, recorder: Recorder, stop: StopSignal) -> None:
        self._recorder, self._stop = recorder, stop

    def shell(
        self, command: str, cwd: Path, env: Mapping[str, str], on_text: Listener | None = None
    ) -> Ended:
        # A syntax error is reported as "cannot start", and not as a failure of the command.
        script = '/bin/sh -nc "$0" || exit 126; exec /bin/sh -c "$0"'
        return self.run(["/bin/sh", "-c", script, command], cwd, env, on_text=on_text)

    def set_up(self, command: str, cwd: Path, env: Mapping[str, str]) -> None:
        ended = self.shell(command, cwd, env)
        if ended.code != 0:
            raise Halt("failed", f"the setup command {ended.how}: {ended.summary}", ended.failure)

    def run(
        self,
        argv: Sequence[str],
        cwd: Path,
        env: Mapping[str, str],
        stdin: str = "",
        on_event: Listener | None = None,
        on_text: Listener | None = None,
    ) -> Ended:
        """Return once the program and all that it started have ended. Raise Halt on a stop."""
        recorder, job = self._recorder, self._recorder.job
        seconds = job.options.timeout_seconds
        deadline = time.monotonic() + seconds

        def check() -> None:
            self._stop.check()
            if time.monotonic() > deadline:
                how = f"timed out after {seconds:g} s (--timeout sets the limit)"
                raise Halt("failed", how, "timeout")

        self._stop.check()
        code, failure = None, None
        env, stderr = {**env, "PWD": str(cwd)}, subprocess.PIPE if on_event else subprocess.STDOUT
        with (
            subprocesses.started(argv, cwd, env, job.options.umask, stderr) as child,
            Supervised(child, env[MARK], on_event, on_text) as process,
        ):
            with recorder.changing():  # If this daemon dies, the next one ends the process.
                job.processes[child.pid] = psutil.Process(child.pid).create_time()
            try:
                code = process.run(stdin.encode(errors="replace"), check)
                how = f"was ended by signal {-code}" if code < 0 else f"exited with code {code}"
            except Halt as limit:
                self._stop.check()
                how, failure = str(limit), limit.failure
            finally:
                with recorder.lock:
                    del job.processes[child.pid]
        output = TERMINAL_CODE.sub("", process.tail)
        summary = " ".join(recorder.redact.end_of(output, 600).split())
        return Ended(code, how, output, summary, failure, process.left_running and code is not None)
