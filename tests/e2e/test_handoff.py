"""One real agent works, and another finds and reads its session."""

import itertools
import json
from pathlib import Path

import pytest

from tests.e2e.harness import AGENTS

WORK = "@say the answer is zebra-41"


def init(sandbox, *flags, **options):
    return sandbox.run("openharness", "init", "--yes", "--no-service", *flags, **options)


def latest(sandbox, project, agent):
    return sandbox.json("latest", "--project", project, "--agent", agent)


def ask_for(agent):
    return f'@mcp get_agent_session {{"agent": "{agent}"}}'


@pytest.mark.parametrize(("worker", "reviewer"), list(itertools.product(AGENTS, AGENTS)))
def test_one_agent_reads_what_another_just_did(agents, sandbox, worker, reviewer):
    project = sandbox.repo("app")
    agents.run(worker, WORK, project)
    path = latest(sandbox, project, worker)["path"]
    init(sandbox, "--allow-read")
    script = ask_for(worker) + "\n@read {{path}}"
    if worker == reviewer == "gemini-cli":  # it does not tell a server which session it is in
        script = f"@mcp get_agent_sessions {{}}\n@read {path}"
    if reviewer == "claude-code":  # it refuses to read a long file whole
        script = ask_for(worker) + '\n@mcp Read {"file_path": "{{path}}", "limit": 1}'

    agents.run(reviewer, script, project)

    found, read = agents.tool_results(reviewer)
    assert path in found
    assert "--allow-read" not in found
    assert first_words(path) in read.replace("\\", "")


def first_words(path):
    """The start of the file, with the time or id that tells it from any other."""
    return Path(path).read_text()[:100].replace("\\", "").partition("\n")[0]


@pytest.mark.parametrize(
    ("worker", "reviewer"),
    [("codex", "claude-code"), ("gemini-cli", "codex"), ("claude-code", "gemini-cli")],
)
def test_the_outline_leads_to_the_last_answer_alone(agents, sandbox, worker, reviewer):
    project = sandbox.repo("app")
    init(sandbox, "--allow-read")
    agents.run(worker, "@write notes.txt okapi-7\n" + WORK, project, edit=True)
    line = "{{lastAnswer.line}}"
    path = latest(sandbox, project, worker)["path"]
    read = {
        "claude-code": f'@mcp Read {{"file_path": "{path}", "offset": {line}, "limit": 1}}',
        "codex": f"@shell sed -n {line}p {path}",
        "gemini-cli": f'@mcp read_file {{"file_path": "{path}", '
        f'"start_line": {line}, "end_line": {line}}}',
    }
    outline = '@mcp get_session_outline {"sessionId": "{{sessionId}}"}'

    agents.run(reviewer, "\n".join([ask_for(worker), outline, read[reviewer]]), project)

    _, pointers, answer = agents.tool_results(reviewer)
    assert str(project / "notes.txt") in pointers
    assert "zebra-41" not in pointers
    assert "zebra-41" in answer
    assert "okapi-7" not in answer


@pytest.mark.parametrize("reviewer", ["claude-code", "gemini-cli"])
def test_without_the_grant_the_tool_runs_and_says_what_to_ask_for(agents, sandbox, reviewer):
    project = sandbox.repo("app")
    agents.run("codex", WORK, project)
    path = latest(sandbox, project, "codex")["path"]
    init(sandbox)

    agents.run(reviewer, ask_for("codex") + "\n@read {{path}}", project)

    found, refusal = agents.tool_results(reviewer)
    assert path in found
    assert "openharness init --allow-read" in found
    assert "session_meta" not in refusal


@pytest.mark.parametrize("reviewer", ["claude-code", "gemini-cli"])
def test_the_grant_opens_session_folders_and_nothing_beside_them(agents, sandbox, reviewer):
    project = sandbox.repo("app")
    store = sandbox.home / "store (old) [1] 100%"
    store.mkdir()
    codex_home = sandbox.home / "moved"
    codex_home.symlink_to(store)
    sandbox.env["CODEX_HOME"] = str(codex_home)
    init(sandbox, "--allow-read")
    session, planted = codex_home / "sessions/a.txt", codex_home / "sessions/b.txt"
    session.write_text("zebra-41")
    (codex_home / "auth.json").write_text("okapi-7")

    script = f"@read {session}\n@read {codex_home}/auth.json\n@write {planted} x"
    agents.run(reviewer, script, project, edit=True)

    allowed, refused, _ = agents.tool_results(reviewer)
    assert "zebra-41" in allowed
    assert "okapi-7" not in refused
    assert not planted.exists()


@pytest.mark.parametrize("agent", AGENTS)
def test_a_session_just_written_is_the_first_answer(agents, sandbox, agent):
    project = sandbox.repo("app")
    assert sandbox.call("sessions.list", project=project) == []

    for count, word in enumerate(["zebra-41", "okapi-7"], start=1):
        agents.run(agent, f"@say {word}", project)
        sessions = sandbox.call("sessions.list", project=project)

        assert len(sessions) == count, json.dumps(sessions)
        assert sessions[0]["agent"] == agent
        assert word in Path(sessions[0]["path"]).read_text()
