from __future__ import annotations

import _socket
import _thread
import os
import select
import sys
import time

from openharness_client import Client, InvalidParams
from openharness_client.wire import quick_json
from openharness_client.wire.connection import (
    GREETING,
    READ_BYTES,
    WAIT_TICK_SECONDS,
    watchdog,
    write_all,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    import argparse

SUMMARY = "Join stdin and stdout to the daemon's socket"
EXAMPLE = """echo '{"jsonrpc": "2.0", "id": 1, "method": "daemon.status"}' | ssh dev ohctl relay"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--request", metavar="BASE64", help="what `ohctl --host` sends")


def run(args: argparse.Namespace) -> int:
    if args.request and (argv := _accept(args.request)):
        from openharness_client.main import main

        return main(argv)
    client = Client()
    socket = _socket.socket(fileno=os.dup((connection := client.connect()).incoming))
    connection.close()
    _thread.start_new_thread(_send_input, (socket,))
    on_wait = watchdog(client.state_dir)
    while True:
        if not select.select([socket], [], [], WAIT_TICK_SECONDS)[0]:
            on_wait()
        elif data := socket.recv(READ_BYTES):
            write_all(sys.stdout.fileno(), data)
        else:
            return 0


def _accept(encoded: str) -> list[str]:
    """Return the command to run in place of the relay, if any."""
    import binascii

    try:
        request = quick_json.loads(binascii.a2b_base64(encoded).decode())
        os.environ.update(request["env"])
        argv, greet = list(map(str, request["argv"])), request["greet"]
    except (ValueError, LookupError, TypeError, StopIteration, SystemError):
        raise InvalidParams("--request is not what `ohctl --host` sends") from None
    os.chdir(os.path.expanduser("~"))
    if greet:
        print(f"\n{GREETING} {time.time():.0f}", flush=True)
    return argv


def _send_input(socket: _socket.socket) -> None:
    try:
        while data := os.read(sys.stdin.fileno(), READ_BYTES):
            socket.sendall(data)
        socket.shutdown(_socket.SHUT_WR)  # the answers that are under way still come
    except OSError:
        return  # the daemon has gone, which also ends the relay
