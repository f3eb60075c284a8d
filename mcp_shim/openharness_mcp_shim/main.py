"""`openharness`: the MCP server on stdio, or with arguments the same as `ohctl`."""

import contextlib
import json
import os
import sys

from openharness_mcp_shim.protocol import Server

# Far above any call of these tools.
LONGEST_MESSAGE = 4 << 20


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
        _serve(Server(os.environ))
    return 0


def _serve(server: Server) -> None:
    while line := sys.stdin.buffer.readline(LONGEST_MESSAGE):
        rest = line
        while len(rest) == LONGEST_MESSAGE and not rest.endswith(b"\n"):
            rest = sys.stdin.buffer.readline(LONGEST_MESSAGE)
        if line.strip() and (reply := server.answer(line)):
            # Unbuffered, so that a closed pipe is noticed here and not again at exit.
            with open(sys.stdout.fileno(), "wb", closefd=False) as output:
                output.write(json.dumps(reply, separators=(",", ":")).encode() + b"\n")


if __name__ == "__main__":
    sys.exit(main())
