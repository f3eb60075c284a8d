"""The lock that makes a daemon the only one of its state directory, and its socket."""

import contextlib
import fcntl
import os
import socket
import time

from openharness_client.version import VERSION
from openharness_client.wire.paths import LOCK_NAME, LONGEST_SOCKET_PATH, SOCKET_NAME, socket_path

# A client that checks for a running daemon holds the lock for an instant, so we try again.
CLAIM_ATTEMPTS = 10
CLAIM_PAUSE_SECONDS = 0.01
SHORT_DIRECTORY_PREFIX = "/tmp/openharness-"
RECORD_BYTES = 40


class Endpoint:
    listener: socket.socket

    def __init__(self, state_dir: str) -> None:
        self.state_dir = state_dir
        self.address = self._usual_address = os.path.join(state_dir, SOCKET_NAME)
        self._lock_path = os.path.join(state_dir, LOCK_NAME)
        self._lock = -1

    def claim(self) -> bool:
        """Take the lock for the life of the process. Return False if another daemon has it."""
        os.makedirs(self.state_dir, mode=0o700, exist_ok=True)
        if os.stat(self.state_dir).st_uid != os.geteuid():
            raise PermissionError("it belongs to another user; set OPENHARNESS_HOME")
        os.chmod(self.state_dir, 0o700)
        self._lock = os.open(self._lock_path, os.O_RDWR | os.O_CREAT, 0o600)
        for _ in range(CLAIM_ATTEMPTS):
            with contextlib.suppress(BlockingIOError):
                fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                self.record_owner(os.getpid())
                return True
            time.sleep(CLAIM_PAUSE_SECONDS)
        os.close(self._lock)
        return False

    def record_owner(self, pid: int) -> None:
        """Write the pid and version in one write of a fixed size, so that no reader sees half."""
        os.pwrite(self._lock, f"{pid} {VERSION}".ljust(RECORD_BYTES).encode() + b"\n", 0)

    def listen(self) -> None:
        self._remove_socket()
        if len(os.fsencode(self._usual_address)) > LONGEST_SOCKET_PATH:
            directory = SHORT_DIRECTORY_PREFIX + os.urandom(8).hex()
            os.mkdir(directory, 0o700)
            self.address = os.path.join(directory, SOCKET_NAME)
            os.symlink(self.address, self._usual_address)
        self.listener = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM)
        self.listener.bind(self.address)
        os.chmod(self.address, 0o600)
        self.listener.listen(socket.SOMAXCONN)

    def holds_lock(self) -> bool:
        """Return False once the lock file has been deleted, since another daemon may then start."""
        try:
            return os.path.samestat(os.stat(self._lock_path), os.fstat(self._lock))
        except OSError:
            return False

    def is_reachable(self) -> bool:
        return os.path.exists(self._usual_address)

    def close(self) -> None:
        if self.holds_lock():
            self._remove_socket()
        self.listener.close()

    def _remove_socket(self) -> None:
        with contextlib.suppress(OSError):
            address = socket_path(self.state_dir)
            if address != self._usual_address and address.startswith(SHORT_DIRECTORY_PREFIX):
                with contextlib.suppress(FileNotFoundError):
                    os.unlink(address)
                os.rmdir(os.path.dirname(address))
        with contextlib.suppress(FileNotFoundError):
            os.unlink(self._usual_address)


def notify_ready() -> None:
    """Tell systemd that the daemon is ready.

    The variable is removed from the environment, so that no child process can notify systemd.
    """
    if address := os.environ.pop("NOTIFY_SOCKET", ""):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as link, contextlib.suppress(OSError):
            link.sendto(b"READY=1", f"\0{address[1:]}" if address[0] == "@" else address)
