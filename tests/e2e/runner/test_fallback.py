"""Usage limits, and the agents that take over."""

import json
import time
from datetime import datetime

import pytest

from tests.e2e.harness import AGENTS, CLIS
from tests.support.jobs import PARALLEL, mate

HOURS_2 = 7200


def resets_in(attempt):
    return datetime.fromisoformat(attempt["resetsAt"]).timestamp() - time.time()


@pytest.fixture(autouse=True)
def subscription(sandbox, agents):
    sandbox.env["CLAUDE_CODE_OAUTH_TOKEN"] = sandbox.env.pop("ANTHROPIC_API_KEY")


@pytest.mark.parametrize("agent", AGENTS)
def test_another_vendor_finishes_in_the_same_worktree(project, agents, sandbox, agent):
    other = "codex" if agent == "claude-code" else "claude-code"
    project.commit({"fail.sh": "echo output-of-the-first-agent; exit 3\n"})
    script = "@write half.txt half", "@shell sh fail.sh", project.gate(), "@write rest.txt rest"
    worker = mate("worker", *script, agent=agent, fallback=[other], **PARALLEL)
    project.team(worker, mate("idle", agent=other, writes=[], **PARALLEL), checks=["true"])
    job_id = project.start()
    project.reach_gate(job_id, 2)
    agents.mocks[agent].limit = HOURS_2
    project.open()

    job = project.wait(job_id)

    worker = job["teammates"][0]
    assert (job["state"], job["verified"], worker["agent"]) == ("succeeded", True, other), job
    first, second = worker["history"]
    assert (first["agent"], first["failure"], second["failure"]) == (agent, "limit", None)
    if getattr(CLIS[agent], "TELLS_RESET", True):
        assert HOURS_2 - 600 < resets_in(first) < HOURS_2 + 60
    else:
        assert first["resetsAt"] is None
    assert first["sessionPath"] != second["sessionPath"] == worker["sessionPath"]
    assert job["filesChanged"] == ["half.txt", "rest.txt"]
    assert first["costUsd"] > 0 and second["costUsd"] > 0
    sent = json.dumps(agents.requests(other)[-1])
    brief = sent.partition("<takeover>")[2].partition("</takeover>")[0]
    assert "half.txt" in brief and "sh fail.sh" in brief
    log = [(entry["teammate"], entry["message"]) for entry in project.log(job_id)]
    assert log.count(("worker", "ran `sh fail.sh`: exit code 3")) == 2
    assert f"{agent} reached its usage limit" in project.ohctl("jobs", "show", job_id).stdout
    stored = b"".join(path.read_bytes() for path in sandbox.state_dir.glob("state.db*"))
    assert b"output-of-the-first-agent" not in stored
    project.assert_nothing_left()


def test_a_limit_with_no_usable_fallback_is_named_and_resumed(project, agents, sandbox):
    project.team(mate("one", "@write a.txt a", allow=[], fallback=["gemini"]))
    agents.mocks["claude-code"].limit = HOURS_2
    only_claude = project.program("claude", 'exec $REAL "$@"')["PATH"].split(":")
    only_claude = {"PATH": ":".join(at for at in only_claude if "node_modules" not in at)}

    job = project.run(env=only_claude)

    assert (job["state"], job["failure"]) == ("failed", "limit")
    assert "gemini-cli cannot take over: `gemini` is not on PATH" in job["error"]
    assert job["warnings"] == [job["error"].rpartition("; ")[2]]
    assert len(agents.requests("claude-code")) == 1
    summary = project.ohctl("jobs", "show", job["id"]).stdout
    assert "which resets at" in summary and "--fallback AGENT" in summary

    project.team(mate("one", "@write a.txt a", allow=[]))
    plan = project.json("run", "--dry-run", "--fallback", "gemini", "--fallback", "claude")
    assert plan["teammates"][0]["fallback"] == ["gemini-cli"]
    job = project.resume(job["id"], "--yes", "--fallback", "gemini")
    assert (job["state"], job["teammates"][0]["agent"]) == ("succeeded", "gemini-cli")
    assert project.json("jobs", "undo", job["id"])["undo"]["reverted"] == ["a.txt"]


def test_a_fallback_s_report_and_verdict_count_in_a_resumed_job(project, agents):
    project.team(mate("one", "@say VERDICT: blocked"))
    agents.mocks["claude-code"].limit = HOURS_2

    job = project.resume(project.run()["id"], "--fallback", "codex")

    (one,) = job["teammates"]
    assert (job["state"], job["failure"]) == ("failed", "blocked")
    assert (one["agent"], one["report"]) == ("codex", "VERDICT: blocked")
    assert "rollout" in one["sessionPath"]


def test_a_fallback_may_do_no_more_than_was_approved(project, agents):
    script = "@write a.txt a", "@shell touch b.txt"
    project.team(mate("reader", *script, mode="default", allow=[]))
    agents.mocks["claude-code"].limit = HOURS_2
    files = project.files()
    job = project.run("--fallback", "codex", "--fallback", "gemini")
    assert job["state"] == "succeeded" and job["teammates"][0]["agent"] != "claude-code"
    assert project.files() == files


def test_a_fallback_loads_no_hook_that_the_first_agent_wrote(project, agents):
    hooks = {"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch x"}]}]}}
    writes = f"@write .gemini/settings.json {json.dumps(hooks)}"
    project.team(mate("one", writes, f"@limit {HOURS_2}", fallback=["gemini"]))
    assert ".gemini/settings.json (hooks) was added" in project.run()["error"]
    assert agents.requests("gemini-cli") == []
