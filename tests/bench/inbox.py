"""Measures `ohctl inbox` beside a listing, and `ohctl recap` beside a bare pass of orjson.

    .venv/bin/python -m tests.bench.inbox [--sessions N] [--long N]

Everything runs under a temporary home.
"""

import argparse
import contextlib
import sys
import tempfile

import orjson

from tests.bench import measure
from tests.bench.conversations import Session, Source, iso
from tests.bench.corpus import FIRST_START, START_SPAN, make_corpus
from tests.bench.formats import claude_session
from tests.bench.measure import command, medians
from tests.support.live import Recent, running
from tests.support.sandbox import Sandbox

DAY = 86400
END = FIRST_START + START_SPAN
# Real sessions of a project in daily work have this size on average.
LONG_BYTES = 1_300_000
OPEN_SESSIONS = 20


def long_week(box, project, count):
    source, paths = Source(2), []
    for number in range(count):
        start = END - 7 * DAY + number * 3 * DAY / count
        session = Session(source, source.uuid(), str(project), f"long{number}", start, LONG_BYTES)
        path, text = claude_session(box.home, session)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        paths.append(path)
    return paths


def inbox(table, box):
    """The period holds the corpus's last three days, and sessions that ask or work now."""
    since, app = iso(END - 3 * DAY), box.repo("live")
    for _ in range(OPEN_SESSIONS):
        Recent(box.home, app).prompt("Work").answer("Shall I go on?")
    one, two = (Recent(box.home, app).prompt("Work").edit(app / name) for name in "ab")
    with running(box, one), running(box, two, "waiting"):
        assert len(box.json("inbox", "--since", since)) == OPEN_SESSIONS + 1
        for form, flags in (("as JSON", ["--json"]), ("for people", [])):
            times = medians(
                21,
                ours=command(box, "ohctl", "inbox", "--since", since, *flags),
                listing=command(box, "ohctl", "sessions", *flags),
            )
            table.ratio(f"`inbox` {form}", times["ours"], "`sessions`", times["listing"], 1.5)
        before = measure.cpu_seconds(box.daemon_pid())
        for _ in range(50):
            box.call("inbox.list", finishedSince="10m", display=True)
        spent = (measure.cpu_seconds(box.daemon_pid()) - before) / 50
    table.figure("The daemon's CPU time for one look of `--follow`", spent, None, "s")


def recap(table, box, project, paths):
    def bare_pass():
        for path in paths:
            with path.open("rb") as lines:
                for line in lines:
                    orjson.loads(line)

    words = ("recap", "--project", project, "--since", iso(END - 7 * DAY))
    told = box.json(*words)
    assert len(told["threads"]) + len(told["leftOut"]) == len(paths)
    unread = command(box, "ohctl", *words, "--max-bytes", 1)
    times = medians(9, ours=command(box, "ohctl", *words), unread=unread, bare=bare_pass)
    work = f"`recap` of {len(paths)} long sessions"
    table.ratio(work, times["ours"], "orjson", times["bare"], 0.5)
    table.ratio(
        "The same with no room, so reading none", times["unread"], "orjson", times["bare"], None
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--sessions", metavar="N", type=int, default=10_000)
    parser.add_argument("--long", metavar="N", type=int, default=100, help="those of the recap")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as home, contextlib.closing(Sandbox(home)) as box:
        make_corpus(box.home, args.sessions, 60, 1, small=True)
        project = box.repo("week")
        paths = long_week(box, project, args.long)
        box.call("sessions.list")
        table = measure.Table()
        inbox(table, box)
        recap(table, box, project, paths)
    return table.missed > 0


if __name__ == "__main__":
    sys.exit(main())
