"""The entries that each reader makes, and the facts that follow from them."""

import json
import tempfile
from pathlib import Path
from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st

from openharness_agents.contract.reading.entry import EntryKind, Step, Usage
from openharness_agents.contract.reading.model_calls import sku_of
from tests.support.entries import read_entries, reader_after
from tests.support.samples import SAMPLES
from tests.support.transcripts import WRITERS, Claude, Codex, Gemini, next_time

STATES = json.loads((SAMPLES / "states/expected.json").read_text())
RECORDED = sorted(
    path
    for pattern in (
        ".claude/projects/**/*.jsonl",
        ".codex/*sessions/**/*.*",
        ".gemini/**/chats/*.*",
    )
    for path in SAMPLES.glob(f"**/{pattern}")
)


def texts(path, kind):
    return [entry.text for entry in read_entries(path) if entry.kind == kind]


def summary(path):
    return reader_after(path).summary()


@pytest.mark.parametrize("case", STATES, ids=lambda case: f"{case['path'][1:6]}-{case['case']}")
def test_each_recorded_turn_has_its_state(case):
    facts = summary(SAMPLES / "states/home" / case["path"])

    is_open = facts.state in ("working", "waiting")
    assert ("interrupted" if is_open else facts.state) == case["stateWithNoAgentRunning"]
    assert (facts.state == "waiting") == (case["case"] == "question")
    assert not (case["case"].startswith("esc") and is_open)


def test_a_limit_names_its_end_where_the_file_does():
    limited = [case["path"] for case in STATES if case["stateWithNoAgentRunning"] == "limited"]

    ends = [summary(SAMPLES / "states/home" / path).resets_at for path in limited]

    assert ends == [None, 1798373560, 1798373690]


@pytest.mark.parametrize("path", [case["path"] for case in STATES if case["case"] == "finished"])
def test_the_same_work_gives_the_same_entries_in_every_agent(path):
    entries = read_entries(SAMPLES / "states/home" / path)

    def of(kind):
        return [entry for entry in entries if entry.kind == kind]

    ran = [(entry.command, entry.failed) for entry in of("result") if entry.command]
    assert ran == [
        ("ls missing.txt", True),
        ('git add -A && git commit -m "Fix the parser"', False),
    ]
    assert next(entry.exit_code for entry in of("result") if entry.command) == 2
    assert [Path(entry.text).name for entry in of("edit")] == ["parser.py"]
    assert [(len(entry.id), entry.text) for entry in of("commit")] == [(7, "Fix the parser")]
    assert [entry.text for entry in of("answer")] == ["The parser is fixed."]
    assert (len(of("prompt")), len(of("tool")), of("end")[-1].state) == (1, 3, "finished")
    calls = {entry.id: entry.usage for entry in of("usage")}.values()
    assert [(one.input + one.cache_read, one.output) for one in calls] == [(100, 20)] * 4
    assert all(entry.at for entry in entries)


def assert_index_agrees_with_entries(path):
    """The index builds no entries and skips what only they need."""
    quick, full = reader_after(path), reader_after(path, get_args(EntryKind))
    entries = read_entries(path)
    facts = quick.summary()
    if facts is None:
        assert full.summary() is None
        return
    assert facts._replace(calls={}) == full.summary()
    assert set(facts.files_written) == {entry.text for entry in entries if entry.kind == "edit"}
    usage = {
        one.id: (one.at, sku_of(one.usage.model, *one.usage[6:]), *one.usage[1:6])
        for one in entries
        if one.kind == "usage"
    }
    assert facts.calls == usage
    assert bool(facts.first_prompt) == any(entry.kind == "prompt" for entry in entries)


def test_the_index_agrees_with_the_entries_of_every_recorded_session():
    assert len(RECORDED) > 60
    for path in RECORDED:
        assert_index_agrees_with_entries(path)


@given(st.sampled_from([path for path in RECORDED if path.suffix == ".jsonl"]), st.randoms())
def test_they_also_agree_when_records_are_missing_or_repeated(path, random):
    lines = path.read_bytes().splitlines(keepends=True)
    lines = [line for line in lines for _ in range(random.choice((0, 1, 1, 1, 1, 2)))]
    with tempfile.TemporaryDirectory() as home:
        copy = Path(home, *path.parts[path.parts.index("home", len(SAMPLES.parts)) + 1 :])
        copy.parent.mkdir(parents=True)
        copy.write_bytes(b"".join(lines))
        assert_index_agrees_with_entries(copy)


@pytest.mark.parametrize("writer", WRITERS)
def test_without_marks_an_answer_ends_a_turn_and_a_call_does_not(tmp_path, writer):
    transcript = writer(tmp_path, "/p").turn()
    assert summary(transcript.path).state == "finished"
    assert summary(transcript.tool("ls", "a").path).state == "working"


@pytest.mark.parametrize("writer", WRITERS)
def test_only_a_command_that_commits_makes_a_commit(tmp_path, writer):
    transcript = writer(tmp_path, "/p").tool("cat old.log", "[main 1234567] Old")
    transcript.tool("git commit -m New", "[main (root-commit) abcdef0] New\n 1 file changed")

    assert texts(transcript.path, "commit") == ["New"]


def queue(operation, text, **more):
    return {"type": "queue-operation", "operation": operation, "content": text, **more}


ABSORBED = queue("remove", "use tabs", reason="absorbed_mid_turn")
ATTACHED = {"type": "attachment", "attachment": {"type": "queued_command", "prompt": "use tabs"}}


@pytest.mark.parametrize(
    "records", [[ABSORBED], [ATTACHED], [ABSORBED, ATTACHED], [ATTACHED, ABSORBED]]
)
def test_a_message_typed_during_a_turn_counts_once(sandbox, records):
    transcript = Claude(sandbox.home, "/p").prompt("start")
    transcript.add(queue("enqueue", "use tabs"), *records).answer("done").prompt("use tabs")

    assert texts(transcript.path, "prompt") == ["start", "use tabs"]
    assert texts(transcript.path, "reply") == ["use tabs"]
    if records == [ABSORBED]:
        (found,) = sandbox.json("search", "use tabs")
        assert [match["line"] for match in found["matches"]] == [3, 5]


def test_an_editors_context_is_not_the_prompt(tmp_path):
    context = "# Context from my IDE setup:\n\n## Open tabs:\n- a.py\n\n## My request for Codex:\n"
    rollout = Codex(tmp_path, "/p").prompt(f"{context}add a test\n")
    transcript = Claude(tmp_path, "/p")
    blocks = ["<ide_opened_file>a.py</ide_opened_file>", "add a test"]
    transcript.prompt([{"type": "text", "text": text} for text in blocks])

    assert texts(rollout.path, "prompt") == texts(transcript.path, "prompt") == ["add a test"]


@pytest.mark.parametrize(
    ("text", "marks"),
    [
        ("<bash-notification>done</bash-notification>", {}),
        ("<a-new-tag>done</a-new-tag>", {"origin": {"kind": "task-notification"}}),
        ("Go on", {"rowSource": "harness"}),
    ],
)
def test_what_claude_writes_in_the_users_name_is_no_prompt(tmp_path, text, marks):
    transcript = Claude(tmp_path, "/p").prompt("<my-task>mine</my-task>")
    transcript.add(transcript.record("user", text, **marks))

    assert texts(transcript.path, "prompt") == ["<my-task>mine</my-task>"]


def test_a_slash_command_is_a_prompt_with_its_arguments(tmp_path):
    (recorded,) = (SAMPLES / "found/home/.claude/projects").glob("*-slash/*.jsonl")
    chat = Gemini(tmp_path, "/p")
    chat.add(chat.message("user", "A long template", displayContent=[{"text": "/fix it"}]))

    assert texts(recorded, "prompt") == ["/fix the poplar crash"]
    assert texts(chat.path, "prompt") == ["/fix it"]


def test_a_fork_knows_which_edits_it_only_copied():
    parent, fork = sorted((SAMPLES / "found/home/.claude/projects").glob("*-c-fork/*.jsonl"))

    assert summary(parent).inherited == {}
    assert summary(fork).inherited == {"/home/dev/work/c-fork/maple.txt": parent.stem}


def test_a_turn_that_gemini_cancelled_stays_but_a_rewound_one_goes(tmp_path):
    (cancelled,) = (SAMPLES / "states/home/.gemini/tmp/gemini-esc/chats").iterdir()
    chat = Gemini(tmp_path, "/p").prompt("one").answer("1").prompt("two")
    second = chat.last_id
    chat.edit("/p/a").add({"$rewindTo": second}).prompt("three")

    assert list(summary(cancelled).files_written) == ["/home/dev/work/gemini-esc/parser.py"]
    assert len(texts(cancelled, "prompt")) == 1
    assert (texts(chat.path, "prompt"), texts(chat.path, "edit")) == (["one", "three"], ["/p/a"])


def test_claude_and_codex_rewinds_take_back_what_was_said(tmp_path):
    transcript = Claude(tmp_path, "/p")
    for text, parent in (("one", "a"), ("two", "b"), ("three", "b")):
        transcript.add(transcript.record("user", text, parentUuid=parent)).answer(f"Did {text}")
    rollout = Codex(tmp_path, "/p").prompt("one").answer("Did one").prompt("two").answer("Did two")
    rollback = {"type": "thread_rolled_back", "num_turns": 1}
    rollout.add({"type": "event_msg", "payload": rollback}).prompt("three").answer("Did three")

    for path in (transcript.path, rollout.path):
        assert texts(path, "prompt") == ["one", "three"]
        assert texts(path, "answer") == ["Did one", "Did three"]


def test_every_form_of_plan_gives_the_same_steps(tmp_path):
    steps = (Step("Parse", "completed"), Step('Test "it"', "pending"))
    todos = Claude(tmp_path, "/p")
    todos._use("TodoWrite", {"todos": [{"content": t, "status": s} for t, s in steps]}, "", False)
    tasks = Claude(tmp_path, "/p")
    for number, subject in enumerate(("Parse", "Drop", 'Test "it"'), 7):
        tasks._use("TaskCreate", {"subject": subject}, f"Task #{number} created", False)
    tasks._use("TaskUpdate", {"taskId": "7", "status": "completed"}, "", False)
    tasks._use("TaskUpdate", {"taskId": "8", "status": "deleted"}, "", False)
    plan = json.dumps({"plan": [{"status": s, "step": t} for t, s in steps]})
    function = Codex(tmp_path, "/p")._call("function_call", "", name="update_plan", arguments=plan)
    source = f"await tools.update_plan({plan})".replace('"step"', "step")
    script = Codex(tmp_path, "/p")._call("custom_tool_call", "", name="exec", input=source)
    listed = {"todos": [{"description": t, "status": s} for t, s in steps]}
    chat = Gemini(tmp_path, "/p")._call("write_todos", listed, "", "success")

    for transcript in (todos, tasks, function, script, chat):
        plans = [entry for entry in read_entries(transcript.path) if entry.kind == "plan"]
        assert plans[-1].steps == steps


def test_geminis_own_error_message_tells_a_limit_and_its_end(tmp_path):
    chat = Gemini(tmp_path, "/p").prompt("x")
    chat.add(chat.message("error", "[API Error: Your quota will reset after 2h0m5s.]"))

    (error,) = [entry for entry in read_entries(chat.path) if entry.kind == "error"]
    assert (summary(chat.path).state, summary(chat.path).resets_at) == ("limited", error.at + 7205)


@pytest.mark.parametrize("bad", [None, -5, 1 << 70, 1.5, "7"])
def test_an_impossible_count_is_zero_and_the_last_record_of_a_call_wins(tmp_path, bad):
    transcript = Claude(tmp_path, "/p").prompt("x")
    for output in (1, 20):
        record = transcript.record("assistant", "Hello")
        record["message"] |= {"id": "m", "usage": {"input_tokens": bad, "output_tokens": output}}
        transcript.add(record)

    (call,) = summary(transcript.path).calls.values()
    assert Usage(*call[1:]) == Usage(sku_of("claude-test"), 0, 20)


def test_a_total_that_codex_sends_again_is_one_call(tmp_path):
    rollout = Codex(tmp_path, "/p").turn()
    last = {"input_tokens": 100, "cached_input_tokens": 40, "output_tokens": 20}
    for total in (100, 100, 200):
        info = {"total_token_usage": last | {"input_tokens": total}, "last_token_usage": last}
        event = {"type": "token_count", "info": info}
        rollout.add({"timestamp": next_time(), "type": "event_msg", "payload": event})

    assert [call[2:5] for call in summary(rollout.path).calls.values()] == [(60, 20, 40)] * 2


def test_a_gemini_subagent_finishes_by_handing_in_its_report():
    (path,) = (SAMPLES / "home/.gemini/tmp/my-app/chats").glob("*/*.jsonl")

    assert (summary(path).state, texts(path, "answer")) == ("finished", ["Wrote docs/setup.md."])
