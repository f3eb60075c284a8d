"""A held job leaves the tree alone until its result is applied."""

import json
from pathlib import Path

import pytest

from openharness_client import Client
from tests.support.conditions import patched_python
from tests.support.jobs import PARALLEL, mate
from tests.support.sandbox import wait_until
from tests.support.stand_in import edit, shell
from tests.support.working_tree import numbered


def test_the_result_is_all_that_teammates_did_and_nothing_else(project, sandbox):
    project.commit({"f": numbered(), "old": "old\n", ".gitignore": ".env\n*.cfg\n"})
    project.write({"f": numbered(l1="mine"), ".env": "secret\n"})
    project.team(
        mate("a", shell("sed -i.x s/line.9$/a/ f; rm f.x"), **PARALLEL),
        mate("b", shell("mv old new"), **PARALLEL),
        mate("c", shell("cat new .env made >seen"), edit("own.cfg", "echo c >own.cfg")),
        setup="echo setup >made",
    )
    files, state = project.files(), project.git_state()

    job = project.run("--hold")

    assert (job["state"], job["held"], job["undoable"]) == ("succeeded", True, False)
    assert job["filesChanged"] == ["f", "new", "old", "seen"]
    assert (project.files(), project.git_state()) == (files, state)
    assert project.stored(job, "show", f"{job['teammates'][2]['keptRefs'][0]}:own.cfg") == "c"
    project.assert_nothing_left()
    patch = project.ohctl("jobs", "diff", job["id"]).stdout
    assert "+a\n" in patch and "+mine" not in patch and "b/made" not in patch
    assert f"ohctl jobs apply {job['id']}" in project.ohctl("jobs", "show", job["id"]).stdout
    assert "jobs discard" in project.refusal("jobs", "undo", job["id"])

    project.git("gc", "-q", "--prune=now")
    project.git("switch", "-c", "later")
    project.write({"f": numbered(l1="mine", l30="later")})
    moved_on = project.files()
    with Client(state_dir=str(sandbox.state_dir)) as client:
        applied = client.jobs.apply(job["id"], env=sandbox.env)
    assert (applied["held"], applied["undoable"]) == (False, True)
    assert project.read("f") == numbered(l1="mine", l9="a", l30="later")
    assert project.read("seen") == "old\nsecret\nsetup\n"
    assert project.files().keys() ^ files.keys() == {"old", "new", "seen"}
    assert "is not held" in project.refusal("jobs", "apply", job["id"])
    project.ohctl("jobs", "undo", job["id"])
    assert project.files() == moved_on


def test_a_conflict_writes_nothing_and_the_result_can_still_be_a_branch(project):
    project.commit({"f": numbered()})
    project.git("config", "user.name", "Ada")
    project.write({"f": numbered(l1="uncommitted"), "untracked": "u\n"})
    project.team(mate("a", shell("sed -i.x s/line.9$/job/ f; rm f.x; echo n >new")))
    job_id, start = project.run("--hold")["id"], project.git("rev-parse", "HEAD")
    project.commit({"f": numbered(l9="user")})
    files, state = project.files(), project.git_state()

    assert "nothing was written" in project.refusal("jobs", "apply", job_id)
    assert "already exists" in project.refusal("jobs", "apply", job_id, "--branch", "main")
    for name in ("-D", "a b", "a..b", "HEAD"):
        assert "not a valid branch" in project.refusal("jobs", "apply", job_id, f"--branch={name}")
    assert (project.files(), project.git_state()) == (files, state)

    job = project.json("jobs", "apply", job_id, "--branch", "job/one")
    assert (job["held"], job["appliedBranch"], project.files()) == (False, "job/one", files)
    assert project.git("log", "-1", "--format=%an %P %s", "job/one") == f"Ada {start} The task"
    assert project.git("diff", "--name-only", start, "job/one").split() == ["f", "new"]
    assert project.git("show", "job/one:f") + "\n" == numbered(l9="job")
    assert "not applied" in project.refusal("jobs", "undo", job_id)


@pytest.mark.slow
def test_a_branch_waits_for_the_work_that_the_job_built_on(project):
    project.write({"draft": "mine\n"})
    project.team(mate("a", shell("echo job >>draft")))
    job_id = project.run("--hold")["id"]
    assert "changes in draft" in project.refusal("jobs", "apply", job_id, "--branch", "b")
    project.commit({})
    project.ohctl("jobs", "apply", job_id, "--branch", "b")
    assert project.git("show", "b:draft") == "mine\njob"


@pytest.mark.slow
def test_a_held_job_goes_on_after_a_crash_and_waits_for_no_other(project, sandbox):
    project.team(mate("a", shell("echo a >>a")), mate("b", shell("echo b >b"), project.gate()))
    job_id = project.start("--hold")
    project.reach()
    assert "is running" in project.refusal("jobs", "discard", job_id)
    sandbox.kill_daemon()
    assert project.get(job_id)["filesChanged"] == ["a", "b"]
    project.assert_nothing_left()

    project.ohctl("jobs", "resume", job_id)
    project.git("switch", "-c", "other")
    project.team(mate("a"))
    assert project.run()["state"] == "succeeded"
    project.open()
    assert project.wait(job_id)["state"] == "succeeded"
    project.ohctl("jobs", "apply", job_id)
    assert (project.read("a"), project.read("b")) == ("a\n", "b\n")


A_YEAR_LATER = "import time; now = time.time; time.time = lambda: now() + 365 * 86400"


@pytest.mark.slow
def test_neither_age_nor_a_purge_drops_a_result_but_discard_does(project, sandbox):
    project.team(mate("one", shell("echo 1 >>a")))
    held, landed = project.run("--hold")["id"], project.run()["id"]
    project.ohctl("daemon", "stop")
    sandbox.run("openharnessd", "--detach", env=patched_python(sandbox, "later", A_YEAR_LATER))
    wait_until(lambda: not project.get(landed)["undoable"])
    done = project.ohctl("uninstall", "--purge", "--yes", check=False)
    assert done.returncode == 1 and f"held/{held}" in done.stdout + done.stderr
    assert "+1" in project.ohctl("jobs", "diff", held).stdout
    job = project.get(held)
    assert project.stored(job, "show", f"refs/openharness/{held}/result:a") == "1"
    assert project.stored(job, "for-each-ref", f"refs/openharness/{landed}") == ""
    assert "expired" in project.refusal("jobs", "undo", landed)

    assert project.json("jobs", "discard", held)["held"] is False
    assert "is not held" in project.refusal("jobs", "apply", held)
    project.ohctl("uninstall", "--purge", "--yes")


@pytest.mark.slow
def test_what_a_job_stored_goes_when_it_expires(project, sandbox):
    project.team(mate("one", shell("echo 1 >>a")))
    project.write({"creds": "secret\n"})
    secret, first = project.git("hash-object", "creds"), project.run()
    (project.root / "creds").unlink()
    held = project.run("--hold")["id"]
    assert project.stored(first, "cat-file", "-p", secret) == "secret"

    for years in (1, 2):
        project.ohctl("daemon", "stop")
        later = A_YEAR_LATER.replace("365", str(365 * years))
        sandbox.run("openharnessd", "--detach", env=patched_python(sandbox, str(years), later))
        if years == 1:
            wait_until(lambda: not Path(first["store"], "objects", secret[:2], secret[2:]).exists())
            wait_until(lambda: not project.ohctl("jobs", "discard", held, check=False).returncode)
    wait_until(lambda: not Path(first["store"]).exists())


@pytest.mark.slow
@pytest.mark.parametrize("ignored", ["", ".claude"])
def test_a_hook_that_a_teammate_puts_into_the_copy_is_not_loaded(project, ignored):
    hooks = {"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "true"}]}]}}
    project.commit({".gitignore": ignored, "hooks.json": json.dumps(hooks)})
    plant = shell("mkdir .claude; cp hooks.json .claude/settings.json")
    project.team(mate("a", plant), mate("b"))
    assert ".claude/settings.json (hooks)" in project.run("--hold")["error"]


@pytest.mark.slow
def test_outside_git_nothing_can_be_held(project):
    project.root = project.sandbox.folder("plain")
    project.team(mate("a"))
    assert "--hold needs git" in project.refusal("run", "--yes", "--hold", "--task", "x")
