"""One connection to a daemon: JSON values, one per line, over any pair of byte streams."""

import json
import os
import select
import socket
import time
from collections.abc import Callable
from typing import Any

from openharness_client.errors import (
    DaemonFrozen,
    InvalidParams,
    OpenHarnessError,
    error_from_reply,
)
from openharness_client.wire.paths import recorded_daemon, socket_path

WAIT_TICK_SECONDS = 1.0
TICKS_BETWEEN_PINGS = 3
TIMEOUT_VARIABLE = "OPENHARNESS_DAEMON_TIMEOUT"
# This is long enough for a daemon to start among fifty clients on a busy machine.
DEFAULT_TIMEOUT_SECONDS = 60
READ_BYTES = 1 << 16
# On a host, `ohctl` prints this first, to set its output apart from the shell's banner.
GREETING = "openharness-relay"


class Connection:
    """Raises `ConnectionError` when the other end goes away."""

    def __init__(self, incoming: int, outgoing: int, close: Callable[[], None]) -> None:
        """The streams are file descriptors, which `close` closes."""
        self.incoming, self.outgoing, self.close = incoming, outgoing, close
        self._readable = select.poll()
        self._readable.register(incoming, select.POLLIN)
        self._received = bytearray()
        self._last_id = 0

    def is_open(self) -> bool:
        try:
            self._read(0)
        except ConnectionError:
            return False
        return True

    def request(
        self, method: str, params: object, on_wait: Callable[[], None] | None = None
    ) -> Any:
        """Return the method's result. `on_wait` is called for each second of silence."""
        self._last_id += 1
        request = {"jsonrpc": "2.0", "id": self._last_id, "method": method, "params": params}
        write_all(self.outgoing, _encoded(request))
        reply = self._receive(on_wait)
        while reply.get("id", 0) not in (self._last_id, None):
            reply = self._receive(on_wait)
        if error := reply.get("error"):
            raise error_from_reply(error["code"], error["message"], error.get("data"))
        return reply["result"]

    def notification(self) -> Any:
        return self._receive()["params"]

    def _receive(self, on_wait: Callable[[], None] | None = None) -> Any:
        searched = 0
        while (end := self._received.find(b"\n", searched)) < 0:
            searched = len(self._received)
            if not self._read(WAIT_TICK_SECONDS) and on_wait:
                on_wait()
        line = self._received[:end]
        del self._received[: end + 1]
        return self._decoded(line)

    def _decoded(self, line: bytearray) -> Any:
        return json.loads(line)

    def _read(self, seconds: float) -> bool:
        """Read what has arrived, and return whether anything did within that time."""
        if not self._readable.poll(seconds * 1000):
            return False
        if not (data := os.read(self.incoming, READ_BYTES)):
            raise ConnectionResetError("the daemon closed the connection")
        self._received += data
        return True


def open_socket(state_dir: str) -> Connection:
    """Raises `OSError` where no daemon listens."""
    sock = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM)
    try:
        sock.setblocking(True)  # The program may have set a default timeout.
        sock.connect(socket_path(state_dir))
    except OSError:
        sock.close()
        raise
    return Connection(sock.fileno(), sock.fileno(), sock.close)


def watchdog(state_dir: str, on_wait: Callable[[], None] | None = None) -> Callable[[], None]:
    """Return an `on_wait` that lets an answer take any time while the daemon answers pings."""
    ticks = 0

    def tick() -> None:
        nonlocal ticks
        if ticks % TICKS_BETWEEN_PINGS == 0:
            _ping(state_dir, on_wait)
        ticks += 1
        if on_wait:
            on_wait()

    return tick


def _ping(state_dir: str, on_wait: Callable[[], None] | None) -> None:
    seconds = seconds_in(TIMEOUT_VARIABLE, DEFAULT_TIMEOUT_SECONDS)
    deadline = time.monotonic() + seconds

    def give_up_when_late() -> None:
        if time.monotonic() >= deadline:
            pid = (recorded_daemon(state_dir) or ("unknown",))[0]
            raise DaemonFrozen(
                f"the daemon (pid {pid}) has not answered for {seconds:g} seconds; "
                "if it stays so, end that process, and the next command starts another"
            )
        if on_wait:
            on_wait()

    connection = None
    try:
        connection = open_socket(state_dir)
        connection.request("ping", {}, give_up_when_late)
    except DaemonFrozen:
        raise
    except (OpenHarnessError, OSError):
        pass  # An error reply shows that the daemon lives, and the caller notices if it has gone.
    finally:
        if connection:
            connection.close()


def seconds_in(variable: str, default: float) -> float:
    chosen = os.environ.get(variable) or str(default)
    if not chosen.replace(".", "", 1).isdecimal() or float(chosen) >= 100_000:
        raise InvalidParams(f"{variable} is {chosen[:80]!r}, not a number of seconds")
    return float(chosen)


def write_all(stream: int, data: bytes) -> None:
    while data:
        data = data[os.write(stream, data) :]


def _encoded(request: object) -> bytes:
    try:
        return json.dumps(request, ensure_ascii=False, separators=(",", ":")).encode() + b"\n"
    except UnicodeEncodeError as error:
        before, after = error.object[: error.start], error.object[error.start :]
        text = before.rpartition('"')[2][-200:] + after.partition('"')[0][:200]
        raise InvalidParams(f"{text!r} is not valid UTF-8, which the socket needs") from None
