"""Starting a registered command as its agent would, and asking for its tools."""

import contextlib
import json
import os
import selectors
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from openharness_client.version import VERSION

TIMEOUT_SECONDS = 15
# Our tool list is a few kilobytes.
LARGEST_OUTPUT = 1024 * 1024
_HELLO = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "ohctl-doctor", "version": VERSION},
}


class ProbeError(Exception):
    pass


def list_tools(argv: list[str], env: dict[str, str], cwd: Path) -> list[str]:
    with tempfile.TemporaryFile() as errors, _server(argv, env, cwd, errors) as server:
        assert server.stdin and server.stdout
        replies = _replies(server.stdout)
        try:
            _send(server.stdin, id=1, method="initialize", params=_HELLO)
            next(reply for reply in replies if reply.get("id") == 1)["result"]
            _send(server.stdin, method="notifications/initialized")
            _send(server.stdin, id=2, method="tools/list")
            listed = next(reply for reply in replies if reply.get("id") == 2)["result"]
            return [tool["name"] for tool in listed["tools"]]
        except (StopIteration, BrokenPipeError):
            errors.seek(max(0, errors.seek(0, os.SEEK_END) - 300))
            said = errors.read().decode(errors="replace").strip().rpartition("\n")[2]
            raise ProbeError("ended without an answer" + (f": {said}" if said else "")) from None
        except (ValueError, LookupError, TypeError, AttributeError):
            raise ProbeError("does not answer as an MCP server") from None


@contextlib.contextmanager
def _server(
    argv: list[str], env: dict[str, str], cwd: Path, errors: IO[bytes]
) -> Iterator[subprocess.Popen[bytes]]:
    try:
        server = subprocess.Popen(
            argv,
            cwd=cwd,
            env=env,
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            start_new_session=True,
        )
    except (OSError, ValueError) as error:
        raise ProbeError(f"cannot be started: {getattr(error, 'strerror', error)}") from None
    with server:
        try:
            yield server
        finally:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(server.pid, signal.SIGKILL)


def _send(pipe: IO[bytes], **message: object) -> None:
    pipe.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")


def _replies(pipe: IO[bytes]) -> Iterator[Any]:
    deadline = time.monotonic() + TIMEOUT_SECONDS
    pending, received = b"", 0
    with selectors.DefaultSelector() as selector:
        selector.register(pipe, selectors.EVENT_READ)
        while time.monotonic() < deadline and selector.select(deadline - time.monotonic()):
            chunk = pipe.read(65536)
            if not chunk:
                return
            received += len(chunk)
            if received > LARGEST_OUTPUT:
                raise ValueError("too much output")
            *lines, pending = (pending + chunk).split(b"\n")
            yield from (json.loads(line) for line in lines if line.strip())
    raise ProbeError(f"did not answer within {TIMEOUT_SECONDS} seconds")
