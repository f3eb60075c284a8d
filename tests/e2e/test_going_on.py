"""Any real agent goes on where any other stopped, and each way of stopping has its state."""

import functools
import itertools
import json

import pytest

from tests.e2e.harness import AGENTS, APIS, COMMANDS
from tests.e2e.terminal import Terminal, skip_first_run_questions
from tests.support.sandbox import BIN, wait_until
from tests.support.transcripts import Codex

# The agents whose first-run questions `skip_first_run_questions` knows.
INTERACTIVE = ("claude-code", "codex", "gemini-cli")


def work(agents, sandbox, agent):
    """Have the agent finish a task in a new project. Return the project and the session."""
    project = sandbox.repo(agent)
    agents.run(agent, f"The task of {agent}\n@write {project}/a.txt x", project, edit=True)
    (session,) = sandbox.json("sessions", "--project", project)
    assert session["state"] == "finished"
    return project, session


def assert_is_brief_of(agent, result):
    """The mock's answer begins with `Result:` and echoes what its tool said."""
    text = result.replace("\\n", "\n")
    assert f"> The task of {agent}\n" in text
    assert "## Last answer\n> Result:" in text
    assert "- a.txt" in text


def brief_seen_by(agents, agent):
    """An interactive CLI also sends the prompt to be given a title, with no tools to run."""
    turns = (APIS[agent].current_turn(request)[1] for request in agents.requests(agent))
    return next((result for results in turns for result in results if "# Brief" in result), None)


@pytest.mark.timeout(900)
def test_after_init_one_call_and_one_command_bring_any_agents_work_to_any_other(agents, sandbox):
    projects = {agent: work(agents, sandbox, agent)[0] for agent in AGENTS}
    sandbox.run("openharness", "init", "--yes", "--no-service", "--allow-read")
    script = "".join(
        f"@mcp get_agent_session {json.dumps({'agent': agent, 'project': str(project)})}\n"
        "@shell {{briefCommand}}\n"
        for agent, project in projects.items()
    )
    elsewhere = sandbox.repo("review")

    for reviewer in AGENTS:
        agents.run(reviewer, script + "@say Read", elsewhere)

        results = agents.tool_results(reviewer)
        for worker, found, brief in zip(AGENTS, results[::2], results[1::2], strict=True):
            assert "The task of" not in found
            assert_is_brief_of(worker, brief)


@pytest.mark.timeout(900)
def test_handoff_brings_the_work_over_without_init(agents, sandbox):
    worked = {agent: work(agents, sandbox, agent) for agent in INTERACTIVE}

    for worker, successor in itertools.permutations(INTERACTIVE, 2):
        project, session = worked[worker]
        skip_first_run_questions(sandbox, project)
        agents.mocks[successor].requests.clear()
        # Gemini CLI is given the id, because it asks about a path outside its project.
        address = session["sessionId" if successor == "gemini-cli" else "path"]
        # The mock cannot read, so the message spells out what the prompt asks for.
        command = f"{BIN / 'ohctl' if successor == 'codex' else 'ohctl'} brief {address}"
        flags = ("--to", successor, "--from", worker, "--message", f"@shell {command}")
        with Terminal(sandbox, project, "ohctl", "handoff", session["sessionId"], *flags) as screen:
            brief = screen.until(functools.partial(brief_seen_by, agents, successor))

        assert f"what failed:\\n\\n{command}\\n" in json.dumps(agents.requests(successor))
        assert_is_brief_of(worker, brief)


@pytest.mark.parametrize("agent", INTERACTIVE)
def test_a_limit_and_a_server_error_have_their_states(agents, sandbox, agent):
    # Headless, Gemini CLI records neither, and it retries a 500 for minutes.
    is_silent = agent == "gemini-cli"
    env = {"CLAUDE_CODE_MAX_RETRIES": 0}

    for directive, state in (
        ("limit 7200", "limited"),
        (f"fail {400 if is_silent else 500}", "failed"),
    ):
        project = sandbox.repo(state)
        agents.run(
            agent, f"Go\n@write a.txt x\n@{directive}", project, edit=True, env=env, check=False
        )

        (session,) = sandbox.json("sessions", "--project", project)
        assert session["state"] == ("interrupted" if is_silent else state)
        assert sandbox.json("brief", session["path"])["state"] == session["state"]
        assert bool(session["resetsAt"]) == (agent == "codex" and state == "limited")


@pytest.mark.parametrize("ending", ["esc", "kill"])
@pytest.mark.parametrize("agent", INTERACTIVE)
def test_a_turn_is_working_until_esc_or_a_kill_interrupts_it(agents, sandbox, agent, ending):
    project = sandbox.repo("app")
    skip_first_run_questions(sandbox, project)
    prompt = f"Go\n@read {project}/README.md\n@sleep 300"
    start = ("-i", prompt.replace("@", "\\@")) if agent == "gemini-cli" else (prompt,)

    def states():
        return [session["state"] for session in sandbox.call("sessions.list")]

    with Terminal(sandbox, project, COMMANDS[agent], *start) as screen:
        screen.until(lambda: agents.tool_results(agent) and states() == ["working"])
        (session,) = sandbox.call("sessions.list")
        assert sandbox.json("brief", session["path"])["state"] == "working"
        warning = sandbox.ohctl("handoff", "--to", "codex", "--print", cwd=project).stderr
        assert "is still running" in warning
        if ending == "esc":
            screen.press_until("\x1b", lambda: states() == ["interrupted"])
            assert sandbox.call("sessions.list", running=True)
    wait_until(
        lambda: states() == ["interrupted"] and not sandbox.call("sessions.list", running=True)
    )

    assert sandbox.json("brief", session["path"])["state"] == "interrupted"
    assert not sandbox.ohctl("handoff", "--to", "codex", "--print", cwd=project).stderr


@pytest.mark.parametrize("agent", INTERACTIVE)
def test_a_session_of_a_removed_worktree_is_resumed(agents, sandbox, agent):
    app, side = sandbox.repo("app"), sandbox.home / "work/side"
    sandbox.git(app, "worktree", "add", "-q", side)
    agents.run(agent, "Remember zebra-41", side)
    (session,) = sandbox.json("sessions", "--project", app)
    sandbox.git(app, "worktree", "remove", "--force", side)
    headless = {"claude-code": ["-p"], "codex": ["-"], "gemini-cli": []}[agent]
    command = sandbox.ohctl("resume", session["sessionId"], "--print", "--", *headless).stdout
    agents.mocks[agent].requests.clear()

    sandbox.run("sh", "-c", command.replace("codex resume", "codex exec resume"), input="Go on")

    assert "zebra-41" in json.dumps(agents.requests(agent))


@pytest.mark.parametrize("agent", ["claude-code", "gemini-cli"])
def test_an_agent_that_asks_for_the_latest_brief_does_not_get_its_own(agents, sandbox, agent):
    project = sandbox.repo("app")
    Codex(sandbox.home, project).prompt("zebra-41")
    sandbox.run("openharness", "init", "--yes", "--no-service", "--allow-read")

    agents.run(agent, "@shell ohctl brief", project)

    assert "> zebra-41" in agents.tool_results(agent)[0]
