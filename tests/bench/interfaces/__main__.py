"""Times every command, socket method and MCP tool, on a small home and on a large one.

    .venv/bin/python -m tests.bench.interfaces [--sessions N...] [--seed S] [--keep DIR]

The seed chooses the corpus and each round's session, project and words, so a new seed gives inputs
that nothing was tuned to. It fails if the product has a command, method or tool that it leaves out.
"""

import argparse
import contextlib
import json
import random
import statistics
import tempfile
from pathlib import Path

from tests.bench.corpus import make_corpus
from tests.bench.interfaces import commands, methods
from tests.bench.interfaces.home import Home, Stopwatch
from tests.support.hosts import Network
from tests.support.sandbox import Sandbox


def corpus(folder, sessions, seed):
    if not (folder / "truth.json").exists():
        make_corpus(folder, sessions, min(60, sessions // 6), seed)
    return json.loads((folder / "truth.json").read_text())


def measure(folder, sessions, seed, rounds):
    """Return the times of each interface, in seconds."""
    with contextlib.ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        sandbox = stack.enter_context(contextlib.closing(Sandbox(folder)))
        sandbox.env["OPENHARNESS_HOME"] = str(scratch / "state")
        network = stack.enter_context(contextlib.closing(Network(sandbox, scratch / "network")))
        network.start("dev")
        home = Home(sandbox, corpus(sandbox.home, sessions, seed), scratch, random.Random(seed))
        watch = Stopwatch(home)
        for _ in range(rounds):
            for scenario in (*commands.SCENARIOS, *methods.SCENARIOS):
                scenario(watch, home)
        missing = watch.untimed()
        assert not missing, f"not timed: {missing}"
        return watch.times


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--sessions", metavar="N", type=int, nargs="+", default=[30, 10_000])
    parser.add_argument("--seed", metavar="S", type=int, default=2)
    parser.add_argument("--rounds", metavar="R", type=int, default=5)
    parser.add_argument("--keep", metavar="DIR", type=Path, help="work here, and reuse its corpora")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        work = args.keep or Path(scratch)
        columns = [
            measure(work / f"home-{count}-{args.seed}", count, args.seed, args.rounds)
            for count in args.sessions
        ]
    print("| Median (slowest), ms |", *(f"{count:,} sessions |" for count in args.sessions))
    print("|---" * (len(columns) + 1) + "|")
    for name in sorted(columns[0]):
        times = (column[name] for column in columns)
        cells = (f"{statistics.median(t) * 1000:.1f} ({max(t) * 1000:.0f}) |" for t in times)
        print(f"| {name} |", *cells)


if __name__ == "__main__":
    main()
