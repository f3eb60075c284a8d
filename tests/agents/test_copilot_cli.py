"""What is particular to Copilot CLI, tried on its recorded sessions."""

import json
from pathlib import Path

import pytest

from openharness_agents.copilot_cli import hooks
from openharness_agents.copilot_cli.source import SOURCE
from openharness_agents.copilot_cli.todos import Todos
from tests.support.recordings import Recording
from tests.support.samples import MY_APP, SAMPLES

STORE = ".copilot/session-state"
WORKED, LIMITED, FAILED, KILLED = (f"0000000{n}-1111-4111-8111-111111111111" for n in "1234")
ORIGINAL, FORK = "b2685e49-9d36-4145-ac33-0017718fd38e", "058381ac-d79f-4fc0-9d4f-2fe7c71d3ee3"


def recorded(session):
    return SAMPLES / "copilot-cli/home" / STORE / session / "events.jsonl"


def read(path, *kinds):
    reader = SOURCE.reader(str(path), kinds)
    return list(reader.entries(SOURCE.records(str(path)))), reader


def event(kind, agent=None, **data):
    line = {"type": kind, "data": data, "id": "e", "timestamp": "2026-12-28T00:00:00Z"}
    return json.dumps(line | ({"agentId": agent} if agent else {})) + "\n"


@pytest.fixture
def going_on(tmp_path):
    """The finished session, with more events."""

    def write(*events):
        path = tmp_path / "events.jsonl"
        path.write_text(recorded(WORKED).read_text() + "".join(events))
        return path

    return write


def test_states_usage_and_forks_in_the_catalog(sandbox):
    recording = Recording(sandbox, "copilot-cli")

    states = {one["sessionId"]: one["state"] for one in recording.listed()}
    rows = sandbox.json("usage", "--by", "session", "--since", "2026-01-01")["rows"]

    stopped = dict.fromkeys((KILLED, ORIGINAL, FORK), "interrupted")
    assert states == {WORKED: "finished", LIMITED: "limited", FAILED: "failed", **stopped}
    # Seven calls of its own, two of its subagent and one to compact. The fork made none.
    calls = {WORKED: 10, FAILED: 2, KILLED: 1, ORIGINAL: 3}
    spent = {row["key"]: (row["inputTokens"], row["outputTokens"]) for row in rows}
    assert spent == {session: (60 * n, 20 * n) for session, n in calls.items()}
    assert read(recorded(FORK))[1].inherited == {f"{MY_APP}/lexer.py": ORIGINAL}


def test_the_entries_of_a_session_with_a_subagent():
    def texts(kind):
        return [entry.text for entry in read(recorded(WORKED), kind)[0]]

    assert [text.splitlines()[0] for text in texts("prompt")] == ["Fix the parser with some help"]
    assert texts("answer") == ["The parser is fixed."]
    assert texts("edit") == [f"{MY_APP}/parser.py", f"{MY_APP}/helped.py"]
    assert texts("commit") == ["Fix the parser"]
    assert texts("plan")[-1] == "- [completed] Fix it\n- [pending] Test it"
    assert len(texts("compaction")) == 1
    failures = [(e.command, e.exit_code) for e in read(recorded(WORKED), "result")[0] if e.failed]
    assert failures == [("ls missing.txt", 2)]


def test_a_refused_edit_is_no_edit():
    assert read(recorded(FAILED))[1].files_written == {}


def test_a_question_for_permission_waits(going_on):
    asked = event("user.message", content="Go") + event("permission.requested")

    assert read(going_on(asked))[1].state == "waiting"
    assert read(going_on(asked, event("permission.completed")))[1].state == "working"


def test_a_subagent_in_the_background_does_not_reopen_the_turn(going_on):
    patch = "*** Begin Patch\n*** Add File: late.py\n+x\n*** End Patch"
    call = event(
        "tool.execution_start", "a", toolCallId="c", toolName="apply_patch", arguments=patch
    )
    done = event("tool.execution_complete", "a", toolCallId="c", success=True)

    reader = read(going_on(call, done))[1]

    assert (reader.state, list(reader.files_written)[-1]) == ("finished", f"{MY_APP}/late.py")


def test_cd_moves_the_session(going_on):
    origin = read(going_on(event("session.context_changed", cwd="/else")))[1].origin()

    assert (origin.cwd, origin.relocated) == (MY_APP, "/else")


@pytest.mark.parametrize(
    ("text", "title"),
    [
        ("name: The prompt\nuser_named: false\n", None),
        ("name: The prompt\n", None),
        ("name: |-\n  The prompt\n  user_named: true\nuser_named: false\n", None),
        ('name: "The prompt\nuser_named: true\n"\nuser_named: false\n', None),
        ("name: [\nuser_named: true\n", None),
        ("name: 1.10\nuser_named: true\n", "1.10"),
        ("\ufeffname: 'Mine: é'\r\n# why\r\nuser_named: True\r\n", "Mine: é"),
    ],
)
def test_only_a_name_that_the_user_gave_is_a_title(tmp_path, text, title):
    (tmp_path / "workspace.yaml").write_bytes(text.encode())

    assert SOURCE.read_side_file(f"{tmp_path}/workspace.yaml").titles.get(tmp_path.name) == title


def test_a_rename_shows_at_once_in_a_moved_home(sandbox):
    recording = Recording(sandbox, "copilot-cli")
    sandbox.env["COPILOT_HOME"] = str((sandbox.home / ".copilot").rename(sandbox.home / "moved"))
    assert sandbox.json("session", KILLED)["title"] is None

    Path(recording.sandbox.home, "moved/session-state", KILLED, "workspace.yaml").write_text(
        "name: Slow tests\nuser_named: true\n"
    )

    assert sandbox.json("session", KILLED)["title"] == "Slow tests"


@pytest.mark.parametrize(
    "statement",
    [
        "VACUUM INTO '{file}'",
        "ATTACH '{file}' AS a; CREATE TABLE a.todos (x)",
        "DROP TABLE todos",
        "WITH RECURSIVE n(x) AS (SELECT 1 UNION ALL SELECT x FROM n) SELECT count(*) FROM n",
        "UPDATE todos SET title = zeroblob(1e9)",
        "not SQL \0",
    ],
)
def test_recorded_sql_can_only_change_the_list(tmp_path, statement):
    todos = Todos()
    todos.after("INSERT INTO todos (id, title) VALUES ('a', 'One')")

    assert todos.after(statement.format(file=tmp_path / "made")) is None

    assert todos.after("UPDATE todos SET status = 'done'") == [("One", "completed")]
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("command", "granted"),
    [
        ("ohctl brief '/a b/events.jsonl'", True),
        ("'/my tools/ohctl' show x --turn -1", True),
        ("ohctl briefly", False),
        ("ohctl projects link /a /b", False),
        ("ohctl brief x > planted", False),
        ("ohctl brief x; cat secret", False),
        ("ohctl brief $(touch planted)", False),
        ("ohctl brief 'open", False),
    ],
)
def test_the_grant_covers_brief_and_show_and_refuses_nothing(sandbox, command, granted):
    file = json.loads(hooks.granting(["ohctl brief", "'/my tools/ohctl' show"]))
    call = {"cwd": str(sandbox.home), "toolName": "bash", "toolArgs": {"command": command}}

    done = sandbox.run("sh", "-c", file["hooks"]["preToolUse"][0]["bash"], input=json.dumps(call))

    assert json.loads(done.stdout) == ({"permissionDecision": "allow"} if granted else {})
