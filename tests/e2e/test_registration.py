"""The real CLIs read what `init` writes."""

import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.client.setup.support import use_service_manager
from tests.e2e.harness import AGENTS, CLIS, COMMANDS
from tests.support.jobs import Project, mate
from tests.support.sandbox import BIN, wait_until

INIT = ("init", "--yes", "--no-service")
RELOCATED = {
    "claude-code": "CLAUDE_CONFIG_DIR",
    "codex": "CODEX_HOME",
    "gemini-cli": "GEMINI_CLI_HOME",
}
ASK = "@mcp get_agent_sessions {}"


def servers(sandbox, agent):
    words = getattr(CLIS[agent], "LISTS_SERVERS", ("mcp", "list"))
    done = sandbox.run(COMMANDS[agent], *words, cwd=sandbox.folder("app"))
    return done.stdout + done.stderr


def relocate(agents, sandbox):
    for name in (*RELOCATED.values(), "OPENHARNESS_HOME"):
        sandbox.env[name] = str(sandbox.home / "moved" / name.lower())
    agents.write_settings()


@pytest.mark.parametrize("relocated", [False, True])
def test_each_agent_lists_the_server_until_uninstall(agents, sandbox, relocated):
    if relocated:
        relocate(agents, sandbox)
    names = RELOCATED if relocated else AGENTS

    sandbox.ohctl(*INIT, "--allow-read")
    listed = {agent: servers(sandbox, agent) for agent in names}
    sandbox.ohctl("uninstall")

    for agent in names:
        assert str(BIN / "openharness") in listed[agent]
        assert "openharness" not in servers(sandbox, agent)


@pytest.mark.parametrize("agent", AGENTS)
def test_an_agent_without_our_path_or_variables_reaches_the_same_daemon(agents, sandbox, agent):
    relocate(agents, sandbox)
    project = sandbox.repo("app")
    agents.run("claude-code", "@say done", project)
    sandbox.ohctl(*INIT)
    path = os.pathsep.join(p for p in sandbox.env["PATH"].split(os.pathsep) if p != str(BIN))

    agents.run(agent, ASK, project, env={"PATH": path, "OPENHARNESS_HOME": ""})

    assert sandbox.env["CLAUDE_CONFIG_DIR"] in agents.tool_results(agent)[0]
    assert sandbox.daemon_pid()
    assert not list(sandbox.home.glob("**/openharness/daemon.lock"))


@pytest.mark.parametrize("agent", AGENTS)
def test_a_project_registration_works_by_itself(agents, sandbox, agent):
    sandbox.env["OPENHARNESS_HOME"] = str(sandbox.home / "state")
    project = sandbox.repo("app")
    with open(sandbox.home / ".codex/config.toml", "a") as settings:
        settings.write(f'\n[projects."{project}"]\ntrust_level = "trusted"\n')
    if trust := getattr(CLIS[agent], "trust", None):
        trust(sandbox.home, project)
    worker = "claude-code" if agent == "codex" else "codex"
    agents.run(worker, "@say done", project)
    sandbox.ohctl(*INIT, "--project", project, "--allow-read")
    if approval := getattr(CLIS[agent], "APPROVES_SERVER", None):
        sandbox.run(COMMANDS[agent], *approval, cwd=project)

    agents.run(agent, ASK + "\n@shell {{briefCommand}}", project)

    found, brief = agents.tool_results(agent)
    assert "briefCommand" in found
    # These two CLIs take no permission to read from a project's settings.
    assert ("@say done" in brief) == (agent not in ("gemini-cli", "copilot-cli"))
    assert sandbox.daemon_pid()


def test_init_and_a_running_claude_code_keep_each_others_changes(agents, sandbox):
    project, names = sandbox.repo("app"), [f"other{number}" for number in range(6)]

    def add_servers():
        for name in names:
            sandbox.run("claude", "mcp", "add", "--scope", "user", name, "--", "true")

    with ThreadPoolExecutor() as pool:
        turn = pool.submit(agents.run, "claude-code", "@sleep 4\n@say done", project)
        wait_until(lambda: agents.requests("claude-code"))
        adding = pool.submit(add_servers)
        sandbox.ohctl(*INIT, "--agent", "claude")
        while not adding.done():
            sandbox.ohctl("uninstall")
            sandbox.ohctl(*INIT, "--agent", "claude")
        adding.result(), turn.result()

    registered = json.loads((sandbox.home / ".claude.json").read_text())["mcpServers"]
    assert set(registered) == {"openharness", *names}


def test_claude_code_knows_the_harness_command(agents, sandbox):
    sandbox.ohctl(*INIT)

    agents.run("claude-code", "/harness list", sandbox.repo("app"))

    assert f"{BIN / 'ohctl'} harness list" in json.dumps(agents.requests("claude-code"))


def test_neither_init_nor_uninstall_ends_a_running_job(agents, sandbox, tmp_path):
    use_service_manager(sandbox, tmp_path / "manager", "systemctl")
    project = Project(sandbox)
    project.team(mate("one", project.gate()))
    job_id = project.start()
    project.reach_gate(job_id)

    sandbox.ohctl("init", "--yes")
    refusal = sandbox.ohctl("uninstall", "--purge", check=False)

    assert refusal.returncode == 1
    assert job_id in refusal.stderr
    assert "openharness" in servers(sandbox, "codex")
    assert project.get(job_id)["state"] == "running"
    project.open()
    service = int((tmp_path / "manager/pid").read_text())
    wait_until(lambda: sandbox.daemon_pid() == service)
    assert project.get(job_id)["state"] == "succeeded"

    sandbox.ohctl("uninstall", "--purge")
    assert not sandbox.state_dir.exists()


def test_a_registration_made_with_claude_mcp_add_is_not_taken_for_ours(agents, sandbox):
    sandbox.run("claude", "mcp", "add", "--scope", "user", "openharness", "--", BIN / "openharness")
    sandbox.ohctl("uninstall")
    assert "openharness" in servers(sandbox, "claude-code")
