"""What is decided and refused before any CLI is launched."""

import pytest

from openharness_client.errors import InvalidParams, NotFound
from tests.support.jobs import MANIFEST, PARALLEL, Project, by_name, mate

RUN = ("run", "--task", "Go")


@pytest.fixture
def project(project_sandbox):
    """Its CLIs only leave a trace of having been launched."""
    project = Project(project_sandbox)
    for command in ("claude", "codex", "gemini"):
        env = project.program(command, f"touch {project.root}/launched")
    project_sandbox.env.update(env)
    project.team(mate("one"))
    yield project
    assert not (project.root / "launched").exists()


def test_an_unapproved_or_changed_team_is_refused(project):
    assert "ohctl harness activate" in project.refusal(*RUN)
    project.ohctl("harness", "activate", "--yes")
    project.team(mate("one"), setup="touch launched")
    assert MANIFEST in project.refusal(*RUN)
    assert project.json("jobs", "list") == []


def test_an_invalid_manifest_is_refused_with_the_place(project):
    project.team(mate("one", mode="anything"))
    assert "teammates[0].mode" in project.ohctl(*RUN, "--yes", check=False).stderr


def test_bypassing_needs_its_own_flag(project):
    project.team(mate("one", mode="bypassPermissions"))
    assert "--allow-bypass" in project.refusal(*RUN, "--yes")
    assert project.json(*RUN, "--dry-run", "--allow-bypass")["obstacles"] == []


def test_a_missing_cli_is_named(project, sandbox):
    (sandbox.folder("programs") / "claude").unlink()
    with pytest.raises(Exception, match="`claude` is not on PATH"):
        env = project.program("git", 'exec $REAL "$@"') | {"PATH": str(sandbox.folder("programs"))}
        sandbox.call("jobs.start", project=project.root, task="Go", yes=True, env=env)


def test_an_old_git_is_named(project):
    env = project.program("git", "echo git version 2.34.1")
    assert "git 2.34.1 is too old: jobs need git 2.38" in project.refusal(*RUN, "--yes", env=env)


def test_a_dry_run_explains_and_changes_nothing(project):
    project.team(
        mate("api", writes=["src/api.py"], **PARALLEL),
        mate("db", writes=["src/db.py"], agent="codex", **PARALLEL),
        mate("docs", writes=["docs/**"], **PARALLEL),
        sync=None,
    )
    files = project.files()
    text = project.ohctl("run", "--dry-run", "--yes", "--max-cost", "1").stdout
    assert "Wave 1, run, in parallel" in text
    assert "in a worktree: may write into the same directory as db" in text
    assert "in the job's private copy: nobody else" in text
    assert "Codex CLI cannot enforce `allow`" in text
    assert "the result would not be verified" in text
    assert "manager-docs" in text
    assert project.json("run", "--dry-run")["approved"] is False
    assert project.files() == files
    assert project.git("for-each-ref", "refs/openharness") == ""


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        ("opus", ["opus", None, "sonnet"]),
        ("gpt-5", [None, "gpt-5", "sonnet"]),
        ("x", [None, None, "sonnet"]),
    ],
)
def test_inherit_never_takes_another_vendors_model(project, model, expected):
    project.team(mate("a"), mate("b", agent="codex"), mate("c", model="sonnet"))
    planned = by_name(project.json("run", "--dry-run", "--model", model))
    assert [teammate["model"] for teammate in planned.values()] == expected


@pytest.mark.parametrize(
    "bad",
    [
        {"task": " "},
        {"model": "--help"},
        {"maxParallel": 0},
        {"timeout": -1},
        {"timeout": "soon"},
        {"env": {"A=": ""}},
    ],
)
def test_a_bad_parameter_is_named(project, bad):
    with pytest.raises(InvalidParams, match=next(iter(bad))):
        project.sandbox.call(
            "jobs.start", **{"project": project.root, "task": "Go", "yes": True} | bad
        )


def test_a_bad_time_is_misuse(project):
    done = project.ohctl(*RUN, "--timeout", "soon", check=False)
    assert (done.returncode, "45m" in done.stderr) == (2, True)


def test_an_unknown_job_is_not_found(sandbox):
    with pytest.raises(NotFound):
        sandbox.call("jobs.get", jobId="%")


def test_an_idle_daemon_does_not_load_the_runner(sandbox):
    code = "import sys, openharness_daemon.daemon; print(*sys.modules)"
    loaded = [
        name for name in sandbox.run("python", "-c", code).stdout.split() if ".runner." in name
    ]
    assert {name.rpartition(".")[2] for name in loaded} == {"job", "lazy_runner", "store", "trash"}
