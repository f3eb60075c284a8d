"""What each reader makes of damaged, unusual and changing files."""

import json
import os

import pytest

from openharness_agents import AGENTS
from openharness_agents.parsing.records import LONGEST_RECORD
from openharness_agents.sources import scan
from openharness_agents.sources.ranges import read_ranges
from tests.support.transcripts import WRITERS, Claude, Codex, Gemini, OldGemini

line_writers = pytest.mark.parametrize("writer", [Claude, Codex, Gemini])


def read(transcript, checkpoint=None):
    return scan.read(AGENTS[transcript.agent].source, str(transcript.path), checkpoint)


def summary(transcript):
    return read(transcript).summary


def large(transcript):
    return transcript.prompt("first").answer("x" * 300_000).answer("last")


@line_writers
@pytest.mark.parametrize("gap", [b"\n", b""])
@pytest.mark.parametrize("damage", [b"\0" * 500, b'{"type":"us', b"[" * 5000, b"\xff\xfe", b"7"])
def test_a_damaged_line_costs_only_itself(tmp_path, writer, damage, gap):
    transcript = writer(tmp_path, "/p").prompt("before").add_bytes(damage + gap).answer("after")

    assert summary(transcript).messages == 2


def test_a_damaged_message_of_a_whole_file_costs_only_itself(tmp_path):
    chat = OldGemini(tmp_path, "/p").prompt("one").answer("two").answer("three")
    chat.path.write_bytes(chat.path.read_bytes().replace(b'"two"', b"\0\0\0"))

    assert summary(chat).messages == 2


def test_a_whole_file_that_is_half_written_gives_its_beginning(tmp_path):
    chat = OldGemini(tmp_path, "/p").turn()
    chat.path.write_bytes(chat.path.read_bytes()[:-30])

    assert summary(chat).messages == 1


@line_writers
def test_an_unfinished_last_line_counts_once_it_is_whole(tmp_path, writer):
    transcript = writer(tmp_path, "/p").turn()
    data = transcript.path.read_bytes()

    for missing, messages in ((12, 1), (1, 2), (0, 2)):
        transcript.path.write_bytes(data[: len(data) - missing])
        assert summary(transcript).messages == messages


@pytest.mark.parametrize("writer", WRITERS)
def test_only_a_newline_ends_a_line(tmp_path, writer):
    assert summary(writer(tmp_path, "/p").prompt("a\u2028b\x85c").answer("d")).messages == 2


@line_writers
def test_unknown_records_and_wrong_types_are_passed_over(tmp_path, writer):
    transcript = writer(tmp_path, "/p").turn()
    wanted = summary(transcript)
    strange = [{"type": "zzz"}, {"type": []}, {"type": "user", "message": 3}, {"$set": 1}]
    known = transcript.path.read_bytes()
    transcript.path.write_bytes(b'{"type":"zzz"}\n' + known)
    transcript.add(*strange)

    found = summary(transcript)
    assert found.misread
    assert found._replace(first_prompt=None, misread=0) == wanted._replace(first_prompt=None)


@pytest.mark.slow
@line_writers
def test_a_line_of_20_megabytes_is_a_message_and_a_longer_one_is_skipped(tmp_path, writer):
    transcript = writer(tmp_path, "/p").prompt("x" * 20_000_000)
    transcript.answer("x" * LONGEST_RECORD).answer("small")

    assert summary(transcript).messages == 2


@line_writers
def test_an_append_costs_only_its_own_bytes(tmp_path, writer):
    transcript = large(writer(tmp_path, "/p"))
    checkpoint, size = read(transcript).checkpoint, transcript.path.stat().st_size

    reading = read(transcript.answer("more"), checkpoint)

    assert reading.bytes_read == transcript.path.stat().st_size - size
    assert reading.summary.messages == 4


@line_writers
@pytest.mark.parametrize("change", ["cut", "same size", "longer", "replaced"])
def test_a_rewritten_file_is_read_from_its_start(tmp_path, writer, change):
    transcript = large(writer(tmp_path, "/p"))
    checkpoint, data = read(transcript).checkpoint, transcript.path.read_bytes()
    if change == "cut":
        os.truncate(transcript.path, 1000)
    elif change == "same size":
        transcript.path.write_bytes(data[:150_000] + b"\n" + data[150_001:])
    elif change == "longer":
        transcript.path.write_bytes(data.replace(b"first", b"other"))
        transcript.turn()
    else:
        (tmp_path / "new").write_bytes(data)
        (tmp_path / "new").replace(transcript.path)
        transcript.turn()

    assert read(transcript, checkpoint).bytes_read == transcript.path.stat().st_size


@pytest.mark.parametrize("writer", [Claude, Codex])
@pytest.mark.parametrize(
    ("text", "state"),
    [
        ("\n\n", "working"),
        ("The cache is stale. Now the tests:\n", "working"),
        ("The cache is stale. Let me open cache.py.", "working"),
        ("The cache is stale.", "finished"),
        ("Done. Let me know if it helps.", "finished"),
        ("Got it, I'll keep that in mind.", "finished"),
        ("Let me explain. The cache is stale.", "finished"),
        ("Will you let me push it?", "finished"),
    ],
)
def test_where_no_end_is_recorded_words_that_announce_a_call_end_no_turn(
    tmp_path, writer, text, state
):
    assert summary(writer(tmp_path, "/p").prompt("Why?").answer(text)).state == state


def test_claude_commands_alone_are_no_session(tmp_path):
    transcript = Claude(tmp_path, "/p").prompt("<command-name>/clear</command-name>")
    transcript.prompt("<local-command-stdout></local-command-stdout>")

    assert read(transcript).summary is None


def test_a_title_is_cut_and_the_users_own_wins(tmp_path):
    transcript = (
        Claude(tmp_path, "/p").turn().add({"type": "custom-title", "customTitle": "t" * 999})
    )
    transcript.add({"type": "ai-title", "aiTitle": "Made up"})

    assert summary(transcript).title == "t" * 200


def test_a_claude_edit_without_a_result_counts(tmp_path):
    transcript = Claude(tmp_path, "/p").prompt("x")
    use = {"type": "tool_use", "id": "1", "name": "NotebookEdit", "input": {"notebook_path": "n"}}

    assert list(summary(transcript.add(transcript.record("assistant", [use]))).files_written) == [
        "/p/n"
    ]


@pytest.mark.parametrize(
    ("header", "parent"),
    [
        ({}, None),
        ({"source": "cli", "forked_from_id": "P"}, None),
        ({"source": {"subagent": "review"}, "session_id": "P"}, "P"),
        ({"source": {"subagent": {"thread_spawn": {"parent_thread_id": "P"}}}}, "P"),
    ],
)
def test_the_first_codex_header_decides_identity(tmp_path, header, parent):
    rollout = Codex(tmp_path, "/p", id="C", **header)
    session = summary(rollout.add(rollout.header("P", cwd="/other")).turn())

    assert (session.session_id, session.origin.cwd) == ("C", "/p")
    assert (session.subagent, session.parent_id) == (bool(parent), parent)


def test_an_old_codex_patch_in_a_shell_command_is_an_edit(tmp_path):
    patch = "*** Begin Patch\n*** Update File: a.py\n*** Move to: b.py\n*** End Patch"
    arguments = json.dumps({"command": ["apply_patch", patch], "workdir": "/p/sub"})
    rollout = Codex(tmp_path, "/p").prompt("x")
    rollout._call("function_call", "Success. Updated the following files:", arguments=arguments)

    assert list(summary(rollout).files_written) == ["/p/sub/a.py", "/p/sub/b.py"]


def test_gemini_messages_inside_set_replace_the_earlier_ones(tmp_path):
    chat = Gemini(tmp_path, "/p").turn().turn()
    only = chat.message("user", "again")

    assert summary(chat.add({"$set": {"messages": [only]}}, only)).messages == 1


@line_writers
@pytest.mark.parametrize(("size", "is_saved"), [(300_000, False), (5_000_000, True)])
def test_a_session_at_rest_gets_a_checkpoint_only_if_large_or_once_it_goes_on(
    tmp_path, writer, size, is_saved
):
    transcript = writer(tmp_path, "/p").prompt("x" * size)
    os.utime(transcript.path, (1, 1))
    at_rest = read(transcript).checkpoint

    reading = read(transcript.answer("more"), at_rest)

    assert (bool(at_rest), bool(reading.checkpoint)) == (is_saved, True)
    assert reading.summary == read(transcript).summary


def test_a_later_prompt_ends_the_question_of_an_answer(tmp_path):
    rollout = Codex(tmp_path, "/p").prompt("Tidy it").answer("Shall I delete it?")
    assert summary(rollout).question

    rollout.prompt("Yes").tool("rm old.py", "")
    rollout.add({"type": "event_msg", "payload": {"type": "task_complete"}})

    assert (summary(rollout).state, summary(rollout).question) == ("finished", None)


def test_a_plan_that_is_no_file_does_not_cost_the_session(tmp_path):
    plan = tmp_path / ".codex/attachments/0199a000-0000-7000-8000-000000000000/approved-plan.md"
    plan.mkdir(parents=True)

    assert summary(Codex(tmp_path, "/p").prompt(f"Read the approved plan at {plan}")).messages == 1


@line_writers
def test_skipped_records_are_counted_once_across_checkpoints(tmp_path, writer):
    transcript = large(writer(tmp_path, "/p")).add_bytes(b'{"type":"us\n')
    first = read(transcript)
    transcript.add_bytes(b"torn\n").add({"id": "no type", "type": "user", "$set": 1}).answer("end")

    assert (first.skipped, read(transcript).skipped) == (1, 3)
    assert read(transcript, first.checkpoint).skipped == 3


def test_doctor_counts_skipped_records_without_a_warning(sandbox):
    transcript = Claude(sandbox.home, "/p").turn().add_bytes(b"torn\n")
    transcript.add({"type": "user", "message": "no object"}).turn()

    assert "not understood" not in sandbox.ohctl("sessions").stderr
    assert sandbox.json("status")["skippedRecords"] == 2
    assert "2 records skipped as damaged" in sandbox.ohctl("doctor", check=False).stdout


def conversation(transcript):
    """The standing prompts and answers, by the marked records alone, and those records' bytes."""
    source, path = AGENTS[transcript.agent].source, str(transcript.path)
    records = list(read_ranges(source, path, read(transcript).ranges))
    reader = source.reader(path, ("prompt", "answer"))
    entries = list(reader.entries(records))
    return [one.text for one in entries if reader.stands(one)], b"".join(one[2] for one in records)


@pytest.mark.parametrize("writer", [Claude, Codex, Gemini, OldGemini])
def test_the_conversation_is_read_without_the_tool_traffic(tmp_path, writer):
    transcript = writer(tmp_path, "/p").prompt("one").tool("ls", "traffic").answer("two")

    texts, raw = conversation(transcript)

    assert texts == ["one", "two"]
    assert b"traffic" not in raw


def test_a_rewind_to_a_tool_call_keeps_the_conversation_before_it(tmp_path):
    chat = Gemini(tmp_path, "/p").prompt("one").answer("two").prompt("three").tool("ls", "x")
    records = map(json.loads, chat.path.read_text().splitlines())
    call = next(record for record in records if "toolCalls" in record)
    chat.answer("undone").add({"$rewindTo": call["id"]})

    assert conversation(chat)[0] == ["one", "two", "three"]
