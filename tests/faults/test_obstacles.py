"""What stands in a query's way is named, or holds up nobody else."""

import contextlib
import json
import shutil
import subprocess

import apsw
import pytest

from openharness_client import OpenHarnessError
from tests.support.conditions import background, patched_python
from tests.support.sandbox import is_gone, wait_until
from tests.support.transcripts import Claude, ids

DENIES_DOCUMENTS = """
import os
def scandir(path, real=os.scandir):
    if "Documents" in str(path):
        raise PermissionError(1, "Operation not permitted", path)
    return real(path)
os.scandir = scandir
"""
HIDES_COMMAND_LINES = """
import psutil
def cmdline(self):
    raise SystemError("returned a result with an exception set")
psutil.Process.cmdline = cmdline
"""
BREAKS_RELAYING = """
import orjson
def dumps(value, real=orjson.dumps, **options):
    if isinstance(value, dict) and value.get("method") == "sessions.changed":
        raise OSError("cannot relay")
    return real(value, **options)
orjson.dumps = dumps
"""


def start_patched(sandbox, source):
    sandbox.ohctl("daemon", "start", env=patched_python(sandbox, "patch", source))


def has_first_commit(sandbox):
    with contextlib.closing(apsw.Connection(str(sandbox.state_dir / "state.db"))) as db:
        db.set_busy_timeout(10_000)
        return db.execute("SELECT count(first_commit) FROM repositories").get


def test_queries_are_answered_while_git_hangs_on_a_moved_repository(sandbox):
    app, other = sandbox.repo("app"), sandbox.repo("other")
    Claude(sandbox.home, app, id="moved").turn()
    hanging, git = sandbox.home / "hanging", sandbox.folder("bin") / "git"
    git.write_text(
        f"#!/bin/sh\ncase $* in *cat-file*) echo $$ >{hanging}; exec sleep 600;; esac\n"
        f'exec {shutil.which("git")} "$@"\n'
    )
    git.chmod(0o755)
    sandbox.ohctl("sessions", "--project", app, env={"PATH": f"{git.parent}:{sandbox.env['PATH']}"})
    wait_until(lambda: has_first_commit(sandbox))
    Claude(sandbox.home, other, id="other").turn()
    moved = app.rename(app.with_name("renamed"))

    asking = ("ohctl", "sessions", "--json", "--project", moved)
    with background(sandbox, *asking, stdout=subprocess.PIPE) as waiting:
        pid = int(wait_until(lambda: hanging.exists() and hanging.read_text()))
        assert ids(sandbox.call("sessions.list", project=other)) == ["other"]
        assert not is_gone(pid)
        assert ids(json.load(waiting.stdout)) == ["moved"]


def test_a_project_that_the_daemon_may_not_open_is_an_error_with_the_way_out(sandbox):
    app = sandbox.repo("Documents/app")
    sandbox.git(app, "worktree", "add", "-q", sandbox.folder("linked"))
    start_patched(sandbox, DENIES_DOCUMENTS)

    for project in (app, sandbox.folder("linked")):
        for method in ("sessions.list", "sessions.subscribe", "usage.summary"):
            with pytest.raises(OpenHarnessError, match=f"may not open {app}.*Full Disk Access"):
                sandbox.call(method, project=project)


def test_running_sessions_are_found_where_psutil_fails_as_on_macos(sandbox):
    program = shutil.copy(shutil.which("cat"), sandbox.home / "claude")
    transcript = Claude(sandbox.home, sandbox.home, id="here")
    transcript.add(transcript.record("user", "x", timestamp="2100-01-01T00:00:00Z"))
    start_patched(sandbox, HIDES_COMMAND_LINES)

    with background(sandbox, program, cwd=sandbox.home, stdin=subprocess.PIPE):
        assert ids(sandbox.json("sessions", "--running")) == ["here"]


def test_a_subscriber_that_cannot_be_served_is_disconnected(sandbox):
    start_patched(sandbox, BREAKS_RELAYING)
    with sandbox.connect() as client, client.makefile("rb") as lines:
        client.sendall(b'{"jsonrpc": "2.0", "id": 1, "method": "sessions.subscribe"}\n')
        assert b"subscribed" in lines.readline()
        Claude(sandbox.home, "/p").turn()

        assert lines.readline() == b""
    assert "cannot relay" in (sandbox.state_dir / "daemon.log").read_text()


def test_a_client_past_the_limit_of_connections_is_told_so(sandbox):
    with contextlib.ExitStack() as connections:
        for _ in range(512):
            connections.enter_context(sandbox.connect())
        with sandbox.connect() as slow:
            assert b"512 connections" in slow.recv(999)
            slow.sendall(b"{}\n")

        assert "512 connections" in sandbox.ohctl("sessions", check=False).stderr
    wait_until(lambda: not sandbox.ohctl("sessions", check=False).returncode)


def test_another_writer_of_the_users_database_is_named(sandbox):
    sandbox.call("projects.link", old="/a", new="/b")
    with contextlib.closing(apsw.Connection(str(sandbox.state_dir / "state.db"))) as db:
        db.set_busy_timeout(10_000)
        db.execute("BEGIN IMMEDIATE")

        with pytest.raises(OpenHarnessError, match=r"another program holds .*state\.db"):
            sandbox.call("projects.link", old="/c", new="/d")
