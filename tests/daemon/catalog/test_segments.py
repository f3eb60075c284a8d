"""One conversation in several files, as Codex leaves it after a revert."""

import json
import shutil
import uuid

from openharness_agents import AGENTS
from tests.support.samples import SAMPLES
from tests.support.transcripts import Codex

WORK = "/home/dev/work"


def line_of(session, pointer):
    with open(pointer.get("inFile", session["path"]), "rb") as file:
        return file.readlines()[pointer["line"] - 1]


def test_a_recorded_revert_is_one_session_at_its_newest_file(sandbox):
    shutil.copytree(SAMPLES / "found/home", sandbox.home, dirs_exist_ok=True)
    project = f"{WORK}/revert"

    (session,) = sandbox.call("sessions.list", project=project, display=True)
    (idle,) = sandbox.call("sessions.list", project=f"{WORK}/revert-idle")

    assert session["path"].endswith("cc4e1ec36938.jsonl")
    assert idle["path"].endswith("753c456e32e7.jsonl")
    assert "forkedFromPath" not in session
    assert b"Ask apple" in line_of(session, session["firstPrompt"])
    outline = sandbox.call("sessions.outline", sessionId=session["sessionId"])
    first, second = (line_of(session, turn) for turn in outline["turns"])
    assert b"Ask apple" in first
    assert b"Ask cedar" in second
    for name, edit in zip(("apple", "birch", "cedar"), outline["filesWritten"], strict=True):
        assert name.encode() in line_of(session, edit)
        (editor,) = sandbox.call("sessions.list", file=f"{project}/{name}.txt")
        assert editor["path"] == session["path"]
    assert "Ask apple" in sandbox.ohctl("search", "Ask apple", "--project", project).stdout
    assert sandbox.call("sessions.search", query="Ask birch", project=project) == []


def segment(home, thread, number, base, kept):
    """A later file of the thread, which keeps the first bytes of the one that `base` names."""
    name = str(uuid.UUID(int=number))
    later = Codex(home, "/p", id=f"{thread}_{name}")
    header = later.header(thread, history_base={"thread_id": base, "end_byte_offset": kept})
    later.path.write_text(json.dumps(header) + "\n")
    return later, name


def test_a_chain_with_an_abandoned_segment_and_a_fork(sandbox):
    home, first = sandbox.home, Codex(sandbox.home, "/p").prompt("one")
    started, kept = first.updated_at, first.path.stat().st_size
    second, second_id = segment(home, first.id, 2, first.prompt("dropped").id, kept)
    kept = second.prompt("two").path.stat().st_size
    segment(home, first.id, 3, second_id, kept)[0].prompt("dropped").edit("/p/abandoned")
    last, last_id = segment(home, first.id, 4, second_id, kept)
    base = {"thread_id": last_id, "end_byte_offset": last.prompt("three").path.stat().st_size}
    fork = Codex(home, "/q", history_base=base).prompt("four")

    def turns():
        session = sandbox.call("sessions.get", sessionId=first.id)
        assert session["path"] == str(last.path)
        assert session["messages"] == len(session["outline"]["turns"])
        lines = (json.loads(line_of(session, turn)) for turn in session["outline"]["turns"])
        return [line["payload"]["content"][0]["text"] for line in lines]

    assert turns() == ["one", "two", "three"]
    assert sandbox.call("sessions.get", sessionId=first.id)["startedAt"] <= started
    assert len(sandbox.call("sessions.list", file="/p/abandoned")) == 1
    parts = AGENTS["codex"].source.files(str(fork.path))
    assert [part.path for part in parts] == [str(one.path) for one in (first, second, last, fork)]
    assert [part.own for part in parts] == [False, False, False, True]

    aside = first.path.rename(home / "aside")
    assert turns() == ["two", "three"]
    aside.rename(first.path)
    first.compress()
    assert sandbox.call("sessions.latest", project="/p")["messages"] == 3
