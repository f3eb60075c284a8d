"""`brief` and `show` on one large session of each agent, beside a bare pass of orjson."""

import argparse
import functools
import sys
import tempfile
from pathlib import Path

from tests.bench import formats, measure
from tests.bench.conversations import Session, Source
from tests.support.sandbox import BIN, Sandbox
from tests.support.transcripts import Claude

WRITERS = {
    "Claude Code": formats.claude_session,
    "Codex CLI": formats.codex_session,
    "Gemini CLI": functools.partial(formats.gemini_session, slugs={}),
}
BARE_PASS = "import orjson, sys\nfor line in open(sys.argv[1], 'rb'): orjson.loads(line)"
# A child's peak starts at its parent's size, so a small parent starts it.
PEAK = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def write(writer, home, project, source, megabytes):
    path = Path("session.json")
    while path.suffix != ".jsonl":  # some of Gemini CLI's are in its old format
        size = int(megabytes * measure.MEGABYTE)
        path, text = writer(home, Session(source, source.uuid(), str(project), "", 1.7e9, size))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path, text.count("\n")


def peak_megabytes(box, path):
    peak = box.run(sys.executable, "-c", PEAK, "ohctl", "brief", path).stdout
    return int(peak) * (1 if sys.platform == "darwin" else 1024) / measure.MEGABYTE


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.bench.handoff", description=__doc__)
    parser.add_argument("--megabytes", type=float, default=25)
    parser.add_argument("--rounds", type=int, default=9)
    args = parser.parse_args()
    source, table = Source(1), measure.Table()
    with tempfile.TemporaryDirectory() as home:
        box = Sandbox(home)
        project = box.repo("app")
        for agent, writer in WRITERS.items():
            path, lines = write(writer, box.home, project, source, args.megabytes)
            middle = box.json("show", path)[lines // 8]["line"]
            ohctl = functools.partial(measure.command, box, BIN / "ohctl")
            times = measure.medians(
                args.rounds,
                bare=measure.command(box, sys.executable, "-c", BARE_PASS, path),
                status=measure.command(box, "git", "-C", project, "status"),
                brief=ohctl("brief", path),
                line=ohctl("show", path, "--line", middle),
                turn=ohctl("show", path, "--turn", -1),
            )
            what = f"{args.megabytes:g} MB of {agent}"
            own = times["brief"] - times["status"]
            table.ratio(f"`brief` less `git status`, {what}", own, "orjson", times["bare"], 3)
            table.ratio(f"`show --line`, {what}", times["line"], "orjson", times["bare"], None)
            table.ratio(f"`show --turn -1`, {what}", times["turn"], "orjson", times["bare"], None)
            tenth, _ = write(writer, box.home, project, source, args.megabytes / 10)
            peaks = (peak_megabytes(box, path), "a tenth of it", peak_megabytes(box, tenth))
            table.ratio(f"Memory of `brief`, {what}", *peaks, 1.2, "MB")
        path = Claude(box.home, project).prompt("the token: a key " * 600_000).path
        times = measure.medians(args.rounds, brief=ohctl("brief", path))
        table.figure("`brief`, one prompt of 10 MB", times["brief"], 0.5, "s")
    return bool(table.missed)


if __name__ == "__main__":
    sys.exit(main())
