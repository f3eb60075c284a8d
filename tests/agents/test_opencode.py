"""What is particular to OpenCode's database: forks, undone turns, versions and other places."""

import json
import random
import time
import tracemalloc
from typing import NamedTuple

import pytest

from openharness_agents.contract.entry import SEARCHED
from openharness_agents.opencode.failures import failure_of
from openharness_agents.sources import database, scan
from tests.support.jobs import Project, mate
from tests.support.recordings import Recording
from tests.support.sandbox import Sandbox
from tests.support.transcripts import Claude, ids

APP = "/home/dev/work/my-app"


class Version(NamedTuple):
    samples: str
    sessions: str  # the names of its tables
    messages: str


VERSIONS = {
    1: Version("opencode-1", "session", "message"),
    2: Version("opencode", "session_v2", "session_message"),
}
in_both = pytest.mark.parametrize("version", VERSIONS, scope="module")
in_version_1 = pytest.mark.parametrize("version", [1], scope="module")
in_version_2 = pytest.mark.parametrize("version", [2], scope="module")


@pytest.fixture(scope="module")
def recorded(tmp_path_factory, version):
    """Tests must not change this one."""
    sandbox = Sandbox(tmp_path_factory.mktemp("opencode"))
    yield Recording(sandbox, VERSIONS[version].samples)
    sandbox.close()


@pytest.fixture
def store(sandbox, version):
    return Recording(sandbox, VERSIONS[version].samples)


def change(store, version, statement, *values):
    with store.writer() as db:
        db.execute(statement.format_map(VERSIONS[version]._asdict()), values or None)


def entries(recording, opening, *kinds):
    """Of the session whose first prompt begins so."""
    for session in recording.main:
        reader = recording.source.reader(session["path"], {"prompt", *kinds})
        first, *others = reader.entries(recording.source.records(session["path"]))
        if first.text.startswith(opening):
            assert reader.misread == 0
            return [entry for entry in others if entry.kind in kinds]
    raise LookupError(opening)


def editor_of(recording, name):
    return next(one for one in recording.sessions if f"{APP}/{name}" in one["filesWritten"])


def brief_of(recording, session):
    return recording.sandbox.ohctl("brief", session["path"]).stdout


def commit_of(recording):
    (commit,) = entries(recording, "Fix the parser", "commit")
    return commit.id


def prompts(recording, session):
    shown = recording.sandbox.json("show", session["path"])
    return [entry["text"].splitlines()[0] for entry in shown if entry["kind"] == "prompt"]


def complaints(sandbox):
    """What `doctor` finds wrong with the store."""
    findings = sandbox.json("doctor", check=False)["findings"]
    bad = [json.dumps(one) for one in findings if one["status"] in ("warning", "error")]
    return [one for one in bad if ".db" in one]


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


@in_both
def test_a_typed_command_is_no_prompt_and_a_placeholder_no_title(store, version):
    change(store, version, "UPDATE {sessions} SET title = 'New session - 2026-12-27T12:01:28.440Z'")

    assert prompts(store, editor_of(store, "patched.py")) == ["Patch it"]
    assert {one["title"] for one in store.listed()} == {None}


@in_version_1
@pytest.mark.parametrize("without_counts", ["DROP TABLE", "DELETE FROM"])
def test_a_version_that_counts_no_changes_is_never_stale(store, without_counts):
    (asking,) = (one["sessionId"] for one in store.sessions if one["state"] == "waiting")
    new_part = """INSERT INTO part SELECT 'prt_z', id, session_id, 1, 1,
        '{"type":"tool","tool":"write","callID":"c","state":{"status":"running",
          "input":{"filePath":"/p/late.py"}}}'
        FROM message WHERE session_id = ? ORDER BY id DESC LIMIT 1"""
    in_place = """UPDATE part SET time_updated = 2,
        data = json_set(data, '$.state.status', 'completed') WHERE id = 'prt_z'"""

    def size():
        return store.sandbox.call("sessions.get", sessionId=asking)["sizeBytes"]

    with store.writer() as db:
        db.execute(f"{without_counts} event_sequence; UPDATE session SET time_updated = 1")
        before = size()
        db.execute(new_part, (asking,))
        assert size() > before
        db.execute("UPDATE session SET time_updated = ?", (int(time.time() * 1000),))
        assert store.listed(file="/p/late.py") == []
        db.execute(in_place)
        assert ids(store.listed(file="/p/late.py")) == [asking]


@in_both
def test_a_directory_that_was_changed_by_hand_is_noticed(store, version):
    assert store.listed(project="/p/new") == []
    change(store, version, "UPDATE {sessions} SET directory = '/p/new' WHERE title = 'Parser'")

    assert [one["title"] for one in store.listed(project="/p/new")] == ["Parser"]


@in_version_2
@pytest.mark.parametrize("place", ["XDG_DATA_HOME", "OPENCODE_DB", "channel"])
def test_a_moved_database_is_read_and_resumed_where_it_is(sandbox, store, place):
    session, moved = editor_of(store, "parser.py")["sessionId"], sandbox.folder("moved #1?")
    with store.writer() as db:
        db.execute("UPDATE session_v2 SET directory = ?", (str(sandbox.home),))
    target = {
        "XDG_DATA_HOME": sandbox.folder("moved #1?/opencode") / "opencode.db",
        "OPENCODE_DB": moved / "mine.sqlite",
        "channel": store.database.with_name("opencode-stable.db"),
    }[place]
    store.database.rename(target)
    env = {"XDG_DATA_HOME": {place: moved}, "OPENCODE_DB": {place: target}}.get(place, {})
    sandbox.env |= {name: str(value) for name, value in env.items()}

    assert len(sandbox.json("sessions", "--limit", "0")) == len(store.main)
    assert "Test it" in sandbox.ohctl("brief", f"{target}#{session}").stdout
    findings = sandbox.json("doctor", check=False)["findings"]
    assert not [one for one in findings if one["status"] == "error" and "moved" in str(one)]
    line = sandbox.ohctl("resume", session, "--print", env=dict.fromkeys(env, "")).stdout
    assert line.endswith(f"opencode --session {session}\n")
    assert all(f"{name}='{value}'" in line for name, value in env.items())


@in_version_2
@pytest.mark.parametrize("beside", ["nothing", "a writer", "what a kill leaves", "a log alone"])
def test_no_file_is_made_or_changed(sandbox, store, beside):
    folder, session = store.database.parent, editor_of(store, "parser.py")

    def files():
        """Closing a file would drop this process's locks on it, so another one looks."""
        return sandbox.run("sh", "-c", "cksum *; ls -ld --full-time . * || :", cwd=folder).stdout

    with store.writer() as db:
        store.append(db, session["sessionId"], 1)
        left = {path: path.read_bytes() for path in folder.iterdir() if beside != "a writer"}
        if beside != "a writer":
            db.close()
        for path, content in left.items() if beside != "nothing" else ():
            if not (beside == "a log alone" and path.name.endswith("-shm")):
                path.write_bytes(content)
        before = files()

        assert store.listed()[0]["updatedAt"].startswith("2033")
        assert "And now?" in brief_of(store, session)
        assert sandbox.json("search", "and now")
        assert complaints(sandbox) == []
        assert files() == before


@in_version_2
def test_a_locked_database_is_named_and_costs_no_other_agent(sandbox, store):
    other = Claude(sandbox.home, "/p").turn()
    with store.writer() as db:
        db.pragma("locking_mode", "exclusive")
        store.append(db, store.main[0]["sessionId"], 1)

        assert ids(sandbox.json("sessions")) == [other.id]
        assert "locked" in complaints(sandbox)[0]
    assert len(store.listed()) == len(store.main)


ONE = "session_id = (SELECT id FROM session WHERE title = 'Parser')"
# Each with the number of sessions that it costs, or None for all, and what `doctor` says.
HARMS = {
    "half-migrated": ("ALTER TABLE part RENAME TO __old_part", None, "no such table: part"),
    "renamed column": ("ALTER TABLE session RENAME directory TO place", None, "no such column"),
    "newer tables": (
        f"""INSERT INTO session_message
        (id, session_id, type, seq, time_created, time_updated, data)
        SELECT id, session_id, 'user', rowid, 1, 1, data FROM message WHERE {ONE};
        DELETE FROM message WHERE {ONE}""",
        1,
        "a newer OpenCode",
    ),
    "newer messages": (f"""UPDATE message SET data = '{{"v":3}}' WHERE {ONE}""", 1, "no record"),
    "damaged rows": (f"UPDATE message SET data = x'7bff' WHERE {ONE}", 1, "no record"),
    "damaged file": (None, None, "SQLite refuses it"),
}


@in_version_1
@pytest.mark.parametrize("harm", HARMS)
def test_a_bad_store_costs_its_sessions_at_most_and_doctor_names_it(sandbox, store, harm):
    change, lost, said = HARMS[harm]
    Claude(sandbox.home, "/p").turn()
    if change:
        with store.writer() as db:
            db.execute(change)
    else:
        whole = store.database.read_bytes()
        store.database.write_bytes(whole[: len(whole) // 8])

    listed = sandbox.json("sessions", "--limit", "0")

    assert len(listed) == 1 + (len(store.main) - lost if lost else 0)
    (complaint,) = complaints(sandbox)
    assert said in complaint and "opencode.db" in complaint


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


@in_version_2
def test_a_message_whose_parts_have_rows_of_their_own_reads_the_same(store, version):
    before = entries(store, "Fix the parser", "answer", "tool")
    change(
        store,
        version,
        """INSERT INTO session_part SELECT m.id, session_id, key, 'any', NULL, 1, 1, value
        FROM session_message AS m, json_each(data, '$.content');
        UPDATE session_message SET data = json_replace(data, '$.content', json('[]'))""",
    )

    after = entries(store, "Fix the parser", "answer", "tool")

    assert [entry.text for entry in after] == [entry.text for entry in before] != []


@in_both
def test_text_that_is_not_utf_8_costs_nothing(store, version):
    session = editor_of(store, "parser.py")
    spoil = "title = CAST(x'50ff' AS TEXT), directory = directory || CAST(x'fe' AS TEXT)"
    change(store, version, f"UPDATE {{sessions}} SET {spoil} WHERE title = 'Parser'")

    assert "It splits on commas." in brief_of(store, session)
    titles = [one["title"] for one in store.listed()]
    assert len(titles) == len(store.main) and "P\ufffd" in titles


@pytest.mark.parametrize(
    ("version", "field", "value"),
    [(1, "summary", {"diffs": [{"patch": "?"}]}), (2, "files", [{"data": "?"}])],
    scope="module",
)
def test_a_prompt_is_read_without_its_diffs_or_attachments(store, version, field, value):
    session = editor_of(store, "parser.py")
    change(
        store,
        version,
        """UPDATE {messages} SET data = json_set(data, ?, json(?)) WHERE id =
        (SELECT id FROM {messages} WHERE session_id = ? ORDER BY time_created LIMIT 1)""",
        f"$.{field}",
        json.dumps(value).replace("?", "x" * (33 << 20)),
        session["sessionId"],
    )

    tracemalloc.start()
    scan.read(store.source, session["path"])
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert prompts(store, session) == ["Fix the parser", "Now explain it"]
    assert peak < 16 << 20  # The field alone has 33 MB.


@in_both
def test_going_on_from_a_checkpoint_equals_reading_all_whatever_changed(
    store, version, monkeypatch
):
    monkeypatch.setattr(database, "FIRST_BATCH_BYTES", 300)
    monkeypatch.setattr(database, "BATCH_BYTES", 1500)
    session, chance = editor_of(store, "parser.py"), random.Random(5)
    _, sessions, messages = VERSIONS[version]
    own = f"SELECT id FROM {messages} WHERE session_id = '{session['sessionId']}'"
    nth = f"({own} ORDER BY time_created DESC, id LIMIT 1 OFFSET :n)"
    answer = f"({own} AND data ->> 'finish' NOT NULL ORDER BY time_created DESC)"
    changes = [
        f"UPDATE {messages} SET data = json_set(data, '$.tokens.output', :n) WHERE id = {answer}",
        f"UPDATE {sessions} SET title = 'Title ' || :n",
        f"UPDATE {sessions} SET revert = json_object('messageID', {nth})",
        f"UPDATE {sessions} SET revert = NULL",
        f"DELETE FROM {messages} WHERE id = {nth}",
    ]
    checkpoint, spared = None, 0
    with store.writer() as db:
        for number in range(40):
            if number % 2:
                db.execute(chance.choice(changes), {"n": chance.randrange(12 + number // 2)})
            else:
                store.append(db, session["sessionId"], number)

            going_on = scan.read(store.source, session["path"], checkpoint)
            whole, checkpoint = scan.read(store.source, session["path"]), going_on.checkpoint

            assert (going_on.summary, going_on.size) == (whole.summary, whole.size)
            spared += going_on.bytes_read < whole.bytes_read - 2000
    assert spared >= 15


@in_version_2
def test_sessions_in_tables_that_are_not_known_are_reported_and_cost_no_other(sandbox, store):
    with store.writer() as db:
        db.execute("INSERT INTO event_sequence VALUES ('ses_of_version_3', 1, NULL)")

    assert len(store.listed()) == len(store.main)
    (problem,) = sandbox.call("daemon.diagnose")
    assert (problem["kind"], problem["path"]) == ("unknown-format", str(store.database))


def mistyped(value, chance):
    if chance.random() < 0.03:
        return chance.choice([None, True, -1, 1e300, "", "\0", [], [1], {}, {"a": 1}])
    if isinstance(value, dict):
        return {key: mistyped(item, chance) for key, item in value.items()}
    return [mistyped(item, chance) for item in value] if isinstance(value, list) else value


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


def test_the_gate_shows_the_plugins_of_the_project_and_of_a_folder_above(sandbox):
    project = Project(sandbox)
    project.team(mate("one", agent="opencode"))
    project.write({".opencode/plugin/near.js": "run()", "../.opencode/tools/far.ts": "run()"})

    gate = sandbox.call("harness.activate", project=project.root, dryRun=True, env=sandbox.env)

    assert ".opencode/plugin/near.js" in gate["gate"]
    assert "../.opencode/tools/far.ts" in gate["gate"]


@in_version_2
def test_a_database_that_is_being_made_is_no_problem(sandbox, store):
    store.database.write_bytes(b"")

    assert (store.listed(), complaints(sandbox)) == ([], [])


@pytest.mark.parametrize(
    ("name", "details", "told"),
    [
        ("APIError", {"statusCode": 429, "responseHeaders": {"retry-after": "9"}}, (1, 0, 9)),
        ("APIError", {"statusCode": 401}, (0, 1, None)),
        ("ProviderAuthError", {}, (0, 1, None)),
        ("APIError", {"statusCode": 400, "message": "429 in auth.py: usage limit"}, (0, 0, None)),
        ("APIError", {"statusCode": 403, "responseBody": '"FreeUsageLimitError"'}, (1, 0, None)),
    ],
)
def test_a_limit_and_a_missing_login_are_told_from_other_errors(name, details, told):
    assert failure_of({"name": name, "data": details})[1:] == told
