"""Teammates in worktrees whose results meet."""

from pathlib import Path

import pytest

from tests.support.jobs import PARALLEL, by_name, mate, states
from tests.support.stand_in import shell
from tests.support.working_tree import numbered


def fifth_line(text):
    return shell(f"sed -i.x 5s/.*/{text}/ f.txt; rm f.txt.x")


@pytest.fixture
def rivals(project):
    project.commit({"f.txt": numbered()})
    project.team(
        mate("first", fifth_line("first"), **PARALLEL),
        mate("second", fifth_line("second"), shell("echo x >extra.txt"), **PARALLEL),
        mate("last"),
    )
    return project


def test_a_conflict_is_retried_on_the_tree_as_it_stands(rivals):
    job = rivals.run()
    assert job["state"] == "succeeded"
    assert [t["attempts"] for t in job["teammates"]] == [1, 2, 1]
    assert rivals.read("f.txt") == numbered(l5="second")
    told = rivals.prompts("second")[1]
    assert "clashed with other changes in f.txt" in told and "\n+second\n" in told


@pytest.mark.slow
def test_a_conflict_can_stop_the_job(rivals):
    files, job = rivals.files(), rivals.run("--on-conflict", "stop")

    assert (job["state"], job["filesChanged"], rivals.files()) == ("conflict", ["f.txt"], files)
    assert states(job) == {"first": "succeeded", "second": "conflict", "last": "skipped"}
    [ref] = by_name(job)["second"]["keptRefs"]
    assert "f.txt" in job["error"] and ref in job["error"]
    assert rivals.stored(job, "show", f"{ref}:extra.txt") == "x"
    assert "+second" in rivals.ohctl("jobs", "diff", job["id"], "--teammate", "second").stdout
    rivals.assert_nothing_left()

    rivals.ohctl("jobs", "apply", job["id"])
    rivals.write({"f.txt": numbered()})  # The user settles it, so nobody has to run again.
    job = rivals.resume(job["id"])
    assert [t["attempts"] for t in job["teammates"]] == [1, 1, 1]
    assert (job["state"], rivals.read("f.txt")) == ("succeeded", numbered(l5="second"))


@pytest.mark.slow
def test_a_worktree_does_not_see_what_its_wave_writes_in_the_copy(project):
    project.team(
        mate("docs", shell("mkdir docs; echo d >docs/a"), writes=["docs/**"], **PARALLEL),
        mate("reader", shell("ls >$HOME/seen"), writes=[], **PARALLEL),
    )
    job = project.run("--max-parallel", "1")
    assert [teammate["isolated"] for teammate in job["teammates"]] == [False, True]
    assert (project.sandbox.home / "seen").read_text() == "README.md\n"
    assert job["filesChanged"] == ["docs/a"]


@pytest.mark.slow
@pytest.mark.parametrize("isolated", [False, True])
def test_work_that_cannot_be_stored_stays_on_disk(project, isolated):
    work = shell('echo work >a.txt; [ -z "$HUGE" ] || truncate -s 3G huge')
    project.team(mate("a", work, **PARALLEL), *[mate("b", **PARALLEL)] * isolated)
    job = project.run(env={"HUGE": 1})
    assert (job["state"], "the largest being huge" in job["error"]) == ("failed", True)
    assert Path(job["teammates"][0]["keptPath"], "a.txt").read_text() == "work\n"
    project.assert_nothing_left()
    assert project.resume(job["id"])["filesChanged"] == ["a.txt"]
