"""What must hold for every agent in the table, tried on that agent's recorded sessions."""

import contextlib
import json
import random
import zlib
from pathlib import Path

import pytest

from openharness_agents import ROOTS
from openharness_agents.contract.reading.entry import SEARCHED
from openharness_agents.sources import locate, scan
from openharness_agents.sources.ranges import read_ranges
from openharness_client.times import timestamp
from tests.support.recordings import EARLIER, EVERY_AGENT, Recording
from tests.support.sandbox import Sandbox

pytestmark = pytest.mark.parametrize("agent", [*EVERY_AGENT, *EARLIER], scope="module")
DAMAGE = b'\0\0\0{"type": "half a rec\n'


@pytest.fixture(scope="module")
def recorded(tmp_path_factory, agent):
    """Tests must not change this one."""
    sandbox = Sandbox(tmp_path_factory.mktemp("recorded"))
    yield Recording(sandbox, agent)
    sandbox.close()


def entries(recording, path, *kinds):
    """Those that no rewind took back."""
    reader = recording.source.reader(path, SEARCHED)
    every = list(reader.entries(recording.source.records(path)))
    return [entry for entry in every if entry.kind in kinds and reader.stands(entry)]


def phrase(entry):
    return max(entry.text.splitlines() or [""], key=len).strip()[:60]


def paths(sessions):
    return [session["path"] for session in sessions]


def files_of_lines(recording):
    return [Path(path) for path in paths(recording.sessions) if path.endswith(".jsonl")]


def test_the_dialogue_alone_gives_all_that_was_said(recorded):
    source = recorded.source

    def said(path, ranges):
        reader = source.reader(path, ("prompt", "reply", "answer", "plan", "compaction"))
        every = list(reader.entries(read_ranges(source, path, ranges)))
        standing = (one for one in every if reader.stands(one) and not one.steps)
        return [(one.kind, one.span, one.text, one.verdict) for one in standing]

    for path in paths(recorded.sessions):
        assert said(path, scan.read(source, path).ranges) == said(path, None)


def test_recall_names_the_turn_as_show_counts_it(recorded):
    box, session = recorded.sandbox, recorded.main[0]
    prompts = [one for one in box.json("show", session["path"]) if one["kind"] == "prompt"]

    hits = box.call("sessions.recall", question=prompts[-1]["text"][:200], limit=0)

    [turns] = [hit["turns"] for hit in hits if hit["path"] == session["path"]]
    assert len(prompts) in [turn["turn"] for turn in turns]


def test_its_sessions_are_listed_newest_first(recorded):
    newest_first = sorted(recorded.sessions, key=lambda one: one["lastMessageAt"], reverse=True)

    listed = recorded.listed(subagents=True)

    assert paths(listed) == paths(newest_first)
    for session, expected in zip(listed, newest_first, strict=True):
        assert session["updatedAt"] == expected["lastMessageAt"][:19] + "Z"
        assert (session["subagent"], session["title"]) == (expected["subagent"], expected["title"])
        assert expected["sessionId"] in (session["sessionId"], session["parentSessionId"])
    assert recorded.sandbox.call("daemon.diagnose") == []


def test_a_project_has_its_own_sessions_and_no_other(recorded):
    for cwd in {one["cwd"] for one in recorded.main}:
        wanted = [one for one in recorded.main if one["cwd"] == cwd]
        assert set(paths(recorded.listed(project=cwd, scope="exact"))) == set(paths(wanted))
        assert recorded.listed(project=f"{cwd}-2") == []


def test_an_edited_file_names_its_session(recorded):
    edits = [(one, path) for one in recorded.sessions for path in one["filesWritten"]]

    assert edits
    for session, path in edits:
        found = recorded.listed(file=path, project=session["cwd"], subagents=True)
        assert session["path"] in paths(found)


def test_the_outline_points_at_the_prompts_and_the_last_answer(recorded):
    for session in recorded.listed(display=True):
        path = session["path"]
        outline = recorded.sandbox.call("sessions.outline", sessionId=session["sessionId"], limit=0)

        def span(pointer):
            return pointer and (pointer["line"], pointer["offset"], pointer["length"])

        prompts, answers = entries(recorded, path, "prompt"), entries(recorded, path, "answer")
        own = [span(turn) for turn in outline["turns"] if "inFile" not in turn]
        assert own == [entry.span for entry in prompts]
        assert not answers or span(outline["lastAnswer"]) == answers[-1].span
        assert all(json.loads(recorded.source.fetch(path, *one[1:])) for one in own)
        assert session["title"] or not prompts or session["firstPrompt"]


def test_search_finds_prompts_and_answers_at_their_bytes(recorded):
    searched = 0
    for path in paths(recorded.main):
        for entry in entries(recorded, path, "prompt")[:1] + entries(recorded, path, "answer")[-1:]:
            if text := phrase(entry):
                hits = recorded.sandbox.call("sessions.search", query=text.upper(), limit=0)
                match = hits[paths(hits).index(path)]["matches"][0]
                raw = recorded.source.fetch(path, match["offset"], match["length"])
                assert json.loads(b'"%s"' % raw).lower() == text.lower()
                searched += 1
    assert searched


def test_its_sessions_and_subagents_are_found_without_the_daemon(recorded, agent):
    listed = recorded.listed(subagents=True)
    for session in listed:
        children = [one for one in listed if one["parentSessionId"] == session["sessionId"]]
        found = recorded.source.subagents(session["path"], session["sessionId"])
        assert sorted(found) == sorted(paths(children))
        if agent in ROOTS:
            assert locate(session["path"], recorded.sandbox.env)[0].name == agent


@pytest.mark.slow
def test_no_transcript_text_is_stored_or_relayed(sandbox, agent, monkeypatch):
    recording = Recording(sandbox, agent)
    titles = " ".join(one["title"] or "" for one in recording.sessions)
    said = [entries(recording, path, "prompt", "answer") for path in paths(recording.sessions)]
    phrases = {phrase(entry) for some in said for entry in some}
    phrases = {one for one in phrases if len(one) > 11 and one not in titles}

    listed = recording.listed(subagents=True, display=True)
    replies = [sandbox.call("sessions.get", sessionId=one["sessionId"]) for one in listed]
    sandbox.ohctl("daemon", "stop")

    kept = [path.read_bytes() for path in sandbox.state_dir.rglob("*") if path.is_file()]
    kept.append(json.dumps([listed, replies], ensure_ascii=False).encode())
    monkeypatch.setattr(scan, "SMALLEST_CHECKPOINTED", 0)
    for file in files_of_lines(recording):
        kept.append(zlib.decompress(scan.read(recording.source, str(file)).checkpoint))
    assert phrases
    assert not [one for one in phrases if any(one.encode() in content for content in kept)]


@pytest.mark.slow
def test_a_thousand_rounds_of_write_then_ask(sandbox, agent):
    recording, chance = Recording(sandbox, agent), random.Random(1)
    with contextlib.ExitStack() as stack:
        db = recording.database and stack.enter_context(recording.writer())
        lines = {file: file.read_bytes().splitlines(True) for file in files_of_lines(recording)}
        sessions = [one for one in recording.main if db or Path(one["path"]) in lines]
        for number in range(1000):
            session = chance.choice(sessions)
            if db:
                recording.append(db, session["sessionId"], number)
            else:
                grow(Path(session["path"]), lines[Path(session["path"])])
            listed = recording.listed(project=session["cwd"] if number % 4 else None)

            told = [one for one in listed if one["path"] == session["path"]]
            fresh = scan.read(recording.source, session["path"])
            wanted = fresh.summary and (timestamp(fresh.summary.updated), fresh.size)
            if told:
                assert (told[0]["updatedAt"], told[0]["sizeBytes"]) == wanted
            else:  # not yet a session, or another copy is the more complete one
                assert not wanted or fresh.summary.session_id in [o["sessionId"] for o in listed]


def grow(file, lines):
    """Add the next recorded line, or start the file again."""
    written = file.read_bytes().count(b"\n")
    with file.open("ab" if written < len(lines) else "wb") as stream:
        stream.write(lines[written % len(lines)])


@pytest.mark.slow
def test_reading_in_pieces_equals_reading_once(sandbox, agent, monkeypatch):
    recording, chance = Recording(sandbox, agent), random.Random(2)
    monkeypatch.setattr(scan, "SMALLEST_CHECKPOINTED", 0)
    for file in files_of_lines(recording):
        data, checkpoint = file.read_bytes(), None
        file.write_bytes(b"")
        for end in [*sorted(chance.sample(range(len(data)), 12)), len(data)]:
            with file.open("ab") as stream:
                stream.write(data[stream.tell() : end])
            in_pieces = scan.read(recording.source, str(file), checkpoint)
            assert in_pieces.summary == scan.read(recording.source, str(file)).summary
            checkpoint = in_pieces.checkpoint
    if recording.database:
        with recording.writer() as db:
            for number in range(10):
                recording.append(db, recording.main[number % 2]["sessionId"], number)
                in_pieces = recording.listed()
        sandbox.ohctl("daemon", "stop")
        (sandbox.state_dir / "catalog.db").unlink()
        assert in_pieces == recording.listed()


@pytest.mark.slow
def test_a_damaged_record_costs_that_record_only(sandbox, agent):
    recording = Recording(sandbox, agent)
    before = {one["path"]: one["messages"] for one in recording.listed()}
    sandbox.ohctl("daemon", "stop")
    (sandbox.state_dir / "catalog.db").unlink()

    for file in files_of_lines(recording):
        lines = file.read_bytes().splitlines(True)
        lines.insert(len(lines) // 2, DAMAGE)
        file.write_bytes(b"".join(lines))
    if recording.database:
        damage_the_last_json_value(recording)

    after = {one["path"]: one["messages"] for one in recording.listed()}
    assert after.keys() == before.keys()
    if recording.database:  # a damaged mark of a rewind brings messages back
        assert sum(max(0, before[path] - after[path]) for path in before) <= 1
    else:
        assert after == before


def damage_the_last_json_value(recording):
    with recording.writer() as db:
        columns = "SELECT t.name, c.name FROM sqlite_schema t, pragma_table_info(t.name) c"
        for table, column in list(db.execute(f"{columns} WHERE t.type = 'table'")):
            db.execute(
                f'UPDATE "{table}" SET "{column}" = substr("{column}", 1, 9) WHERE rowid ='
                f""" (SELECT max(rowid) FROM "{table}" WHERE "{column}" LIKE '{{"%')"""
            )
