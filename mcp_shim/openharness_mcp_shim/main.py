"""`openharness`: the MCP server on stdio, or with arguments the same as `ohctl`."""

import collections
import contextlib
import json
import os
import select
import sys

from openharness_mcp_shim.protocol import Server

# Far above any call of these tools.
LONGEST_MESSAGE = 4 << 20
READ_BYTES = 1 << 16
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
    with contextlib.suppress(BrokenPipeError, KeyboardInterrupt):
        Stdio().serve()
    return 0


class Stdio:
    """Answers in order. Only a ping or a cancellation overtakes a tool that waits."""

    def __init__(self) -> None:
        self._server = Server(os.environ, self._while_waiting)
        self._lines: collections.deque[bytes] = collections.deque()
        self._partial = b""

    def serve(self) -> None:
        while self._lines or self._read():
            if self._lines and (reply := self._server.answer(self._lines.popleft())):
                _send(reply)

    def _while_waiting(self) -> None:
        if select.select([STDIN], [], [], 0)[0]:
            self._read()
        for line in list(self._lines):
            if reply := self._server.answer_meanwhile(line):
                self._lines.remove(line)
                _send(reply)

    def _read(self) -> bool:
        """Queue the lines that have come. False at the end of the input."""
        data = os.read(STDIN, READ_BYTES)
        *ended, rest = (data or b"\n").split(b"\n")
        for piece in ended:
            line, self._partial = self._partial + piece, b""
            self._lines.extend([line] if line.strip() else [])
        if len(self._partial) < LONGEST_MESSAGE:  # what is cut will not parse
            self._partial += rest
        return bool(data or self._lines)


def _send(reply: object) -> None:
    # Apart from sys.stdout, so that a closed pipe is noticed here and not again at exit.
    with open(sys.stdout.fileno(), "wb", closefd=False) as output:
        output.write(json.dumps(reply, separators=(",", ":")).encode() + b"\n")


if __name__ == "__main__":
    sys.exit(main())
