"""Conflicts, holds and undo."""

import pytest

from tests.support.jobs import PARALLEL, by_name, mate, put, states
from tests.support.working_tree import numbered


@pytest.fixture
def rivals(project):
    project.commit({"f.txt": numbered()})
    project.team(
        mate("first", put("f.txt", numbered(l5="first")), **PARALLEL),
        mate("second", put("f.txt", numbered(l5="second")), "@write extra.txt x", **PARALLEL),
        mate("last"),
    )
    return project


def test_a_conflict_is_retried_on_the_tree_as_it_stands(rivals, agents):
    job = rivals.run()
    assert job["state"] == "succeeded"
    assert [t["attempts"] for t in job["teammates"]] == [1, 2, 1]
    assert rivals.read("f.txt") == numbered(l5="second")
    assert any(
        "clashed with other changes in f.txt" in str(r) for r in agents.requests("claude-code")
    )


def test_a_conflict_can_stop_the_job(rivals):
    job = rivals.run("--on-conflict", "stop")

    assert job["state"] == "conflict"
    assert states(job) == {"first": "succeeded", "second": "conflict", "last": "skipped"}
    assert rivals.read("f.txt") == numbered(l5="first")
    assert not (rivals.root / "extra.txt").exists()
    [ref] = by_name(job)["second"]["keptRefs"]
    assert "f.txt" in job["error"] and ref in job["error"]
    assert rivals.git("show", f"{ref}:extra.txt") == "x"
    assert "+second" in rivals.ohctl("jobs", "diff", job["id"], "--teammate", "second").stdout
    rivals.assert_nothing_left()

    rivals.write({"f.txt": numbered()})  # the user settles it, so nobody has to run again
    job = rivals.resume(job["id"])
    assert [t["attempts"] for t in job["teammates"]] == [1, 1, 1]
    assert (job["state"], rivals.read("f.txt")) == ("succeeded", numbered(l5="second"))


def test_a_second_conflict_ends_the_job(project):
    project.commit({"f.txt": "start\n"})
    project.write({"clash.sh": f"echo user $$ >{project.root}/f.txt; echo mate >f.txt\n"})
    project.team(mate("one", "@shell sh clash.sh", **PARALLEL), mate("two", **PARALLEL))
    job = project.run()
    assert (job["state"], job["teammates"][0]["attempts"]) == ("conflict", 2)
    assert project.read("f.txt").startswith("user ") and project.read("f.txt").count("\n") == 1
    assert len(job["teammates"][0]["keptRefs"]) == 2


def test_a_branch_switch_holds_the_result(project):
    project.team(mate("one", "@write a.txt x", project.gate(), **PARALLEL), mate("two", **PARALLEL))
    job_id = project.start()
    project.reach_gate(job_id)
    project.git("switch", "-c", "other")
    project.open()

    job = project.wait(job_id)
    assert job["state"] == "failed"
    assert "began on main, and now other" in job["error"]
    assert project.resume(job_id)["state"] == "failed"
    assert not (project.root / "a.txt").exists()

    job = project.resume(job_id, "--this-branch")
    assert (job["state"], job["teammates"][0]["attempts"]) == ("succeeded", 1)
    assert project.read("a.txt") == "x\n"


def test_work_in_a_submodule_is_kept_and_reported(project, sandbox):
    library = sandbox.repo("library")
    project.git("-c", "protocol.file.allow=always", "submodule", "add", str(library), "lib")
    project.write({"lib/README.md": "dirty\n", "make.sh": "echo work >lib/new.txt\n"})
    project.team(mate("one", "@shell sh make.sh", **PARALLEL), mate("two", **PARALLEL))
    files = project.files()
    job = project.run()
    assert states(job) == {"one": "failed", "two": "succeeded"}
    assert "submodule lib" in job["error"]
    assert project.git("show", f"{job['teammates'][0]['keptRefs'][0]}:lib/new.txt") == "work"
    assert project.files() == files


def test_setup_can_fill_a_submodule(project, sandbox):
    local = ("-c", "protocol.file.allow=always")
    project.git(*local, "submodule", "add", str(sandbox.repo("library")), "lib")
    project.write({"make.sh": "cp lib/README.md copied\n"})
    wave = mate("one", "@shell sh make.sh", **PARALLEL), mate("two", **PARALLEL)
    project.team(*wave, setup=f"git {' '.join(local)} submodule update --init")
    job = project.run()
    assert (job["error"], job["warnings"], job["filesChanged"]) == (None, [], ["copied"])
    project.assert_nothing_left()


def test_undo_reverts_only_what_a_teammate_in_place_edited(project):
    project.commit({"f.txt": numbered(), "mine.txt": "old\n"})
    project.team(
        mate("one", put("f.txt", numbered(l5="mate")), "@write new/n.txt n", project.gate())
    )
    job_id = project.start()
    project.reach_gate(job_id)
    project.write({"mine.txt": "typed meanwhile\n"})
    assert "cannot be undone: its state is running" in project.refusal("jobs", "undo", job_id)
    project.open()
    assert project.wait(job_id)["filesChanged"] == ["f.txt", "new/n.txt"]
    project.commit({"f.txt": numbered(l5="mate", l30="later")})

    undo = project.json("jobs", "undo", job_id)["undo"]

    assert (undo["reverted"], undo["left"]) == (["f.txt", "new/n.txt"], ["mine.txt"])
    assert project.read("f.txt") == numbered(l30="later")
    assert project.read("mine.txt") == "typed meanwhile\n"
    assert not (project.root / "new").exists()
    assert project.git("show", f"{undo['savedRef']}:new/n.txt") == "n"
    assert "already undone" in project.refusal("jobs", "undo", job_id)
    project.ohctl("jobs", "undo", job_id, "--all")
    assert project.read("mine.txt") == "old\n"


def test_undo_refuses_where_the_users_edit_overlaps(project):
    project.commit({"f.txt": numbered()})
    project.team(mate("one", put("f.txt", numbered(l5="mate")), "@write n.txt n"))
    job = project.run()
    project.write({"f.txt": numbered(l5="mate, improved")})
    files = project.files()
    assert "overlap the job's changes in f.txt" in project.refusal("jobs", "undo", job["id"])
    assert project.files() == files
    assert project.get(job["id"])["state"] == "succeeded"


@pytest.mark.parametrize("isolated", [False, True])
def test_undo_restores_line_endings_and_permissions(project, isolated):
    project.commit({".gitattributes": "* text=auto\n", "mixed": "1\r\n2\n3\r\n", "key": "k\n"})
    project.write({"remove.sh": "rm key\n"})
    (project.root / "key").chmod(0o600)
    one = mate("one", put("mixed", "other"), "@shell sh remove.sh", **PARALLEL)
    project.team(one, *[mate("two", **PARALLEL)] * isolated)
    files = project.files()
    job = project.run()
    assert job["filesChanged"] + job["otherChanges"] in (["key", "mixed"], ["mixed", "key"])
    project.ohctl("jobs", "undo", job["id"], "--all")
    assert project.files() == files


def test_undo_brings_back_an_ignored_file_that_was_overwritten_in_place(project):
    project.commit({".gitignore": "*.cfg\nbuild/\n"})
    project.write({"local.cfg": "precious\n", "unseen.cfg": "UNSEEN\n", "build/out": "built\n"})
    edits = (put("local.cfg", "lost"), "@write new.cfg n", put("build/out", "edited"))
    project.team(mate("one", *edits))
    files = project.files()
    job = project.run()
    assert job["filesChanged"] == ["local.cfg", "new.cfg"]
    assert project.json("jobs", "undo", job["id"])["undo"]["left"] == ["build/out"]
    assert project.files() == files | {"build/out": (b"edited\n", 0o644)}
    assert "UNSEEN" not in project.git("log", "--all", "-p")


def test_undo_never_deletes_a_file_that_only_stopped_being_ignored(project):
    project.commit({".gitignore": "data/\n"})
    project.write({"data/precious": "p\n"})
    project.team(mate("one", put(".gitignore", "other")), mate("two", "@write a.txt x"))
    files = project.files()
    project.ohctl("jobs", "undo", project.run()["id"], "--all")
    assert project.files() == files


def test_with_no_isolation_a_wave_shares_the_project_directory(project):
    wave = [mate(name, f"@write {name}.txt x", project.gate(), **PARALLEL) for name in "ab"]
    project.team(*wave, worktree_isolation="none")
    files = project.files()
    job_id = project.start()
    project.reach_gate(job_id, 2)
    assert project.read("a.txt") == project.read("b.txt") == "x\n"
    project.open()
    assert [t["filesChanged"] for t in project.wait(job_id)["teammates"]] == [["a.txt"], ["b.txt"]]
    project.ohctl("jobs", "undo", job_id)
    assert project.files() == files
