"""A wave of four against one teammate, and session queries while the wave waits on the model.

Run it from the top of the repository: python -m tests.bench.runner
"""

import argparse
import contextlib
import statistics
import tempfile
import time
from pathlib import Path

from openharness_client.wire.connection import open_socket
from tests.e2e.harness import APIS, Agents
from tests.e2e.mocks.server import MockServer
from tests.support.jobs import PARALLEL, Project, mate
from tests.support.sandbox import Sandbox, wait_until

SECONDS, QUERIES = 10, 300


def timed_job(project, size, meanwhile=lambda job_id: None):
    script = f"@write {{}}.txt done\n@sleep {SECONDS}\n@say Done"
    names = [f"mate-{number}" for number in range(size)]
    project.team(*(mate(name, script.format(name), **PARALLEL) for name in names), checks=["true"])
    began = time.perf_counter()
    job_id = project.start()
    result = meanwhile(job_id)
    job = project.wait(job_id)
    seconds = time.perf_counter() - began
    assert job["verified"] and len(job["filesChanged"]) == size, job
    assert all(teammate["isolated"] == (size > 1) for teammate in job["teammates"])
    project.ohctl("jobs", "undo", job_id)
    return seconds, result


def query_milliseconds(project):
    times = []
    with contextlib.closing(open_socket(str(project.sandbox.state_dir))) as connection:
        for _ in range(QUERIES):
            began = time.perf_counter()
            assert connection.request("sessions.list", {"project": str(project.root), "limit": 5})
            times.append(1000 * (time.perf_counter() - began))
            time.sleep(0.005)
    return statistics.median(times)


def measure(project, files, rounds):
    def query_while_waiting(job_id):
        def all_wait():
            time.sleep(0.5)
            return sum("uses Write" in entry["message"] for entry in project.log(job_id)) == 4

        wait_until(all_wait)
        return query_milliseconds(project)

    project.commit({f"src/{n // 50}/{n}.py": f"value = {n}\n" * 150 for n in range(files)})
    timed_job(project, 1)  # starts the daemon and warms the caches
    samples = []
    for _ in range(rounds):
        one, _ = timed_job(project, 1)
        four, busy = timed_job(project, 4, query_while_waiting)
        time.sleep(3)  # the worktrees' files are deleted in the background
        samples.append((one, four, query_milliseconds(project), busy))
    one, four, idle, busy = map(statistics.median, zip(*samples, strict=True))
    print(f"Median of {rounds} rounds, {files} files, Claude Code against its mock")
    print(f"one teammate {one:.2f} s, four {four:.2f} s: {four / one:.2f} times (limit 1.3)")
    print(f"query idle {idle:.2f} ms, in a wave {busy:.2f} ms: {busy / idle:.2f} times (limit 2)")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--files", type=int, default=2000)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        mocks = {agent: stack.enter_context(MockServer(api)) for agent, api in APIS.items()}
        sandbox = stack.enter_context(contextlib.closing(Sandbox(Path(folder, "home"))))
        Agents(sandbox, mocks)
        measure(Project(sandbox), args.files, args.rounds)


if __name__ == "__main__":
    main()
