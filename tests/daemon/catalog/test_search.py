import json
import os
import threading

import psutil
import pytest

from openharness_client import InvalidParams
from openharness_daemon.catalog.content.grep import CHUNK_BYTES
from tests.support.conditions import linux_only
from tests.support.sandbox import wait_until
from tests.support.search import spans_of
from tests.support.transcripts import WRITERS, Claude, Codex, Gemini, ids


def found_in(transcript, text):
    spans = spans_of(text, transcript.agent, transcript.path)
    data = transcript.path.read_bytes()
    return [data[offset : offset + length] for _, offset, length in spans]


@pytest.mark.slow
@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize("ascii_only", [True, False])
def test_text_is_found_however_it_is_escaped(sandbox, writer, ascii_only):
    texts = ["設計を確認", 'say "hi"', r"C:\new\table", "ÉCOLE 🙂"]
    transcript = writer(sandbox.home, "/p", ascii_only=ascii_only)
    transcript.prompt(texts[0]).tool(texts[1], texts[2]).answer(texts[3])
    writer(sandbox.home, "/p").turn()

    for text in texts:
        (hit,) = sandbox.call("sessions.search", query=text.swapcase())
        assert (hit["sessionId"], len(hit["matches"])) == (transcript.id, 1)
    assert all(text in sandbox.ohctl("search", text).stdout for text in texts)


def test_needless_escapes_hide_nothing(tmp_path):
    transcript = Claude(tmp_path, "/p").prompt("TEXT")
    transcript.path.write_bytes(transcript.path.read_bytes().replace(b"TEXT", rb"a\/\u003Cb\u004F"))

    assert found_in(transcript, "a/<bo") == [rb"a\/\u003Cb\u004F"]


@pytest.mark.parametrize("writer", WRITERS)
def test_keys_metadata_and_boilerplate_are_not_searched(tmp_path, writer):
    transcript = writer(tmp_path, "/project").prompt("line\nbreak").tool("ls", "files")

    for text in ("timestamp", "project", "boilerplate", "injected", "cmd", "nbreak", "user"):
        assert found_in(transcript, text) == []


def test_a_reminder_inside_a_result_is_boilerplate(tmp_path):
    transcript = Claude(tmp_path, "/p").tool("ls", "<system-reminder>word</system-reminder> Word")

    assert found_in(transcript, "word") == [b"Word"]


def test_a_match_across_two_reads_is_found(tmp_path):
    for shift in range(0, 12, 3):
        transcript = Claude(tmp_path, "/p").prompt("needle")
        start = transcript.path.read_bytes().index(b"needle")
        transcript.path.write_bytes(b"")
        transcript.prompt("." * (CHUNK_BYTES - start - shift) + "needle")
        assert found_in(transcript, "needle") == [b"needle"]


def test_a_compressed_session_is_searched_and_shown(sandbox):
    Codex(sandbox.home, "/p").prompt("before the Needle and after").compress()

    assert "before the Needle and after" in sandbox.ohctl("search", "needle").stdout


@pytest.mark.slow
def test_a_million_matches_give_a_bounded_page(sandbox):
    written = [Claude(sandbox.home, "/p").prompt("ab " * 250_000).id for _ in range(4)]

    hits = sandbox.call("sessions.search", query="AB", limit=2, offset=1)

    assert ids(hits) == written[2:0:-1]
    assert [(len(hit["matches"]), hit["moreMatches"]) for hit in hits] == [(5, True)] * 2
    assert "More sessions match" in sandbox.ohctl("search", "ab", "--limit", 3).stderr


@pytest.mark.slow
@pytest.mark.parametrize(("text", "cause"), [("", "empty"), (" ", "empty"), ("x" * 1001, "1000")])
def test_an_empty_or_very_long_text_is_refused(sandbox, text, cause):
    with pytest.raises(InvalidParams, match=cause):
        sandbox.call("sessions.search", query=text)


@pytest.mark.slow
def test_files_that_change_or_vanish_during_a_search(sandbox):
    steady = Claude(sandbox.home, "/p").prompt("needle")
    restless, done = Claude(sandbox.home, "/p"), threading.Event()

    def churn():
        while not done.is_set():
            restless.prompt("x" * 2_000_000).prompt("needle")
            os.truncate(restless.path, 1_000_000)
            restless.path.unlink()

    thread = threading.Thread(target=churn)
    thread.start()
    try:
        for _ in range(50):
            assert steady.id in ids(sandbox.call("sessions.search", query="needle"))
    finally:
        done.set()
        thread.join()


@pytest.mark.slow
@linux_only
def test_a_client_that_leaves_cancels_its_search(sandbox):
    """The text is in a key of every record, so each one has to be parsed."""
    transcript = Claude(sandbox.home, "/p").prompt("x")
    transcript.path.write_bytes(transcript.path.read_bytes() * 600_000)
    sandbox.call("sessions.list")
    daemon = psutil.Process(sandbox.daemon_pid())

    def progress():
        return [file.position for file in daemon.open_files() if file.path == str(transcript.path)]

    with sandbox.connect() as client:
        request = {"jsonrpc": "2.0", "id": 1, "method": "sessions.search"}
        client.sendall(json.dumps({**request, "params": {"query": "timestamp"}}).encode() + b"\n")
        wait_until(lambda: any(progress()))
    positions = [0]
    wait_until(lambda: not (positions.extend(now := progress()) or now))

    assert max(positions) < transcript.path.stat().st_size / 2


@pytest.mark.slow
def test_a_long_outline_fits_in_8_kilobytes_and_pages(sandbox):
    transcript = Claude(sandbox.home, "/p")
    for number in range(300):
        transcript.prompt("x" * 20_000).edit(f"/p/{'deep/' * 20}{number:03}.py")
    assert len(sandbox.ohctl("session", transcript.id, "--json").stdout) < 8000

    lines, offset = [], 0
    while offset is not None:
        page = sandbox.call("sessions.outline", sessionId=transcript.id, offset=offset)
        lines += [turn["line"] for turn in page["turns"]]
        offset = page["nextOffset"]

    assert lines == list(range(1, 900, 3))
    assert page["totals"] == {"turns": 300, "filesWritten": 300, "subagents": 0}


def test_a_string_that_is_never_closed_is_scanned_once(tmp_path):
    source = "run('" + 'echo \\"needle\\" ' * 100_000 + "')"
    rollout = Codex(tmp_path, "/p")._call("custom_tool_call", "", name="exec", input=source)

    assert found_in(rollout, "needle/x") == []


@pytest.mark.parametrize(
    ("said", "asked"),
    [
        ("<system-reminder> is a tag, afterword", "afterword"),
        ("1," * 1_100_000 + "csv", "csv"),
        ("cafe\u0301", "caf\u00e9"),
    ],
    ids=["open tag", "commas", "decomposed"],
)
def test_unusual_text_hides_nothing(tmp_path, said, asked):
    assert len(found_in(Claude(tmp_path, "/p").prompt(said), asked)) == 1


def test_a_repeated_gemini_message_matches_once(tmp_path):
    chat = Gemini(tmp_path, "/p")
    message = chat.message("gemini", "needle")

    assert found_in(chat.add(message, message).answer("needle"), "needle") == [b"needle"] * 2


def test_what_is_typed_while_claude_works_is_found_but_is_no_turn(sandbox):
    queued = {"type": "queued_command", "prompt": "Steer left", "commandMode": "prompt"}
    transcript = Claude(sandbox.home, "/p").turn().add({"type": "attachment", "attachment": queued})

    (hit,) = sandbox.call("sessions.search", query="steer")

    assert hit["messages"] == 2
    assert sandbox.call("sessions.outline", sessionId=transcript.id)["lastTurn"]["line"] == 1
