"""Accepts connections from the daemon's own user."""

import collections
import contextlib
import logging
import os
import resource
import select
import signal
import socket
import struct
import sys
import threading

from openharness_daemon.daemon import Daemon
from openharness_daemon.errors import OpenHarnessError
from openharness_daemon.rpc.connection import ServedClient
from openharness_daemon.rpc.dispatch import refusal

MOST_CONNECTIONS = 512
MOST_REFUSED = 64
FILES_PER_CONNECTION = 4
OPEN_FILES_WANTED = FILES_PER_CONNECTION * MOST_CONNECTIONS
# A thread's stack takes 8 MiB of address space, and the rest is left for its work.
ADDRESSES_PER_CONNECTION = 32 << 20
HOUSEKEEPING_SECONDS = 2.0
ACCEPT_PAUSE_SECONDS = 0.1

log = logging.getLogger(__name__)


class Server:
    def __init__(self, daemon: Daemon, stopping: threading.Event) -> None:
        self._daemon = daemon
        self._endpoint = daemon.endpoint
        self._stopping = stopping
        _allow_enough_files()
        self._most_connections = _most_connections()
        self._served: set[socket.socket] = set()
        self._woken, self._wake = socket.socketpair()
        self._refused: collections.deque[socket.socket] = collections.deque()

    def run(self) -> None:
        """Serve until a signal or a client asks to stop."""
        self._wake.setblocking(False)
        signal.set_wakeup_fd(self._wake.fileno())
        while not self._stopping.is_set():
            listener = self._endpoint.listener
            ready, _, _ = select.select([listener, self._woken], [], [], HOUSEKEEPING_SECONDS)
            if listener in ready:
                self._accept()
            if self._woken in ready:
                self._woken.recv(1024)
            while len(self._refused) > (MOST_REFUSED if ready else 0):
                self._refused.popleft().close()
            self._keep_reachable()

    def _stop(self) -> None:
        self._stopping.set()
        self._wake.send(b"\0")

    def _accept(self) -> None:
        try:
            client, _ = self._endpoint.listener.accept()
        except OSError as error:
            log.warning("cannot accept a connection: %s", error)
            self._stopping.wait(ACCEPT_PAUSE_SECONDS)
            return
        if _peer_uid(client) != os.geteuid():
            self._refuse(client, "this daemon serves only the user who started it")
        elif (served := len(self._served)) >= self._most_connections or not self._start_serving(
            client
        ):
            self._refuse(client, f"the daemon already serves {served} connections; close some")

    def _start_serving(self, client: socket.socket) -> bool:
        """Serve the client in a new thread. Return False if the system allows no more threads."""
        self._served.add(client)
        try:
            threading.Thread(target=self._serve, args=(client,), daemon=True).start()
        except (RuntimeError, MemoryError):
            self._served.remove(client)
            return False
        return True

    def _refuse(self, client: socket.socket, reason: str) -> None:
        """Send the reason. The socket stays open a while, so that the client gets to read it."""
        self._refused.append(client)
        with contextlib.suppress(OSError):
            client.send(refusal(OpenHarnessError(reason)), socket.MSG_DONTWAIT)
            client.shutdown(socket.SHUT_WR)

    def _serve(self, client: socket.socket) -> None:
        try:
            ServedClient(client, self._daemon, self._stop).serve()
        finally:
            self._served.remove(client)

    def _keep_reachable(self) -> None:
        if not self._endpoint.holds_lock():
            log.warning("the lock file is gone; stopping")
            self._stopping.set()
        elif not self._endpoint.is_reachable():
            log.warning("the socket was deleted; making it again")
            self._endpoint.listener.close()
            self._endpoint.listen()


def _peer_uid(client: socket.socket) -> int | None:
    """The uid is the second field of both Linux's `ucred` and macOS's `xucred`."""
    try:
        if sys.platform == "linux":
            credentials = client.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
        else:
            credentials = client.getsockopt(0, socket.LOCAL_PEERCRED, 76)
    except OSError:
        return None
    return int(struct.unpack_from("2I", credentials)[1])


def _most_connections() -> int:
    """Return the limit on connections, which is lower if the process has low limits itself."""
    costs = {
        resource.RLIMIT_NOFILE: FILES_PER_CONNECTION,
        resource.RLIMIT_AS: ADDRESSES_PER_CONNECTION,
    }
    room = (resource.getrlimit(limit)[0] // cost for limit, cost in costs.items())
    return min([MOST_CONNECTIONS, *(count for count in room if count > 0)])


def _allow_enough_files() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < OPEN_FILES_WANTED:
        wanted = OPEN_FILES_WANTED if hard < 0 else min(OPEN_FILES_WANTED, hard)
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
