"""An agent that keeps its sessions in a database, which is its own and must stay so."""

import json
import subprocess
import sys

import pytest

from openharness_agents.sources import sqlite
from tests.support.conditions import background
from tests.support.recordings import Recording, add_chats
from tests.support.sandbox import wait_until
from tests.support.transcripts import Claude, ids

# Opens, commits and closes over and over, which makes and removes the log each time.
BUSY_WRITER = """
import apsw, sys
for number in range(300):
    db = apsw.Connection(sys.argv[1])
    db.set_busy_timeout(60_000)
    with db:
        db.execute("INSERT INTO notes SELECT * FROM notes WHERE rowid = 1")
        db.execute("UPDATE chats SET revision = revision + 1 WHERE id = 'chat-1'")
    db.close()
    print(number, flush=True)
"""


@pytest.fixture
def notebook(sandbox):
    return Recording(sandbox, "notebook")


def beside(notebook):
    """Closing a file would drop this process's locks on it, so another one looks."""
    return notebook.sandbox.run("sh", "-c", "cksum *", cwd=notebook.database.parent).stdout


def reasons(sandbox):
    return [problem["reason"] for problem in sandbox.call("daemon.diagnose")]


@pytest.mark.slow
def test_among_5000_sessions_one_change_is_one_row_and_one_notification(sandbox, notebook):
    with notebook.writer() as db, sandbox.connect() as subscriber:
        add_chats(db, 5000)
        assert len(notebook.listed()) == 5002
        subscriber.sendall(b'{"jsonrpc": "2.0", "id": 1, "method": "sessions.subscribe"}\n')
        lines = subscriber.makefile("rb")
        lines.readline()
        # With its revision unchanged, a session that is read again would show this.
        db.execute("UPDATE chats SET title = 'Read again'")

        notebook.append(db, "many-7", 1)
        told = [json.loads(lines.readline())["params"]]
        db.execute("DELETE FROM chats WHERE id = 'many-8'")
        told.append(json.loads(lines.readline())["params"])

        changes = [(one["change"], one["session"]["sessionId"]) for one in told]
        assert changes == [("updated", "many-7"), ("removed", "many-8")]
        sandbox.ohctl("daemon", "restart")
        assert ids(one for one in notebook.listed() if one["title"] == "Read again") == ["many-7"]


@pytest.mark.parametrize("writer_is_there", [False, True])
def test_nothing_beside_it_is_made_or_changed(sandbox, notebook, writer_is_there):
    with notebook.writer() as db:
        notebook.append(db, "chat-2", 1)
        if not writer_is_there:
            db.close()
        before = beside(notebook)

        assert ids(notebook.listed()) == ["chat-2", "chat-1"]
        assert "hashes the password" in sandbox.ohctl("search", "hashes").stdout
        hint = sandbox.call("sessions.outline", sessionId="chat-1")["readHint"]

        assert "ohctl show" in hint
        assert beside(notebook) == before
        assert ("-wal" in before) == writer_is_there


@pytest.mark.slow
def test_a_writer_is_not_held_up_and_its_open_transaction_is_not_seen(sandbox, notebook):
    with notebook.writer() as db:
        db.execute("BEGIN IMMEDIATE")
        notebook.append(db, "chat-1", 1)
        assert ids(notebook.listed()) == ["chat-2", "chat-1"]
        db.execute("COMMIT")
        assert ids(notebook.listed()) == ["chat-1", "chat-2"]

        db.set_busy_timeout(0)
        wait_until(lambda: db.execute("PRAGMA wal_checkpoint(TRUNCATE)").get[0] == 0)


@pytest.mark.slow
def test_a_writer_that_comes_and_goes_is_never_missed(sandbox, notebook):
    command = (sys.executable, "-c", BUSY_WRITER, notebook.database)
    sandbox.start_daemon()
    with background(sandbox, *command, stdout=subprocess.PIPE) as writer:
        for line in writer.stdout:
            found = notebook.listed(project="/home/dev/work/my-app", scope="exact")
            assert found, reasons(sandbox)
            assert found[0]["messages"] >= int(line) + 3
        assert writer.wait() == 0
    assert reasons(sandbox) == []


def test_a_log_that_is_gone_only_while_it_is_opened_is_no_damage(notebook, monkeypatch):
    log = notebook.database.with_name(f"{notebook.database.name}-wal")
    connect = sqlite._connect

    def connect_between_two_writers(*arguments):
        monkeypatch.undo()
        aside = log.rename(log.with_name("aside"))
        try:
            return connect(*arguments).execute("SELECT * FROM chats")
        finally:
            aside.rename(log)

    with notebook.writer() as db:
        notebook.append(db, "chat-1", 1)
        monkeypatch.setattr(sqlite, "_connect", connect_between_two_writers)
        found = notebook.source.listing(str(notebook.database)).versions

    assert sorted(found) == ["chat-1", "chat-2", "chat-3"]


@pytest.mark.slow
def test_a_locked_database_is_named_and_read_once_it_is_free(sandbox, notebook):
    other = Claude(sandbox.home, "/p").turn()
    with notebook.writer() as db:
        db.pragma("locking_mode", "exclusive")
        notebook.append(db, "chat-1", 1)
        assert ids(sandbox.call("sessions.list")) == [other.id]
        assert "locked" in reasons(sandbox)[0]

    assert ids(notebook.listed()) == ["chat-1", "chat-2"]
    assert reasons(sandbox) == []


@pytest.mark.slow
@pytest.mark.parametrize("table", ["chats", "notes"])
def test_a_half_migrated_database_costs_its_sessions_until_it_is_whole(sandbox, notebook, table):
    with notebook.writer() as db:
        db.execute(f"ALTER TABLE {table} RENAME TO aside")
        assert notebook.listed() == []
        assert f"no such table: {table}" in reasons(sandbox)[0]
        assert "notes.db" in sandbox.ohctl("doctor", check=False).stdout

        db.execute(f"ALTER TABLE aside RENAME TO {table}")
        assert len(notebook.listed()) == 2
        assert reasons(sandbox) == []


@pytest.mark.slow
def test_a_damaged_or_deleted_database(sandbox, notebook):
    whole = notebook.database.read_bytes()
    assert len(notebook.listed()) == 2

    notebook.database.write_bytes(b"junk" * 5000)
    assert (notebook.listed(), len(reasons(sandbox))) == ([], 1)
    notebook.database.unlink()
    assert (notebook.listed(), reasons(sandbox)) == ([], [])
    notebook.database.write_bytes(whole)
    assert len(notebook.listed()) == 2
