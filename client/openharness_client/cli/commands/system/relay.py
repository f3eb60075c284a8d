import argparse
import base64
import json
import os
import select
import socket
import sys
import threading
import time

from openharness_client import Client, InvalidParams
from openharness_client.cli.commands import dispatch
from openharness_client.wire.connection import (
    GREETING,
    READ_BYTES,
    WAIT_TICK_SECONDS,
    watchdog,
    write_all,
)

SUMMARY = "Join stdin and stdout to the daemon's socket"
EXAMPLE = """echo '{"jsonrpc": "2.0", "id": 1, "method": "daemon.status"}' | ssh dev ohctl relay"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--request", metavar="BASE64", help="what `ohctl --host` sends")


def run(args: argparse.Namespace) -> int:
    if args.request and (argv := _accept(args.request)):
        return dispatch.run(argv)
    client = Client()
    connection = client.connect()
    daemon = socket.socket(fileno=os.dup(connection.incoming))
    connection.close()
    threading.Thread(target=_send_input, args=(daemon,), daemon=True).start()
    on_wait = watchdog(client.state_dir)
    while True:
        if not select.select([daemon], [], [], WAIT_TICK_SECONDS)[0]:
            on_wait()
        elif data := daemon.recv(READ_BYTES):
            write_all(sys.stdout.fileno(), data)
        else:
            return 0


def _accept(encoded: str) -> list[str]:
    """Apply the request of `ohctl --host`, and return its command line, if it has one."""
    try:
        request = json.loads(base64.b64decode(encoded))
        os.environ.update(request["env"])
        argv, greet = list(map(str, request["argv"])), request["greet"]
    except (ValueError, LookupError, TypeError, RecursionError):
        raise InvalidParams("--request is not what `ohctl --host` sends") from None
    os.chdir(os.path.expanduser("~"))
    if greet:
        print(f"\n{GREETING} {time.time():.0f}", flush=True)
    return argv


def _send_input(daemon: socket.socket) -> None:
    try:
        while data := os.read(sys.stdin.fileno(), READ_BYTES):
            daemon.sendall(data)
        daemon.shutdown(socket.SHUT_WR)  # The answers that are under way still arrive.
    except OSError:
        return  # The daemon has gone, which also ends the relay.
