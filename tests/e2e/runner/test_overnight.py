"""Jobs that go on from a session, or wait for a usage limit, with the real CLIs."""

import json

import pytest

from tests.e2e.terminal import Terminal, skip_first_run_questions
from tests.support.sandbox import wait_until


@pytest.fixture(autouse=True)
def subscription(sandbox, agents):
    sandbox.env["CLAUDE_CODE_OAUTH_TOKEN"] = sandbox.env.pop("ANTHROPIC_API_KEY")


def test_another_agent_finishes_what_a_session_left_at_its_limit(project, agents, sandbox):
    skip_first_run_questions(sandbox, project.root)
    script = f"Make both halves\n@write half.txt h\n{project.gate()}\n@limit 7200"
    flags = ("--permission-mode", "acceptEdits", "--allowedTools=Bash(sh:*)", "--", script)
    job_flags = ("--agent", "codex", "--check", "cat half.txt rest.txt", "--yes", "--wait")

    def session_in(state):
        return project.json("sessions", "--project", ".", "--state", state)

    with Terminal(sandbox, project.root, "claude", *flags) as screen:
        screen.until((project.root / "half.txt").exists)
        [session] = screen.until(lambda: session_in("working"))
        said = project.refusal("run", "--from", session["sessionId"], *job_flags)
        assert "is still working" in said
        project.open()
        screen.until(lambda: session_in("limited"))
        task = ("--task", "Go on\n@write rest.txt r")  # The mock cannot read the brief.
        job = project.json("run", "--from", session["sessionId"][:8], *task, *job_flags)

    assert (job["state"], job["verified"], job["filesChanged"]) == ("succeeded", True, ["rest.txt"])
    assert "Make both halves" in json.dumps(agents.requests("codex")[0])
    assert not (project.root / ".moai").exists()
    continued = project.json("session", job["teammates"][0]["sessionId"])
    assert continued["continues"] == job["fromSession"] == session["sessionId"]
    stored = b"".join(path.read_bytes() for path in sandbox.state_dir.glob("state.db*"))
    assert b"Make both halves" not in stored


def test_three_jobs_meet_one_limit_and_end_as_three_branches(project, agents):
    def start(name):
        flags = ("--agent", "claude", "--check", "true", "--on-limit", "wait", "--branch", name)
        return project.json("run", "--yes", "--task", f"Go\n@write {name}.txt x", *flags)["id"]

    files = project.files()
    agents.mocks["claude-code"].limit = 15
    first = start("one")
    wait_until(lambda: project.get(first)["waitsUntil"])
    agents.mocks["claude-code"].limit = None
    for name in ("two", "three"):
        start(name)

    jobs = project.json("jobs", "wait")

    assert [(job["verified"], job["teammates"][0]["attempts"]) for job in jobs] == [
        (True, 2),
        (True, 1),
        (True, 1),
    ]
    reset = jobs[0]["teammates"][0]["history"][0]["resetsAt"]
    assert all(job["teammates"][0]["startedAt"] > reset for job in jobs)
    for name in ("one", "two", "three"):
        assert project.git("diff", "--name-only", "main", name) == f"{name}.txt"
    assert project.files() == files
