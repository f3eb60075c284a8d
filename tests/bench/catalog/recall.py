"""`recall` beside fast-resume's search, and the memory that is left some minutes later."""

import statistics
import time

import psutil

from openharness_daemon.catalog.recall.pool import IDLE_SECONDS
from tests.bench import measure
from tests.bench.measure import command, medians, rounds, seconds

COMMON, RARE = "why does the file lock return the wrong value?", "mailbox semaphore leap"


def recalls(table, corpus, fr):
    box, here = corpus.box, ("--project", corpus.project)

    def first_time(question, *where):
        """The catalog is current, and no worker holds an index."""
        for worker in psutil.Process(box.daemon_pid()).children():
            worker.kill()
        time.sleep(0.2)
        return seconds(corpus.command("recall", question, *where))

    corpus.command("sessions")()
    command(box, fr, "--json")()
    table.figure("First recall in all projects", first_time(COMMON, "--all-projects"), None, "s")
    for kind, question in (("common", COMMON), ("rare", RARE)):
        first = statistics.median(first_time(question, *here) for _ in range(rounds(5)))
        times = medians(
            11,
            project=corpus.command("recall", question, *here),
            everything=corpus.command("recall", question, "--all-projects"),
            printed=command(box, corpus.ohctl, "recall", question, *here),
            fr=command(box, fr, "--json", question),
        )
        for work, ours, aim in (
            ("in a project, the first time", first, 1.0),
            ("in a project, again", times["project"], 0.5),
            ("in a project, again, with its passages", times["printed"], None),
            ("in all projects, again", times["everything"], 0.5),
        ):
            table.ratio(f"Recall {kind} words {work}", ours, "fast-resume", times["fr"], aim)
    pid = box.daemon_pid()
    table.figure("Memory while both indexes are held", measure.resident_megabytes(pid), None, "MB")
    time.sleep(IDLE_SECONDS + 5)
    table.figure("Memory two minutes later", measure.resident_megabytes(pid), 50, "MB")
