"""Runs a teammate's or a check's process within its limits, and ends all that it started."""

import contextlib
import os
import re
import selectors
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import IO

import psutil

from openharness_agents.contract.progress import EVENT_MARK
from openharness_agents.running import UNSEEN
from openharness_daemon import process_trees
from openharness_daemon.runner.job.states import Halt

# An hour of real work prints a few megabytes in some thousand events.
MOST_BYTES = 256 * 1024**2
MOST_LINES = 1_000_000
LONGEST_LINE = 32 * 1024**2  # an event may hold an image; a longer one is skipped
TAIL_BYTES = 16 * 1024
TICK_SECONDS = 0.2
LOOK_SECONDS = 1.0
_MARKED_EVENT = re.compile(re.escape(EVENT_MARK.encode()) + rb"(.*)\n")


class Supervised:
    """A process in a session of its own. Its output is read as it comes, and never stored.

    `on_event` gets each line of JSON on stdout, and each marked one on stderr. Without it, all
    output counts as plain text.
    """

    def __init__(
        self,
        argv: Sequence[str],
        cwd: Path,
        env: Mapping[str, str],
        umask: int,
        on_event: Callable[[bytes], None] | None,
    ) -> None:
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(
            argv,
            cwd=cwd,
            env=env,
            stdin=pipe,
            stdout=pipe,
            stderr=pipe if on_event else subprocess.STDOUT,
            bufsize=0,
            start_new_session=True,
            umask=umask,
        )
        self._mark, self._on_event = env[process_trees.MARK], on_event
        self.left_running = False
        self.pid = self._process.pid
        self.created = psutil.Process(self.pid).create_time()
        self._sessions, self._next_look = {self.pid}, 0.0
        self._unsent = memoryview(b"")
        self._line: bytearray | None = bytearray()  # None while skipping one that is too long
        self._tail = b""
        self._bytes = self._lines = 0

    def __enter__(self) -> "Supervised":
        return self

    def __exit__(self, *_: object) -> None:
        self.left_running |= process_trees.end(self._sessions, self._mark)
        self._process.__exit__(None, None, None)

    @property
    def tail(self) -> str:
        """The end of what it printed that was no event."""
        return self._tail.decode(errors="replace")

    def run(self, stdin: bytes, check: Callable[[], None]) -> int:
        """Return the exit code. `check` raises to give up."""
        process, self._unsent = self._process, memoryview(stdin)
        assert process.stdin
        with selectors.DefaultSelector() as selector:
            os.set_blocking(process.stdin.fileno(), False)
            selector.register(process.stdin, selectors.EVENT_WRITE, process.stdin)
            for stream in filter(None, (process.stdout, process.stderr)):
                selector.register(stream, selectors.EVENT_READ, stream)
            orphans_ended = False
            while selector.get_map():
                check()
                self._follow_sessions()
                ready = selector.select(TICK_SECONDS)
                for key, _ in ready:
                    if not self._serve(key.data):
                        selector.unregister(key.data)
                        key.data.close()
                if orphans_ended and not ready:
                    break
                if not orphans_ended and process.poll() is not None:
                    # What it left running in the background would hold the pipes open.
                    self.left_running |= process_trees.end(self._sessions, self._mark)
                    orphans_ended = True
        while True:
            with contextlib.suppress(subprocess.TimeoutExpired):
                return process.wait(TICK_SECONDS)
            check()

    def _follow_sessions(self) -> None:
        """macOS hides the environment of system programs, so their session must give them away."""
        if time.monotonic() < self._next_look:
            return
        self._next_look = time.monotonic() + LOOK_SECONDS
        sessions = {self.pid}
        with contextlib.suppress(*UNSEEN):
            children = psutil.Process(self.pid).children(recursive=True)
            leaders = (child for child in children if process_trees.session_of(child) == child.pid)
            self._sessions.update(leader.pid for leader in leaders)
        for session in self._sessions:
            with contextlib.suppress(OSError):  # the number of an empty one may be given out again
                os.killpg(session, 0)
                sessions.add(session)
        self._sessions = sessions

    def _serve(self, stream: IO[bytes]) -> bool:
        """Move one piece of data, and return whether more may follow."""
        if stream is self._process.stdin:
            try:
                self._unsent = self._unsent[stream.write(self._unsent) or 0 :]
            except BrokenPipeError:
                return False
            return bool(self._unsent)
        data = stream.read(1 << 16)
        self._bytes += len(data)
        self._lines += data.count(b"\n")
        if self._bytes > MOST_BYTES or self._lines > MOST_LINES:
            limit = f"{MOST_BYTES // 1024**2} MiB or {MOST_LINES:,} lines"
            raise Halt("failed", f"printed a flood of output, and was stopped after {limit}")
        if self._on_event and stream is self._process.stdout:
            self._split(data or b"\n", self._on_event)
        else:
            self._remember(self._without_events(data))
        return bool(data)

    def _without_events(self, data: bytes) -> bytes:
        """Passes on the marked events. They are short, so the pipe keeps each in one piece."""
        if not self._on_event:
            return data
        for event in _MARKED_EVENT.findall(data):
            self._on_event(event)
        return _MARKED_EVENT.sub(b"", data)

    def _split(self, data: bytes, on_event: Callable[[bytes], None]) -> None:
        *ended, rest = data.split(b"\n")
        if ended:
            ended[0] = b"" if self._line is None else bytes(self._line) + ended[0]
            self._line = bytearray()
            self._remember(b"".join(line + b"\n" for line in ended if line[:1] not in b"{"))
            for line in ended:
                if line.startswith(b"{"):
                    on_event(line)
        if self._line is not None:
            self._line += rest
            if len(self._line) > LONGEST_LINE:
                self._line = None

    def _remember(self, data: bytes) -> None:
        self._tail = (self._tail + data)[-TAIL_BYTES:]
