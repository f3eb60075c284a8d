"""Whatever happens to the tree during a job, the user's work stays, or its ref is named."""

import re
import shutil

import pytest

from tests.support.jobs import PARALLEL, mate
from tests.support.stand_in import ScriptedProject, edit, shell
from tests.support.working_tree import numbered


def test_undo_brings_back_what_a_command_moved_into_an_edited_file(project):
    project.commit({name: f"{name}\n" for name in ("f", "g", "clean", "part", "sum", "unrelated")})
    project.write({"f": "f\nmine\n", "g": "g\nmine too\n", "part": "part\ntyped\n"})
    project.team(
        mate(
            "one",
            shell("mv f h; mv g i; mv clean j; cat part >>sum; echo part >part; rm unrelated"),
            edit("h", "echo more >>h"),
            edit("i", "echo all new >i"),
            edit("j", "echo more >>j"),
            edit("sum", "echo more >>sum"),
        )
    )
    files = project.files()
    undo = project.json("jobs", "undo", project.run()["id"])["undo"]
    del files["unrelated"]
    assert (project.files(), undo["left"]) == (files, ["unrelated"])


@pytest.mark.parametrize("isolated", [False, True])
def test_an_uncommitted_edit_that_a_command_discards_is_named(project, isolated):
    project.commit({"a.txt": "old\n", "b.txt": "old\n"})
    project.write({"a.txt": "old\nmine\n", "b.txt": "old\nmine as well\n"})
    discard = shell(f"cd {project.root}; echo more >>b.txt; git -C . checkout -- a.txt")
    project.team(mate("one", discard, **PARALLEL), *[mate("two", **PARALLEL)] * isolated)
    [warning] = project.run()["warnings"]
    assert warning.startswith("uncommitted changes in a.txt were discarded")
    assert project.git("show", f"{warning.split()[-1]}:a.txt") == "old\nmine"


@pytest.mark.parametrize("flags", [[], ["--hold"]])
def test_the_tree_before_an_edit_that_undo_cannot_see_is_named(project, flags):
    project.write({"f.txt": "uncommitted\n"})
    stray = edit(project.root / "f.txt", f"echo lost >{project.root}/f.txt")
    project.team(mate("a", stray, **PARALLEL), *[] if flags else [mate("b", **PARALLEL)])
    warning = project.run(*flags)["warnings"][0]
    assert warning.startswith("a left its worktree and edited f.txt")
    assert project.git("show", f"{warning.split()[-1]}:f.txt") == "uncommitted"


@pytest.mark.parametrize("detach", [[], ["--detach"]])
def test_a_switch_stops_the_job_and_undo_never_mixes_the_branches(project, detach):
    project.team(mate("one", project.gate(), edit("f", "echo mate >>f")))
    project.commit({"f": numbered(), "g": "main\n"})
    project.git("switch", "-c", "other")
    project.commit({"f": numbered(l5="other"), "g": "other\n", "h": "other\n"})
    others = project.files()
    project.git("switch", *detach, "main")
    job_id = project.start()
    project.reach()
    project.git("switch", *detach, "other")
    project.open()

    job = project.wait(job_id)
    assert job["state"] == "failed"
    assert re.search(r"began on (main|a detached HEAD at \w+), and now", job["error"])
    assert (job["filesChanged"], job["otherChanges"]) == (["f"], [])
    assert "switch back" in project.refusal("jobs", "undo", job_id, "--all")
    project.ohctl("jobs", "undo", job_id, "--all", "--this-branch")
    assert project.files() == others


def test_a_result_waits_where_a_detached_head_has_moved(project):
    project.commit({"f": "2\n"})
    project.git("switch", "--detach")
    project.team(mate("a", shell("echo a >a"), project.gate(), **PARALLEL), mate("b", **PARALLEL))
    job_id = project.start()
    project.reach()
    project.git("switch", "--detach", "HEAD^")
    project.open()
    assert project.git("rev-parse", "--short=12", "HEAD") in project.wait(job_id)["error"]
    assert not (project.root / "a").exists()
    assert project.resume(job_id, "--this-branch")["filesChanged"] == ["a"]


@pytest.mark.parametrize("isolated", [False, True])
def test_a_job_follows_a_project_that_is_moved(project, sandbox, isolated):
    project.team(
        mate("one", edit("a", "echo a >a"), project.gate(), **PARALLEL),
        *[mate("two", **PARALLEL)] * isolated,
        sync=[mate("last", edit("z", "echo z >z"))],
    )
    files, job_id = project.files(), project.start()
    project.reach()
    project.root = project.root.rename(project.root.with_name("moved"))
    project.open()

    assert f"moved to {project.root}" in project.wait(job_id)["error"]
    project.assert_nothing_left()
    assert [job["id"] for job in project.json("jobs", "list")] == [job_id]
    job = project.resume(job_id, "--yes")
    assert (job["filesChanged"], job["teammates"][0]["attempts"]) == (["a", "z"], 1)

    project.root = project.root.rename(project.root.with_name("again"))
    assert "if you moved it" in sandbox.ohctl("jobs", "undo", job_id, check=False).stderr
    project.ohctl("jobs", "undo", job_id)
    assert project.files() == files


def test_a_project_that_went_to_another_disk_is_found_from_there(project, sandbox):
    project.team(mate("one", shell("echo a >a"), project.gate(), **PARALLEL), mate("b", **PARALLEL))
    job_id = project.start("--max-parallel", "1")
    project.reach()
    moved = ScriptedProject(sandbox, shutil.copytree(project.root, sandbox.home / "disk"))
    shutil.rmtree(project.root)
    project.open()
    kept = project.wait(job_id)["teammates"][0]["keptPath"]
    assert sandbox.run("cat", f"{kept}/a").stdout == "a\n"
    assert moved.resume(job_id, "--yes")["filesChanged"] == ["a"]
    moved.assert_nothing_left()


def test_a_copied_branch_names_the_old_commit_and_a_renamed_one_keeps_its_log(project):
    for name in ("keep", "topic/one", "two"):
        project.git("branch", name)
    old, log = project.git("rev-parse", "keep"), project.git("reflog", "topic/one")
    project.commit({"f": "f\n"})
    commands = "git branch -C main keep; git branch -m topic/one x; git branch -M two keep"
    project.team(mate("one", shell(commands)))
    warnings = project.run()["warnings"]
    assert project.git("rev-parse", "keep") == old or f"keep (it was at {old[:12]})" in warnings[0]
    assert project.git("reflog", "topic/one") == log
    assert project.git("reflog", "two")
