"""One connection to a daemon: JSON values, one per line, over any pair of byte streams."""

from __future__ import annotations

import _socket  # `socket` adds enums and selectors, a fifth of a query's time
import os
import select

from openharness_client.errors import InvalidParams, error_from_reply
from openharness_client.wire import quick_json
from openharness_client.wire.paths import socket_path

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

WAIT_TICK_SECONDS = 1.0
READ_BYTES = 1 << 16
# Parts what `ohctl` prints on a host from whatever the shell there printed before it.
GREETING = "openharness-relay"


def open_socket(state_dir: str) -> Connection:
    """Raises `OSError` where no daemon listens."""
    socket = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM)
    try:
        socket.setblocking(True)  # whatever default the program has set
        socket.connect(socket_path(state_dir))
    except OSError:
        socket.close()
        raise
    return Connection(socket.fileno(), socket.fileno(), socket.close)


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
        return quick_json.loads(line.decode())

    def _read(self, seconds: float) -> bool:
        """Whether anything came within that time."""
        if not self._readable.poll(seconds * 1000):
            return False
        if not (data := os.read(self.incoming, READ_BYTES)):
            raise ConnectionResetError("the daemon closed the connection")
        self._received += data
        return True


def write_all(stream: int, data: bytes) -> None:
    while data:
        data = data[os.write(stream, data) :]


def _encoded(request: object) -> bytes:
    try:
        return quick_json.dumps(request).encode() + b"\n"
    except UnicodeEncodeError as error:
        before, after = error.object[: error.start], error.object[error.start :]
        text = before.rpartition('"')[2][-200:] + after.partition('"')[0][:200]
        raise InvalidParams(f"{text!r} is not valid UTF-8, which the socket needs") from None
