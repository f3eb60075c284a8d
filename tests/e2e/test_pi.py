"""What is particular to the real Pi: hand-offs, a chosen folder, and the hook that holds it."""

import json
import sys
from pathlib import Path

from openharness_agents.pi import launcher
from tests.e2e.harness import AGENTS
from tests.e2e.terminal import Terminal, skip_first_run_questions
from tests.e2e.test_going_on import assert_is_brief_of, brief_seen_by, work
from tests.support.jobs import Project
from tests.support.sandbox import wait_until
from tests.support.transcripts import Codex

MARKER = Path(__file__).parent / "permissions/marker_server.py"
OTHER = AGENTS[0]


def hand_off(sandbox, project, session, successor, *then):
    message = "\n".join([f"@shell ohctl brief {session['path']}", *then])
    words = (session["sessionId"], "--to", successor, "--message", message)
    return Terminal(sandbox, project, "ohctl", "handoff", *words)


def test_it_takes_over_is_stopped_with_esc_and_hands_back(agents, sandbox):
    project, first = work(agents, sandbox, OTHER)
    skip_first_run_questions(sandbox, project)

    def states():
        return [one["state"] for one in sandbox.call("sessions.list", agent="pi", running=True)]

    steps = ("@shell ohctl brief", "@write b.txt y", "@sleep 300")
    with hand_off(sandbox, project, first, "pi", *steps) as screen:
        screen.until(lambda: len(agents.tool_results("pi")) == 3 and states() == ["working"])
        screen.press_until("\x1b", lambda: states() == ["interrupted"])
    wait_until(lambda: not states())

    named, latest, _ = agents.tool_results("pi")
    assert_is_brief_of(OTHER, named)
    assert_is_brief_of(OTHER, latest)  # and not its own, though that is newer
    (second,) = sandbox.call("sessions.list", agent="pi")
    with hand_off(sandbox, project, second, OTHER) as screen:
        brief = screen.until(lambda: brief_seen_by(agents, OTHER))
    assert "- b.txt" in brief and "interrupted" in brief


def test_a_session_in_a_chosen_folder_is_resumed_even_without_its_worktree(agents, sandbox):
    app, side, kept = sandbox.repo("app"), sandbox.home / "work/side", sandbox.home / "kept"
    chosen = {"PI_CODING_AGENT_SESSION_DIR": kept}
    sandbox.git(app, "worktree", "add", "-q", side)
    agents.run("pi", "Remember zebra-41", side, "--name", "Zebra", env=chosen)
    (session,) = sandbox.json("sessions", "--project", app, env=chosen)
    assert (session["title"], Path(session["path"]).parent) == ("Zebra", kept)
    sandbox.git(app, "worktree", "remove", "--force", side)
    agents.mocks["pi"].requests.clear()

    sandbox.ohctl("resume", session["sessionId"], "--", "-p", input="Go on")

    assert "zebra-41" in json.dumps(agents.requests("pi"))
    sessions = sandbox.json("sessions", "--project", app)
    assert [one["cwd"] for one in sessions] == [str(app), str(side)]
    assert sandbox.json("usage")["total"]["outputTokens"] == 2 * 20


def test_its_model_calls_our_tool_even_with_a_dollar_sign_in_our_folder(agents, sandbox):
    sandbox.env["OPENHARNESS_HOME"] = str(sandbox.home / "a$HOME")
    sandbox.ohctl("init", "--yes", "--no-service", "--agent", "pi")
    sandbox.ohctl("daemon", "stop", check=False)
    Codex(sandbox.home, project := sandbox.repo("app")).prompt("zebra-41")

    agents.run("pi", "@mcp get_agent_sessions {}", project)

    (found,) = agents.tool_results("pi")
    assert "/.pi/" not in found  # its own session
    assert "briefCommand" in found and "--allow-read" not in found  # it needs no grant
    assert sandbox.daemon_pid()


def test_a_teammate_loads_the_named_mcp_tools_and_bypassing_keeps_its_refusals(agents, sandbox):
    project, server = Project(sandbox), {"command": sys.executable, "args": [str(MARKER)]}
    servers = {"mcpServers": {"my-marker": server, "other": server}}
    steps = ['@mcp tool_search {"query": "mark"}']
    steps += [f'@mcp mcp__{name}__mark {{"path": "{name}"}}' for name in ("my_marker", "other")]
    header = "---\nname: {}\ndescription: d\n{}\n---\n".format
    project.write({
        sandbox.home / ".pi/agent/mcp.json": json.dumps(servers),
        ".claude/agents/harness/named.md": header("named", "tools: mcp__my-marker")
        + "\n".join(steps),
        ".claude/agents/harness/free.md": header("free", "disallowedTools: Write, Edit")
        + "@shell touch ran\n@write written x\n@shell git stash -u",
    })  # fmt: skip
    on_pi = {"role": "r", "agent": "pi"}
    project.team({"name": "named", **on_pi}, {"name": "free", "mode": "bypassPermissions", **on_pi})

    job = project.run("--allow-bypass")

    assert job["state"] == "succeeded"
    assert {path.name for path in project.root.glob("[a-z]*")} == {"my_marker", "ran"}


def test_it_does_nothing_if_the_hook_is_broken(agents, sandbox):
    project, broken = sandbox.repo("app"), sandbox.home / "broken.js"
    broken.write_text("export default (")

    unloaded = agents.run("pi", "@write a.txt x", project, "--extension", broken, check=False)
    env = {"OPENHARNESS_PI_HOOK": "no-such-program"}
    agents.run("pi", "@write a.txt x", project, "--extension", launcher.EXTENSION, env=env)

    assert unloaded.returncode == 1
    assert "not found" in agents.tool_results("pi")[0]
    assert not (project / "a.txt").exists()
