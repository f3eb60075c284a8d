"""Measures the catalog beside its peers, checks its answers, and prints a table.

    .venv/bin/python -m tests.bench.sessions [--keep DIR] [--quick] [--only PART...] [--sessions N]

It needs `rg` on PATH, PyPI, and about 4 GB of disk. Everything runs under a temporary home.
"""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

from tests.bench import measure
from tests.bench.catalog.floor import floors
from tests.bench.catalog.peers import beside_agentsview, first_index, listings, searches
from tests.bench.catalog.recall import recalls
from tests.bench.catalog.release import beside_release, install_release
from tests.bench.catalog.resources import appends, at_rest, outlines
from tests.bench.catalog.scale import scale, without_inotify
from tests.bench.catalog.setting import CHECKOUT, SESSIONS, Corpus, install
from tests.bench.catalog.truth import check_answers

FAST_RESUME, AGENTSVIEW = "fast-resume==2.14.0", "agentsview==0.46.1"
PARTS = (
    "index",
    "listing",
    "search",
    "recall",
    "rest",
    "floor",
    "release",
    "no-inotify",
    "scale",
    "truth",
)


def run(work, args):
    commands = install(work / "openharness", CHECKOUT)
    peers = install(work / "peers", FAST_RESUME, *([AGENTSVIEW] if args.agentsview else []))
    corpus, table = Corpus(work / f"home-{args.sessions}", commands, args.sessions), measure.Table()
    fr = peers / "fr"
    parts = {
        "index": lambda: first_index(table, corpus, fr),
        "listing": lambda: listings(table, corpus, fr),
        "search": lambda: searches(table, corpus, fr),
        "recall": lambda: recalls(table, corpus, fr),
        "rest": lambda: (outlines(table, corpus), appends(table, corpus), at_rest(table, corpus)),
        "floor": lambda: floors(table, corpus, fr),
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
