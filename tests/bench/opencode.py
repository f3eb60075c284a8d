"""Measures listings among many of OpenCode's sessions, and after a write to a long one.

.venv/bin/python -m tests.bench.opencode [--sessions N] [--megabytes N] [--version 1]
"""

import argparse
import collections
import contextlib
import itertools
import statistics
import sys
import tempfile
import time
from pathlib import Path

from tests.bench.conversations import iso
from tests.bench.measure import MEGABYTE, Table, command, peak_megabytes, seconds
from tests.support.recordings import Recording
from tests.support.sandbox import Sandbox
from tests.support.transcripts import Claude

ROUNDS = 41
PROJECTS = 50
AIM = 1.2
AIM_AFTER_A_WRITE = 2
AIM_MEGABYTES = 150
MESSAGE_BYTES = 20_000
SAMPLES = {1: "opencode-1", 2: "opencode"}
_SESSION = """
INSERT INTO {0} (id, project_id, slug, directory, title, version, time_created, time_updated)
SELECT :id, project_id, slug, :directory, title, version, time_created, time_updated
FROM {0} WHERE id = :model;
INSERT INTO event_sequence (aggregate_id, seq) VALUES (:id, 1e9);
"""
COPY_SESSION = {1: _SESSION.format("session"), 2: _SESSION.format("session_v2")}
# Each copies a recorded turn of three messages, one of which edits a file, and pads its result.
COPY_TURN = {
    1: """
    INSERT INTO message SELECT id || :id || :turn, :id, time_created + :turn * 9000, time_updated,
        json_set(data, '$.time.created', time_created + :turn * 9000)
    FROM message WHERE session_id = :model;
    INSERT INTO part SELECT id || :id || :turn, message_id || :id || :turn, :id, time_created,
        time_updated, json_replace(data, '$.state.output', :result)
    FROM part WHERE session_id = :model;
    """,
    2: """
    INSERT INTO session_message SELECT id || :id || :turn, :id, type, seq + :turn * 100,
        time_created + :turn * 9000, time_updated, json_replace(
            data, '$.time.created', time_created + :turn * 9000,
            '$.content[0].state.content[0].text', :result
        )
    FROM session_message WHERE session_id = :model;
    """,
}


def add_session(store, db, version, name, directory, turns=1, result="Done"):
    model = next(one["sessionId"] for one in store.sessions if one["subagent"])
    values = {"id": name, "directory": directory, "model": model, "result": result}
    db.execute(COPY_SESSION[version], values)
    db.executemany(COPY_TURN[version], (values | {"turn": turn} for turn in range(turns)))


def one_long(table, box, version, megabytes):
    store, numbers = Recording(box, SAMPLES[version]), itertools.count()
    with store.writer() as db:
        with db:
            turns = int(megabytes * MEGABYTE / MESSAGE_BYTES)
            add_session(store, db, version, "ses_long", "/p/long", turns, "x" * MESSAGE_BYTES)
        times = collections.defaultdict(list)
        projects = {"its project": "/p/long", "another project": store.main[0]["cwd"]}

        def ask():
            assert box.json("sessions", "--project", "/p/long")[0]["messages"] == 3 * turns
            for whose, project in list(projects.items()) * ROUNDS:
                store.append(db, "ses_long", next(numbers))
                for when in ("written", "idle"):
                    listing = command(box, "ohctl", "sessions", "--project", project, "--json")
                    times[whose, when].append(seconds(listing))

        peak = peak_megabytes(box.daemon_pid, ask)
    for whose in projects:
        written, idle = (statistics.median(times[whose, when]) for when in ("written", "idle"))
        title = f"Listing of {whose} after a write to an OpenCode session of {megabytes} MB"
        table.ratio(title, written, "an idle one", idle, AIM_AFTER_A_WRITE)
    table.figure("Peak memory with that session, first index included", peak, AIM_MEGABYTES, "MB")


def many(table, in_rows, in_files, version, sessions):
    store = Recording(in_rows, SAMPLES[version])
    append = (store.folder / "append.sql").read_text()
    with store.writer() as db:
        with db:
            for number in range(sessions):
                name, directory = f"ses_{number:026}", f"/p/{number % PROJECTS}"
                add_session(store, db, version, name, directory)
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


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--sessions", metavar="N", type=int, default=5000)
    parser.add_argument("--megabytes", metavar="N", type=int, default=200)
    parser.add_argument("--version", type=int, choices=SAMPLES, default=2, help="of OpenCode")
    args, table = parser.parse_args(), Table()
    with tempfile.TemporaryDirectory() as top, contextlib.ExitStack() as stack:
        homes = (Sandbox(Path(top, name)) for name in ("rows", "files", "long"))
        in_rows, in_files, long = (stack.enter_context(contextlib.closing(box)) for box in homes)
        many(table, in_rows, in_files, args.version, args.sessions)
        one_long(table, long, args.version, args.megabytes)
    return 1 if table.missed else 0


if __name__ == "__main__":
    sys.exit(main())
