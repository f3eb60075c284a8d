"""Measures `ohctl usage` beside ccusage, and what `state` adds to a listing.

    .venv/bin/python -m tests.bench.usage [--sessions N] [--home DIR] [--ccusage PROGRAM]

Without `--ccusage` it installs that with npm. Everything runs under a temporary home.
"""

import argparse
import contextlib
import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from openharness_agents.running import SETTLED_SECONDS
from openharness_client.wire.connection import open_socket
from tests.bench import measure
from tests.bench.corpus import make_corpus
from tests.bench.measure import command, medians, seconds
from tests.support.conditions import background
from tests.support.sandbox import Sandbox
from tests.support.transcripts import Claude

CCUSAGE = "ccusage@20.0.24"
DAILY = ("daily", "--json", "--offline")
# Ours by theirs.
COUNTS = {name: name for name in ("inputTokens", "outputTokens", "cacheReadTokens")}
COUNTS["cacheWriteTokens"] = "cacheCreationTokens"


def install_ccusage(directory):
    """Its native program, without the launcher that would add Node's start to its time."""
    subprocess.run(["npm", "install", "--silent", "--prefix", directory, CCUSAGE], check=True)
    program = next(directory.glob("node_modules/@ccusage/*/bin/ccusage"))
    program.chmod(0o755)  # the package does not ship it executable
    return program


def usage(table, box, ccusage):
    box.call("sessions.list")
    time.sleep(3)  # The daemon sets its watches on files once it is idle.
    ours = command(box, "ohctl", "usage", "--json")
    table.figure("First `usage` of a daemon, which loads the prices", seconds(ours), None, "s")
    theirs = {day["period"]: day for day in json.loads(box.run(ccusage, *DAILY).stdout)["daily"]}
    days = {row["key"]: row for row in box.json("usage")["rows"]}
    assert days.keys() == theirs.keys()
    for day, row in days.items():
        assert [row[name] for name in COUNTS] == [theirs[day][name] for name in COUNTS.values()]

    live = Claude(box.home, "/live")

    def after_a_write():
        live.turn()
        ours()

    peer = medians(3, ccusage=command(box, ccusage, *DAILY))["ccusage"]
    fresh = medians(21, ours=after_a_write)["ours"]
    table.ratio("`usage` over everything, after a write", fresh, "ccusage", peer, 0.05)
    shutil.rmtree(live.path.parent)


def state(table, box):
    """A listing looks at processes only for an open turn, so one without any is the baseline."""
    for _ in range(20):
        ended = Claude(box.home, "/ended").turn()
        unfinished = Claude(box.home, "/unfinished").turn().prompt("More")
    program = shutil.copy(shutil.which("cat"), box.home / "claude")
    with background(box, program, stdin=subprocess.PIPE) as agent:
        entry = box.home / f".claude/sessions/{agent.pid}.json"
        entry.parent.mkdir(exist_ok=True)
        entry.write_text(json.dumps({"sessionId": unfinished.id, "status": "busy"}))
        time.sleep(SETTLED_SECONDS + 1)
        assert box.call("sessions.latest", project="/unfinished")["state"] == "working"
        with contextlib.closing(open_socket(str(box.state_dir))) as connection:
            socket = medians(
                301,
                open=lambda: connection.request("sessions.list", {"project": "/unfinished"}),
                ended=lambda: connection.request("sessions.list", {"project": "/ended"}),
            )
        whole = medians(
            41,
            open=command(box, "ohctl", "sessions", "--json", "--project", "/unfinished"),
            ended=command(box, "ohctl", "sessions", "--json", "--project", "/ended"),
        )
    for how, times in (("whole command", whole), ("over the socket", socket)):
        work = f"Listing of 20 open turns while an agent runs, {how}"
        table.ratio(work, times["open"], "20 ended turns", times["ended"], 1.1)
    for folder in (ended.path.parent, unfinished.path.parent, entry.parent):
        shutil.rmtree(folder)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--sessions", metavar="N", type=int, default=10_000)
    parser.add_argument("--home", metavar="DIR", type=Path, help="reuse or keep the corpus here")
    parser.add_argument("--ccusage", metavar="PROGRAM", type=Path)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        ccusage = args.ccusage or install_ccusage(Path(scratch))
        with contextlib.closing(Sandbox(args.home or Path(scratch, "home"))) as box:
            if not (box.home / "truth.json").exists():
                make_corpus(box.home, args.sessions, 60, 1)
            table = measure.Table()
            usage(table, box, ccusage)
            state(table, box)
    return table.missed > 0


if __name__ == "__main__":
    sys.exit(main())
