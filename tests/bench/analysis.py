"""How fast `ohctl harness analyze` is on 20,000 files.

.venv/bin/python -m tests.bench.analysis
"""

import random
import statistics
import sys
import tempfile
import threading

from tests.bench.measure import Table, command, medians, peak_megabytes, seconds
from tests.support.projects import GO_SERVICE, REACT_APP, under
from tests.support.sandbox import Sandbox
from tests.support.working_tree import write

FILES = 20_000
FILES_PER_FOLDER = 20
ROUNDS = 7
BASELINE = 'cd "$0" && git ls-files -z | xargs -0 cat | wc -l'
KINDS = [
    ("api/internal", "go", 'package p\n\nimport (\n\t"fmt"\n\t"net/http"\n)\n'),
    ("web/src", "tsx", 'import React from "react";\nimport { x } from "./x";\n'),
    ("tools", "py", "import os\nfrom sqlalchemy import select\n"),
]


def make_project(box):
    """Source files of 10 to 300 lines, in three languages."""
    project, chance = box.repo("large"), random.Random(1)
    write(project, under("api", GO_SERVICE) | under("web", REACT_APP))
    for number in range(FILES):
        folder = number // FILES_PER_FOLDER
        top, extension, header = KINDS[folder % len(KINDS)]
        body = "    total = compute(total, items[index])\n" * chance.randint(10, 300)
        write(project, {f"{top}/g{folder % 30}/p{folder}/f{number}.{extension}": header + body})
    box.git(project, "add", ".")
    return project


def latencies_during(box, action):
    samples, worker = [], threading.Thread(target=action)
    worker.start()
    while worker.is_alive():
        samples.append(seconds(lambda: box.call("sessions.list")))
        worker.join(0.02)
    return samples


def main():
    with tempfile.TemporaryDirectory() as home:
        box, table = Sandbox(home), Table()
        try:
            project = make_project(box)
            assert (
                box.json("harness", "analyze", cwd=project)["analysis_result"]["scale"]["files"]
                > FILES
            )
            analyze = command(box, "ohctl", "harness", "analyze", "--project", project)
            times = medians(
                ROUNDS, ours=analyze, theirs=command(box, "sh", "-c", BASELINE, project)
            )
            table.ratio(f"Analyze {FILES:,} files", times["ours"], "`cat`", times["theirs"], 5)
            table.figure(
                "Daemon and worker, at most", peak_megabytes(box.daemon_pid, analyze), 150, "MB"
            )
            samples = latencies_during(box, analyze)
            table.figure("Session query meanwhile, median", statistics.median(samples), None, "s")
            table.figure("Session query meanwhile, slowest", max(samples), None, "s")
        finally:
            box.close()
    return table.missed


if __name__ == "__main__":
    sys.exit(main())
