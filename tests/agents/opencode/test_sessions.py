"""What OpenCode's recorded sessions yield: states, forks, undone turns, replies and plans."""

import random

import pytest

from openharness_agents.contract.reading.entry import SEARCHED
from tests.agents.opencode.stores import (
    APP,
    brief_of,
    change,
    editor_of,
    entries,
    in_both,
    in_version_2,
    prompts,
)
from tests.support.transcripts import ids


def commit_of(recording):
    (commit,) = entries(recording, "Fix the parser", "commit")
    return commit.id


@in_both
def test_each_ending_has_its_state(recorded):
    gone = dict.fromkeys(("working", "waiting"), "interrupted")  # no OpenCode is running
    listed = {one["path"]: one for one in recorded.listed(subagents=True)}
    for session in recorded.sessions:
        path, state = session["path"], session["state"]
        reader = recorded.source.reader(path)
        reader.feed(recorded.source.records(path))

        assert (reader.state, listed[path]["state"]) == (state, gone.get(state, state))
        assert bool(listed[path]["resetsAt"]) == (state == "limited")
    archived = [path for path in listed if listed[path]["archived"]]
    assert archived == [editor_of(recorded, "patched.py")["path"]]


@in_both
def test_a_brief_has_the_plan_the_commit_the_failure_and_no_failed_edit(recorded):
    session = editor_of(recorded, "parser.py")

    brief = brief_of(recorded, session)

    assert prompts(recorded, session) == ["Fix the parser", "Now explain it"]
    for part in (
        "Test it",
        f"{commit_of(recorded)} Fix the parser",
        "- parser.py",
        "It splits on commas.",
    ):
        assert part in brief
    assert "- README.md" not in brief
    assert recorded.sandbox.json("session", session["sessionId"])["outline"]["lastCompaction"]
    reader = recorded.source.reader(session["path"], {"result"})
    results = reader.entries(recorded.source.records(session["path"]))
    failures = [(entry.command, entry.exit_code) for entry in results if entry.failed]
    assert failures == [("", None), ("ls missing.txt", 2)]


@in_both
def test_a_fork_counts_only_what_it_did_itself(recorded, version):
    def output_of(name):
        session = editor_of(recorded, name)["sessionId"]
        return recorded.sandbox.json("session", session)["usage"]["outputTokens"]

    calls = {1: 9, 2: 8}[version]
    assert (output_of("parser.py"), output_of("forked.py")) == (20 * calls, 20 * 2)
    editors = recorded.listed(file=f"{APP}/parser.py", project=APP)
    assert editors[0]["continuedBy"] == editor_of(recorded, "forked.py")["sessionId"]
    assert [one["title"] for one in editors] == ["Parser"]
    total = recorded.sandbox.json("usage")["total"]
    assert total["inputTokens"] * 40 == total["cacheReadTokens"] * 60


@pytest.mark.slow
@in_both
def test_a_fork_inherits_the_edits_of_a_deleted_session(store, version):
    change(store, version, "DELETE FROM {sessions} WHERE title = 'Parser'")

    editors = store.listed(file=f"{APP}/parser.py", project=APP)

    assert ids(editors) == [editor_of(store, "forked.py")["sessionId"]]


@in_both
def test_an_undone_turn_is_not_shown_and_a_subagents_edit_is_its_parents(recorded):
    (parent,) = recorded.listed(file=f"{APP}/DOCS.md", project=APP)

    brief = brief_of(recorded, parent)

    assert prompts(recorded, parent) == ["Delegate the docs"]
    assert "The subagent is done." in brief and "- DOCS.md" in brief
    assert "wrong turn" not in brief


@pytest.mark.slow
@in_both
def test_a_typed_command_is_no_prompt_and_a_placeholder_no_title(store, version):
    change(store, version, "UPDATE {sessions} SET title = 'New session - 2026-12-27T12:01:28.440Z'")

    assert prompts(store, editor_of(store, "patched.py")) == ["Patch it"]
    assert {one["title"] for one in store.listed()} == {None}


@in_both
def test_the_users_choices_and_reasons_are_replies_and_a_refusal_is_no_failure(recorded):
    found = entries(recorded, "Choose a store", "reply", "result")

    assert [(entry.about, entry.text) for entry in found if entry.kind == "reply"] == [
        ("Which store?", "SQLite (One file)"),
        ("Which name?", "Call it ledger"),
        ("rm README.md", "Never delete the README"),
    ]
    assert [entry.outcome for entry in found if entry.kind == "result"] == ["ok", *["refused"] * 3]
    for words in ("call it ledger", "never delete the"):
        assert len(recorded.sandbox.json("search", words, "--in", "prompts")) == 1


@in_both
def test_a_plan_has_the_verdict_that_was_stored_and_no_other(recorded, version):
    plans = [(entry.verdict, entry.text) for entry in entries(recorded, "Plan a cache", "plan")]

    first, second = "1. Add the cache.", "1. Add the cache.\n2. Measure it."
    assert plans == {
        1: [("proposed", first), ("refused", first), ("proposed", second), ("approved", second)],
        2: [("proposed", "1. Add the cache. 2. Measure it.")],
    }[version]  # fmt: skip


@in_both
def test_a_subagents_report_is_the_result_of_its_call(recorded):
    report = entries(recorded, "Delegate the docs", "result")[0]

    assert (report.delegates, report.text) == (True, "The docs are written.")


@in_version_2
def test_work_in_the_background_ends_with_its_notice_and_not_with_the_turn(recorded):
    results = entries(recorded, "Test in the background", "result")
    source, states = recorded.source, []
    reader = source.reader(results[0].path)
    for found in source.records(results[0].path):
        reader.feed([found])
        if found[0].get("type") == "idle":
            states.append(reader.summary().state)

    assert [entry.outcome for entry in results] == ["running", "running", "failed", "ok"]
    assert (results[2].command, results[2].exit_code) == (results[0].command, 1)
    assert (results[3].about, results[3].text) == ("Review it", "The review found nothing.")
    assert states == ["working", "working", "finished"]


@in_version_2
def test_a_moved_session_belongs_to_both_directories(recorded):
    moved = editor_of(recorded, "before.py")["sessionId"]

    assert ids(recorded.listed(project="/home/dev/work/other")) == [moved]
    assert moved in ids(recorded.listed(project=APP))


def mistyped(value, chance):
    if chance.random() < 0.03:
        return chance.choice([None, True, -1, 1e300, "", "\0", [], [1], {}, {"a": 1}])
    if isinstance(value, dict):
        return {key: mistyped(item, chance) for key, item in value.items()}
    return [mistyped(item, chance) for item in value] if isinstance(value, list) else value


@pytest.mark.slow
@in_both
def test_mistyped_fields_cost_their_message_at_most(recorded):
    chance, source = random.Random(4), recorded.source
    for session in recorded.sessions:
        header, *messages = source.records(session["path"])
        for _ in range(40):
            found = [header, *((mistyped(record, chance), *rest) for record, *rest in messages)]
            indexing, showing = (source.reader(session["path"], keep) for keep in ((), SEARCHED))
            indexing.feed(found)

            assert all(isinstance(entry.text, str) for entry in showing.entries(found))
            assert indexing.session_id == session["sessionId"]
            assert all(path.startswith("/") for path in indexing.files_written)
            assert not (facts := indexing.summary()) or facts.messages <= len(messages)
