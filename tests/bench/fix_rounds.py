"""The Runner's own time for one fix round.

Run it from the top of the repository: python -m tests.bench.fix_rounds

The teammates are a shell script and the check is `false`, so all the time counts as the Runner's.
"""

import argparse
import contextlib
import statistics
import tempfile
from datetime import datetime
from itertools import pairwise
from pathlib import Path

from tests.support.jobs import PARALLEL, mate
from tests.support.sandbox import Sandbox
from tests.support.stand_in import ScriptedProject, edit

TEAMS = {
    "one writer in the project directory": (1, {}),
    "two writers in the project directory": (2, {}),
    "two writers in worktrees": (2, PARALLEL),
}


def seconds_per_round(project, writers, place, rounds):
    """From the start of one round to the start of the next: the teammates, then the checks."""
    paths = [f"src/0/{number}.py" for number in range(writers)]
    team = [mate(f"w{n}", edit(at, f"echo 1 >> {at}"), **place) for n, at in enumerate(paths)]
    project.team(*team, checks=["false"], fix_rounds=rounds + 1)
    job = project.run()
    assert (job["fixRounds"], job["filesChanged"]) == (rounds + 1, paths), job
    assert all(teammate["isolated"] == bool(place) for teammate in job["teammates"])
    log = project.log(job["id"])
    starts = [datetime.fromisoformat(e["at"]) for e in log if e["message"].startswith("fix round")]
    return statistics.median((end - start).total_seconds() for start, end in pairwise(starts))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=2000)
    parser.add_argument("--rounds", type=int, default=7)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        sandbox = stack.enter_context(contextlib.closing(Sandbox(Path(folder, "home"))))
        project = ScriptedProject(sandbox)
        project.commit({f"src/{n // 50}/{n}.py": f"value = {n}\n" * 150 for n in range(args.files)})
        print(f"Median of {args.rounds} fix rounds, {args.files} files (limit 1 s)")
        for name, (writers, place) in TEAMS.items():
            print(f"{name}: {seconds_per_round(project, writers, place, args.rounds):.2f} s")


if __name__ == "__main__":
    main()
