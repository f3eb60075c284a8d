"""Telling systemd that the daemon is ready."""

import contextlib
import os
import socket


def notify_ready() -> None:
    # Taken out of the environment, so that no child process speaks for the service.
    address = os.environ.pop("NOTIFY_SOCKET", "")
    if not address:
        return
    if address.startswith("@"):
        address = "\0" + address[1:]
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager, contextlib.suppress(OSError):
        manager.sendto(b"READY=1", address)
