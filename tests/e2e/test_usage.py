"""Usage equals what the mocks billed: 100 tokens in and 20 out for a call.

Each agent's function returns the number of recorded calls, and any input beyond their 100 each.
"""

import json
from unittest import mock

import pytest

from tests.e2e.mocks import gemini
from tests.support.jobs import Project, mate, states

CROWDED = 700_000
TASK = "Help\n@say Helped"


def use(tool, **arguments):
    return f"Begin\n@mcp {tool} {json.dumps(arguments)}"


def claude_code(sandbox, agents, app):
    def run(prompt, *flags):
        agents.run("claude-code", prompt, app, *flags)

    run(use("Agent", description="Help", prompt=TASK, run_in_background=False))
    run("Go on", "--continue")
    run("Branch off", "--continue", "--fork-session")
    recorded = len(agents.requests("claude-code"))
    run("/compact", "--continue")
    return recorded, 0  # it does not record the calls that compact


def codex(sandbox, agents, app):
    def run(prompt, *words):
        sandbox.run("codex", "exec", *words, "-", cwd=app, input=prompt)

    run(use("spawn_agent", task_name="help", message=TASK) + "\n@mcp wait_agent {}")
    (first,) = sandbox.json("sessions")
    run("Branch off", "fork", first["sessionId"])
    run("Go on", "-c", "model_auto_compact_token_limit=50", "resume", first["sessionId"])
    return len(agents.requests("codex")), 0


def gemini_cli(sandbox, agents, app):
    def recorded():
        """It does not record the calls that choose a model or compact, which offer no tools."""
        return sum(bool(request.get("tools")) for request in agents.requests("gemini-cli"))

    agents.run("gemini-cli", use("invoke_agent", agent_name="generalist", prompt=TASK), app, "-y")
    # It compacts by itself once the context is half full.
    with mock.patch.dict(gemini.USAGE, promptTokenCount=CROWDED):
        before = recorded()
        agents.run("gemini-cli", "Go on\n@shell true", app, "--resume", "latest", "-y")
    return recorded(), (recorded() - before) * (CROWDED - 100)


# Words of the request with which each agent asks for a summary.
COMPACTS = {claude_code: "TEXT ONLY", codex: "CHECKPOINT COMPACTION", gemini_cli: "state_snapshot"}


@pytest.mark.parametrize("work", COMPACTS)
def test_across_a_subagent_a_resume_a_fork_and_a_compaction(sandbox, agents, work):
    calls, more_input = work(sandbox, agents, sandbox.repo("app"))

    summary = sandbox.json("usage", "--by", "session")

    total, sessions = summary["total"], sandbox.json("sessions", "--subagents")
    assert total["inputTokens"] + total["cacheReadTokens"] == 100 * calls + more_input
    assert total["outputTokens"] == 20 * calls
    assert total["costUsd"] > 0 and not total["unpricedModels"]
    details = [sandbox.json("session", one["sessionId"]) for one in sessions if not one["subagent"]]
    assert len(details) == len(sessions) - 1
    assert COMPACTS[work] in json.dumps(agents.requests(work.__name__.replace("_", "-")))
    shares = {one["sessionId"]: one["usage"]["outputTokens"] for one in details}
    assert shares == {row["key"]: row["outputTokens"] for row in summary["rows"]}
    assert [20] * (len(shares) - 1) == sorted(shares.values())[:-1]  # a fork made one call


@pytest.mark.parametrize("agent", ["codex", "gemini-cli"])
def test_the_cost_limit_holds_for_an_agent_that_reports_no_cost(sandbox, agents, agent):
    project = Project(sandbox)
    project.team(mate("a", agent=agent), mate("b", agent=agent))

    job = project.run("--max-cost", "0.00001", "--max-parallel", "1")

    assert states(job) == {"a": "succeeded", "b": "skipped"}
    assert job["costUsd"] == pytest.approx(sandbox.json("usage")["total"]["costUsd"], abs=1e-6)
