"""What large sessions and an idle daemon cost."""

import os
import shutil
import time

from tests.bench import measure
from tests.bench.measure import medians, rounds, seconds
from tests.support.transcripts import Claude

IDLE_SECONDS = 60


def outlines(table, corpus):
    largest = max(corpus.truth, key=lambda entry: os.path.getsize(entry["path"]))
    size = f"{os.path.getsize(largest['path']) / measure.MEGABYTE:.0f} MB"
    ask = ("session", largest["sessionId"], "--json")
    peak = measure.peak_megabytes(
        corpus.box.daemon_pid, lambda: [corpus.box.ohctl(*ask) for _ in range(5)]
    )
    table.figure(f"Outline of a {size} session: memory, all processes", peak, 150, "MB")
    table.figure("The same: size of the answer", len(corpus.box.ohctl(*ask).stdout) / 1e3, 8, "KB")


def appends(table, corpus):
    box = corpus.box
    small, large = (Claude(box.home, box.home / name) for name in ("small", "large"))
    try:
        small.prompt("Hello")
        large.prompt("Hello")
        for _ in range(3000):
            large.answer("word " * 20_000)
        box.call("sessions.list")
        with (
            corpus.listing_over_socket(small.cwd) as ask_small,
            corpus.listing_over_socket(large.cwd) as ask_large,
        ):
            times = medians(
                101,
                small=lambda: (small.answer("More"), ask_small()),
                large=lambda: (large.answer("More"), ask_large()),
            )
    finally:
        for transcript in (small, large):
            shutil.rmtree(transcript.path.parent)
    work = "Append a line to a 300 MB file, then list"
    table.ratio(work, times["large"], "a small file", times["small"], 1.0)


def at_rest(table, corpus):
    box = corpus.box
    corpus.command("sessions")()
    time.sleep(5)
    pid = box.daemon_pid()
    before, idle = measure.cpu_seconds(pid), rounds(IDLE_SECONDS)
    time.sleep(idle)
    share = (measure.cpu_seconds(pid) - before) / idle
    table.figure("Idle memory after all the work above", measure.resident_megabytes(pid), 50, "MB")
    table.figure("Idle share of a core", share * 100, 0.1, "%")
    box.close()
    table.figure(
        "Restart with nothing changed, and list", seconds(corpus.command("sessions")), None, "s"
    )
