"""`openharness`: the MCP server on stdio, or with arguments the same as `ohctl`."""

import collections
import contextlib
import json
import os
import select
import sys

from openharness_client.pinned_modules import pin_modules
from openharness_mcp_shim.protocol import McpServer, cancels, is_ping, parse

# This is far above any real call of our tools.
LONGEST_MESSAGE = 4 << 20
READ_BYTES = 1 << 16
MOST_READ_AHEAD = 1000
STDIN = 0


def main() -> int:
    if len(sys.argv) > 1:
        from openharness_client.main import main as ohctl

        return ohctl()
    if sys.stdin.isatty():
        print(
            "This is the MCP server that agents start; it waits for JSON on stdin.\n"
            "To set it up, run `openharness init`. For the other commands, see `ohctl --help`.",
            file=sys.stderr,
        )
    pin_modules(unused="openharness_client.cli")
    with contextlib.suppress(BrokenPipeError, KeyboardInterrupt):
        Stdio().serve()
    return 0


class _Cancelled(Exception):
    pass


class Stdio:
    """Answers requests in order. Only a ping or a cancellation overtakes a tool that waits."""

    def __init__(self) -> None:
        self._server = McpServer(os.environ, self._while_waiting)
        self._current: object = None
        self._queue: collections.deque[object] = collections.deque()
        self._partial = b""

    def serve(self) -> None:
        while self._queue or self._read():
            if self._queue:
                self._current = self._queue.popleft()
                with contextlib.suppress(_Cancelled):
                    reply = self._server.answer(self._current)
                    self._raise_if_cancelled()
                    _send(reply)

    def _while_waiting(self) -> None:
        self._raise_if_cancelled()
        for ping in list(filter(is_ping, self._queue)):
            self._queue.remove(ping)
            _send(self._server.answer(ping))

    def _raise_if_cancelled(self) -> None:
        if len(self._queue) < MOST_READ_AHEAD and select.select([STDIN], [], [], 0)[0]:
            self._read()
        if any(cancels(message, self._current) for message in self._queue):
            raise _Cancelled

    def _read(self) -> bool:
        """Queue the messages that have come. False at the end of the input."""
        data = os.read(STDIN, READ_BYTES)
        *ended, rest = (data or b"\n").split(b"\n")
        for piece in ended:
            line, self._partial = self._partial + piece, b""
            if line.strip():
                self._queue.append(parse(line))
        if len(self._partial) < LONGEST_MESSAGE:  # A longer line is cut, and then fails to parse.
            self._partial += rest
        return bool(data or self._queue)


def _send(reply: object) -> None:
    if not reply:
        return
    # This bypasses the buffer of sys.stdout, which would report a closed pipe again at exit.
    with open(sys.stdout.fileno(), "wb", closefd=False) as output:
        output.write(json.dumps(reply, separators=(",", ":")).encode() + b"\n")


if __name__ == "__main__":
    sys.exit(main())
