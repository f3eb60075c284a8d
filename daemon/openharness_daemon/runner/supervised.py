"""Feeds and reads a long-running process, within limits, and ends all that it started."""

import contextlib
import os
import re
import selectors
import subprocess
import time
from collections.abc import Callable
from typing import IO

from openharness_agents.contract.launching.progress import EVENT_MARK
from openharness_daemon import process_trees
from openharness_daemon.runner.job.states import Halt

# An hour of real work prints a few megabytes in some thousand events.
MOST_BYTES = 256 * 1024**2
MOST_LINES = 1_000_000
LONGEST_LINE = 32 * 1024**2  # An event may hold an image. A longer line is skipped.
TAIL_BYTES = 16 * 1024
TICK_SECONDS = 0.1
LOOK_SECONDS = 1.0  # New sessions among its descendants are noted this often.
_MARKED_EVENT = re.compile(re.escape(EVENT_MARK.encode()) + rb"(.*)\n")


class Supervised:
    """A started process whose output is read as it comes, and never stored.

    `on_event` gets each line of JSON on stdout, and each marked line on stderr. `on_text` gets
    the rest of the output, in pieces.
    """

    def __init__(
        self,
        process: subprocess.Popen[bytes],
        mark: str,
        on_event: Callable[[bytes], None] | None,
        on_text: Callable[[bytes], None] | None,
    ) -> None:
        self._process, self._mark, self._on_event, self._on_text = process, mark, on_event, on_text
        self.left_running = False
        self._has_ended = False
        self._sessions, self._next_look = {process.pid}, time.monotonic() + LOOK_SECONDS
        self._unsent = memoryview(b"")
        self._line: bytearray | None = bytearray()  # It is None while a long line is skipped.
        self._tail = b""
        self._bytes = self._lines = 0

    def __enter__(self) -> "Supervised":
        return self

    def __exit__(self, *_: object) -> None:
        self._end_tree()
        self._process.__exit__(None, None, None)

    @property
    def tail(self) -> str:
        """The end of the output, without the events."""
        return self._tail.decode(errors="replace")

    def run(self, stdin: bytes, check: Callable[[], None]) -> int:
        """Return the exit code. `check` is called often, and raises to give up."""
        process, self._unsent = self._process, memoryview(stdin)
        assert process.stdin
        with selectors.DefaultSelector() as selector:
            os.set_blocking(process.stdin.fileno(), False)
            selector.register(process.stdin, selectors.EVENT_WRITE, process.stdin)
            for stream in filter(None, (process.stdout, process.stderr)):
                selector.register(stream, selectors.EVENT_READ, stream)
            while selector.get_map():
                check()
                self._follow_sessions()
                ready = selector.select(TICK_SECONDS)
                for key, _ in ready:
                    if not self._serve(key.data):
                        selector.unregister(key.data)
                        key.data.close()
                if self._has_ended and not ready:
                    break
                if process.poll() is not None:
                    self._end_tree()  # A child in the background would hold the pipes open.
        while True:
            with contextlib.suppress(subprocess.TimeoutExpired):
                return process.wait(TICK_SECONDS)
            check()

    def _end_tree(self) -> None:
        if not self._has_ended:
            self.left_running = process_trees.end(self._sessions, self._mark)
            self._has_ended = True

    def _follow_sessions(self) -> None:
        if time.monotonic() >= self._next_look:
            self._next_look = time.monotonic() + LOOK_SECONDS
            self._sessions = process_trees.live_sessions(self._process.pid, self._sessions)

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
        """Pass the marked events on. They are short, so the pipe keeps each in one piece."""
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
        if self._on_text:
            self._on_text(data)
