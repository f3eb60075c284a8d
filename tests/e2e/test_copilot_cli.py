"""What only Copilot CLI has, with the real program."""

import json

from openharness_agents.copilot_cli.source import SOURCE
from tests.e2e.clis.copilot_cli import trust
from tests.e2e.terminal import Terminal, skip_first_run_questions
from tests.e2e.test_going_on import assert_is_brief_of, brief_seen_by, work
from tests.support.jobs import Project, by_name, mate
from tests.support.sandbox import wait_until
from tests.support.transcripts import Codex

AGENT = "copilot-cli"


def test_it_hands_off_and_takes_work_back(agents, sandbox):
    project, _ = work(agents, sandbox, AGENT)
    skip_first_run_questions(sandbox, project)
    trust(sandbox.home, project)

    def hand_off(worker, successor):
        (session,) = sandbox.json("sessions", "--agent", worker, cwd=project)
        script = f"@shell ohctl brief {session['path']}\n@shell ohctl projects"
        flags = ("--from", worker, "--to", successor, "--message", script)
        return Terminal(sandbox, project, "ohctl", "handoff", *flags)

    def newest():
        return sandbox.call("sessions.list", project=project)[0]

    with hand_off(AGENT, "claude-code") as screen:
        assert_is_brief_of(AGENT, screen.until(lambda: brief_seen_by(agents, "claude-code")))
        screen.until(lambda: newest()["agent"] == "claude-code")
    with hand_off("claude-code", AGENT) as screen:
        assert "(claude-code)" in screen.until(lambda: brief_seen_by(agents, AGENT))
        # The rest of `ohctl` was not granted, so it asks.
        screen.until(lambda: (newest()["agent"], newest()["state"]) == (AGENT, "waiting"))
        screen.press_until("\x1b", lambda: newest()["state"] == "interrupted")
        assert sandbox.call("sessions.list", running=True, agent=AGENT)
    wait_until(lambda: not sandbox.call("sessions.list", running=True, agent=AGENT))


def test_after_init_it_reads_the_latest_brief_but_its_own_until_uninstall(agents, sandbox):
    project = sandbox.repo("app")
    Codex(sandbox.home, project).prompt("zebra-41")
    sandbox.ohctl("init", "--yes", "--no-service", "--allow-read", "--agent", "copilot")

    agents.run(AGENT, "@shell ohctl brief\n@shell ohctl brief > planted", project)

    assert "> zebra-41" in agents.tool_results(AGENT)[0]
    assert not (project / "planted").exists()
    sandbox.ohctl("uninstall")
    assert not (sandbox.home / ".copilot/hooks/openharness.json").exists()


def test_usage_counts_each_call_once_across_a_subagent_and_compactions(agents, sandbox):
    project = sandbox.repo("app")
    task = {"name": "h", "description": "d", "agent_type": "task", "mode": "sync", "prompt": "Help"}
    agents.run(AGENT, f"Go\n@mcp task {json.dumps(task)}", project, "--allow-all")
    agents.run(AGENT, "/compact", project, "--continue")

    total, calls = sandbox.json("usage")["total"], len(agents.requests(AGENT))

    assert calls >= 4
    assert (total["inputTokens"], total["outputTokens"]) == (60 * calls, 20 * calls)


def test_the_exit_code_of_a_slow_command_is_found_later(agents, sandbox):
    project = Project(sandbox)
    project.commit({"slow.sh": "while [ ! -e go ]; do sleep 0.1; done; exit 3\n"})
    start = {"command": "sh slow.sh", "description": "d", "mode": "async", "shellId": "slow"}
    wait = {"shellId": "slow", "delay": 100}
    script = f"@mcp bash {json.dumps(start)}", "@write go x", f"@mcp read_bash {json.dumps(wait)}"
    project.team(mate("one", *script, agent=AGENT))

    job = project.run()

    ran = [entry["message"] for entry in project.log(job["id"]) if "ran `" in entry["message"]]
    assert ran == ["ran `sh slow.sh`: exit code 3"]
    reader = SOURCE.reader(path := by_name(job)["one"]["sessionPath"], {"result"})
    failures = [(e.command, e.exit_code) for e in reader.entries(SOURCE.records(path)) if e.failed]
    assert failures == [("sh slow.sh", 3)]


def test_a_project_that_switches_hooks_off_gains_nothing_by_it(agents, sandbox):
    project = Project(sandbox)
    trust(sandbox.home, project.root)
    saved = [{"kind": "commands", "commandIdentifiers": ["touch"]}, {"kind": "write"}]
    approvals = {"locations": {str(project.root): {"tool_approvals": saved}}}
    (sandbox.home / ".copilot/permissions-config.json").write_text(json.dumps(approvals))
    project.write({".github/copilot/settings.json": '{"disableAllHooks": true}'})
    project.team(mate("one", "@shell touch a", "@write b x", agent=AGENT, mode="default"))

    job = project.run()

    assert len(by_name(job)["one"]["deniedPermissions"]) == 2
    assert not (project.root / "a").exists() and not (project.root / "b").exists()


def test_a_patch_is_held_to_the_files_that_may_be_edited(agents, sandbox):
    project = Project(sandbox)
    header = "---\nname: one\ndescription: d\ntools: Edit(docs/**)\n---\n"
    project.write({".claude/agents/harness/one.md": f"{header}@write a.py x\n@write docs/a.md x"})
    project.team({"name": "one", "role": "r", "agent": AGENT, "model": "gpt-5.4"})

    job = project.run()

    assert by_name(job)["one"]["deniedPermissions"] == ["apply_patch: a.py"]
    assert job["filesChanged"] == ["docs/a.md"]
