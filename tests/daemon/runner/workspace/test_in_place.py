"""With no isolation, or outside git, the team works in the user's own directory."""

import pexpect
import pytest

from tests.support.jobs import PARALLEL, mate
from tests.support.stand_in import ScriptedProject, edit, shell
from tests.support.working_tree import numbered

NONE = {"worktree_isolation": "none"}


def test_a_wave_shares_the_project_directory_and_the_gate_names_the_risk(project):
    wave = [mate(n, edit(n, f"echo x >{n}"), project.gate(n), **PARALLEL) for n in "ab"]
    project.team(*wave, **NONE)
    assert (
        "delete ignored files for good" in project.ohctl("harness", "activate", check=False).stdout
    )
    files, repository = project.everything()
    job_id = project.start()
    for name in "ab":
        project.reach(name)
        assert project.read(name) == "x\n"
        project.open(name)
    job = project.wait(job_id)
    assert [teammate["filesChanged"] for teammate in job["teammates"]] == [["a"], ["b"]]
    project.ohctl("jobs", "undo", job_id)
    assert project.everything() == (files, repository)

    [command] = job["warnings"][0].split("`")[1::2]
    project.ohctl(*command.split()[1:], "--yes")
    assert project.json("run", "--dry-run")["inPlace"] is False


@pytest.mark.slow
def test_undo_needs_all_for_what_no_transcript_names(project):
    project.commit({"f": numbered(), "key": "k\n", ".gitignore": "data/\n"})
    project.write({"data/precious": "p\n"})
    (project.root / "key").chmod(0o600)
    script = edit("f", "echo job >>f"), shell("rm key; echo >.gitignore"), project.gate()
    project.team(mate("one", *script), **NONE)
    files, job_id = project.files(), project.start()
    project.reach()
    project.write({"mine": "typed meanwhile\n"})
    project.open()
    job = project.wait(job_id)
    assert job["filesChanged"] == [".gitignore", "f", "key", "mine"]
    assert job["otherChanges"] == [".gitignore", "key", "mine"]
    assert "+typed meanwhile" in project.ohctl("jobs", "diff", job_id).stdout

    now = project.files()
    assert "--all" in project.refusal("jobs", "undo", job_id)
    assert project.files() == now
    saved = project.json("jobs", "undo", job_id, "--all")["undo"]["savedRef"]
    assert project.files() == files
    assert project.stored(job, "show", f"{saved}:mine") == "typed meanwhile"


@pytest.mark.slow
def test_work_can_be_undone_after_a_kill(project, sandbox):
    project.team(mate("one", edit("a", "echo a >a"), project.gate()), **NONE)
    files, job_id = project.files(), project.start()
    project.reach()
    project.reach_log(job_id, "uses Write")
    sandbox.kill_daemon()
    assert project.json("jobs", "undo", job_id)["undo"]["reverted"] == ["a"]
    assert project.files() == files


@pytest.mark.slow
@pytest.mark.parametrize("answer", ["y", "n"])
def test_outside_git_run_asks_first(sandbox, answer):
    project = ScriptedProject(sandbox, sandbox.folder("plain"))
    project.team(mate("one", edit("a", "echo a >a")))
    project.ohctl("harness", "activate", "--yes")
    assert "accept that with --yes" in project.refusal("run", "--task", "Go")
    options = {"cwd": project.root, "env": sandbox.env, "encoding": "utf-8", "timeout": 90}
    with pexpect.spawn("ohctl", ["run", "--task", "Go", "--wait"], **options) as terminal:
        terminal.expect(r"no undo and no diff\. Go on\? \[y/N\]")
        terminal.sendline(answer)
        terminal.expect(pexpect.EOF)
    assert (project.root / "a").exists() == (answer == "y")


@pytest.mark.slow
def test_a_job_whose_lines_a_check_has_formatted_can_be_undone(project):
    project.commit({"a.txt": "old\n"})
    project.write({"README.md": "uncommitted\n"})
    checks = ["sed -i.x s/work/Work/ a.txt; rm a.txt.x", "echo x > README.md; touch junk"]
    project.team(mate("one", edit("a.txt", "echo work >>a.txt")), checks=checks, **NONE)
    job = project.run()
    _, appeared, changed, *_ = job["warnings"]
    assert appeared.startswith("junk appeared while the checks ran")
    assert project.stored(job, "show", f"{changed.split()[-1]}:README.md") == "uncommitted"
    assert "--all" in project.refusal("jobs", "undo", job["id"])
    project.ohctl("jobs", "undo", job["id"], "--all")
    assert project.read("a.txt") == "old\n"
