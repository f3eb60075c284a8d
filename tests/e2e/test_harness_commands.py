"""The real Claude Code loads what the Builder writes."""

import json

import pytest

from openharness_agents.claude_code.harness_command import render
from tests.support.projects import GO_SERVICE, teammates
from tests.support.working_tree import write

CLAUDE = "claude-code"


@pytest.fixture
def built(agents, sandbox):
    project = write(sandbox.repo("shop"), GO_SERVICE)
    write(sandbox.home, {".claude/commands/harness.md": render("ohctl")})
    plan = sandbox.json("harness", "build", "--yes", cwd=project)
    role = 'Checks: "it" --- #1 請求'
    sandbox.ohctl("harness", "edit", "--add", "odd", "--role", role, cwd=project)
    return project, [*teammates(plan["manifest"]), "odd"]


def last_request(agents):
    return json.dumps(agents.requests(CLAUDE)[-1], ensure_ascii=False)


def test_it_loads_every_agent_with_its_prompt_and_tools(agents, built):
    project, names = built
    done = agents.run(CLAUDE, "Hello", project, "--output-format", "stream-json", "--verbose")
    events = [json.loads(line) for line in done.stdout.splitlines()]
    start = next(event for event in events if event.get("subtype") == "init")
    assert set(names) <= set(start["agents"])
    assert {"harness", "harness:backend-team"} <= set(start["slash_commands"])
    assert "--- #1 請求" in last_request(agents)

    agents.run(CLAUDE, "Hello", project, "--agent", "architect")
    assert "You are architect, on a team that works on shop" in last_request(agents)
    tools = {tool["name"] for tool in agents.requests(CLAUDE)[-1]["tools"]}
    assert tools >= {"Read", "Grep", "Glob"} and not tools & {"Edit", "Write", "Bash"}


@pytest.mark.parametrize(
    ("typed", "arguments", "instruction"),
    [
        ("/harness", "", "ohctl harness analyze"),
        ("/harness list", "list", "ohctl harness list"),
        ("/harness:backend-team status", "status", "ohctl harness status backend-team"),
        ("/harness:backend-team !`touch ran` $(touch ran)", None, "--task - <<'OPENHARNESS_TASK'"),
    ],
)
def test_it_expands_the_commands(agents, built, typed, arguments, instruction):
    agents.run(CLAUDE, typed, built[0])
    assert instruction in last_request(agents)
    assert arguments is None or f"<arguments>{arguments}</arguments>" in last_request(agents)
    assert not (built[0] / "ran").exists()


@pytest.mark.parametrize(
    ("command", "shell", "runs"),
    [
        ("/harness", "ohctl harness list", True),
        ("/harness", "ohctl harness activate --yes", False),
        ("/harness:backend-team", "ohctl harness status backend-team", True),
        ("/harness:backend-team", "ohctl run backend-team --task - --yes", False),
    ],
)
def test_only_what_approves_nothing_runs_unasked(agents, built, command, shell, runs):
    typed = f"{command} x\n@shell {shell}\n."
    done = agents.run(
        CLAUDE, typed, built[0], "--permission-mode", "default", "--output-format", "json"
    )
    assert bool(json.loads(done.stdout)["permission_denials"]) != runs
    assert not runs or "backend-team" in agents.tool_results(CLAUDE)[0]


def test_what_it_edits_becomes_evidence(agents, sandbox):
    project = write(sandbox.repo("shop"), GO_SERVICE)
    agents.run(CLAUDE, "Go\n@write internal/store/new.go package store", project, edit=True)
    found = sandbox.json("harness", "analyze", cwd=project)["analysis_result"]
    assert found["evidence"]["hot_spots"] == {"internal/store/new.go": 1}
