"""One real agent works, and another finds and reads its session."""

import json
import re
import shutil

import pytest

from tests.e2e.harness import AGENTS, CLIS
from tests.e2e.terminal import Terminal, skip_first_run_questions
from tests.support.sandbox import BIN
from tests.support.transcripts import Codex


def init(sandbox, *flags, **options):
    return sandbox.run("openharness", "init", "--yes", "--no-service", *flags, **options)


def ask_for(agent):
    return f'@mcp get_agent_session {{"agent": "{agent}"}}'


@pytest.mark.parametrize("reviewer", ["claude-code", "gemini-cli"])
def test_without_the_grant_the_tool_runs_and_says_what_to_ask_for(agents, sandbox, reviewer):
    project = sandbox.repo("app")
    path = Codex(sandbox.home, project).prompt("zebra-41").answer("Done").path
    init(sandbox)

    agents.run(reviewer, ask_for("codex") + f"\n@shell ohctl brief {path}", project)

    found, refusal = agents.tool_results(reviewer)
    assert str(path) in found
    assert "openharness init --allow-read" in found
    assert "zebra-41" not in refusal


@pytest.mark.parametrize("reviewer", ["claude-code", "codex", "gemini-cli"])
def test_the_grant_allows_brief_and_show_and_nothing_beside_them(agents, sandbox, reviewer):
    project = sandbox.repo("app")
    path = Codex(sandbox.home, project).prompt("zebra-41").answer("Done").path
    secret = sandbox.home / ".codex/auth.json"
    secret.write_text("okapi-7")
    # Installed off PATH, in a folder whose name needs quoting.
    installed = sandbox.home / "my tools (new)"
    installed.mkdir()
    for name in ("ohctl", "openharness", "openharnessd"):
        shutil.copy(BIN / name, installed)
    sandbox.run(installed / "ohctl", "init", "--no-service", "--allow-read", "--keep-history")
    ohctl = BIN / "ohctl" if reviewer == "codex" else "ohctl"  # its login shell resets PATH
    # The brief comes last: Gemini CLI asks before a command whose path it has read in one.
    allowed = [f"'{installed}/ohctl' show {path} --turn -1", f"{ohctl} brief {path}"]
    refused = [
        f"{ohctl} show {secret}",
        f"{ohctl} brief {path} > planted",
        f"{ohctl} show {path}; touch planted",
        f"{ohctl} show $(touch planted)",
        f"{ohctl} projects link /old /new",
    ]

    agents.run(reviewer, "\n".join(f"@shell {line}" for line in allowed + refused), project)

    results = agents.tool_results(reviewer)
    assert len(results) == len(allowed + refused)
    assert all("zebra-41" in result for result in results[: len(allowed)])
    assert "okapi-7" not in "".join(results)
    assert "now count" not in results[-1]
    assert not (project / "planted").exists()


def test_a_rule_for_the_first_agent_reaches_the_third_after_two_hand_offs(agents, sandbox):
    project, rule = sandbox.repo("app"), "Never touch the zebra table"
    skip_first_run_questions(sandbox, project)
    agents.run("claude-code", f"{rule}\n@say Noted", project)

    def has_finished(agent):
        sessions = sandbox.call("sessions.list", agent=agent)
        return [session["state"] for session in sessions] == ["finished"]

    for worker, successor in (("claude-code", "codex"), ("codex", "gemini-cli")):
        (session,) = sandbox.call("sessions.list", agent=worker)
        # The mock cannot read, so the message spells out what the prompt asks for. Its answer is
        # fixed, or it would echo the brief, and the rule would travel in that.
        command = f"{BIN / 'ohctl' if successor == 'codex' else 'ohctl'} brief {session['path']}"
        flags = ("--to", successor, "--from", worker, "--message", f"@shell {command}\n@say Read")
        with Terminal(sandbox, project, "ohctl", "handoff", *flags) as screen:
            screen.until(lambda agent=successor: agents.tool_results(agent) and has_finished(agent))

    (brief,) = agents.tool_results("gemini-cli")
    assert "# Brief of a Codex CLI session" in brief
    assert rule not in sandbox.ohctl("show", session["path"]).stdout
    assert f"- Turn 1:\n> {rule}\n" in brief.replace("\\n", "\n")


@pytest.mark.parametrize("agent", AGENTS)
def test_a_brief_tells_how_each_agents_checks_ended(agents, sandbox, agent):
    project = sandbox.repo("app")
    (project / "Makefile").write_text("lint:\n\t@true\n")
    (project / "build.sh").write_text("exit 3\n")
    (project / "test_a.py").write_text("assert False\n")
    outcomes = {
        "python3 -m unittest 2>&1 | tail -5": "failed",
        "make lint": "passed",
        "sh build.sh": "failed",
    }
    may_run = CLIS[agent].MAY_COMMIT

    agents.run(agent, "\n".join(f"@shell {command}" for command in outcomes), project, *may_run)

    told = sandbox.json("brief", cwd=project)
    assert {check["command"]: check["outcome"] for check in told["checks"]} == outcomes
    assert "?? build.sh" in told["brief"]


def test_a_brief_names_the_subagent_that_still_works(agents, sandbox):
    project = sandbox.repo("app")
    skip_first_run_questions(sandbox, project)
    task = {"description": "Port the tests", "prompt": "Go\n@sleep 300", "run_in_background": True}

    def told():
        sessions = sandbox.call("sessions.list")
        return sandbox.json("brief", sessions[0]["path"])["brief"] if sessions else ""

    prompt = f"Begin\n@mcp Agent {json.dumps(task)}\n@say Started"
    with Terminal(sandbox, project, "claude", prompt, *CLIS["claude-code"].MAY_EDIT) as screen:
        brief = screen.until(lambda: "> Started\n" in (text := told()) and text)

    assert "- State: working" in brief
    assert "- A subagent in the background still works: Port the tests\n" in brief


@pytest.mark.parametrize(
    ("reviewer", "way"),
    # Codex's sandbox keeps a command from the socket.
    [
        ("claude-code", "command"),
        ("codex", "tool"),
        ("gemini-cli", "command"),
        ("gemini-cli", "tool"),
    ],
)
def test_a_question_gets_the_decision_to_the_model_in_few_tokens(agents, sandbox, reviewer, way):
    project, question = sandbox.repo("app"), "what did we decide about the retry queue?"
    for _ in range(5):
        Codex(sandbox.home, project).prompt("Go on").answer("The queue is long. " * 100)
    earlier = Codex(sandbox.home, project).prompt("Is it needed?")
    earlier.answer("We drop the retry queue, because of zebra-41.")
    init(sandbox, "--allow-read")
    if way == "tool":
        asked = f"@mcp search_sessions {json.dumps({'question': question})}"
        # The mock cannot read, so the script spells out the command that follows from the result.
        ohctl, name = (
            (BIN / "ohctl", earlier.path) if reviewer == "codex" else ("ohctl", earlier.id)
        )
        script = f"{asked}\n@shell {ohctl} show {name} --line 4"
    else:
        script = f"@shell ohctl recall '{question}'"

    agents.run(reviewer, script, project)

    results = agents.tool_results(reviewer)
    assert "zebra-41" in results[-1]
    assert earlier.id[:8] in results[0]
    assert ("--line 4" in results[0]) != ((reviewer, way) == ("gemini-cli", "tool"))
    # Its own prompt has the question's words too.
    (own,) = sandbox.call("sessions.list", limit=1)
    assert own["sessionId"][:8] not in results[0]
    assert len("".join(results)) < 1500 * 3


def test_gemini_cli_runs_the_show_command_that_a_brief_names_unasked(agents, sandbox):
    project = sandbox.repo("app")
    skip_first_run_questions(sandbox, project)
    earlier = Codex(sandbox.home, project).prompt("zebra-41").answer("Done")
    printed = sandbox.ohctl("handoff", "--to", "gemini", "--print", cwd=project).stdout
    brief = re.search(r"ohctl brief [\w/.-]+(?=\\n|\n)", printed)[0]
    show = re.search(r"`(ohctl show .*?)`", sandbox.run(*brief.split(), cwd=project).stdout)[1]
    script = f"@shell {brief}\n@shell {show} --turn 1"
    with Terminal(
        sandbox, project, "ohctl", "handoff", "--to", "gemini", "--message", script
    ) as screen:
        screen.until(lambda: len(agents.tool_results("gemini-cli")) == 2)
    assert "zebra-41" in agents.tool_results("gemini-cli")[1]
    assert earlier.id in show
