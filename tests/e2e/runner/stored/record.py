"""Has a released version run jobs, and keeps what it stored in a folder beside this file.

    python -m tests.e2e.runner.stored.record FOLDER_WITH_ITS_COMMANDS

`state.sql` is its state.db, with /home/dev for the home directory, and `shown.json` is what it
showed. `app.bundle` has the repository, with the working tree as the branch `files`. `jobs.tar.xz`
is what the jobs that were under way had in the state directory.
"""

import contextlib
import json
import re
import sqlite3
import sys
import tarfile
import tempfile
from pathlib import Path

from tests.e2e.harness import APIS, Agents
from tests.e2e.mocks.server import MockServer
from tests.support.jobs import MANIFEST, PARALLEL, Project, mate, put, states
from tests.support.sandbox import Sandbox, wait_until

HERE = Path(__file__).parent
HOME = "/home/dev"
ENDINGS = ("succeeded", "failed", "interrupted", "killed")
HELD = ("held", "held-killed", "applied", "undone")  # Version 0.1.0 could not hold a job.
PLANS = {
    "succeeded": [put("notes.txt", "new"), put("crlf.txt", "1\n2\n3")],
    "undone": ["@shell sh -c 'echo shell >by-shell.txt'"],
}


def run_jobs(project, can_hold):
    sandbox, slow = project.sandbox, {"SLOW": "1"}
    project.commit({"slow.sh": '[ -z "$SLOW" ] || sleep 300\n', "notes.txt": "old\n"})
    project.commit({".gitattributes": "*.txt text=auto\n", "crlf.txt": b"1\r\n2\r\n"})
    for ending in ENDINGS + HELD * can_hold:
        script = (f"@write {ending}/a.txt a", "@shell sh slow.sh")
        place = {} if ending == "killed" else PARALLEL
        project.team(
            mate("b", f"@write {ending}/b.txt b", **place),
            mate("a", *script, **place),
            plan=[mate("planner", *PLANS[ending])] if ending in PLANS else [],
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
    if can_hold:
        project.run("held", "--hold", "--check", "true")
        project.ohctl("jobs", "apply", project.run("applied", "--hold")["id"])
        project.ohctl("jobs", "undo", project.run("undone")["id"])
    project.reach_gate(project.start("interrupted", env=slow))
    project.ohctl("daemon", "stop", "--force")
    shown = project.json("jobs", "list")
    project.reach_gate(project.start("killed", env=slow))
    if can_hold:
        job_id = project.start("held-killed", "--hold", env=slow)
        project.reach_gate(job_id)
        wait_until(lambda: states(project.get(job_id))["b"] == "succeeded")
    sandbox.kill_daemon()
    return shown


def without_paths(file):
    names = Path(file.name).parts
    return None if ".git" in names or "attempts" in names else file


def keep(project, shown, folder):
    home, state = str(project.sandbox.home), project.sandbox.state_dir

    def portable(text):
        return text.replace(home, HOME).replace(re.sub(r"\W|_", "-", home), "-home-dev")

    def readable(blob):
        return f"CAST('{bytes.fromhex(blob[1]).decode()}' AS BLOB)"

    with contextlib.closing(sqlite3.connect(state / "state.db")) as database:
        dump = re.sub(r"X'([0-9A-F]+)'", readable, "\n".join(database.iterdump()))
    (folder / "state.sql").write_text(portable(dump) + "\n")
    (folder / "shown.json").write_text(portable(json.dumps(shown, indent=1)) + "\n")
    # The same files lie in every worktree, so they go into one archive.
    with tarfile.open(folder / "jobs.tar.xz", "w:xz") as archive:
        archive.add(state / "jobs", "jobs", filter=without_paths)
    project.git("switch", "-qc", "files")
    project.commit({})
    project.git("bundle", "create", folder / "app.bundle", "--all")


def main():
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        mocks = {agent: stack.enter_context(MockServer(api)) for agent, api in APIS.items()}
        sandbox = Sandbox(Path(folder, "home"), commands=sys.argv[1])
        stack.callback(sandbox.close)
        Agents(sandbox, mocks)
        project = Project(sandbox)
        version = sandbox.ohctl("--version").stdout.split()[-1]
        (HERE / version).mkdir(exist_ok=True)
        keep(project, run_jobs(project, version != "0.1.0"), HERE / version)
        project.ohctl("jobs", "list")  # ends the teammates that the kill left running


if __name__ == "__main__":
    main()
