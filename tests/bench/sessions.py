"""Measures the catalog beside its peers, checks its answers, and prints a table.

    .venv/bin/python -m tests.bench.sessions [--keep DIR] [--quick] [--only PART...] [--sessions N]

It needs `rg` on PATH, PyPI, and about 4 GB of disk. Everything runs under a temporary home.
"""

import argparse
import collections
import contextlib
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from openharness_client.wire.connection import open_socket
from tests.bench import measure
from tests.bench.corpus import make_corpus
from tests.bench.measure import command, medians, rounds, seconds
from tests.bench.truth import check_answers
from tests.support.sandbox import Sandbox
from tests.support.transcripts import Claude

CHECKOUT = Path(__file__).parents[2]
FAST_RESUME, AGENTSVIEW = "fast-resume==2.14.0", "agentsview==0.46.1"
SESSIONS, PROJECTS, SEED = 10_000, 60, 1
IDLE_SECONDS = 60
RELEASE = "a8bebee"
PARTS = ("index", "listing", "search", "rest", "release", "no-inotify", "scale", "truth")


class Corpus:
    def __init__(self, home, commands, sessions, small=False, **env):
        self.box = Sandbox(home, commands)
        self.box.env |= env
        self.ohctl = commands / "ohctl"
        if not (home / "truth.json").exists():
            projects = max(PROJECTS, sessions * PROJECTS // SESSIONS)
            make_corpus(self.box.home, sessions, projects, SEED, small)
        self.truth = json.loads((home / "truth.json").read_text())
        self.sizes = collections.Counter(entry["cwd"] for entry in self.truth)
        self.project = self.sizes.most_common(1)[0][0]

    def command(self, *args):
        return command(self.box, self.ohctl, *args, "--json")

    def forget(self):
        self.box.close()
        shutil.rmtree(self.box.state_dir, ignore_errors=True)

    def warm(self):
        """Read every file, since the page cache may have dropped them."""
        for entry in self.truth:
            Path(entry["path"]).read_bytes()

    def from_nothing(self, *args):
        self.forget()
        return seconds(self.command(*args))

    @contextlib.contextmanager
    def listing_over_socket(self, project):
        with contextlib.closing(open_socket(str(self.box.state_dir))) as connection:
            yield lambda: connection.request("sessions.list", {"project": project})


def install(directory, *requirements):
    make_venv = CHECKOUT / "scripts/make-venv"
    if not directory.exists():
        env = os.environ | {"PYTHON": sys.executable}
        subprocess.run([make_venv, directory], env=env, check=True)
    subprocess.run([directory / "bin/pip", "install", "-q", *requirements], check=True)
    return directory / "bin"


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
    table.ratio("First complete answer for a project", project, "fast-resume", peer, 0.3)
    table.ratio("Full first index", full, "fast-resume", peer, 1.0)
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
    times = medians(
        61,
        ours=corpus.command("sessions", "--project", project),
        python=command(box, corpus.ohctl.with_name("python"), "-c", "pass"),
        fr=command(box, fr, "--json", "--limit", 20, "-d", project),
    )
    peer = times["fr"]
    table.ratio("Listing, whole command", times["ours"], "fast-resume", peer, 0.14)
    table.ratio("Listing, whole command", times["ours"], "`python -c pass`", times["python"], 2.5)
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
    roots = [box.home / name for name in (".claude", ".codex", ".gemini")]
    times = medians(
        15,
        project=corpus.command("search", needle, "--project", corpus.project),
        everything=corpus.command("search", needle),
        words=corpus.command("search", needle, "e"),
        fr=command(box, fr, "--json", needle),
        rg=command(box, shutil.which("rg"), "-l", "-i", "-F", needle, *roots),
    )
    table.ratio("Search in one project", times["project"], "fast-resume", times["fr"], 0.5)
    table.ratio("Search everything", times["everything"], "`rg -l -i -F`", times["rg"], 1.0)
    table.ratio(
        "Search everything for two words", times["words"], "for one", times["everything"], None
    )


def is_indexed_by_all(entry, corpus):
    return entry["cwd"] == corpus.project and entry["agent"] != "gemini-cli"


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


def small_corpora(work, commands, sessions):
    counts = (sessions, 10 * sessions)
    return [Corpus(work / f"small-{n}", commands, n, small=True) for n in counts]


def alike(few, many):
    """The project among many sessions whose size is nearest to the largest one's among few."""
    return min(many.sizes, key=lambda cwd: abs(many.sizes[cwd] - few.sizes[few.project]))


def without_inotify(table, corpus, fr, work):
    """As on macOS. The peer has no watcher, so it checks its files with `stat` too."""
    corpus.box.close()
    commands, sessions, env = (
        corpus.ohctl.parent,
        len(corpus.truth),
        {"OPENHARNESS_NO_INOTIFY": "1"},
    )
    few = Corpus(corpus.box.home, commands, sessions, **env)
    many = Corpus(work / f"small-{10 * sessions}", commands, 10 * sessions, small=True, **env)
    project = alike(few, many)
    try:
        for one in (few, many):
            one.command("sessions")()
        times = medians(
            31,
            few=few.command("sessions", "--project", few.project),
            many=many.command("sessions", "--project", project),
            largest=many.command("sessions", "--project", many.project),
            fr=command(few.box, fr, "--json", "--limit", 20, "-d", few.project),
        )
    finally:
        few.box.close()
        many.box.close()
    table.ratio(
        "Listing without inotify, whole command", times["few"], "fast-resume", times["fr"], 0.25
    )
    for name, cwd in (("many", project), ("largest", many.project)):
        work = f"The same among {len(many.truth):,}, for a project of {many.sizes[cwd]:,}"
        table.ratio(work, times[name], f"among {sessions:,}", times["few"], 2)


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
            ("Search everything", 7, ("search", corpus.truth[0]["needle"])),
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


def scale(table, work, commands, sessions):
    few, many = corpora = small_corpora(work, commands, sessions)
    try:
        runs = {few: [], many: []}
        for corpus in corpora * rounds(3):
            corpus.warm()
            runs[corpus].append(corpus.from_nothing("sessions"))
            corpus.box.close()
        indexing = [statistics.median(times) for times in runs.values()]
        for corpus in corpora:
            corpus.command("sessions")()
        size, project = few.sizes[few.project], alike(few, many)
        time.sleep(3)
        with (
            few.listing_over_socket(few.project) as small,
            many.listing_over_socket(project) as large,
        ):
            times = medians(301, few=small, many=large)
    finally:
        for corpus in corpora:
            corpus.box.close()
    work = f"First index of {10 * sessions:,} small sessions"
    table.ratio(work, indexing[1], f"{sessions:,}", indexing[0], 10)
    work = f"Listing among {10 * sessions:,} (a project of {many.sizes[project]} against {size})"
    table.ratio(work, times["many"], f"among {sessions:,}", times["few"], 1.5)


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


def run(work, args):
    commands = install(work / "openharness", CHECKOUT)
    peers = install(work / "peers", FAST_RESUME, *([AGENTSVIEW] if args.agentsview else []))
    corpus, table = Corpus(work / f"home-{args.sessions}", commands, args.sessions), measure.Table()
    fr = peers / "fr"
    parts = {
        "index": lambda: first_index(table, corpus, fr),
        "listing": lambda: listings(table, corpus, fr),
        "search": lambda: searches(table, corpus, fr),
        "rest": lambda: (outlines(table, corpus), appends(table, corpus), at_rest(table, corpus)),
        "release": lambda: beside_release(table, corpus, install_release(work)),
        "no-inotify": lambda: without_inotify(table, corpus, fr, work),
        "scale": lambda: scale(table, work, commands, args.sessions),
        "truth": lambda: check_answers(corpus, args.every_file),
    }
    try:
        if args.agentsview:
            beside_agentsview(table, corpus, peers / "agentsview")
        for name in args.only:
            if not (args.skip_scale and name in ("no-inotify", "scale")):
                parts[name]()
    finally:
        corpus.box.close()
    return 1 if table.missed else 0


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--keep", metavar="DIR", type=Path, help="work here, and reuse its corpora")
    parser.add_argument(
        "--only", metavar="PART", nargs="+", choices=PARTS, default=PARTS, help=", ".join(PARTS)
    )
    parser.add_argument("--quick", action="store_true", help="half as many rounds")
    parser.add_argument("--sessions", metavar="N", type=int, default=SESSIONS)
    parser.add_argument("--agentsview", action="store_true", help="its first sync takes minutes")
    parser.add_argument("--skip-scale", action="store_true", help="leave out the tenfold corpus")
    parser.add_argument("--every-file", action="store_true", help="check --file for all, not 200")
    args = parser.parse_args()
    measure.is_quick = args.quick
    if not shutil.which("rg"):
        parser.error("rg (ripgrep) must be on PATH")
    with tempfile.TemporaryDirectory() as scratch:
        return run((args.keep or Path(scratch)).resolve(), args)


if __name__ == "__main__":
    sys.exit(main())
