"""The least that Python and our libraries need for the first index and for a search.

Each is a bare loop over the files, on every core. It is timed with the processes running and the
files listed already, and keeps nothing.
"""

import concurrent.futures
import functools
import shutil

import orjson
import stringzilla

from openharness_agents.parsing.records import BUFFER_BYTES, pieces_of
from openharness_daemon.catalog.content.grep import CHUNK_BYTES
from openharness_daemon.process.workers import core_count
from tests.bench.measure import command, medians

FILES_PER_TASK = 100


def parse(paths):
    for path in paths:
        with open(path, "rb", BUFFER_BYTES) as file:
            for record in file if path.endswith(".jsonl") else [file.read()]:
                orjson.loads(record)


def scan(needle, paths):
    buffer = memoryview(bytearray(CHUNK_BYTES))
    for path in paths:
        for piece in pieces_of(path, buffer, len(needle)):
            if needle:
                stringzilla.utf8_uncased_search(piece, needle)


def floors(table, corpus, fr):
    box, needle = corpus.box, corpus.truth[0]["needle"]
    paths = [entry["path"] for entry in corpus.truth]
    tasks = [paths[at : at + FILES_PER_TASK] for at in range(0, len(paths), FILES_PER_TASK)]

    def peer_from_nothing():
        shutil.rmtree(box.home / ".cache", ignore_errors=True)
        command(box, fr, "--json")()

    corpus.warm()
    corpus.command("sessions")()
    with concurrent.futures.ProcessPoolExecutor(core_count()) as pool:

        def on_every_core(work, *given):
            return lambda: list(pool.map(functools.partial(work, *given), tasks))

        times = medians(3, parse=on_every_core(parse), fr=peer_from_nothing)
        times |= medians(
            15,
            read=on_every_core(scan, b""),
            scan=on_every_core(scan, needle.encode()),
            listing=corpus.command("sessions"),
            rg=corpus.ripgrep(needle),
        )
    table.ratio("Only parse every record", times["parse"], "fast-resume", times["fr"], None)
    for work, name in (
        ("Only read every file", "read"),
        ("Only read and scan every file", "scan"),
        ("Only start `ohctl` and check every file", "listing"),
    ):
        table.ratio(work, times[name], "`rg -l -i -F`", times["rg"], None)
