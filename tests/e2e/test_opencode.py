"""The real OpenCode: hand-offs, the grant to read, and what is particular to it as a teammate."""

import json

from tests.client.setup.support import init, write
from tests.e2e.clis import opencode
from tests.e2e.terminal import Terminal, skip_first_run_questions
from tests.e2e.test_going_on import assert_is_brief_of, brief_seen_by, work
from tests.support.jobs import Project, mate
from tests.support.sandbox import wait_until
from tests.support.transcripts import Codex

SETTINGS = ".config/opencode/opencode.jsonc"
CAUTIOUS = """\
// mine
{
  "$schema": "https://opencode.ai/config.json",
  "permission": {"bash": "ask"},
  "experimental": {"continue_loop_on_deny": true},
}
"""


def test_it_takes_over_from_claude_code_and_hands_back(agents, sandbox):
    write(sandbox.home / SETTINGS, CAUTIOUS)
    project, first = work(agents, sandbox, "claude-code")
    skip_first_run_questions(sandbox, project)

    def states():
        return [one["state"] for one in sandbox.call("sessions.list", agent="opencode")]

    # The mock cannot read, so the message spells out what the prompt asks for.
    message = f"@shell ohctl brief {first['path']}\n@write b.txt zebra-41\n@sleep 300"
    handoff = ("ohctl", "handoff", "--to")
    with Terminal(sandbox, project, *handoff, "opencode", "--message", message) as screen:
        screen.until(lambda: len(agents.tool_results("opencode")) == 2 and states() == ["working"])
    wait_until(lambda: states() == ["interrupted"])

    assert_is_brief_of("claude-code", brief_seen_by(agents, "opencode"))
    (second,) = sandbox.call("sessions.list", agent="opencode")
    line = sandbox.run(*handoff, "claude", "--print", cwd=project).stdout
    assert second["path"] in line
    message = f"@shell ohctl brief '{second['path']}'"
    with Terminal(sandbox, project, *handoff, "claude", "--message", message) as screen:
        brief = screen.until(lambda: brief_seen_by(agents, "claude-code"))
    assert "- b.txt" in brief and "interrupted" in brief


def test_the_grant_allows_brief_and_show_and_nothing_beside_them(agents, sandbox):
    settings, project = write(sandbox.home / SETTINGS, CAUTIOUS), sandbox.repo("app")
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
    assert settings.read_text() == CAUTIOUS


def test_a_patch_is_held_to_the_permissions_too(agents, sandbox):
    def patch(path):
        text = f"*** Begin Patch\n*** Add File: {path}\n+x\n*** End Patch"
        return "@mcp apply_patch " + json.dumps({"patchText": text})

    project = Project(sandbox)
    script = patch("a.txt"), patch(".git/planted")
    project.team(mate("one", *script, agent="opencode", model=opencode.PATCHING_MODEL))

    job = project.run()

    (teammate,) = job["teammates"]
    assert (job["state"], teammate["filesChanged"]) == ("succeeded", ["a.txt"])
    assert teammate["deniedPermissions"] == ["apply_patch: .git/planted"]
    assert not (project.root / ".git/planted").exists()


def test_without_our_plugin_a_teammate_has_no_tool_and_fails(agents, sandbox):
    project = Project(sandbox)
    project.team(mate("one", "@write a.txt x", agent="opencode"))

    job = project.run(env={"OPENCODE_PURE": "1"})

    assert (job["state"], job["filesChanged"]) == ("failed", [])
    assert "OPENCODE_PURE" in job["error"]
    assert not any(request.get("tools") for request in agents.requests("opencode"))
