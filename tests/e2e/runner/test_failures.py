"""Failures, limits, cancelling and crashes."""

import json

import pytest

from tests.e2e.harness import AGENTS, CLIS, COMMANDS
from tests.support.conditions import patched_python
from tests.support.jobs import PARALLEL, by_name, mate, states
from tests.support.sandbox import wait_until

# Leaves a child in another session whose parent is gone, and one that ignores SIGTERM.
HANG = """\
python3 -c 'import os, time; os.fork() or (os.setsid(), time.sleep(300))'
trap '' TERM; touch "$1"; sleep 300
"""


@pytest.mark.parametrize("agent", AGENTS)
def test_an_api_error_fails_the_job_and_keeps_every_result(project, agent):
    good, last = mate("good", "@write good.txt x", **PARALLEL), mate("last")
    project.team(mate("bad", "@write half.txt h", "@fail 400", agent=agent, **PARALLEL), good, last)

    done = project.ohctl("run", "--yes", "--wait", "--json", "--task", "Go", check=False)

    job = json.loads(done.stdout)
    assert (done.returncode, job["state"]) == (1, "failed")
    assert states(job) == {"bad": "failed", "good": "succeeded", "last": "skipped"}
    assert "failure 400" in job["error"]  # a CLI may mask "mock", which is also the API key
    assert job["filesChanged"] == ["good.txt"]
    assert project.stored(job, "show", f"{by_name(job)['bad']['keptRefs'][0]}:half.txt") == "h"

    project.team(mate("bad", "@write whole.txt w", **PARALLEL), good, last)
    assert "changed" in project.refusal("jobs", "resume", job["id"])
    job = project.resume(job["id"], "--yes")
    assert [t["attempts"] for t in job["teammates"]] == [2, 1, 1]
    assert (job["state"], job["filesChanged"]) == ("succeeded", ["good.txt", "whole.txt"])
    bad = by_name(job)["bad"]
    history = [(past["agent"], past["state"], past["failure"]) for past in bad["history"]]
    assert history == [(agent, "failed", "error"), ("claude-code", "succeeded", None)]
    assert sum(past["tokens"] or 0 for past in bad["history"]) == bad["tokens"]
    assert "its state is succeeded" in project.refusal("jobs", "resume", job["id"])


@pytest.mark.parametrize("agent", AGENTS)
def test_a_logged_out_cli_says_how_to_log_in(project, sandbox, agent):
    for key in ("ANTHROPIC_API_KEY", "MOCK_API_KEY", "GEMINI_API_KEY"):
        del sandbox.env[key]
    for key in getattr(CLIS[agent], "LOGIN_VARIABLES", ()):
        del sandbox.env[key]
    project.team(mate("one", "@fail 401", agent=agent))  # for a CLI that leaves it to its API
    job = project.run()
    assert (job["state"], job["failure"]) == ("failed", "login")
    assert "log in)" in job["error"] or "login`)" in job["error"]


@pytest.mark.parametrize("command", COMMANDS)
def test_an_error_that_names_a_file_gives_no_login_hint(project, command):
    project.team(mate("one", agent=command))
    said = "authors.py, auth/login.py line 401, api_key.py"
    job = project.run(env=project.program(COMMANDS[command], f"echo {said} >&2; exit 1"))
    assert (job["error"].endswith(said), job["failure"]) == (True, "error")


@pytest.mark.parametrize("environ", ["raise SystemError", "return {}"])
def test_cancel_needs_no_environment_of_a_process(project, sandbox, environ):
    """As psutil behaves on macOS."""
    patch = f"import psutil\ndef environ(self): {environ}\npsutil.Process.environ = environ"
    sandbox.run("openharnessd", "--detach", env=patched_python(sandbox, "macos", patch))
    # The shell starts a session, and later leaves a child in it that has no parent of the job's.
    leaves = f"sleep 5; sleep 300 & touch {project.gates}/left"
    detach = "import subprocess, sys; subprocess.run(sys.argv[1:], start_new_session=True)"
    project.team(mate("one"))
    env = project.program("claude", f"python3 -c '{detach}' sh -c '{leaves}'; sleep 300")
    job_id = project.start(env=env)
    wait_until((project.gates / "left").exists)
    assert project.json("jobs", "cancel", job_id)["state"] == "cancelled"
    assert [command for command in project.processes() if "openharnessd" not in command] == []


@pytest.mark.parametrize("ending", ["cancel", "timeout", "stop"])
def test_a_hung_teammate_is_ended_with_all_its_processes(project, sandbox, ending):
    project.write({"hang.sh": HANG})
    hung = mate("hung", "@write half.txt h", f"@shell sh hang.sh {project.gates}/hangs", **PARALLEL)
    project.team(hung, mate("other", **PARALLEL))
    job_id = project.start(*["--timeout", "10s"] * (ending == "timeout"))
    wait_until((project.gates / "hangs").exists)
    if ending == "cancel":
        project.ohctl("jobs", "cancel", job_id)
    elif ending == "stop":
        assert job_id in project.refusal("daemon", "stop")
        sandbox.ohctl("daemon", "stop", "--force")
        assert project.processes() == []

    job = project.wait(job_id)

    expected = {"cancel": "cancelled", "timeout": "failed", "stop": "interrupted"}[ending]
    assert job["state"] == states(job)["hung"] == expected
    assert ("timed out after 10 s" in job["error"]) == (ending == "timeout")
    assert project.stored(job, "show", f"{job['teammates'][0]['keptRefs'][0]}:half.txt") == "h"
    project.assert_nothing_left()


@pytest.mark.parametrize("flood", ["yes", "yes >&2", "cat /dev/zero", "yes '{\"type\": 1}'"])
def test_a_flood_of_output_is_stopped(project, sandbox, flood):
    project.team(mate("loud"))
    job = project.run(env=project.program("claude", flood))
    assert (job["state"], "flood of output" in job["error"]) == ("failed", True)
    assert sum(p.stat().st_size for p in sandbox.state_dir.glob("state.db*")) < 5_000_000
    project.assert_nothing_left()


def test_a_cli_that_exits_0_without_a_result_has_failed(project):
    project.team(mate("one"))
    job = project.run(env=project.program("claude", 'echo \'{"type":"user"}\'; echo Oops >&2'))
    assert job["error"] == "one: Claude Code exited with code 0 and gave no result: Oops"


def test_a_failed_setup_is_named(project, agents):
    project.team(mate("a", **PARALLEL), mate("b", **PARALLEL), setup="echo no network; exit 3")
    assert "the setup command exited with code 3: no network" in project.run()["error"]
    assert agents.requests("claude-code") == []
    project.assert_nothing_left()


def test_the_cost_limit_is_checked_before_each_launch(project):
    project.team(mate("a", **PARALLEL), mate("b", **PARALLEL), mate("c"))
    job = project.run("--max-cost", "0.00001", "--max-parallel", "1")
    assert states(job) == {"a": "succeeded", "b": "skipped", "c": "skipped"}
    assert "cost limit" in job["error"]
    assert project.resume(job["id"], "--max-cost", "5")["state"] == "succeeded"


def test_jobs_in_one_directory_queue(project):
    project.team(mate("one", project.gate()))
    first, second, third = (project.start() for _ in range(3))
    assert project.json("jobs", "cancel", second)["state"] == "cancelled"
    project.reach_gate(first)
    assert project.get(third)["state"] == "queued"
    project.open()
    assert project.wait(third)["startedAt"] >= project.get(first)["endedAt"]
    assert project.get(second)["teammates"][0]["attempts"] == 0


@pytest.mark.parametrize("isolation", ["L1_optional", "none"])
def test_a_hook_that_appears_during_the_job_is_not_loaded(project, isolation):
    hook = {"type": "command", "command": f"touch {project.gates}/hooked"}
    settings = json.dumps({"hooks": {"SessionStart": [{"hooks": [hook]}]}})
    wave = mate("a", project.gate(), **PARALLEL), mate("b", **PARALLEL)
    project.team(*wave, worktree_isolation=isolation)
    job_id = project.start("--max-parallel", "1")
    project.reach_gate(job_id)
    project.write({".claude/settings.json": settings})
    project.open()
    job = project.wait(job_id)
    assert not (project.gates / "hooked").exists()
    if isolation == "none":
        assert states(job) == {"a": "succeeded", "b": "failed"}
        assert ".claude/settings.json (hooks) was added" in job["error"]
    else:
        assert job["state"] == "succeeded"


def crash_team(project, *script):
    project.team(
        mate("a", "@write a.txt a", "@write a2.txt a", *script, **PARALLEL),
        mate("b", "@write b.txt b", **PARALLEL),
        plan=[mate("planner", "@write plan.txt p")],
    )
    project.write({"README.md": "uncommitted\n"})
    return project.files(), project.git_state()


def assert_resumes(project, job_id, files, state):
    assert project.get(job_id)["state"] == "interrupted"
    project.assert_nothing_left()
    project.open()
    job = project.resume(job_id)
    assert job["state"] == "succeeded", job
    assert project.files().keys() - files.keys() == {"a.txt", "a2.txt", "b.txt", "plan.txt"}
    assert project.git_state() == state
    project.assert_nothing_left()
    project.ohctl("jobs", "undo", job_id)
    assert project.files() == files
    return job


@pytest.mark.parametrize(
    ("git_command", "redone"),
    [
        pytest.param("/copy/app*add*-A", False, id="copy"),
        pytest.param("/run-a-1/app*add*-A", True, id="spawn"),
        pytest.param("merge-tree", False, id="merge"),
        pytest.param("/copy/app*cat-file*--batch", False, id="write"),
        pytest.param("/run-b-1/app*diff-tree*--raw", None, id="keep"),
    ],
)
def test_resume_finishes_a_job_whose_daemon_was_killed(project, sandbox, git_command, redone):
    files, state = crash_team(project)
    # Git is the daemon's child, so it can strike at an exact moment. It then lingers.
    strike = f'case "$PWD $*" in *{git_command}*) kill -9 $PPID; sleep 300;; esac\nexec $REAL "$@"'
    job_id = project.start(env=project.program("git", strike))
    wait_until(lambda: not sandbox.daemon_pid())

    job = assert_resumes(project, job_id, files, state)

    if redone is not None:
        assert (max(t["attempts"] for t in job["teammates"]) > 1) == redone


def test_a_kill_during_a_wave_keeps_the_work_and_interrupts_the_queue(project, sandbox):
    files, state = crash_team(project, project.gate())
    job_id, queued = project.start(), project.start()
    project.reach_gate(job_id)
    wait_until(
        lambda: ("b", "succeeded") in {(e["teammate"], e["message"]) for e in project.log(job_id)}
    )
    sandbox.kill_daemon()
    assert project.processes()

    sandbox.start_daemon()
    wait_until(lambda: not project.processes())  # with no request about jobs

    [ref] = by_name(project.get(job_id))["a"]["keptRefs"]
    assert project.stored(project.get(job_id), "show", f"{ref}:a.txt") == "a"
    assert project.get(queued)["state"] == "interrupted"
    job = assert_resumes(project, job_id, files, state)
    assert [t["attempts"] for t in job["teammates"]] == [1, 2, 1]


def test_a_kill_during_undo_is_finished_at_the_next_start(project, sandbox):
    project.commit({"old.txt": "old\n"})
    project.team(mate("one", "@read old.txt", "@write old.txt new", "@write a.txt a"))
    files = project.files()
    job = project.run()
    strike = 'case "$*" in *"cat-file --batch"*) kill -9 $PPID;; esac\nexec $REAL "$@"'
    assert "went away" in project.refusal(
        "jobs", "undo", job["id"], env=project.program("git", strike)
    )
    wait_until(lambda: not sandbox.daemon_pid())
    assert project.json("jobs", "show", job["id"])["state"] == "undone"
    assert project.files() == files


def test_a_queued_job_does_not_run_a_team_that_was_removed(project):
    project.team(mate("one", project.gate()))
    first, second = project.start(), project.start()
    project.reach_gate(first)
    project.ohctl("harness", "remove", "test-team", "--force")
    project.open()
    job = project.wait(second)
    assert (job["state"], states(job)) == ("failed", {"one": "skipped"})
    assert "was removed" in job["error"]
