"""Jobs with no team of the project's, follow-ups, branches, and waiting for a usage limit."""

import json
import time
from datetime import datetime

import pexpect
import pytest

from openharness_daemon.runner.running.limits import UsageLimits
from tests.support.conditions import patched_python
from tests.support.jobs import mate
from tests.support.sandbox import wait_until
from tests.support.stand_in import at_a_limit, say, shell
from tests.support.transcripts import Claude

TASK = shell("echo 1 >>a")
AGENT = ("run", "--agent", "claude", "--task", f"Go\n{TASK}")


def test_one_agent_needs_a_yes_to_its_gate_and_writes_no_manifest(project):
    flags = ("--check", "true", "--allow", "make docs", "--review", "claude")
    said = project.refusal(*AGENT, *flags)
    assert all(part in said for part in ("allow: make docs", "Check, run", "reviewer", "--yes"))
    plan = project.json(*AGENT, *flags, "--dry-run")
    assert ([t["name"] for t in plan["teammates"]], plan["approved"]) == (
        ["developer", "reviewer"],
        False,
    )

    files = project.files()
    job = project.json(*AGENT, *flags, "--yes", "--wait")
    assert (job["team"], job["verified"], job["filesChanged"]) == ("one-agent", True, ["a"])
    assert project.files().keys() - files.keys() == {"a"}
    assert "+1" in project.prompts("reviewer")[0]
    assert project.json(*AGENT, *flags, "--wait")["verified"]
    assert "--yes" in project.refusal(*AGENT, "--check", "true", "--allow", "sh")


@pytest.mark.slow
def test_at_a_terminal_the_gate_proposes_the_projects_own_tests(project):
    project.commit({"Makefile": "test:\n\ttrue\n", "app.py": "x = 1\n"})
    options = {"cwd": project.root, "env": project.sandbox.env, "encoding": "utf-8", "timeout": 90}
    with pexpect.spawn("ohctl", [*AGENT, "--wait"], **options) as terminal:
        terminal.expect("work: make test")
        terminal.expect(r"Approve this team\? \[y/N\]")
        terminal.sendline("y")
        terminal.expect("succeeded, verified")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["team", "--agent", "claude"], "either a team or an agent"),
        (["--review", "codex"], "need --agent"),
        (["--agent", "nobody"], "agent"),
        (["--agent", "claude", "--hold", "--branch", "b"], "either held or"),
        (["--agent", "claude", "--branch", "main"], "already exists"),
        (["--agent", "claude", "--branch", "a b"], "not a valid branch"),
        (["--agent", "claude", "--may-change", "../x"], "mayChange"),
        (["--from", "nothing"], "nothing"),
    ],
)
def test_bad_flags_are_named(project, flags, cause):
    assert cause in project.ohctl("run", *flags, "--task", "Go", "--yes", check=False).stderr
    assert project.json("jobs", "list") == []


@pytest.mark.slow
def test_a_one_agent_job_is_resumed_and_followed_up(project):
    job = project.json(*AGENT, "--check", "[ $(wc -l <a) -gt 3 ]", "--yes", "--wait")
    assert job["failure"] == "checks"
    assert "has not succeeded" in project.refusal("run", "--after", job["id"], "--task", "More")
    assert project.resume(job["id"])["verified"]
    later = project.json("run", "--after", job["id"], "--task", f"More\n{TASK}", "--wait")
    assert (later["team"], later["verified"]) == ("one-agent", True)


def test_a_follow_up_starts_from_a_result_that_has_not_landed(project):
    project.team(mate("one", project.gate(), TASK), checks=["true"])
    project.commit({})
    first = project.start("--branch", "one")
    second = project.start("--branch", "two", "--after", first)
    third = project.start("--after", second)
    assert "is to make the branch" in project.refusal("run", "--task", "Go", "--branch", "one")
    project.open()

    jobs = [project.wait(job_id) for job_id in (first, second, third)]

    assert [(job["verified"], job["held"]) for job in jobs] == [(True, False)] * 2 + [(True, True)]
    assert project.git("rev-parse", "two^") == project.git("rev-parse", "one")
    assert (project.git("show", "two:a"), (project.root / "a").exists()) == ("1\n1", False)
    listed = project.ohctl("jobs", "list").stdout
    assert (listed.count("branch"), listed.count("held"), listed.count("yes")) == (2, 1, 3)
    project.ohctl("jobs", "apply", third)
    assert project.read("a") == "1\n1\n1\n"


@pytest.mark.slow
def test_a_follow_up_of_a_job_that_fails_launches_nobody_until_all_are_resumed(project):
    ends = shell("[ -n \"$ANSWERED\" ] || echo 'VERDICT: blocked' >$REPORT")
    project.team(mate("one", project.gate(), TASK, ends))
    first = project.start()
    second = project.start("--after", first)
    project.open()
    done = project.ohctl("jobs", "wait", "--json", check=False)
    jobs = json.loads(done.stdout)
    assert (done.returncode, [job["state"] for job in jobs]) == (1, ["failed", "failed"])
    assert (jobs[1]["id"], jobs[1]["teammates"][0]["attempts"]) == (second, 0)

    project.ohctl("jobs", "resume", "--all", "--wait", env={"ANSWERED": 1})
    assert project.read("a") == "1\n1\n1\n"
    assert project.json("jobs", "wait") == []


@pytest.mark.slow
def test_an_unfinished_job_with_no_work_can_be_given_up(project):
    project.team(mate("one", say("VERDICT: blocked")))
    project.ohctl("jobs", "discard", project.run()["id"])
    assert project.json("jobs", "wait") == []


def seconds_of_waiting(project, job_id):
    until = wait_until(lambda: project.get(job_id)["waitsUntil"])
    return datetime.fromisoformat(until).timestamp() - time.time()


@pytest.mark.slow
@pytest.mark.parametrize(("reset", "waits"), [(7 * 86400, 7 * 86400), (-3600, 60)])
def test_a_job_waits_and_others_wait_without_a_launch(project, sandbox, reset, waits):
    project.team(mate("one", TASK))
    at_a_limit(project, reset)
    first = project.start("--on-limit", "wait")
    assert waits - 50 < seconds_of_waiting(project, first) < waits + 10
    second = project.start("--on-limit", "wait", "--hold")
    jobs = [project.get(job_id) for job_id in (first, second)]
    assert [(job["state"], job["teammates"][0]["attempts"]) for job in jobs] == [
        ("queued", 1),
        ("queued", 0),
    ]
    assert "waits for a usage limit until" in project.ohctl("jobs", "show", second).stdout
    assert project.run()["failure"] == "limit"
    assert project.json("jobs", "cancel", first)["state"] == "cancelled"


@pytest.mark.slow
@pytest.mark.parametrize("how", ["kill", "stop"])
def test_a_daemon_that_ends_during_a_wait_says_so(project, sandbox, how):
    project.team(mate("one", TASK))
    at_a_limit(project, 3600)
    job_id = project.start("--on-limit", "wait")
    seconds_of_waiting(project, job_id)
    sandbox.kill_daemon() if how == "kill" else sandbox.ohctl("daemon", "stop", "--force")
    job = project.get(job_id)
    assert (job["state"], "waited for a usage limit, until" in job["error"]) == (
        "interrupted",
        True,
    )
    (sandbox.home / "limited").unlink()
    assert project.resume(job_id)["filesChanged"] == ["a"]


SLEEPS = """
import os, sys, time
now = time.time
time.time = lambda: now() + 7200 * os.path.exists(os.path.expanduser("~/slept"))
if sys.orig_argv[1].endswith("openharnessd") or "openharness_daemon.main" in sys.orig_argv:
    import threading
    wait = threading.Condition.wait
    threading.Condition.wait = lambda self, time=None: wait(self, 0.2 if time == 30 else time)
"""


def test_a_job_goes_on_after_the_machine_has_slept_past_the_reset(project, sandbox):
    sandbox.run("openharnessd", "--detach", env=patched_python(sandbox, "sleeps", SLEEPS))
    project.team(mate("one", TASK))
    at_a_limit(project, 3600)
    job_id = project.start("--on-limit", "wait")
    seconds_of_waiting(project, job_id)
    (sandbox.home / "limited").rename(sandbox.home / "slept")
    assert project.wait(job_id)["filesChanged"] == ["a"]


def test_with_no_known_reset_the_pauses_grow_up_to_an_hour(monkeypatch):
    limits, now, pauses = UsageLimits(), [1000.0], []
    monkeypatch.setattr(time, "time", lambda: now[0])
    for _ in range(8):
        limits.reached("a", None)
        limits.reached("a", None)
        pauses.append(limits.until(["a"]) - now[0])
        now[0] += pauses[-1]
    assert pauses == [60, 120, 240, 480, 960, 1920, 3600, 3600]


@pytest.mark.slow
def test_resume_ends_a_wait_and_a_follow_up_of_a_cancelled_job_does_not_wait(project, sandbox):
    project.team(mate("one", TASK))
    at_a_limit(project, 3600)
    first, other = project.start("--on-limit", "wait"), project.start("--on-limit", "wait")
    seconds_of_waiting(project, other)
    follower = project.start("--on-limit", "wait", "--after", other)
    project.ohctl("jobs", "cancel", other)
    assert "has not succeeded" in project.wait(follower)["error"]
    (sandbox.home / "limited").unlink()
    assert project.resume(first)["filesChanged"] == ["a"]


@pytest.mark.slow
def test_a_follow_up_goes_by_what_the_user_did_with_the_result(project):
    project.team(mate("one", TASK))
    project.commit({})
    dropped, branched = project.run("--hold")["id"], project.run("--branch", "b")["id"]
    project.ohctl("jobs", "discard", dropped)
    assert "not kept any more" in project.refusal("run", "--after", dropped, "--task", "Go")
    project.git("switch", "b")
    project.commit({"a": "mine\n"})
    assert project.run("--after", branched)["held"] is False
    assert project.read("a") == "mine\n1\n"


def test_every_launch_of_a_job_from_a_session_gets_its_brief(project, sandbox):
    project.write({"half.txt": "h\n"})
    session = Claude(sandbox.home, project.root).prompt("Make both halves").edit("half.txt")
    session.answer("Half is done")
    flags = ("run", "--from", session.id, "--agent", "claude", "--review", "claude", "--yes")
    assert "commit that first" in project.refusal(*flags, "--branch", "b")
    task = ("--task", f"Go\n{TASK}", "--check", "[ ! -e a ] || [ $(wc -l <a) -gt 2 ]")
    assert project.json(*flags, *task, "--wait")["fixRounds"] == 1
    told = [*project.prompts("developer"), project.prompts("reviewer")[0]]
    assert all("Make both halves" in prompt for prompt in told)
    assert ["do not start over" in prompt for prompt in told] == [True, True, False]
