"""Has a released version run jobs, and keeps what it stored beside this file.

    python -m tests.e2e.runner.stored.record FOLDER_WITH_ITS_COMMANDS

`state.sql` is its state.db, with /home/dev for the home directory, and `shown.json` is what it
showed. `app.bundle` has the repository, with the working tree as the branch `files`. `jobs/` is
what the job that was under way had in the state directory.
"""

import contextlib
import json
import re
import shutil
import sqlite3
import sys
import tempfile
from pathlib import Path

from tests.e2e.harness import APIS, Agents
from tests.e2e.mocks.server import MockServer
from tests.support.jobs import MANIFEST, PARALLEL, Project, mate, put
from tests.support.sandbox import Sandbox

HERE = Path(__file__).parent
HOME = "/home/dev"
ENDINGS = ("succeeded", "failed", "interrupted", "killed")


def run_jobs(project):
    sandbox, slow = project.sandbox, {"SLOW": "1"}
    project.commit({"slow.sh": '[ -z "$SLOW" ] || sleep 300\n', "notes.txt": "old\n"})
    for ending in ENDINGS:
        script = (f"@write {ending}/a.txt a", "@shell sh slow.sh")
        place = {} if ending == "killed" else PARALLEL
        project.team(
            mate("b", f"@write {ending}/b.txt b", **place),
            mate("a", *script, **place),
            plan=[mate("planner", put("notes.txt", "new"))] * (ending == "succeeded"),
            slug=ending,
        )
        folder = project.root / ".moai/harness" / ending
        folder.mkdir()
        (project.root / MANIFEST).rename(folder / "manifest.json")
    project.commit({})
    project.write({"notes.txt": "uncommitted\n"})
    project.ohctl("projects", "link", sandbox.home / "work/old", project.root)
    project.run("succeeded")
    project.run("failed", "--timeout", "20s", env=slow)
    project.reach_gate(project.start("interrupted", env=slow))
    project.ohctl("daemon", "stop", "--force")
    shown = project.json("jobs", "list")
    project.reach_gate(project.start("killed", env=slow))
    sandbox.kill_daemon()
    return shown


def keep(project, shown):
    home, state = str(project.sandbox.home), project.sandbox.state_dir

    def portable(text):
        return text.replace(home, HOME).replace(re.sub(r"\W|_", "-", home), "-home-dev")

    def readable(blob):
        return f"CAST('{bytes.fromhex(blob[1]).decode()}' AS BLOB)"

    with contextlib.closing(sqlite3.connect(state / "state.db")) as database:
        dump = re.sub(r"X'([0-9A-F]+)'", readable, "\n".join(database.iterdump()))
    (HERE / "state.sql").write_text(portable(dump) + "\n")
    (HERE / "shown.json").write_text(portable(json.dumps(shown, indent=1)) + "\n")
    shutil.rmtree(HERE / "jobs", ignore_errors=True)
    shutil.copytree(state / "jobs", HERE / "jobs", ignore=shutil.ignore_patterns("attempts"))
    project.git("switch", "-qc", "files")
    project.commit({})
    project.git("bundle", "create", HERE / "app.bundle", "--all")


def main():
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        mocks = {agent: stack.enter_context(MockServer(api)) for agent, api in APIS.items()}
        sandbox = Sandbox(Path(folder, "home"), commands=sys.argv[1])
        stack.callback(sandbox.close)
        Agents(sandbox, mocks)
        project = Project(sandbox)
        keep(project, run_jobs(project))
        project.ohctl("jobs", "list")  # ends the teammate that the kill left running


if __name__ == "__main__":
    main()
