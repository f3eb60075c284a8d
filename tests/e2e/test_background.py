"""A real agent ends its turn while its subagent still works."""

import json

import pytest

from tests.e2e.terminal import Terminal, skip_first_run_questions

TASK = "@shell until test -e go; do sleep 0.2; done\n@say The store is sound."
DELEGATING = {
    "claude-code": (
        ["claude", "--permission-mode", "default", "--allowedTools=Bash"],
        "Agent",
        {"description": "review", "prompt": TASK, "run_in_background": True},
    ),
    # A command would outlast this agent's wait for it, so its subagent is slow to answer instead.
    "codex": (
        ["codex"],
        "spawn_agent",
        {"task_name": "review", "fork_turns": "none", "message": "@sleep 600"},
    ),
}


@pytest.mark.parametrize("agent", DELEGATING)
def test_a_session_is_working_for_as_long_as_its_subagent_is(sandbox, agents, agent):
    command, tool, arguments = DELEGATING[agent]
    app = sandbox.repo("app")
    skip_first_run_questions(sandbox, app)
    prompt = f"Delegate\n@mcp {tool} {json.dumps(arguments)}\n@say It is under way."

    def state():
        return sandbox.call("sessions.list")[0]["state"]

    def has_answered():
        listed = sandbox.call("sessions.list")
        return (
            listed
            and sandbox.call("sessions.outline", sessionId=listed[0]["sessionId"])["lastAnswer"]
        )

    with Terminal(sandbox, app, *command, "--", prompt) as terminal:
        terminal.until(has_answered)
        brief = sandbox.ohctl("brief", cwd=app).stdout
        assert state() == "working"
        assert "review" in brief.partition("\n## ")[0]
        if agent == "claude-code":
            (app / "go").touch()
            terminal.until(lambda: state() == "finished")
            terminal.until(
                lambda: "The store is sound." in sandbox.ohctl("show", "--full", cwd=app).stdout
            )
