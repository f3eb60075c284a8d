"""Generated sessions: pointers are exact, and reading in pieces equals reading whole."""

import json
import tempfile
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from openharness_agents import AGENTS
from openharness_agents.gemini_cli import reader as gemini_reader
from openharness_agents.parsing.zstd import zstd
from openharness_agents.sources import scan
from tests.support.search import spans_of
from tests.support.transcripts import WRITERS, Claude, Codex, Gemini, OldGemini

ALPHABET = "abAB \"\\/\n\t'<é日本🙂\u2028{}"
texts = st.text(ALPHABET, max_size=30).map(lambda text: f"x{text}")
steps = st.lists(
    st.tuples(st.sampled_from(["prompt", "answer", "tool", "edit", "failed"]), texts),
    min_size=1,
    max_size=12,
)
writers = st.sampled_from(WRITERS)


def write(writer, home, script, ascii_only=False):
    transcript = writer(Path(home), "/p", ascii_only=ascii_only)
    for number, (kind, text) in enumerate(script):
        if kind in ("edit", "failed"):
            transcript.edit(f"/p/{kind}{number % 3}", failed=kind == "failed")
        elif kind == "tool":
            transcript.tool(text, "out")
        else:
            getattr(transcript, kind)(text)
    return transcript


def at(data, span):
    line, offset, length = span
    assert data.count(b"\n", 0, offset) + 1 == line
    return data[offset : offset + length]


def holds(data, span, text):
    return json.dumps(text)[1:-1] in json.dumps(json.loads(at(data, span)))


@given(writers, steps, st.booleans(), st.sampled_from(["plain", "crlf", "packed", "one line"]))
def test_every_pointer_lands_on_the_record_it_names(writer, script, ascii_only, form):
    with tempfile.TemporaryDirectory() as home:
        transcript = write(writer, home, script, ascii_only)
        data = transcript.path.read_bytes()
        if form == "crlf":
            data = b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n")
        elif form == "one line" and writer is OldGemini:
            data = json.dumps(json.loads(data), ensure_ascii=ascii_only).encode()
        transcript.path.write_bytes(data)
        if form == "packed" and writer is Codex:
            transcript.compress()
        source, path = AGENTS[transcript.agent].source, str(transcript.path)
        marks, lines = scan.landmarks(source, source.files(path)), source.line_at(path, -1)

    prompts = [text for kind, text in script if kind == "prompt"]
    answers = [text for kind, text in script if kind == "answer"]
    edited = {f"/p/edit{n % 3}" for n, (kind, _) in enumerate(script) if kind == "edit"}
    assert all(
        holds(data, span, text) for (span, _), text in zip(marks.turns, prompts, strict=True)
    )
    assert holds(data, marks.last_answer, answers[-1]) if answers else marks.last_answer is None
    assert set(marks.files_written) == edited
    assert all(holds(data, span, path) for path, span in marks.files_written.items())
    assert lines == len(data.removesuffix(b"\n").split(b"\n"))


def assert_pieces_equal_whole(transcript, cuts):
    source, path = AGENTS[transcript.agent].source, str(transcript.path)
    data, checkpoint = transcript.path.read_bytes(), None
    transcript.path.write_bytes(b"")
    with (
        mock.patch.object(scan, "SMALLEST_CHECKPOINTED", 0),
        mock.patch.object(gemini_reader, "RECENT_MESSAGES", 2),
    ):
        for end in [*sorted(int(cut * len(data)) for cut in cuts), len(data)]:
            transcript.add_bytes(data[transcript.path.stat().st_size : end])
            in_pieces = scan.read(source, path, checkpoint, None)
            assert in_pieces.summary == scan.read(source, path, None, None).summary
            checkpoint = in_pieces.checkpoint
    assert checkpoint


cuts = st.lists(st.floats(0, 1), max_size=10)


@given(st.sampled_from([Claude, Codex, Gemini]), steps, cuts)
def test_reading_in_pieces_equals_reading_whole(writer, script, cuts):
    with tempfile.TemporaryDirectory() as home:
        assert_pieces_equal_whole(write(writer, home, script), cuts)


changes = st.tuples(
    st.sampled_from(["user", "gemini", "repeat", "rewind", "remove", "order", "set"]),
    st.integers(0, 50),
)


@pytest.mark.slow
@settings(max_examples=200)
@given(st.lists(changes, min_size=1, max_size=25), cuts)
def test_so_it_does_where_gemini_changes_earlier_messages(script, cuts):
    with tempfile.TemporaryDirectory() as home:
        chat = Gemini(Path(home), "/p")
        messages = [chat.message("user", "x")]
        chat.add(messages[0])
        for kind, number in script:
            earlier = messages[number % len(messages)]
            if kind in ("user", "gemini"):
                messages.append(chat.message(kind, "x"))
            other = {
                "repeat": earlier,
                "rewind": {"$rewindTo": earlier["id"]},
                "remove": {"$patch": {"removeIds": [earlier["id"]]}},
                "order": {"$patch": {"orderIds": [earlier["id"]]}},
                "set": {"$set": {"messages": messages[: number % len(messages)]}},
            }
            chat.add(other.get(kind, messages[-1]))
        assert_pieces_equal_whole(chat, cuts)


@pytest.mark.slow
@settings(max_examples=300)
@given(writers, steps, st.booleans(), st.text(ALPHABET, min_size=1, max_size=3))
def test_search_finds_each_occurrence_at_its_bytes(writer, script, ascii_only, tail):
    script = [(kind, text) for kind, text in script if kind in ("prompt", "answer", "tool")]
    needle = f"x{tail}"
    script = [(kind, f"{text}{needle.upper()}" if len(text) % 2 else text) for kind, text in script]
    with tempfile.TemporaryDirectory() as home:
        transcript = write(writer, home, script, ascii_only)
        data = transcript.path.read_bytes() if transcript.path.exists() else b""
        found = spans_of(needle, transcript.agent, transcript.path)

    assert len(found) == sum(text.lower().count(needle.lower()) for _, text in script)
    for span in found:
        once = json.loads(b'"%s"' % at(data, span))
        assert needle.lower() in (once.lower(), *([] if writer is not Codex else [twice(once)]))


def twice(escaped):
    """Codex keeps a call's arguments as JSON inside a string."""
    try:
        return json.loads(f'"{escaped}"').lower()
    except ValueError:
        return None


def test_a_compressed_file_of_several_frames_is_read_to_its_end(tmp_path):
    rollout = Codex(tmp_path, "/p").turn()
    data = rollout.path.read_bytes()
    rollout.compress().path.write_bytes(zstd.compress(data[:100]) + zstd.compress(data[100:]))

    assert scan.read(AGENTS["codex"].source, str(rollout.path)).summary.messages == 2
