"""The first index, listings and searches, beside fast-resume, ripgrep and agentsview."""

import contextlib
import json
import shutil
import statistics
import subprocess
import time
from pathlib import Path

from tests.bench import measure
from tests.bench.measure import command, medians, rounds, seconds

# Many sessions have the first three in their prompts. For the others, each one must be looked at.
COMMON_WORDS = (("file", "value", "return"), ("file", "locking", "state"))


def first_index(table, corpus, fr):
    cache = corpus.box.home / ".cache"
    peer, project, full = [], [], []
    corpus.warm()
    for _ in range(rounds(5)):
        corpus.forget()
        shutil.rmtree(cache, ignore_errors=True)
        peer.append(seconds(command(corpus.box, fr, "--json")))
        project.append(corpus.from_nothing("sessions", "--project", corpus.project))
        full.append(corpus.from_nothing("sessions"))
    peer, project, full = map(statistics.median, (peer, project, full))
    table.ratio("First complete answer for a project", project, "fast-resume", peer, 0.25)
    table.ratio("Full first index", full, "fast-resume", peer, 0.75)
    corpus.forget()
    peak = measure.peak_megabytes(corpus.box.daemon_pid, corpus.command("sessions"))
    table.figure("Memory at peak, all processes", peak, 250, "MB")
    time.sleep(3)
    idle = measure.resident_megabytes(corpus.box.daemon_pid())
    table.figure("Idle memory after that, all processes", idle, 50, "MB")
    sizes = map(measure.megabytes_on_disk, (corpus.box.state_dir, cache))
    table.ratio("Index on disk", next(sizes), "fast-resume", next(sizes), 0.5, "MB")


def listings(table, corpus, fr):
    box, project = corpus.box, corpus.project
    corpus.command("sessions")()
    time.sleep(3)  # The daemon sets its watches on files once it is idle.
    times = medians(
        61,
        ours=corpus.command("sessions", "--project", project),
        python=command(box, corpus.ohctl.with_name("python"), "-c", "pass"),
        fr=command(box, fr, "--json", "--limit", 20, "-d", project),
    )
    peer = times["fr"]
    table.ratio("Listing, whole command", times["ours"], "fast-resume", peer, 0.35)
    table.ratio("Listing, whole command", times["ours"], "`python -c pass`", times["python"], None)
    with corpus.listing_over_socket(project) as ask, mcp_listing(corpus) as call:
        times = medians(301, socket=ask, mcp=call)
    table.ratio("Listing over an open socket", times["socket"], "fast-resume", peer, 0.01)
    table.ratio("Listing over MCP", times["mcp"], "fast-resume", peer, 0.02)
    edited = next(entry["filesWritten"][0] for entry in corpus.truth if entry["filesWritten"])
    times = medians(
        21, file=corpus.command("sessions", "--file", edited), all=corpus.command("sessions")
    )
    table.ratio("`--file`, whole command", times["file"], "listing all projects", times["all"], 1.5)


@contextlib.contextmanager
def mcp_listing(corpus):
    arguments = {"project": corpus.project, "limit": 20}
    params = {"name": "get_agent_sessions", "arguments": arguments}
    request = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})

    def call():
        shim.stdin.write(request.encode() + b"\n")
        shim.stdin.flush()
        assert (
            len(json.loads(shim.stdout.readline())["result"]["structuredContent"]["sessions"]) > 0
        )

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(
        corpus.ohctl.with_name("openharness"), env=corpus.box.env, **pipes
    ) as shim:
        yield call


def searches(table, corpus, fr):
    box = corpus.box
    needle = next(entry["needle"] for entry in corpus.truth if is_indexed_by_all(entry, corpus))
    times = medians(
        15,
        project=corpus.command("search", needle, "--project", corpus.project),
        everything=corpus.command("search", needle),
        words=corpus.command("search", needle, "e"),
        fr=command(box, fr, "--json", needle),
        rg=corpus.ripgrep(needle),
    )
    table.ratio("Search in one project", times["project"], "fast-resume", times["fr"], 0.5)
    table.ratio(
        "Search everything for a rare literal",
        times["everything"],
        "`rg -l -i -F`",
        times["rg"],
        1.3,
    )
    table.ratio(
        "Search everything for two words", times["words"], "for one", times["everything"], None
    )
    for words in COMMON_WORDS:
        times = medians(
            5,
            everything=corpus.command("search", *words),
            project=corpus.command("search", *words, "--project", corpus.project),
            rg=corpus.ripgrep(*words),
        )
        work = f"for `{' '.join(words)}`"
        table.ratio(f"Search everything {work}", times["everything"], "`rg -l`", times["rg"], 2)
        table.figure(f"Search one project {work}", times["project"], None, "s")


def is_indexed_by_all(entry, corpus):
    return entry["cwd"] == corpus.project and entry["agent"] != "gemini-cli"


def beside_agentsview(table, corpus, agentsview):
    """It answers through a daemon of its own, which the first command starts."""
    env = {"AGENTSVIEW_DISABLE_UPDATE_CHECK": "1", "AGENTSVIEW_TELEMETRY_ENABLED": "0"}
    corpus.box.env |= env
    shutil.rmtree(corpus.box.home / ".agentsview", ignore_errors=True)
    try:
        compare_with_agentsview(table, corpus, agentsview)
    finally:
        corpus.box.run(agentsview, "daemon", "stop", check=False)


def compare_with_agentsview(table, corpus, agentsview):
    box, name = corpus.box, Path(corpus.project).name
    corpus.warm()
    sync = seconds(command(box, agentsview, "sync"))
    corpus.warm()
    table.ratio("Full first index", corpus.from_nothing("sessions"), "agentsview", sync, None)
    listing = ("session", "list", "--json", "--limit", 20, "--project", name, "--include-one-shot")
    needle = corpus.truth[0]["needle"]
    times = medians(
        5,
        ours=corpus.command("sessions", "--project", corpus.project),
        theirs=command(box, agentsview, *listing),
        our_search=corpus.command("search", needle),
        their_search=command(box, agentsview, "session", "search", needle, "--json"),
    )
    table.ratio("Listing, whole command", times["ours"], "agentsview", times["theirs"], None)
    table.ratio("Search everything", times["our_search"], "agentsview", times["their_search"], None)
