"""`ohctl show`, as JSON, as plain text and on a terminal."""

import shutil
from unittest import mock

import orjson
import pexpect
import pytest

from openharness_client.handoff import transcript as reading
from openharness_client.handoff.conversation import Conversation
from tests.support.samples import SAMPLES
from tests.support.transcripts import WRITERS, Claude, Codex, Gemini


def said(sandbox, *args):
    return [(entry["kind"], entry["text"]) for entry in sandbox.json("show", *args)]


def three_turns(transcript):
    for word in ("one", "two", "three"):
        transcript.prompt(word).tool(f"echo {word}", f"output of {word}").answer(f"Did {word}")
    return transcript


@pytest.mark.parametrize("writer", WRITERS)
def test_every_agent_gives_the_same_entries(sandbox, writer):
    path = three_turns(writer(sandbox.home, "/p")).path

    entries = sandbox.json("show", path)

    assert [entry["kind"] for entry in entries] == ["prompt", "tool", "result", "answer"] * 3
    assert {tuple(entry) for entry in entries} == {("kind", "text", "at", "line")}
    assert entries[1]["text"].endswith(": echo one")
    assert sandbox.json("show", path, "--turn", 2) == entries[4:8]
    assert sandbox.json("show", path, "--turn", -3) == entries[:4]
    assert sandbox.json("show", path, "--turn", -1) == entries[8:]
    assert sandbox.json("show", path, "--line", entries[7]["line"]) == [entries[7]]
    assert said(sandbox, path, "--turn", 1, "--full")[2] == ("result", "ok\noutput of one")


@pytest.mark.slow
@pytest.mark.parametrize("writer", WRITERS)
def test_the_lines_that_search_and_outline_name_can_be_shown(sandbox, writer):
    transcript = three_turns(writer(sandbox.home, "/p")).edit("/p/made.py")
    (hit,) = sandbox.json("search", "output of two")
    outline = sandbox.json("session", transcript.id)["outline"]

    for place, text in ((hit["matches"][0], "output of two"), (outline["filesWritten"][0], "made")):
        assert text in sandbox.ohctl("show", transcript.id[:8], "--line", place["line"]).stdout


def test_a_call_is_one_line_with_its_outcome_and_full_adds_output_and_diffs(sandbox):
    transcript = Claude(sandbox.home, "/p").prompt("Go")
    transcript._use("Bash", {"command": "make\n  test"}, "Exit code 2\nbroken", True)
    change = {"file_path": "/p/a", "old_string": "x = 1", "new_string": "x = 2"}
    transcript._use("Edit", change, "done", False)

    short, full = (sandbox.ohctl("show", transcript.path, *f).stdout for f in ([], ["--full"]))

    assert "- Bash: make test → failed (exit 2) (line 2)\n- Edit: /p/a → ok (line 4)\n" in short
    assert "broken" not in short
    assert "    broken\n" in full
    assert "    -x = 1\n    +x = 2\n" in full


def test_a_conversation_in_several_files_reads_as_one(sandbox):
    shutil.copytree(SAMPLES / "found/home", sandbox.home, dirs_exist_ok=True)
    reverted, idle = sorted(sandbox.home.glob(".codex/**/*_*.jsonl"))

    first, *_, last = entries = sandbox.json("show", reverted)

    assert [entry["text"][:9] for entry in entries if entry["kind"] == "prompt"] == [
        "Ask apple",
        "Ask cedar",
    ]
    assert "inFile" not in last
    assert "Ask apple" in sandbox.ohctl("show", first["inFile"], "--line", first["line"]).stdout
    assert said(sandbox, idle, "--turn", -1)[-1] == ("answer", "Did daisy")


@pytest.mark.parametrize("writer", [Claude, Codex, Gemini])
def test_one_line_and_the_last_turn_are_read_without_parsing_the_rest(tmp_path, writer):
    transcript = writer(tmp_path, "/p")
    for number in range(300):
        transcript.prompt(f"Ask {number}").answer("x" * 10_000)
    conversation = Conversation(str(transcript.path), {"HOME": str(tmp_path)})

    with mock.patch.object(orjson, "loads", wraps=orjson.loads) as parse:
        (prompt, _), _ = reading.turn(conversation, -1, False)
        assert parse.call_count < 20
        parse.reset_mock()
        assert reading.at_line(conversation, prompt.line - 200)[0].text == "Ask 199"
        assert parse.call_count == 1
    assert prompt.text == "Ask 299"


@pytest.mark.parametrize(
    ("flags", "code", "cause"),
    [
        (["--turn", "4"], 1, "the session has 3"),
        (["--turn", "-4"], 1, "the session has 3"),
        (["--turn", "0"], 2, "count from 1"),
        (["--line", "0"], 2, "count from 1"),
        (["--line", "1"], 1, "no part of the conversation"),
        (["--line", "3", "--turn", "1"], 2, "not allowed with"),
        (["--agent", "claude"], 1, "a session of codex"),
    ],
)
def test_a_bad_place_is_named(sandbox, flags, code, cause):
    done = sandbox.ohctl("show", three_turns(Codex(sandbox.home, "/p")).path, *flags, check=False)

    assert (done.returncode, cause in done.stderr) == (code, True)


def test_a_terminal_gets_markdown_through_the_pager_and_none_of_the_files_escapes(sandbox):
    escapes = "\x1b]0;title\x07\x1b[2J\x9b2J\u202e"
    transcript = Claude(sandbox.home, "/p").prompt(f"Go{escapes}").tool(escapes, escapes)
    transcript.answer(f"It is **done**{escapes}").answer("&#x202e;&#27;[2J [a](http://b)")
    env = sandbox.env | {"PAGER": "sed s/^/paged:/"}

    output = pexpect.run(f"ohctl show {transcript.path} --full", env=env, timeout=120).decode()

    assert "paged:It is \x1b[1mdone\x1b[0m" in output
    assert not any(mark in output for mark in ("\x1b]", "\x1b[2J", "\x07", "\x9b", "\u202e"))


def test_markdown_neither_drops_text_nor_decodes_it_into_an_escape(sandbox):
    transcript = Claude(sandbox.home, "/p").prompt("Go").answer("<ab:c/%1B]0;title%07%E2%80%AE>")
    transcript.answer("A List<String> &amp; **more**\n\n<details>\nfolded\n</details>")
    env = sandbox.env | {"PAGER": "'"}  # of no use, so the text goes straight to the terminal

    output = pexpect.run(f"ohctl show {transcript.path}", env=env, timeout=120).decode()

    assert not any(mark in output for mark in ("\x1b]", "\u202e"))
    assert all(text in output for text in ("List<String> &amp; \x1b[1mmore", "folded"))


@pytest.mark.slow
def test_a_line_of_an_earlier_file_is_named_with_that_file(sandbox):
    shutil.copytree(SAMPLES / "found/home", sandbox.home, dirs_exist_ok=True)
    reverted = sorted(sandbox.home.glob(".codex/**/*_*.jsonl"))[0]
    earlier = sandbox.json("show", reverted)[0]["inFile"]
    name = earlier.rpartition("/")[2]

    shown = sandbox.ohctl("show", reverted).stdout
    outline = sandbox.ohctl("session", "01a2b701-b0").stdout.splitlines()
    found = sandbox.ohctl("search", "apple", "--agent", "codex").stdout

    assert f"line 12 of {earlier})" in shown
    assert "line 5)" in shown
    assert [name in line for line in outline if "revert/" in line] == [True, True, False]
    assert found.count(name) == 1


def test_a_project_with_only_other_agents_sessions_says_so(sandbox):
    Claude(sandbox.home, "/p").turn()

    done = sandbox.ohctl("show", "--project", "/p", "--agent", "codex", check=False)

    assert "/p has no session of codex;" in done.stderr
