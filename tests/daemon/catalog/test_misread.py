"""A changed format is noticed, and an odd record is no cause for alarm."""

import pytest

from openharness_agents.sources import locate, scan
from tests.support.samples import SAMPLES
from tests.support.transcripts import Claude, Codex, ids, next_time


def renamed(transcript):
    """An answer under a type that no version has written."""
    if isinstance(transcript, Claude):
        return transcript.record("assistant", "Hello", type="model", uuid="1")
    return {"timestamp": next_time(), "type": "model_item", "payload": {"role": "assistant"}}


def reshaped(transcript):
    if isinstance(transcript, Claude):
        return transcript.record("assistant", [{"kind": "text", "value": "Hello"}])
    return {"timestamp": next_time(), "type": "response_item", "payload": {"kind": "message"}}


@pytest.mark.slow
@pytest.mark.parametrize("changed", [renamed, reshaped])
@pytest.mark.parametrize("writer", [Claude, Codex])
def test_a_session_that_loses_messages_is_listed_with_a_warning(sandbox, writer, changed):
    transcript = writer(sandbox.home, "/p").turn()
    transcript.add(changed(transcript), *[{"type": "new-bookkeeping", "payload": {}}] * 9)
    assert "not understood" not in sandbox.ohctl("sessions").stderr

    transcript.add(changed(transcript))

    assert ids(sandbox.json("sessions")) == [transcript.id]
    assert "not understood" in sandbox.ohctl("sessions").stderr
    assert "2 of its records are not understood" in sandbox.ohctl("doctor", check=False).stdout


def test_a_side_file_that_is_not_understood_is_named_until_it_is_mended(sandbox):
    registry = sandbox.home / ".gemini/projects.json"
    registry.parent.mkdir()
    registry.write_text('{"projects": ["secret"]}')

    for _ in range(2):
        [problem] = sandbox.call("daemon.diagnose")
        assert (problem["path"], problem["reason"]) == (
            str(registry),
            "its content is not understood",
        )

    registry.write_text('{"projects": {}}')
    assert sandbox.call("daemon.diagnose") == []


def test_no_record_of_a_recorded_session_is_misread():
    counts = {}
    for home in (SAMPLES / "home", *SAMPLES.glob("*/home")):
        for path in home.rglob("*.json*"):
            try:
                agent, real = locate(str(path), {"HOME": str(home)})
            except ValueError:
                continue
            if facts := scan.read(agent.source, real).summary:
                counts[real] = facts.misread

    assert len(counts) > 70
    assert {path: count for path, count in counts.items() if count} == {}
