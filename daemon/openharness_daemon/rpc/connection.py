"""One client, served by a thread of its own, so that it can hold up nobody else."""

import contextlib
import logging
import socket
import threading
import time
from collections.abc import Callable, Iterable

from openharness_client.errors import InvalidRequest, OpenHarnessError
from openharness_daemon.daemon import Daemon
from openharness_daemon.errors import Cancelled
from openharness_daemon.rpc import dispatch
from openharness_daemon.rpc.framing import LONGEST_REQUEST, Framer

RECEIVE_BYTES = 1 << 16
# A client that sends this much more of a refused line is disconnected.
MOST_DISCARDED = 16 * LONGEST_REQUEST
# Only this many requests may be longer than one read at a time, which bounds their memory.
MOST_LARGE_REQUESTS = 12
MOST_SUBSCRIPTIONS = 8
# A request that takes longer than this may have held much memory.
SLOW_REQUEST_SECONDS = 0.02

log = logging.getLogger(__name__)
_large_requests = threading.BoundedSemaphore(MOST_LARGE_REQUESTS)


class ServedClient:
    def __init__(self, client: socket.socket, daemon: Daemon, stop: Callable[[], None]) -> None:
        self.daemon = daemon
        self.stop_daemon = stop
        self._client = client
        self._framer = Framer()
        self._writing = threading.RLock()
        self._after_reply: list[Callable[[], None]] = []
        self._background: list[threading.Thread] = []
        self._has_large_slot = False

    def serve(self) -> None:
        with self._client:
            try:
                with contextlib.suppress(OSError, Cancelled):
                    self._answer_requests()
            finally:
                self._release_large_slot()
            # A client that has closed only its sending side, as socat does, still listens.
            for thread in self._background:
                thread.join()

    def cancelled(self) -> bool:
        """Tell whether the client has gone. Sending nothing fails only then."""
        try:
            self._client.send(b"", socket.MSG_DONTWAIT)
        except BlockingIOError:
            return False
        except OSError:
            return True
        return False

    def notify(self, method: str, params: object) -> None:
        notification = {"jsonrpc": "2.0", "method": method, "params": params}
        self._send([dispatch.encode(notification) + b"\n"])

    def after_reply(self, action: Callable[[], None]) -> None:
        self._after_reply.append(action)

    def keep_open(self, work: Callable[[], None]) -> None:
        def run() -> None:
            try:
                work()
            except (ConnectionError, Cancelled):
                pass
            except Exception:
                log.exception("a subscription failed, so its client is disconnected")
            with contextlib.suppress(OSError):
                self._client.shutdown(socket.SHUT_RDWR)

        if len(self._background) >= MOST_SUBSCRIPTIONS:
            raise OpenHarnessError(f"a connection may have {MOST_SUBSCRIPTIONS} subscriptions")
        thread = threading.Thread(target=run, daemon=True)
        self._background.append(thread)
        self.after_reply(thread.start)

    def _answer_requests(self) -> None:
        while data := self._client.recv(RECEIVE_BYTES):
            for line in self._framer.feed(data):
                if line is None:
                    self._refuse(InvalidRequest(f"a request may be {LONGEST_REQUEST >> 20} MiB"))
                else:
                    self._answer(line)
            if self._framer.discarded > MOST_DISCARDED:
                return
            self._account_for_partial_line()
        if last := self._framer.finish():
            self._answer(last)

    def _answer(self, line: bytes) -> None:
        began = time.monotonic()
        try:
            self._send(dispatch.answer(line, self))
        finally:
            if time.monotonic() - began > SLOW_REQUEST_SECONDS:
                self.daemon.catalog.give_memory_back()
            while self._after_reply:
                self._after_reply.pop(0)()

    def _send(self, pieces: Iterable[bytes]) -> None:
        """Send one line. The lock is taken at its first piece, and held until its end."""
        with contextlib.ExitStack() as whole_line:
            for piece in pieces:
                whole_line.enter_context(self._writing)
                self._client.sendall(piece)

    def _refuse(self, error: OpenHarnessError) -> None:
        self._send([dispatch.refusal(error)])

    def _account_for_partial_line(self) -> None:
        if self._framer.held <= RECEIVE_BYTES:
            self._release_large_slot()
        elif not self._has_large_slot:
            self._has_large_slot = _large_requests.acquire(timeout=1)
            if not self._has_large_slot:
                self._framer.refuse()
                self._refuse(OpenHarnessError("too many large requests at once; try again"))

    def _release_large_slot(self) -> None:
        if self._has_large_slot:
            self._has_large_slot = False
            _large_requests.release()
