"""The same work beside the last release."""

import contextlib
import statistics
import subprocess
import time

from tests.bench import measure
from tests.bench.catalog.setting import CHECKOUT, Corpus, install
from tests.bench.measure import medians, rounds

RELEASE = "4574615"


def install_release(work):
    source = work / "release-source"
    source.mkdir(parents=True, exist_ok=True)
    archive = subprocess.check_output(["git", "-C", CHECKOUT, "archive", RELEASE])
    subprocess.run(["tar", "-x", "-C", source], input=archive, check=True)
    return install(work / "release", source)


def beside_release(table, corpus, commands):
    """Each has its own daemon and state directory, over the same files."""
    state = str(corpus.box.home / ".release-state")
    both = {"ours": corpus, RELEASE: Corpus(corpus.box.home, commands, 0, OPENHARNESS_HOME=state)}
    project = ("sessions", "--project", corpus.project)
    edited = next(entry["filesWritten"][0] for entry in corpus.truth if entry["filesWritten"])

    def row(work, values, unit="s"):
        table.ratio(work, values["ours"], RELEASE, values[RELEASE], 1.1, unit)

    try:
        corpus.box.close()
        corpus.warm()
        for work, args in (("First complete answer", project), ("Full first index", ("sessions",))):
            times = {name: [] for name in both}
            for name in list(both) * rounds(5):
                times[name].append(both[name].from_nothing(*args))
                both[name].box.close()
            row(work, {name: statistics.median(some) for name, some in times.items()})
        for work, usual, args in (
            ("Listing, whole command", 61, project),
            ("Listing all projects", 21, ("sessions",)),
            ("`--file`", 21, ("sessions", "--file", edited)),
            ("Search everything", 31, ("search", corpus.truth[0]["needle"])),
        ):
            row(work, medians(usual, **{name: one.command(*args) for name, one in both.items()}))
        with contextlib.ExitStack() as stack:
            sockets = {name: one.listing_over_socket(one.project) for name, one in both.items()}
            asks = {name: stack.enter_context(socket) for name, socket in sockets.items()}
            row("Listing over an open socket", medians(301, **asks))
        time.sleep(5)
        pids = {name: one.box.daemon_pid() for name, one in both.items()}
        row(
            "Idle memory",
            {name: measure.resident_megabytes(pid) for name, pid in pids.items()},
            "MB",
        )
    finally:
        both[RELEASE].forget()
