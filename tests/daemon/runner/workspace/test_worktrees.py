"""Where the teammates of a wave work, and what they find there."""

import pytest

from tests.support.jobs import MANIFEST, PARALLEL, by_name, mate
from tests.support.stand_in import ScriptedProject, create, shell


@pytest.mark.parametrize("isolated", [True, False])
def test_a_teammates_git_commands_do_not_reach_the_user(project, isolated):
    commands = "git stash; git branch b; git tag t; git commit --allow-empty -m m; touch ran"
    project.git("config", "user.name", "Test")
    project.git("config", "user.email", "test@example.com")
    project.commit({"try.sh": commands})
    project.write({"README.md": "uncommitted\n"})
    others = [mate("two", **PARALLEL)] if isolated else []
    project.team(mate("one", shell("sh try.sh"), **PARALLEL), *others)
    state = project.git_state()

    job = project.run()

    assert job["state"] == "succeeded"
    assert (project.root / "ran").exists()
    assert project.git_state()[:3] == state[:3]
    assert project.read("README.md") == "uncommitted\n"


def test_depends_on_puts_the_result_in_the_tree(project):
    project.write({"copy.sh": "cp made.txt copied.txt\n"})
    project.team(
        mate("user", shell("sh copy.sh"), depends_on=["maker"], **PARALLEL),
        mate("maker", create("made.txt", "made"), **PARALLEL),
        mate("stray", create("elsewhere.txt"), writes=["docs/**"], **PARALLEL),
    )
    summary = project.ohctl("run", "--yes", "--wait", "--task", "Copy").stdout
    assert project.read("copied.txt") == "made\n"
    assert summary.startswith("stray wrote outside its `writes`: elsewhere.txt\n")


def test_a_worktree_can_build(project):
    project.commit({
        ".gitignore": ".env\nprivate\nout/\n.moai/\n.claude/\n",
        "build.sh": f"cat .env prepared .claude/skills/s/notes >built; ls private {MANIFEST} >seen",
    })  # fmt: skip
    project.write({".env": "A=1\n", "private": "", ".claude/skills/s/notes": "notes\n"})
    builder = mate("builder", shell("sh build.sh"), create("out/kept.txt", "precious"), **PARALLEL)
    project.team(builder, mate("idle", **PARALLEL), setup="echo prepared >prepared")

    job = project.run()

    assert job["filesChanged"] == ["built", "seen"]
    assert project.read("built") == "A=1\nprepared\nnotes\n"
    assert project.read("seen") == f"{MANIFEST}\nprivate\n"
    [ref] = by_name(job)["builder"]["keptRefs"]
    assert project.stored(job, "show", f"{ref}:out/kept.txt") == "precious"
    assert ref in project.ohctl("jobs", "show", job["id"]).stdout


def test_a_project_in_a_subdirectory(project_sandbox):
    top = project_sandbox.repo("mono")
    project = ScriptedProject(project_sandbox, top / "packages" / "api")
    project.team(
        *(mate(name, create(f"{name}.txt"), **PARALLEL) for name in "ab"),
        mate("c", create("c.txt")),
    )
    files = project.files()
    job = project.run()
    assert job["filesChanged"] == ["a.txt", "b.txt", "c.txt"]
    assert project.read("a.txt") == "x\n"
    project.ohctl("jobs", "undo", job["id"])
    assert project.files() == files


def test_outside_git_a_wave_runs_one_at_a_time(project_sandbox):
    project = ScriptedProject(project_sandbox, project_sandbox.folder("plain"))
    project.team(*(mate(name, create(f"{name}.txt"), **PARALLEL) for name in "ab"))
    job = project.run()
    first, second = job["teammates"]
    assert first["endedAt"] <= second["startedAt"]
    assert job["filesChanged"] == ["a.txt", "b.txt"]
    assert "no undo" in job["warnings"][0]
    assert "outside git" in project.refusal("jobs", "undo", job["id"])
