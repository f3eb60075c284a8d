"""OpenCode's database when it is moved, locked, damaged, very large or of another version."""

import json
import random
import time
import tracemalloc

import pytest

from openharness_agents.sources import database, scan
from tests.agents.opencode.stores import (
    VERSIONS,
    brief_of,
    change,
    editor_of,
    entries,
    in_both,
    in_version_1,
    in_version_2,
    prompts,
)
from tests.support.transcripts import Claude, ids

pytestmark = pytest.mark.slow


def complaints(sandbox):
    """What `doctor` finds wrong with the store."""
    findings = sandbox.json("doctor", check=False)["findings"]
    bad = [json.dumps(one) for one in findings if one["status"] in ("warning", "error")]
    return [one for one in bad if ".db" in one]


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


@in_version_2
def test_a_database_that_is_being_made_is_no_problem(sandbox, store):
    store.database.write_bytes(b"")

    assert (store.listed(), complaints(sandbox)) == ([], [])
