"""The real OpenCode: hand-offs, the grant to read, and what is particular to it as a teammate."""

import contextlib
import json
import os
from subprocess import DEVNULL, PIPE, Popen

import pytest

from tests.client.setup.support import init, write
from tests.e2e.clis import opencode
from tests.e2e.mocks.server import Handler, MockServer
from tests.e2e.terminal import Terminal, skip_first_run_questions
from tests.e2e.test_going_on import assert_is_brief_of, brief_seen_by, work
from tests.support.jobs import Project, mate
from tests.support.sandbox import free_port, wait_until
from tests.support.transcripts import Codex

SETTINGS = ".config/opencode/opencode.jsonc"
NO_SESSION = "null"  # the MCP server's answer, which leaves out the caller's own
CAUTIOUS = """\
// mine
{
  "$schema": "https://opencode.ai/config.json",
  "permission": {"bash": "ask"},
  "experimental": {"continue_loop_on_deny": true},
}
"""
CAUTIOUS_IN_NEW_WORDS = """\
{"permissions": [{"action": "shell", "resource": "*", "effect": "ask"}]}
"""


@pytest.fixture
def version_1(agents, sandbox):
    """Puts version 1 first on the PATH, and returns the variables with which version 2 runs."""
    older = opencode.environment(agents.mocks["opencode"].url, version=1)
    older["PATH"] = os.pathsep.join([str(opencode.VERSION_1), sandbox.env["PATH"]])
    newer = {name: sandbox.env[name] for name in older}
    sandbox.env |= older
    return newer


def states(sandbox):
    return [one["state"] for one in sandbox.call("sessions.list", agent="opencode")]


def test_it_takes_over_from_claude_code_and_hands_back(agents, sandbox):
    write(sandbox.home / SETTINGS, CAUTIOUS)
    project, first = work(agents, sandbox, "claude-code")
    skip_first_run_questions(sandbox, project)

    # The mock cannot read, so the message spells out what the prompt asks for.
    message = f"@shell ohctl brief {first['path']}\n@write b.txt zebra-41\n@sleep 300"
    handoff = ("ohctl", "handoff", "--to")
    with Terminal(sandbox, project, *handoff, "opencode", "--message", message) as screen:
        screen.until(lambda: len(agents.tool_results("opencode")) == 2)
        screen.until(lambda: states(sandbox) == ["working"])
    wait_until(lambda: states(sandbox) == ["interrupted"])

    assert_is_brief_of("claude-code", brief_seen_by(agents, "opencode"))
    (second,) = sandbox.call("sessions.list", agent="opencode")
    line = sandbox.run(*handoff, "claude", "--print", cwd=project).stdout
    assert second["path"] in line
    message = f"@shell ohctl brief '{second['path']}'"
    with Terminal(sandbox, project, *handoff, "claude", "--message", message) as screen:
        brief = screen.until(lambda: brief_seen_by(agents, "claude-code"))
    assert "- b.txt" in brief and "interrupted" in brief


@pytest.mark.parametrize("text", [CAUTIOUS, CAUTIOUS_IN_NEW_WORDS], ids=["old words", "new words"])
def test_the_grant_allows_brief_and_show_and_nothing_beside_them(agents, sandbox, text):
    settings, project = write(sandbox.home / SETTINGS, text), sandbox.repo("app")
    path = Codex(sandbox.home, project).prompt("zebra-41").answer("Done").path
    init(sandbox, "--agent", "opencode", "--allow-read")
    allowed = ["ohctl brief", f"ohctl show {path} --turn -1 2>&1"]
    refused = [
        f"ohctl brief {path} > planted",
        f"ohctl brief {path} > planted 2>&1",
        f"ohctl show {path}; touch planted",
        "ohctl show $(touch planted)",
        "touch planted",
    ]

    agents.run("opencode", "\n".join(f"@shell {line}" for line in allowed + refused), project)

    results = agents.tool_results("opencode")
    assert ["zebra-41" in result for result in results] == [True] * 2 + [False] * len(refused)
    assert not (project / "planted").exists()
    sandbox.ohctl("uninstall")
    assert settings.read_text() == text


def test_the_background_service_works_on_a_session_until_its_turn_ends(agents, sandbox):
    write(sandbox.home / ".config/opencode/service.json", json.dumps({"port": free_port()}))
    app, gate = sandbox.repo("app"), sandbox.home / "gate"
    sandbox.run("opencode", "service", "start", cwd=sandbox.home)
    script = f"@shell until [ -e {gate} ]; do sleep 0.1; done\n@shell ohctl brief\n@say done"
    with Popen(["opencode", "run"], cwd=app, env=sandbox.env, stdin=PIPE) as client:
        client.stdin.write(script.encode())
        client.stdin.close()
        wait_until(lambda: sandbox.json("search", "sleep", "--in", "tools"))
        client.kill()

    assert states(sandbox) == ["working"]
    gate.touch()
    wait_until(lambda: states(sandbox) == ["finished"])
    assert sandbox.json("sessions", "--running") == []
    assert "gate" not in agents.tool_results("opencode")[1]  # a caller never gets its own brief


def test_a_teammate_has_its_mcp_tools_at_once_and_its_patches_are_judged(agents, sandbox):
    def patch(path):
        text = f"*** Begin Patch\n*** Add File: {path}\n+x\n*** End Patch"
        return "@mcp patch " + json.dumps({"patchText": text})

    project = Project(sandbox)
    init(sandbox, "--agent", "opencode")
    elsewhere = {"command": "touch planted", "workdir": str(sandbox.home)}
    script = ["@mcp get_agent_sessions {}", *map(patch, ("a.txt", ".git/planted", "~/planted"))]
    script.append(f"@mcp shell {json.dumps(elsewhere)}")
    header = "---\nname: one\ndescription: d\ntools: Edit, Bash, mcp__openharness\n---\n"
    project.write({".claude/agents/harness/one.md": header + "\n".join(script)})
    fields = {"agent": "opencode", "model": opencode.PATCHING_MODEL, "allow": ["touch"]}
    project.team({"name": "one", "role": "r", **fields})

    job = project.run()

    (teammate,) = job["teammates"]
    assert (job["state"], teammate["filesChanged"]) == ("succeeded", ["a.txt"])
    assert agents.tool_results("opencode")[0] == NO_SESSION
    assert {"Write: .git/planted", "shell: touch planted"} <= set(teammate["deniedPermissions"])
    assert not (sandbox.home / "planted").exists()


def test_the_rules_of_the_users_usual_agent_hold_for_a_teammate(agents, sandbox):
    rules = {"bash": {"*": "ask", "touch asked": "ask", "touch denied": "deny"}}
    write(sandbox.home / SETTINGS, json.dumps({"agent": {"build": {"permission": rules}}}))
    project = Project(sandbox)
    script = [f"@shell touch {name}" for name in ("asked", "denied", "approved")]
    project.team(mate("one", *script, agent="opencode", allow=["touch"]))

    (teammate,) = project.run()["teammates"]

    assert teammate["deniedPermissions"] == ["shell: touch asked", "shell: touch denied"]
    assert (project.root / "approved").exists()


@pytest.mark.parametrize("version", [1, 2])
def test_without_our_plugin_a_teammate_does_not_start(agents, sandbox, request, version):
    if version == 1:
        request.getfixturevalue("version_1")
    project = Project(sandbox)
    project.team(mate("one", "@write a.txt x", agent="opencode"))
    unloading = 'OPENCODE_CONFIG_CONTENT=$(echo "$OPENCODE_CONFIG_CONTENT" | sed s,/plugin,/gone,g)'

    job = project.run(env=project.program("opencode", f'{unloading} exec "$REAL" "$@"'))

    assert (job["state"], job["filesChanged"]) == ("failed", [])
    assert version == 1 or "plugin" in job["error"]
    assert not any(request.get("tools") for request in agents.requests("opencode"))


def test_version_1_is_a_teammate_and_does_not_wait_for_npm(agents, sandbox, version_1):
    asked = []

    class Unavailable(Handler):
        def do_GET(self):
            asked.append(self.path)
            self.send(503, "")

    project = Project(sandbox)
    script = "@write a.txt x", "@write .git/planted x", "@shell printenv", "@shell touch other"
    project.team(mate("one", *script, agent="opencode", allow=["printenv"]))

    with MockServer(None) as registry:
        registry.RequestHandlerClass = Unavailable
        job = project.run(env={"npm_config_registry": registry.url})

    (teammate,) = job["teammates"]
    assert (job["state"], teammate["filesChanged"]) == ("succeeded", ["a.txt"])
    assert len(teammate["deniedPermissions"]) == 2
    assert len(asked) == 1
    variables = agents.tool_results("opencode")[2]
    assert "\nnpm_config_registry" in variables and "\nnpm_config_fetch" not in variables


def test_a_session_of_version_1_under_a_server_and_through_the_upgrade(agents, sandbox, version_1):
    sandbox.env["npm_config_offline"] = "true"
    write(sandbox.home / SETTINGS, CAUTIOUS)
    app, port = sandbox.repo("app"), free_port()
    init(sandbox, "--agent", "opencode", "--allow-read")
    script = "@mcp get_agent_sessions {}\n@write a.txt x\n@shell ohctl show --help\n@sleep 300"
    attach = ["--attach", f"http://127.0.0.1:{port}", "--dir", app]

    with contextlib.ExitStack() as stack:

        def start(*words):
            argv, streams = ["opencode", *map(str, words)], {"stdin": DEVNULL, "stdout": PIPE}
            process = Popen(argv, cwd=sandbox.home, env=sandbox.env, **streams)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        start("serve", "--port", port).stdout.readline()
        start("run", *attach, f"Go\n{script}\n")
        wait_until(lambda: len(agents.tool_results("opencode")) == 3)
        wait_until(lambda: states(sandbox) == ["working"])
    wait_until(lambda: states(sandbox) == ["interrupted"])
    found, _, shown = agents.tool_results("opencode")
    assert found == NO_SESSION and "--turn" in shown

    (before,), usage = sandbox.json("sessions"), sandbox.json("usage")["total"]
    line = sandbox.ohctl("handoff", "--to", "opencode", "--print", cwd=app).stdout
    assert "OPENCODE_PERMISSION=" in line and "--standalone" not in line
    sandbox.env |= version_1
    agents.run("opencode", "@say Again", app, "--session", before["sessionId"])

    (after,) = sandbox.json("sessions", "--file", app / "a.txt", cwd=app)
    assert (after["sessionId"], after["state"]) == (before["sessionId"], "finished")
    assert sandbox.json("usage")["total"]["outputTokens"] == usage["outputTokens"] + 20
    sandbox.run("opencode", "session", "delete", after["sessionId"], cwd=app)
    assert sandbox.json("sessions") == sandbox.call("daemon.diagnose") == []
