"""How each real CLI fails, and what it must not load."""

import json

import pytest

from tests.e2e.harness import AGENTS, CLIS
from tests.support.jobs import PARALLEL, by_name, mate, states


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
