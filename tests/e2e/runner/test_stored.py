"""What version 0.1.0 stored still shows, resumes and undoes. `stored/record.py` made it."""

import contextlib
import json
import shutil
import sqlite3

import pytest

from tests.e2e.runner.stored.record import HERE, HOME
from tests.support.jobs import Project, states


@pytest.fixture
def project(sandbox, agents):
    project = Project(sandbox, sandbox.folder("app"))
    project.git("init", "-q", "-b", "files")
    project.git("fetch", "-q", "--update-head-ok", HERE / "app.bundle", "refs/*:refs/*")
    project.git("reset", "-q", "--hard")
    project.git("symbolic-ref", "HEAD", "refs/heads/main")
    project.git("reset", "-q")
    sandbox.state_dir.mkdir(0o700, parents=True)
    shutil.copytree(HERE / "jobs", sandbox.state_dir / "jobs")
    for folder in sandbox.state_dir.glob("jobs/*/ignored"):
        (folder / "files").mkdir(exist_ok=True)  # git keeps no empty folder
    with contextlib.closing(sqlite3.connect(sandbox.state_dir / "state.db")) as database:
        database.executescript(read("state.sql", sandbox))
        database.executescript(  # or they would have expired by now
            "UPDATE jobs SET expires_at = 1e10, record = json_set(record, '$.expires_at', 1e10)"
        )
    return project


def read(name, sandbox):
    return (HERE / name).read_text().replace(HOME, str(sandbox.home))


def holds(new, old):
    """Whether every field of old is in new, with its value."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


def test_stored_jobs_show_resume_and_undo(project, sandbox):
    killed, *ended = project.json("jobs", "list")
    interrupted, failed, succeeded = ended
    assert holds(ended, json.loads(read("shown.json", sandbox)))
    assert killed["state"] == "interrupted"
    assert states(killed) == {"b": "succeeded", "a": "interrupted"}
    assert "timed out after 20 s" in project.ohctl("jobs", "show", failed["id"]).stdout
    assert "job succeeded" in project.ohctl("jobs", "logs", succeeded["id"]).stdout
    assert "-uncommitted\n+new\n" in project.ohctl("jobs", "diff", succeeded["id"]).stdout
    link = sandbox.call("projects.unlink", old=sandbox.home / "work/old")
    assert link["new"] == str(project.root)

    for job in (killed, interrupted, failed):
        launches = [1 + (state != "succeeded") for state in states(job).values()]
        job = project.resume(job["id"], "--timeout", "5m")  # with no --yes: the approval holds
        assert job["state"] == "succeeded", job
        assert [teammate["attempts"] for teammate in job["teammates"]] == launches
        assert project.read(f"{job['team']}/a.txt") == "a\n"

    for job in (killed, *ended):
        project.ohctl("jobs", "undo", job["id"])
    # The killed teammate's file was written anew from the bundle, and so counts as the user's.
    assert project.git("status", "--short", "-uall") == "M notes.txt\n?? killed/a.txt"
    assert project.read("notes.txt") == "uncommitted\n"
    project.assert_nothing_left()
