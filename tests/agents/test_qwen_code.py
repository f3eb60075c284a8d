"""What is particular to Qwen Code, tried on its recorded sessions."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from openharness_agents import AGENTS
from openharness_agents.contract.launching.launcher import Assignment
from openharness_agents.contract.launching.permissions import Permissions
from openharness_agents.contract.reading.entry import Step, Usage
from openharness_agents.qwen_code.limits import reset_time
from tests.agents.test_entries import assert_index_agrees_with_entries, summary, texts
from tests.support.entries import read_entries
from tests.support.recordings import Recording
from tests.support.samples import SAMPLES

PROJECTS = SAMPLES / "qwen-code/home/.qwen/projects"


def recorded(project, name="*"):
    (path,) = PROJECTS.glob(f"-home-dev-work-{project}/chats/{name}.jsonl")
    return path


def of(path, kind):
    return [entry for entry in read_entries(path) if entry.kind == kind]


def records(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def rewritten(home, changed, folder=".qwen/projects/p/chats"):
    path = home / folder / "one.jsonl"
    path.parent.mkdir(parents=True)
    path.write_text("".join(json.dumps(record) + "\n" for record in changed))
    return path


def test_the_index_agrees_with_the_entries():
    paths = list(PROJECTS.rglob("*.jsonl"))
    assert len(paths) == 9
    for path in paths:
        assert_index_agrees_with_entries(path)


def test_commands_commits_edits_and_usage():
    path = recorded("my-app")

    ran = [(one.command[:14], one.failed, one.exit_code) for one in of(path, "result")[1:]]
    assert ran == [("ls missing.txt", True, 2), ("git add -A && ", False, 0)]
    assert [(one.id, one.text) for one in of(path, "commit")] == [("6b4d35f", "Fix the parser")]
    assert list(summary(path).commits) == ["6b4d35f"]
    edited_at = datetime.fromisoformat("2026-12-27T10:37:09Z").timestamp()
    assert summary(path).edit_times == {"/home/dev/work/my-app/qwen.py": {edited_at}}
    # Five calls of the conversation, and one of its agent for memories.
    assert [one.usage for one in of(path, "usage")] == [Usage("mock-model", 60, 20, 40)] * 6


@pytest.mark.parametrize(
    ("project", "state"),
    [("my-app", "finished"), ("my-app-packages-api", "failed"), ("limit", "limited")],
)
def test_how_a_turn_ended(project, state):
    assert summary(recorded(project)).state == state
    assert len(of(recorded(project), "error")) == (state != "finished")


def test_a_refused_edit_is_none():
    assert summary(recorded("other")).files_written == {}


def test_files_commands_plans_and_summaries_of_an_interactive_session():
    path = recorded("plan")

    first, command, *_ = texts(path, "prompt")
    assert first.startswith("Look at @README.md") and "# plan" not in first
    assert (command, len(texts(path, "prompt"))) == ("/tidy the basket", 4)
    assert of(path, "plan")[-1].steps == (Step("Add a basket", "in_progress"),)
    assert texts(path, "compaction")[0].endswith("a list made.</state_snapshot>")
    assert summary(path).resets_at == datetime.fromisoformat("2026-12-27T14:12:56Z").timestamp()


def test_a_fork_knows_what_it_copied_and_a_subagent_is_billed_once():
    original, fork = (summary(recorded("shop", name)) for name in ("1111*", "0e00*"))
    (subagent,) = PROJECTS.rglob("agent-*.jsonl")

    assert fork.inherited == {"/home/dev/work/shop/basket.py": original.session_id}
    assert (len(original.calls), fork.copied_calls, fork.edit_times) == (7, 7, {})
    assert len(fork.calls.keys() - original.calls.keys()) == 1
    assert (summary(subagent).calls, summary(subagent).state) == ({}, "finished")


def test_a_rewind_takes_back_a_slash_command_and_all_after_it(tmp_path):
    before = records(recorded("plan"))
    second = [record for record in before if record["type"] == "user"][1]
    rewind = {"type": "system", "subtype": "rewind", "systemPayload": {}}

    path = rewritten(tmp_path, [*before, second | rewind])

    assert (len(texts(path, "prompt")), texts(path, "answer")) == (1, ["The list is made."])
    assert summary(path).state == "finished"


def test_a_session_follows_cd_and_may_be_archived(tmp_path):
    first, *rest = records(recorded("my-app"))
    moved = [first, *(record | {"cwd": "/elsewhere"} for record in rest)]

    facts = summary(rewritten(tmp_path, moved, ".qwen/projects/p/chats/archive"))

    assert (facts.origin.cwd, facts.origin.relocated) == (first["cwd"], "/elsewhere")
    assert facts.archived


@pytest.mark.parametrize(
    ("day", "year"), [("12-31", 2026), ("01-02", 2027), ("02-29", None), ("13-45", None)]
)
def test_a_reset_is_the_next_such_day(day, year):
    now = datetime(2026, 12, 30, tzinfo=UTC).timestamp()
    found = reset_time(f"will reset at {day} 09:00:00 UTC.", now)
    assert (found and datetime.fromtimestamp(found, UTC).year) == year


def test_a_teammate_at_its_quota_tells_when_that_is_lifted():
    lifted = datetime.now(UTC).replace(microsecond=0) + timedelta(hours=5)
    message = f"Quota exhausted: it will reset at {lifted:%m-%d %H:%M:%S} UTC."
    progress = AGENTS["qwen-code"].launcher.progress()

    progress.read({"type": "result", "is_error": True, "error": {"message": message}})

    assert (progress.failure_cause(1), progress.resets_at) == ("limit", lifted.timestamp())


@pytest.mark.parametrize("variable", ["QWEN_HOME", "QWEN_RUNTIME_DIR"])
def test_a_moved_root_is_listed(sandbox, variable):
    recording = Recording(sandbox, "qwen-code")
    sandbox.env[variable] = str((sandbox.home / ".qwen").rename(sandbox.home / "moved"))

    listed = sandbox.json("sessions", "--agent", "qwen", "--limit", "0")

    assert len(listed) == len(recording.main)


def test_resume_without_its_directory_points_to_handoff(sandbox):
    app, side = sandbox.repo("app"), sandbox.home / "work/side"
    sandbox.git(app, "worktree", "add", "-q", side)
    rewritten(sandbox.home, [one | {"cwd": str(side)} for one in records(recorded("my-app"))])
    assert sandbox.json("sessions", "--project", app)
    sandbox.git(app, "worktree", "remove", "--force", side)

    done = sandbox.ohctl("resume", "one", "--print", check=False)

    assert done.returncode == 1 and "ohctl handoff one --to qwen" in done.stderr


def launch(folder, **env):

    env |= {"HOME": str(folder), "QWEN_CODE_SYSTEM_SETTINGS_PATH": str(folder / "managed.json")}
    assignment = Assignment("Go", None, Permissions("acceptEdits", None, []), env, *[folder] * 3)
    return AGENTS["qwen-code"].launcher.command(assignment)


def test_a_teammate_keeps_an_administrators_settings(tmp_path):
    managed = {"permissions": {"deny": ["Read(.env)"]}, "hooks": {"PreToolUse": [{"hooks": []}]}}
    (tmp_path / "managed.json").write_text(json.dumps(managed), encoding="utf-8-sig")

    env = launch(tmp_path).env

    given = json.loads(Path(env["QWEN_CODE_SYSTEM_SETTINGS_PATH"]).read_text())
    assert "Read(.env)" in given["permissions"]["deny"] and len(given["hooks"]["PreToolUse"]) == 2
    assert env["QWEN_CODE_SYSTEM_DEFAULTS_PATH"] == str(tmp_path / "system-defaults.json")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("managed.json", '{"disableAllHooks": true}'),
        ("managed.json", '{"hooks": '),
        (".qwen/settings.json", '{"tools": {"sandbox": "docker"}}'),
        (".qwen/settings.json", '{"tools": {"executionSandbox": {}}}'),
    ],
)
def test_no_teammate_starts_where_the_hook_would_not_run(tmp_path, name, text):
    (tmp_path / ".qwen").mkdir()
    (tmp_path / name).write_text(text)

    with pytest.raises(ValueError, match=name):
        launch(tmp_path)


def test_a_commands_result_is_its_output_without_the_lines_around_it():
    results = [one for one in of(recorded("my-app"), "result") if one.command == "ls missing.txt"]

    assert [(one.text, one.exit_code) for one in results] == [
        ("ls: cannot access 'missing.txt': No such file or directory", 2)
    ]
