"""What earlier versions stored still shows, resumes, applies and undoes.

`stored/record.py` had those versions write it.
"""

import contextlib
import json
import sqlite3
import tarfile

import pytest

from tests.e2e.runner.stored.record import HERE, HOME
from tests.support.jobs import Project, states
from tests.support.sandbox import wait_until


def install(sandbox, version):
    project, folder = Project(sandbox, sandbox.folder("app")), HERE / version
    project.git("init", "-q", "-b", "files")
    project.git("fetch", "-q", "--update-head-ok", folder / "app.bundle", "refs/*:refs/*")
    project.git("reset", "-q", "--hard")
    project.git("symbolic-ref", "HEAD", "refs/heads/main")
    project.git("reset", "-q")
    sandbox.state_dir.mkdir(0o700, parents=True, exist_ok=True)
    with tarfile.open(folder / "jobs.tar.xz") as archive:
        archive.extraction_filter = lambda member, _: member
        archive.extractall(sandbox.state_dir)
    with contextlib.closing(sqlite3.connect(sandbox.state_dir / "state.db")) as database:
        database.executescript(read(folder / "state.sql", sandbox))
        database.executescript(  # They would have expired by now.
            "UPDATE jobs SET expires_at = 1e10, record = json_set(record, '$.expires_at', 1e10)"
        )
    return project


def read(path, sandbox):
    return path.read_text().replace(HOME, str(sandbox.home))


def by_team(project):
    return {job["team"]: job for job in project.json("jobs", "list")}


def holds(new, old):
    """Whether every field of old is in new, with its value."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


@pytest.mark.parametrize("version", ["0.1.0", "0.2.1"])
def test_stored_jobs_show_resume_and_undo(sandbox, agents, version):
    project = install(sandbox, version)
    refs = project.git("for-each-ref", "--format=%(refname)", "refs/openharness").split()
    sandbox.start_daemon()
    wait_until(lambda: not project.git("for-each-ref", "refs/openharness"))  # Nobody has asked.
    project.git("gc", "-q", "--prune=now")

    jobs = by_team(project)
    for shown in json.loads(read(HERE / version / "shown.json", sandbox)):
        # The list now has what commands changed too.
        shown["filesChanged"] = sorted(shown["filesChanged"] + shown["otherChanges"])
        assert holds(jobs[shown["team"]], shown)
    succeeded, failed, killed = (jobs[team] for team in ("succeeded", "failed", "killed"))
    assert set(refs) <= set(project.stored(failed, "for-each-ref", "--format=%(refname)").split())
    assert (
        project.stored(failed, "show", f"{failed['teammates'][1]['keptRefs'][0]}:failed/a.txt")
        == "a"
    )
    assert killed["state"] == "interrupted"
    assert states(killed) == {"b": "succeeded", "a": "interrupted"}
    assert "timed out after 20 s" in project.ohctl("jobs", "show", failed["id"]).stdout
    assert "job succeeded" in project.ohctl("jobs", "logs", succeeded["id"]).stdout
    assert "-uncommitted\n+new\n" in project.ohctl("jobs", "diff", succeeded["id"]).stdout
    assert "+b" in project.ohctl("jobs", "diff", succeeded["id"], "--teammate", "b").stdout
    link = sandbox.call("projects.unlink", old=sandbox.home / "work/old")
    assert link["new"] == str(project.root)

    unfinished = [jobs[team] for team in ("killed", "interrupted", "failed")]
    for job in unfinished:
        launches = [1 + (state != "succeeded") for state in states(job).values()]
        job = project.resume(job["id"], "--timeout", "5m")  # The approval still holds.
        assert job["state"] == "succeeded", job
        assert [teammate["attempts"] for teammate in job["teammates"]] == launches
        assert project.read(f"{job['team']}/a.txt") == "a\n"

    for job in (*unfinished, succeeded):
        project.ohctl("jobs", "undo", job["id"])
        assert not (project.root / job["team"]).exists()
    assert project.read("notes.txt") == "uncommitted\n"
    assert (project.root / "crlf.txt").read_bytes() == b"1\r\n2\r\n"
    project.assert_nothing_left()


def test_stored_held_jobs_are_applied_and_undone(sandbox, agents):
    project = install(sandbox, "0.2.1")
    jobs = by_team(project)
    held, killed = jobs["held"]["id"], jobs["held-killed"]["id"]
    assert "+++ b/held/a.txt" in project.ohctl("jobs", "diff", held).stdout
    assert project.json("jobs", "apply", held)["filesChanged"] == ["held/a.txt", "held/b.txt"]

    job = project.resume(killed)
    assert (job["state"], job["held"]) == ("succeeded", True)
    assert [teammate["attempts"] for teammate in job["teammates"]] == [1, 2]
    project.ohctl("jobs", "apply", killed, "--branch", "b")
    files = project.git("diff", "--name-only", "main", "b").split()
    assert files == ["held-killed/a.txt", "held-killed/b.txt"]

    for team in ("held", "applied"):
        project.ohctl("jobs", "undo", jobs[team]["id"])
        assert not (project.root / team).exists()
    undo = project.json("jobs", "undo", jobs["undone"]["id"], "--all")["undo"]
    assert undo["reverted"] == ["by-shell.txt"]


def test_a_stored_job_shows_while_its_project_is_away_and_is_found_again(sandbox):
    project = install(sandbox, "0.2.1")
    project.root = project.root.rename(project.root.with_name("moved"))
    jobs = {job["team"]: job for job in sandbox.json("jobs", "list", "--all")}
    job_id = jobs["held"]["id"]
    assert jobs["held"]["filesChanged"] == ["held/a.txt", "held/b.txt"]
    assert "if you moved it" in sandbox.ohctl("jobs", "diff", job_id, check=False).stderr
    project.ohctl("jobs", "apply", job_id)
    assert project.read("held/a.txt") == "a\n"
