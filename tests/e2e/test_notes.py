"""`init --hooks` with the real CLIs: what reaches the model, and what is read back."""

import contextlib
import json
import re
import subprocess

import pytest

from openharness_agents.codex.trust import event_key, trusted_hash
from tests.client.setup.support import findings, init
from tests.e2e.harness import AGENTS, CLIS, COMMANDS
from tests.e2e.test_opencode import version_1  # noqa: F401
from tests.support.jobs import Project, mate
from tests.support.sandbox import wait_until

PROMPT = "Mend it\n@write shared.txt one\n@write shared.txt two\n@say Done"


def notes_in(request):
    return re.findall(r"OpenHarness: an? .*? brief [^\s\\\"<]+", json.dumps(request))


def trust_in_codex(home):
    """Write what Codex writes when its user trusts the hooks."""
    hooks = home / ".codex/hooks.json"
    with open(home / ".codex/config.toml", "a") as settings:
        for event, (entry,) in json.loads(hooks.read_text())["hooks"].items():
            settings.write(f'\n[hooks.state."{hooks}:{event_key(event)}:0:0"]\n')
            settings.write(f'trusted_hash = "{trusted_hash(event, entry)}"\n')


@contextlib.contextmanager
def at_work(agents, agent, prompt, project):
    argv = [COMMANDS[agent], *CLIS[agent].HEADLESS, *CLIS[agent].MAY_EDIT]
    quiet = dict.fromkeys(("stdout", "stderr"), subprocess.DEVNULL)
    process = subprocess.Popen(
        argv, cwd=project, env=agents.sandbox.env, stdin=subprocess.PIPE, **quiet
    )
    try:
        with process.stdin:
            process.stdin.write(f"{prompt}\n@sleep 300".encode())
        yield
    finally:
        process.kill()
        process.wait()


def requests_with_tools(agents, agent, project):
    """Run the agent, and return its requests except those that only ask for a title."""
    before = len(agents.requests(agent))
    agents.run(agent, PROMPT, project, edit=True)
    return [one for one in agents.requests(agent)[before:] if one.get("tools") or "input" in one]


def check_notes(agents, sandbox, agent):
    other = "claude-code" if agent == "pi" else "pi"
    project, worktree = sandbox.repo("app"), sandbox.home / "work/hotfix"
    sandbox.git(project, "worktree", "add", "-q", worktree)
    sandbox.env["OPENHARNESS_HOOK_TIMEOUT"] = "9"  # The machine may be loaded.
    init(sandbox, "--hooks", "--agent", agent)
    if agent == "codex":
        trust_in_codex(sandbox.home)
        assert not findings(init(sandbox, "--agent", agent, "--json"), "warning", "changed")
    sandbox.start_daemon()

    with at_work(agents, other, "@write shared.txt zero", project):
        (editor,) = wait_until(lambda: sandbox.call("sessions.list", file=project / "shared.txt"))
        (project / "shared.txt").unlink()  # Some agents overwrite no file that they have not read.
        agents.run("claude-code", "@limit 7200", project, check=False)
        (limited,) = sandbox.call("sessions.list", state="limited")
        elsewhere = requests_with_tools(agents, agent, worktree)
        first, *_, last = requests_with_tools(agents, agent, project)

    assert (worktree / "shared.txt").exists()
    assert "OpenHarness: a" not in json.dumps(elsewhere)
    (start,) = notes_in(first)
    assert "stopped here at a usage limit" in start and limited["sessionId"] in start
    (edit,) = [note for note in notes_in(last) if note != start]
    assert "shared.txt" in edit and editor["sessionId"] in edit
    own = sandbox.call("sessions.latest", agent=agent, project=project, scope="exact")
    said = [e for e in sandbox.json("show", own["path"]) if e["kind"] in ("prompt", "reply")]
    assert [entry["text"].replace("\\@", "@") for entry in said] == [PROMPT]
    assert (own["continues"], own["state"]) == (None, "finished")
    no_daemon = {"OPENHARNESS_HOME": project / "README.md/state"}  # as in an agent's sandbox
    brief = sandbox.ohctl("brief", own["sessionId"], env=no_daemon).stdout
    assert "Mend it" in brief and "OpenHarness: a" not in brief


@pytest.mark.parametrize("agent", AGENTS)
def test_an_agent_is_told_once_of_others_in_its_own_working_tree(agents, sandbox, agent):
    check_notes(agents, sandbox, agent)


@pytest.mark.usefixtures("version_1")
def test_version_1_of_opencode_is_told_once_too(agents, sandbox):
    sandbox.env["npm_config_offline"] = "true"
    check_notes(agents, sandbox, "opencode")


def test_the_inbox_shows_the_overlap_that_the_second_agent_was_told_of(agents, sandbox):
    project = sandbox.repo("app")
    sandbox.env["OPENHARNESS_HOOK_TIMEOUT"] = "9"
    init(sandbox, "--hooks")
    sandbox.start_daemon()

    with at_work(agents, "claude-code", "@write shared.txt zero", project):
        wait_until(lambda: sandbox.call("sessions.list", file=project / "shared.txt"))
        with at_work(agents, "pi", "@write shared.txt one\n@write shared.txt two", project):
            wait_until(lambda: len(agents.tool_results("pi")) == 2)
            rows = sandbox.json("inbox")

    assert ["also edited" in result for result in agents.tool_results("pi")] == [True, False]
    overlap = ("overlap", str(project / "shared.txt"))
    assert {(row["reason"], *row["files"]) for row in rows} == {overlap}


def test_teammates_are_told_nothing_and_their_approval_stands(agents, sandbox):
    project, names = Project(sandbox), ("codex", "gemini-cli", "pi")
    others = (mate(agent, f"@write {agent}.txt x", agent=agent) for agent in names)
    project.team(mate("first", project.gate()), *others)
    project.ohctl("harness", "activate", "--yes")
    sandbox.env["OPENHARNESS_HOOK_TIMEOUT"] = "9"
    init(sandbox, "--hooks")
    trust_in_codex(sandbox.home)

    job = project.json("run", "--task", "The task")["id"]
    project.reach_gate(job)
    copy = wait_until(lambda: sandbox.call("sessions.latest"))["cwd"]
    agents.run("claude-code", "@limit 7200", copy, check=False)
    assert notes_in(requests_with_tools(agents, "pi", copy))
    agents.mocks["pi"].requests.clear()
    project.open()

    assert project.wait(job)["state"] == "succeeded"
    for agent in names:
        assert agents.requests(agent) and not notes_in(agents.requests(agent))
