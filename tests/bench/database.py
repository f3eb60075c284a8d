"""Measures an agent that keeps its sessions in one SQLite database, in WAL mode.

.venv/bin/python -m tests.bench.database [--sessions N]
"""

import argparse
import collections
import contextlib
import itertools
import statistics
import sys
import tempfile
from pathlib import Path

from openharness_client.wire.connection import open_socket
from tests.bench.measure import Table, command, seconds
from tests.support.recordings import Recording, add_chats
from tests.support.sandbox import Sandbox

ROUNDS = 61


def run(box, sessions):
    notebook, table, numbers = Recording(box, "notebook"), Table(), itertools.count()
    with notebook.writer() as db:
        add_chats(db, sessions)
        first = seconds(command(box, "ohctl", "sessions"))
        table.figure(f"First index of {sessions:,} sessions in a database", first, None, "s")
        with contextlib.closing(open_socket(str(box.state_dir))) as socket:
            asks = {
                "whole command": command(box, "ohctl", "sessions", "--project", "/p/0", "--json"),
                "over a socket": lambda: socket.request("sessions.list", {"project": "/p/0"}),
            }
            times = collections.defaultdict(list)
            for way, ask in list(asks.items()) * ROUNDS:
                notebook.append(db, "many-0", next(numbers))
                times[way, "changed"].append(seconds(ask))
                times[way, "idle"].append(seconds(ask))
    for way in asks:
        changed, idle = (statistics.median(times[way, when]) for when in ("changed", "idle"))
        table.ratio(f"Listing after one changed session, {way}", changed, "an idle one", idle, 2)
    return 1 if table.missed else 0


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--sessions", metavar="N", type=int, default=5000)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as home, contextlib.closing(Sandbox(Path(home))) as box:
        return run(box, args.sessions)


if __name__ == "__main__":
    sys.exit(main())
