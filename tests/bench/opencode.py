"""Measures a listing of OpenCode's sessions against as many of an agent with a file for each.

.venv/bin/python -m tests.bench.opencode [--sessions N]
"""

import argparse
import collections
import contextlib
import statistics
import sys
import tempfile
import time
from pathlib import Path

from tests.bench.conversations import iso
from tests.bench.measure import Table, command, seconds
from tests.support.recordings import Recording
from tests.support.sandbox import Sandbox
from tests.support.transcripts import Claude

ROUNDS = 41
PROJECTS = 50
AIM = 1.2
# Copies a recorded session of three messages, one of which edits a file.
COPY = """
INSERT INTO session (id, project_id, slug, directory, title, version, time_created, time_updated)
SELECT :id, project_id, slug, :directory, title, version, time_created, time_updated
FROM session WHERE id = :model;
INSERT INTO event_sequence (aggregate_id, seq) VALUES (:id, 1);
INSERT INTO message SELECT id || :id, :id, time_created, time_updated, data
FROM message WHERE session_id = :model;
INSERT INTO part SELECT id || :id, message_id || :id, :id, time_created, time_updated, data
FROM part WHERE session_id = :model;
"""


def run(in_rows, in_files, sessions):
    store, table = Recording(in_rows, "opencode"), Table()
    append = (store.folder / "append.sql").read_text()
    model = next(one["sessionId"] for one in store.sessions if one["subagent"])
    with store.writer() as db:
        with db:
            for number in range(sessions):
                name, directory = f"ses_{number:026}", f"/p/{number % PROJECTS}"
                db.execute(COPY, {"id": name, "directory": directory, "model": model})
                file = Claude(in_files.home, directory).prompt("Go").edit("a.md").answer("Done")
        writes = {
            in_rows: lambda now: db.execute(append, {"session": name, "ms": int(now * 1000)}),
            in_files: lambda now: file.add(file.record("user", "And now?", timestamp=iso(now))),
        }
        first = [seconds(command(box, "ohctl", "sessions")) for box in writes]
        title = f"First index of {sessions:,} OpenCode sessions"
        table.ratio(title, first[0], "Claude Code", first[1], None)
        listing = ("sessions", "--project", directory, "--json")
        assert len({len(box.json(*listing[:-1], "--limit", "0")) for box in writes}) == 1
        times = collections.defaultdict(list)
        for box, write in list(writes.items()) * ROUNDS:
            write(time.time())
            for when in ("just after a write", "with nothing new"):
                times[when, box].append(seconds(command(box, "ohctl", *listing)))
    for when in ("with nothing new", "just after a write"):
        ours, theirs = (statistics.median(times[when, box]) for box in writes)
        title = f"Listing among {sessions:,} OpenCode sessions, {when}"
        table.ratio(title, ours, "Claude Code", theirs, AIM)
    return 1 if table.missed else 0


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--sessions", metavar="N", type=int, default=5000)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as top, contextlib.ExitStack() as stack:
        homes = (Sandbox(Path(top, name)) for name in ("rows", "files"))
        return run(*(stack.enter_context(contextlib.closing(box)) for box in homes), args.sessions)


if __name__ == "__main__":
    sys.exit(main())
