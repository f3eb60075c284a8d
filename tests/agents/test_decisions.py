"""What the user decided inside a turn, and what went on in the background."""

import json
import os
import pickle
import shutil
import time

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from openharness_agents import AGENTS
from openharness_agents.contract.reading.fields import without_elements
from tests.support.entries import read_entries, reader_after
from tests.support.samples import SAMPLES
from tests.support.transcripts import Claude, Codex, next_time

HOME = SAMPLES / "decisions/home"


def recorded(part_of_id):
    (path,) = HOME.rglob(f"*{part_of_id}*.jsonl")
    return path


CLAUDE, CLAUDE_PLANNER, CLAUDE_RESUMED = map(recorded, ("2e04d65b", "64b45991", "4edd0664"))
CODEX, CODEX_PLAIN_TOOLS, CODEX_SUBAGENTS = map(recorded, ("1844-75f0", "7089-70f2", "997a-7393"))
REFUSED = "The user doesn't want to proceed with this tool use. To tell you how, the user said:\n"


def of(path, kind, *fields):
    found = [entry for entry in read_entries(path) if entry.kind == kind]
    return [tuple(getattr(one, name) for name in fields) for one in found]


def texts(path, kind):
    return [text for (text,) in of(path, kind, "text")]


def runs(path):
    return [run for run in of(path, "result", "command", "outcome", "exit_code") if run[0]]


def copy_of(path, home, keep=lambda line: True, lines=None):
    copy = home / path.relative_to(HOME)
    copy.parent.mkdir(parents=True, exist_ok=True)
    copy.write_text("".join(filter(keep, path.read_text().splitlines(keepends=True)[:lines])))
    return copy


def queue(operation, **more):
    return {"type": "queue-operation", "operation": operation, "timestamp": next_time(), **more}


def test_each_reply_comes_with_what_it_answers():
    assert of(CLAUDE, "reply", "text", "about") == [
        ("SQLite (One file)", "Which store?"),
        ("8080 please", "Which port?"),
        ("and keep it small", "touch a.txt"),
        ("no second file", "touch b.txt"),
        ("use tabs", ""),
    ]
    assert of(CODEX, "reply", "text", "about") == [
        ("use tabs", ""),
        ("SQLite (One file)\nkeep it small", "Which store?"),
        ("a", "Which host?"),
    ]


def test_an_older_codex_has_the_choice_only_in_the_tools_output(tmp_path):
    older = copy_of(CODEX_PLAIN_TOOLS, tmp_path, lambda line: "verified_answer" not in line)

    assert of(older, "reply", "text", "about") == [("SQLite", "Which store?")]


def test_an_older_claude_has_the_choice_only_in_the_results_wording(tmp_path):
    said = 'User has answered your questions: "Which?"="A", "Why?"="so". You can now continue.'
    transcript = Claude(tmp_path, "/p").prompt("go")._use("AskUserQuestion", {}, said, False)

    assert of(transcript.path, "reply", "text", "about") == [("A", "Which?"), ("so", "Why?")]


def test_a_reply_starts_no_turn_and_a_hook_is_not_the_user():
    def openings(path):
        return [text.partition("\n")[0] for text in texts(path, "prompt")]

    assert openings(CLAUDE) == ["Add a store", "Review it", "Look"]
    assert openings(CODEX)[:3] == ["Add a store", "Again", "not outside the project"]
    assert openings(CODEX_PLAIN_TOOLS)[2] == "/review keep an eye on names"


def test_the_last_turn_begins_at_its_prompt_though_a_reply_is_nearer_the_end(sandbox):
    marks = {"internal_chat_message_metadata_passthrough": {"turn_id": "1"}}
    rollout = Codex(sandbox.home, "/p")
    rollout.add(
        {"timestamp": next_time(), "type": "event_msg", "payload": {"type": "task_started"}}
    )
    for text in ("start", "use tabs"):
        rollout._item(next_time(), type="message", role="user", content=[{"text": text}], **marks)
        rollout.tool("cat big", "x" * 100_000 if text == "start" else "x")

    shown = sandbox.json("show", rollout.path, "--turn", "-1")

    assert (shown[0]["kind"], shown[0]["text"]) == ("prompt", "start")


@pytest.mark.parametrize(
    "text",
    [
        "<system-reminder>one</system-reminder>\nFix it\n<system-reminder>more</system-reminder>",
        "<user-prompt-submit-hook>context</user-prompt-submit-hook>Fix it",
        "<ide_opened_file>context</ide_opened_file> Fix it",
    ],
)
def test_context_in_one_text_with_claudes_prompt_is_left_out(tmp_path, text):
    transcript = Claude(tmp_path, "/p").prompt(text).prompt("Stop hook feedback:\nlint it")

    assert texts(transcript.path, "prompt") == ["Fix it"]


def test_context_in_one_text_with_codexs_prompt_is_left_out(tmp_path):
    rollout = Codex(tmp_path, "/p").prompt("<environment_context>x</environment_context>\nFix it")

    assert texts(rollout.path, "prompt") == ["Fix it"]


@given(st.lists(st.sampled_from(["<a>", "</a>", "<b>", "\n", " ", "word"])).map("".join))
def test_taking_elements_off_leaves_a_piece_of_the_text_and_all_of_one_without_them(text):
    assert without_elements(text, "a") in text
    assert without_elements(text, "c") == text.strip()
    assert without_elements(f"<c>{text}</c>mine\n<c>{text}</c>", "c") == "mine"


def test_a_refusal_and_a_stop_are_no_failures():
    assert runs(CLAUDE)[:3] == [
        ("rm old.txt", "refused", None),
        ("touch a.txt", "ok", None),
        ("touch b.txt", "refused", None),
    ]
    assert runs(CODEX)[-1] == runs(CODEX_PLAIN_TOOLS)[-1] == ("touch ../b.txt", "refused", None)
    assert runs(CLAUDE_RESUMED) == runs(CODEX_SUBAGENTS) == [("sleep 20", "stopped", None)]


def test_output_that_quotes_a_refusal_or_an_exit_code_is_only_output(tmp_path):
    claude = Claude(tmp_path, "/p").tool("cat log", f"{REFUSED}delete it all")
    codex = Codex(tmp_path, "/p").tool("cat log", "Exit code: 0\nOutput:\npatch rejected by user")

    assert texts(claude.path, "reply") == []
    assert [run[1] for run in (*runs(claude.path), *runs(codex.path))] == ["ok", "ok"]


def test_a_plan_has_its_verdict():
    assert of(CLAUDE_PLANNER, "plan", "verdict", "text", "reason") == [
        ("proposed", "# Cache\n1. Use Redis\n", ""),
        ("refused", "# Cache\n1. Use Redis\n", "no new service"),
        ("proposed", "# Cache\n1. Use a dict\n", ""),
    ]
    assert of(recorded("565ef6d4"), "plan", "verdict", "text") == [
        ("approved", "# Cache\n1. Use a dict")
    ]
    assert of(CODEX, "plan", "verdict", "text") == [
        ("proposed", "# Cache\n1. Use Redis"),
        ("proposed", "# Cache\n1. Use a dict"),
        ("approved", "# Cache\n1. Use a dict"),
    ]


def test_a_todo_list_has_no_verdict_and_an_edited_plan_is_the_approved_one(tmp_path):
    transcript = Claude(tmp_path, "/p").prompt("go")
    use = {"type": "tool_use", "id": "1", "name": "ExitPlanMode", "input": {"plan": "Draft"}}
    result = {"type": "tool_result", "tool_use_id": "1", "content": "User has approved your plan."}
    transcript.add(transcript.record("assistant", [use]))
    transcript.add(transcript.record("user", [result], toolUseResult={"plan": "Edited"}))
    transcript._use("TodoWrite", {"todos": []}, "ok", False)

    plans = of(transcript.path, "plan", "verdict", "text")

    assert plans == [("proposed", "Draft"), ("approved", "Edited"), (None, "")]
    assert reader_after(transcript.path).summary().open_plan is None


@pytest.mark.parametrize("has_events", [True, False])
def test_polls_belong_to_the_command_that_they_wait_for(tmp_path, has_events):
    path = copy_of(
        CODEX_PLAIN_TOOLS, tmp_path, lambda line: has_events or "CommandExecution" not in line
    )

    (started, _), second = of(path, "tool", "id", "tool")[:2]
    results = [one[1:] for one in of(path, "result", "id", "outcome", "text") if one[0] == started]

    assert second[1] == "exec_command"
    assert results == [("running", ""), ("running", "one\n"), ("failed", "one\n1 failed\n")]


def test_a_command_in_the_background_has_no_outcome_until_it_ends():
    slow = "sleep 4; echo 1 failed; exit 3"

    assert runs(CODEX)[:4] == [(slow, "running", None), (slow, "failed", 3)] * 2
    assert [run[1:] for run in runs(CLAUDE)[-2:]] == [("running", None), ("failed", 2)]


@pytest.mark.parametrize("path", [CLAUDE, CODEX, CODEX_SUBAGENTS])
def test_a_subagents_report_is_the_result_of_the_call_that_started_it(path):
    entries = [entry for entry in read_entries(path) if entry.delegates]
    call, started, *later = (entry for entry in entries if entry.id == entries[0].id)

    assert (call.kind, started.outcome, started.about) == ("tool", "running", call.text)
    assert (later[-1].outcome, later[-1].text) == ("ok", "The store is sound.")


@pytest.mark.parametrize(
    ("path", "start", "end"),
    [
        (CLAUDE, "Review it", 'Agent \\"Review the store\\" finished'),
        (CODEX, '"kind":"started"', '"kind":"completed"'),
        (CODEX_SUBAGENTS, "Delegate", "<subagent_notification>"),
    ],
)
def test_a_session_works_for_as_long_as_its_subagent_does(tmp_path, path, start, end):
    lines = path.read_text().splitlines()
    first, last = (next(n for n, one in enumerate(lines) if mark in one) for mark in (start, end))

    states = [
        reader_after(copy_of(path, tmp_path, lines=count)).summary().state
        for count in range(first + 1, last + 6)
    ]

    assert set(states[: last - first]) == {"working"}
    assert "finished" in states


def test_a_subagent_that_a_restart_ended_no_longer_works(tmp_path):
    older = copy_of(
        CLAUDE_RESUMED, tmp_path, lambda line: "notification" not in line and "Count" not in line
    )

    assert [reader_after(one).summary().state for one in (CLAUDE_RESUMED, older)] == [
        "finished"
    ] * 2


def test_an_older_claude_gives_a_message_only_as_it_enters_the_queue(sandbox):
    transcript = Claude(sandbox.home, "/p").prompt("start")
    transcript.add(queue("enqueue", content="use tabs"), queue("remove"))
    transcript.add(queue("enqueue", content="/help"), queue("remove"))
    transcript.add(queue("enqueue", content="never sent"), queue("popAll"))
    transcript.add(queue("enqueue", content="tabs again"), queue("dequeue")).prompt("tabs again")

    (found,) = sandbox.json("search", "tabs", "--in", "prompts")

    assert [(text, span[0]) for text, span in of(transcript.path, "reply", "text", "span")] == [
        ("use tabs", 2)
    ]
    assert sorted(match["line"] for match in found["matches"]) == [2, 10]


def test_a_search_of_prompts_finds_each_reply_and_only_the_users_words(sandbox):
    shutil.copytree(HOME, sandbox.home, dirs_exist_ok=True)

    def lines(words):
        hits = sandbox.call("sessions.search", query=words, **{"in": "prompts"})
        assert words not in json.dumps(hits)
        return sorted(len(hit["matches"]) for hit in hits)

    assert lines("no second file") == lines("8080 please") == [1]
    assert lines("keep it small") == lines("use tabs") == [1, 1]
    assert lines("want to proceed") == lines("prompt-context") == lines("run the linter") == []


@pytest.mark.parametrize("path", sorted(HOME.rglob("*.jsonl")), ids=lambda path: path.name[-14:])
def test_what_the_index_saves_of_a_reader_holds_no_text(path):
    source = AGENTS["codex" if ".codex" in path.parts else "claude-code"].source
    reader = source.reader(str(path))
    for found in source.records(str(path)):
        reader.feed([found])
        reader.prepare_to_save()
        saved = pickle.dumps(reader).replace(bytes(path), b"")
        assert not any(word in saved for word in (b"store", b"Cache", b"sleep", b"tabs", b"review"))
    assert reader.misread == 0


def test_an_advisor_is_counted_as_its_own_model_and_a_fast_call_as_fast(tmp_path):
    def tokens(given, **more):
        return {"input_tokens": given, "output_tokens": 1, **more}

    parts = [tokens(5, type="message"), tokens(900, type="advisor_message", model="claude-big")]
    transcript = Claude(tmp_path, "/p").prompt("go")
    record = transcript.record("assistant", [{"type": "text", "text": "done"}])
    record["message"] |= {"id": "1", "usage": tokens(5, iterations=parts, speed="fast")}
    transcript.add(record, record)

    calls = dict(of(transcript.path, "usage", "id", "usage")).values()

    assert [(one.model, one.input, one.speed) for one in calls] == [
        ("claude-test", 5, "fast"),
        ("claude-big", 900, None),
    ]
    assert len(reader_after(transcript.path).summary().calls) == 2


def test_codex_names_its_provider_and_its_tier():
    def tiers(path):
        return {(usage.provider, usage.speed) for (usage,) in of(path, "usage", "usage")}

    assert (tiers(CODEX), tiers(CODEX_PLAIN_TOOLS)) == ({("mock", "priority")}, {("mock", None)})


@pytest.mark.parametrize(("idle_for", "told"), [(-60, None), (60, "interrupted")])
def test_claude_gets_a_moment_to_write_the_end_of_its_turn(tmp_path, idle_for, told):
    entry = {
        "sessionId": "S",
        "status": "idle",
        "statusUpdatedAt": int(time.time() - idle_for) * 1000,
    }
    (tmp_path / "sessions").mkdir()
    (tmp_path / f"sessions/{os.getpid()}.json").write_text(json.dumps(entry))

    assert AGENTS["claude-code"].sessions_in_use(psutil.Process(), str(tmp_path)) == {"S": told}
