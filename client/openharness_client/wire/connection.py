"""One connection to the daemon's socket: JSON values, one per line."""

from __future__ import annotations

import _socket  # `socket` adds enums and selectors, a fifth of a query's time

from openharness_client.errors import InvalidParams, error_from_reply
from openharness_client.wire import quick_json
from openharness_client.wire.paths import socket_path

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

WAIT_TICK_SECONDS = 1.0


class Connection:
    """Raises `OSError` where no daemon listens, and `ConnectionError` when it goes away."""

    def __init__(self, state_dir: str) -> None:
        self._socket = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM)
        self._received = bytearray()
        self._last_id = 0
        try:
            self._socket.connect(socket_path(state_dir))
        except OSError:
            self.close()
            raise

    def close(self) -> None:
        self._socket.close()

    def is_open(self) -> bool:
        self._socket.settimeout(0)
        try:
            return bool(self._socket.recv(1, _socket.MSG_PEEK))
        except BlockingIOError:
            return True
        except OSError:
            return False

    def request(
        self, method: str, params: object, on_wait: Callable[[], None] | None = None
    ) -> Any:
        """Return the method's result. `on_wait` is called for each second of silence."""
        self._last_id += 1
        request = {"jsonrpc": "2.0", "id": self._last_id, "method": method, "params": params}
        self._socket.settimeout(None)
        self._socket.sendall(_encoded(request))
        reply = self.receive(on_wait)
        while reply.get("id", 0) not in (self._last_id, None):
            reply = self.receive(on_wait)
        if error := reply.get("error"):
            raise error_from_reply(error["code"], error["message"], error.get("data"))
        return reply["result"]

    def receive(self, on_wait: Callable[[], None] | None = None) -> Any:
        self._socket.settimeout(WAIT_TICK_SECONDS if on_wait else None)
        searched = 0
        while (end := self._received.find(b"\n", searched)) < 0:
            searched = len(self._received)
            try:
                data = self._socket.recv(1 << 16)
            except TimeoutError:
                if on_wait:
                    on_wait()
                continue
            if not data:
                raise ConnectionResetError("the daemon closed the connection")
            self._received += data
        line = self._received[:end].decode()
        del self._received[: end + 1]
        return quick_json.loads(line)


def _encoded(request: object) -> bytes:
    try:
        return quick_json.dumps(request).encode() + b"\n"
    except UnicodeEncodeError as error:
        before, after = error.object[: error.start], error.object[error.start :]
        text = before.rpartition('"')[2][-200:] + after.partition('"')[0][:200]
        raise InvalidParams(f"{text!r} is not valid UTF-8, which the socket needs") from None
