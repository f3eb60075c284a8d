"""The Runner's own time: for a whole job, for ignored files, for a fix round and while waiting.

Run it from the top of the repository: python -m tests.bench.jobs

The teammates are a shell script and the check is `true` or `false`, so all the time counts as the
Runner's.
"""

import argparse
import contextlib
import os
import statistics
import subprocess
import tempfile
import time
from datetime import datetime
from itertools import pairwise
from pathlib import Path

import psutil

from tests.support.jobs import PARALLEL, mate
from tests.support.sandbox import Sandbox, wait_until
from tests.support.stand_in import ScriptedProject, at_a_limit, edit

TASK = f"Go\n{edit('src/0/0.py', 'echo 1 >> src/0/0.py')}"
TEAMS = {"one writer": (1, {}), "two writers who began in worktrees": (2, PARALLEL)}


def writers(count, place):
    paths = [f"src/0/{number}.py" for number in range(count)]
    return [mate(f"w{n}", edit(at, f"echo 1 >> {at}"), **place) for n, at in enumerate(paths)]


def timed(work):
    os.sync()
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def seconds_per_job(project, *flags):
    """The whole command, from its start until the result has landed."""
    seconds = timed(lambda: project.ohctl("run", "--yes", "--wait", "--task", TASK, *flags))
    [job] = project.json("jobs", "list", "--limit", "1")
    assert job["verified"] and job["filesChanged"] and not job["held"], job
    wait_until(lambda: not list(project.sandbox.state_dir.glob("trash/*")))
    return seconds


def seconds_per_round(project, count, place, rounds):
    """From the start of one round to the start of the next: the teammates, then the checks."""
    project.team(*writers(count, place), checks=["false"], fix_rounds=rounds + 1)
    job = project.run()
    assert (job["fixRounds"], len(job["filesChanged"])) == (rounds + 1, count), job
    log = project.log(job["id"])
    starts = [datetime.fromisoformat(e["at"]) for e in log if e["message"].startswith("fix round")]
    return statistics.median((end - start).total_seconds() for start, end in pairwise(starts))


def share_of_a_core_while_waiting(project, seconds=60):
    at_a_limit(project, 3600)
    job_id = project.start("--on-limit", "wait")
    wait_until(lambda: project.get(job_id)["waitsUntil"])
    time.sleep(15)  # A daemon that falls idle releases its memory once.
    daemon = psutil.Process(project.sandbox.daemon_pid())
    before = sum(daemon.cpu_times()[:2])
    time.sleep(seconds)
    return (sum(daemon.cpu_times()[:2]) - before) / seconds


def with_ignored_files(project, count, rounds):
    """Return the times of a job, and of `cp -a` for its ignored files, taken in turns."""
    sizes = (200, 900, 2_500, 14_000)
    project.write(
        {f"node_modules/p{n // 40}/lib{n % 4}/{n}.js": "x" * sizes[n % 4] for n in range(count)}
    )
    copy, samples = project.sandbox.home / "copied", []
    for _ in range(rounds):
        plain = timed(lambda: subprocess.run(["cp", "-a", project.root / "node_modules", copy]))
        subprocess.run(["rm", "-rf", copy], check=True)
        samples.append((seconds_per_job(project), plain))
    return map(statistics.median, zip(*samples, strict=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=2000)
    parser.add_argument("--ignored", type=int, default=30_000)
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        sandbox = stack.enter_context(contextlib.closing(Sandbox(Path(folder, "home"))))
        project = ScriptedProject(sandbox)
        sources = {f"src/{n // 50}/{n}.py": f"value = {n}\n" * 150 for n in range(args.files)}
        project.commit(sources | {".gitignore": "node_modules/\n"})
        project.team(*writers(1, {}), checks=["true"])
        project.json("jobs", "list")  # The daemon starts.
        print(f"Medians of {args.rounds}, {args.files} files")
        print(f"the repository's first job: {seconds_per_job(project):.2f} s (limit 2 s)")
        job = statistics.median(seconds_per_job(project) for _ in range(args.rounds))
        print(f"a later job: {job:.2f} s (limit 2 s)")
        flags = ("--agent", "claude", "--check", "true")
        alone = statistics.median(seconds_per_job(project, *flags) for _ in range(args.rounds))
        print(f"a job for one agent: {alone:.2f} s (limit 2 s)")
        for name, (count, place) in TEAMS.items():
            seconds = seconds_per_round(project, count, place, args.rounds)
            print(f"a fix round for {name}: {seconds:.2f} s (limit 1 s)")
        project.team(*writers(1, {}), checks=["true"])
        larger, plain = with_ignored_files(project, args.ignored, args.rounds)
        print(
            f"{args.ignored} ignored files add {larger - job:.2f} s, cp -a takes {plain:.2f} s: "
            f"{(larger - job) / plain:.2f} times (limit 1.5)"
        )
        print(f"while a job waits: {share_of_a_core_while_waiting(project):.2%} of a core")


if __name__ == "__main__":
    main()
