"""A real agent here goes on from a session on another machine."""

import json

from tests.support.transcripts import Codex


def test_handoff_of_a_remote_session_gets_its_brief_into_a_local_agents_request(
    agents, sandbox, network
):
    dev, project = network.start("dev"), sandbox.repo("app")
    there = dev.home / "src/app"
    dev.git(dev.home, "clone", "-q", project, there)
    session = Codex(dev.home, there).prompt("Count the zebra-41").answer("Stopped at okapi-7")
    sandbox.ohctl("hosts", "add", "dev")
    follow_the_prompt = f"@shell ohctl brief dev:{session.id}"

    sandbox.ohctl(
        *("handoff", "--to", "claude", f"dev:{session.id[:8]}", "--message", follow_the_prompt),
        *("--", "-p"),
        cwd=project,
    )

    [brief] = agents.tool_results("claude-code")
    assert "Count the zebra-41" in brief
    assert "Stopped at okapi-7" in brief
    assert json.dumps(agents.requests("claude-code")[-1]).count(f"brief dev:{session.id}") > 2
