"""Teammates that fail, hang or flood, and jobs that are cancelled or must wait."""

import pytest

from openharness_agents import AGENTS
from tests.support.conditions import patched_python
from tests.support.jobs import PARALLEL, mate, states
from tests.support.sandbox import wait_until
from tests.support.stand_in import create, shell

# This script leaves an orphan in another session, and then ignores SIGTERM.
HANG = """\
python3 -c 'import os, time; os.fork() or (os.setsid(), time.sleep(300))'
trap '' TERM; touch "$1"; sleep 300
"""


@pytest.mark.slow
@pytest.mark.parametrize("agent", AGENTS)
def test_an_error_that_names_a_file_gives_no_login_hint(project, agent):
    project.team(mate("one", agent=agent))
    said = "authors.py, auth/login.py line 401, api_key.py"
    job = project.run(env=project.program(AGENTS[agent].command, f"echo {said} >&2; exit 1"))
    assert (job["error"].endswith(said), job["failure"]) == (True, "error")


@pytest.mark.slow
@pytest.mark.parametrize("environ", ["raise SystemError", "return {}"])
def test_cancel_needs_no_environment_of_a_process(project, sandbox, environ):
    """On macOS, psutil may be unable to read a process's environment."""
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


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["cancel", "timeout", "stop"])
def test_a_hung_teammate_is_ended_with_all_its_processes(project, sandbox, ending):
    project.write({"hang.sh": HANG})
    hung = mate(
        "hung", create("half.txt", "h"), shell(f"sh hang.sh {project.gates}/hangs"), **PARALLEL
    )
    project.team(hung, mate("other", **PARALLEL))
    job_id = project.start(*["--timeout", "5s"] * (ending == "timeout"))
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
    assert ("timed out after 5 s" in job["error"]) == (ending == "timeout")
    assert project.stored(job, "show", f"{job['teammates'][0]['keptRefs'][0]}:half.txt") == "h"
    project.assert_nothing_left()


@pytest.mark.slow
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


def test_a_failed_setup_is_named(project):
    project.team(mate("a", **PARALLEL), mate("b", **PARALLEL), setup="echo no network; exit 3")
    assert "the setup command exited with code 3: no network" in project.run()["error"]
    assert not (project.sandbox.home / "prompts").exists()
    project.assert_nothing_left()


def test_the_cost_limit_is_checked_before_each_launch(project):
    project.sandbox.env["COST_USD"] = "0.001"
    project.team(mate("a", **PARALLEL), mate("b", **PARALLEL), mate("c"))
    job = project.run("--max-cost", "0.00001", "--max-parallel", "1")
    assert states(job) == {"a": "succeeded", "b": "skipped", "c": "skipped"}
    assert "cost limit" in job["error"]
    assert project.resume(job["id"], "--max-cost", "5")["state"] == "succeeded"


def test_jobs_in_one_directory_queue(project):
    project.team(mate("one", project.gate()))
    first, second, third = (project.start() for _ in range(3))
    assert project.json("jobs", "cancel", second)["state"] == "cancelled"
    project.reach()
    assert project.get(third)["state"] == "queued"
    project.open()
    assert project.wait(third)["startedAt"] >= project.get(first)["endedAt"]
    assert project.get(second)["teammates"][0]["attempts"] == 0


@pytest.mark.slow
def test_a_queued_job_does_not_run_a_team_that_was_removed(project):
    project.team(mate("one", project.gate()))
    project.start()
    second = project.start()
    project.reach()
    project.ohctl("harness", "remove", "test-team", "--force")
    project.open()
    job = project.wait(second)
    assert (job["state"], states(job)) == ("failed", {"one": "skipped"})
    assert "was removed" in job["error"]
