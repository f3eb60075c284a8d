"""`recall`: a question in, the turns that answer it out."""

import json
import os

import psutil
import pytest

from openharness_agents import AGENTS
from openharness_agents.sources import scan
from openharness_client import InvalidParams
from openharness_daemon.catalog.query.selection import Query
from openharness_daemon.catalog.recall import pool, ranking
from openharness_daemon.catalog.recall.turns import SessionToIndex, turns_of
from tests.support.recordings import Recording
from tests.support.samples import SAMPLES
from tests.support.sandbox import Sandbox, is_gone, wait_until
from tests.support.transcripts import Claude, Codex, Gemini, ids

DECISION = "We dropped the retry queue because it delivered messages twice."


@pytest.fixture(scope="module")
def box(tmp_path_factory):
    box = Sandbox(tmp_path_factory.mktemp("recall"))
    home, project = box.home, box.folder("shop")
    decided = Claude(home, project, id="decided").turn().prompt("Is this part still needed?")
    decided.tool("ls", "x").answer("Let me look.").answer("Filler first. " * 200 + DECISION)
    Claude(home, project, id="tools").prompt("Look").tool("grep retry queue", "dropped retry queue")
    Codex(home, project, id="apart").prompt("Go").answer(f"A retry. {'So on. ' * 20} A queue.")
    Codex(home, project, id="asked").prompt("Use tabs for the makefile").answer("Agreed, done.")
    Gemini(home, project, id="told").prompt("Do something now").answer("Used tabs, makefile")
    Codex(home, project, id="titled").turn()
    title = {"id": "titled", "thread_name": "Invoice rounding"}
    (home / ".codex/session_index.jsonl").write_text(json.dumps(title) + "\n")
    Claude(home, project, id="names").prompt("Fix parseHttpHeader in src/net/wire_format.py")
    Claude(home, project, id="japanese", ascii_only=True).prompt("認証トークンの更新に失敗します")
    Claude(home, project, id="scripts").prompt("Le café, सर्वर बंद, Ошибка \x1b[31m")
    Claude(home, project, id="emoji").prompt("\u26a0\ufe0fOverflow \u2714\ufe0f")
    Claude(home, project, id="blocking").prompt("It is blocking")
    Claude(home, box.folder("other"), id="elsewhere").prompt("The retry queue is dropped")
    for number in range(3):
        wordy = Claude(home, project, id=f"wordy{number}")
        for turn in range(4):
            wordy.prompt(f"{number} {turn} " + "pelican 長い " * 300).answer("pelican é " * 900)
    yield box
    box.close()


def recall(box, *words):
    return box.json("recall", *words, cwd=box.folder("shop"))


def test_the_turn_and_line_of_the_decision_come_first(box):
    hits = recall(box, "Why did we drop the retry queues?")

    assert ids(hits) == ["decided", "apart"]
    [turn] = hits[0]["turns"]
    assert turn == {"turn": 2, "line": 7, "score": turn["score"]}
    assert turn["score"] > hits[1]["turns"][0]["score"]


def test_it_prints_the_users_words_the_passage_and_a_command_that_works(box):
    lines = box.ohctl("recall", "retry queue", cwd=box.folder("shop")).stdout.splitlines()

    assert lines[1] == "  User: Is this part still needed?"
    assert DECISION in lines[2]
    assert DECISION in box.run(*lines[3].split()).stdout


def test_a_matching_prompt_comes_with_what_was_answered(box):
    printed = box.ohctl("recall", "tabs", "--limit", 1, cwd=box.folder("shop")).stdout

    assert "User: Use tabs for the makefile\n  Agent: Agreed, done." in printed
    shown = box.run(*printed.splitlines()[3].split()).stdout
    assert "Use tabs" in shown
    assert "Agreed, done." in shown


@pytest.mark.parametrize(
    ("question", "found"),
    [
        ("tabs makefile", ["asked", "told"]),
        ("rounded invoices", ["titled"]),
        ("the makefiel and a zeppelin", ["asked", "told"]),
        ("parseHttpHeader", ["names"]),
        ("parsing of http headers", ["names"]),
        ("net/wire_format.py", ["names"]),
        ("トークン更新はどうなった", ["japanese"]),
        ("CAFE", ["scripts"]),
        ("सर्वर", ["scripts"]),
        ("ошибка", ["scripts"]),
        ("overflow", ["emoji"]),
        ("invoice \u2764\ufe0f", ["titled"]),
        ("locking", []),
        ('NEAR(invoice" OR title: ^* AND -{x', ["titled"]),
    ],
)
def test_words_in_any_form(box, question, found):
    assert ids(recall(box, question)) == found


def test_filters_and_all_projects(box):
    assert "elsewhere" in ids(recall(box, "retry queue", "--all-projects"))
    assert ids(recall(box, "retry queue", "--agent", "codex")) == ["apart"]


def test_five_turns_two_of_a_session_in_4000_bytes(box):
    assert sorted(len(hit["turns"]) for hit in recall(box, "pelican")) == [1, 2, 2]
    printed = box.ohctl("recall", "pelican", cwd=box.folder("shop")).stdout
    assert printed.count("ohctl show") == 5
    assert len(printed.encode()) <= 4000


@pytest.mark.parametrize(
    ("question", "cause"), [(" ", "empty"), ('?!*"', "no word"), ("word " * 10_000, "4000")]
)
def test_what_is_no_question_is_refused(box, question, cause):
    with pytest.raises(InvalidParams, match=cause):
        box.call("sessions.recall", question=question)


def test_secrets_are_masked_and_escapes_dropped(sandbox):
    text = f"walrus \x1b[31m ghp_{'a1B2' * 9}"
    Codex(sandbox.home, "/p", id="named").prompt(text)
    title = {"id": "named", "thread_name": text}
    (sandbox.home / ".codex/session_index.jsonl").write_text(json.dumps(title) + "\n")

    printed = sandbox.ohctl("recall", "walrus", "--all-projects").stdout

    assert "walrus" in printed
    assert "a1B2a1B2" not in printed
    assert "\x1b" not in printed


def test_it_is_never_stale(sandbox):
    def found(word):
        hits = sandbox.call("sessions.recall", question=word)
        return [turn["turn"] for hit in hits for turn in hit["turns"]]

    session = Claude(sandbox.home, "/p", ascii_only=True).prompt("walrus \ud83d")
    session.tool("cat", "long enough for a checkpoint " * 10_000)
    assert (found("walrus"), found("otter")) == ([1], [])
    session.add(session.record("user", "otter", parentUuid="fork"))
    assert (found("walrus"), found("otter")) == ([1], [2])
    session.add(session.record("user", "badger", parentUuid="fork"))  # a rewind
    assert (found("otter"), found("badger")) == ([], [2])
    session.path.write_bytes(session.path.read_bytes().replace(b"walrus", b"marmot"))
    assert (found("walrus"), found("marmot")) == ([], [1])
    for worker in psutil.Process(sandbox.daemon_pid()).children():
        worker.kill()
        wait_until(lambda: is_gone(worker.pid))  # noqa: B023
    assert found("marmot") == [1]
    session.path.unlink()
    assert found("marmot") == []
    Codex(sandbox.home, "/p", id="named").turn()
    assert found("heron") == []
    title = {"id": "named", "thread_name": "Heron"}
    (sandbox.home / ".codex/session_index.jsonl").write_text(json.dumps(title) + "\n")
    assert found("heron") == [1]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["opencode", "opencode-1"])
def test_a_session_in_a_database_is_never_stale_either(sandbox, name):
    recording = Recording(sandbox, name)
    session_id = recording.main[0]["sessionId"]
    assert "And now?" not in sandbox.ohctl("recall", "and now", "--all-projects").stdout

    with recording.writer() as db:
        recording.append(db, session_id, 1)

    assert "User: And now?" in sandbox.ohctl("recall", "and now", "--all-projects").stdout


def test_no_text_reaches_the_socket_or_any_file(sandbox):
    sandbox.env["TMPDIR"] = sandbox.env["SQLITE_TMPDIR"] = str(temporary := sandbox.folder("tmp"))
    session = Claude(sandbox.home, "/p")
    for number in range(200):
        session.prompt(f"walrus zqxmarker {number}").answer(
            f"zqxmarker {os.urandom(9000).hex(' ', 3)}"
        )

    hits = sandbox.call("sessions.recall", question="walrus", display=True)

    assert hits
    assert "zqxmarker" not in json.dumps(hits)
    for worker in psutil.Process(sandbox.daemon_pid()).children():
        assert worker.open_files() == []
    sandbox.close()
    files = [
        one for top in (sandbox.state_dir, temporary) for one in top.rglob("*") if one.is_file()
    ]
    assert not [one for one in files if b"zqxmarker" in one.read_bytes()]


def test_only_the_newest_are_ranked_past_the_limit_and_an_idle_worker_ends(tmp_path, monkeypatch):
    monkeypatch.setattr(pool, "MOST_CHARACTERS", 15)
    monkeypatch.setattr(pool, "IDLE_SECONDS", 0.01)
    paths = [str(Claude(tmp_path, "/p").prompt(f"walrus no{n}").path) for n in range(4)]

    def ranked(*newest_first):
        def describe(keys):
            return [SessionToIndex(key, Claude.agent, paths[key], "", False, None) for key in keys]

        held.update(dict.fromkeys(newest_first, 1), "basis", describe, bool)
        return held.is_whole, {one.session for one in held.worker.run(ranking.rank, ["walrus"], 5)}

    with pool.WorkerPool(bool).borrow(Query(), bool) as held:
        assert ranked(2, 1, 0) == (False, {2, 1})
        assert ranked(3, 2, 1, 0) == (False, {3, 2})
        os.rename(paths[0], tmp_path / "away")
        assert (ranked(0), held.basis) == ((True, set()), None)
        os.rename(tmp_path / "away", paths[0])
        assert ranked(0) == (True, {0})
    wait_until(lambda: not held.worker.is_alive())


def test_a_plan_is_printed_also_where_a_record_only_refers_to_it(sandbox):
    plan = "# Cache\n1. Feed the walrus"
    gemini = Gemini(sandbox.home, "/p").prompt("Plan it")
    gemini._call("write_file", {"file_path": "/plans/a.md", "content": plan}, "Written", "success")
    gemini._call("exit_plan_mode", {"plan_filename": "a.md"}, "Plan approved", "success")
    codex = Codex(sandbox.home, "/p").prompt("Plan it")
    codex.answer(f"<proposed_plan>\n{plan}\n</proposed_plan>")
    codex.prompt("Implement the plan.").answer("Done")

    *turns, _ = sandbox.ohctl("recall", "walrus", "--all-projects").stdout.split("\n\n")

    assert len(turns) == 2
    for turn in turns:
        assert "Feed the walrus" in turn
        assert "Feed the walrus" in sandbox.ohctl(*turn.rpartition("ohctl")[2].split()).stdout


@pytest.mark.parametrize(("agent", "folder"), [(Claude.agent, ".claude"), (Codex.agent, ".codex")])
def test_the_places_in_the_catalog_hold_every_recorded_reply_and_plan(agent, folder):
    paths = list(map(str, SAMPLES.glob(f"*/home/{folder}/*/**/*.jsonl")))
    assert paths
    for path in paths:
        whole = SessionToIndex(0, agent, path, "", False, None)
        ranges = scan.read(AGENTS[agent].source, path).ranges
        assert ranges is not None
        assert turns_of(whole._replace(ranges=ranges)) == turns_of(whole), path
