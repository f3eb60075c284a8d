import json
import shutil
import subprocess

import pytest

from tests.support.conditions import background, start_with_inotify_limit
from tests.support.sandbox import wait_until
from tests.support.transcripts import Claude, Codex, ids


class Subscriber:
    def __init__(self, sandbox, **params):
        self.socket = sandbox.connect()
        request = {"jsonrpc": "2.0", "id": 1, "method": "sessions.subscribe", "params": params}
        self.socket.sendall(json.dumps(request).encode() + b"\n")
        self.lines = self.socket.makefile("rb")
        assert json.loads(self.lines.readline())["result"] == {"subscribed": True}

    def next(self):
        message = json.loads(self.lines.readline())
        assert message["method"] == "sessions.changed"
        session = message["params"]["session"]
        return message["params"]["change"], session and session["sessionId"]


@pytest.mark.slow
@pytest.mark.parametrize("instances", [None, 0, "no inotify"])
def test_a_subscriber_hears_of_its_project_alone(sandbox, instances):
    if instances == "no inotify":
        sandbox.env["OPENHARNESS_NO_INOTIFY"] = "1"
    elif instances is not None:
        start_with_inotify_limit(sandbox, "instances", instances)
    Codex(sandbox.home, "/p", id="earlier").turn()
    subscriber = Subscriber(sandbox, project="/p")

    Claude(sandbox.home, "/other").turn()
    transcript = Claude(sandbox.home, "/p", id="one").prompt("x")
    assert subscriber.next() == ("added", "one")
    transcript.answer("y")
    assert subscriber.next() == ("updated", "one")
    transcript.path.unlink()
    assert subscriber.next() == ("removed", "one")


@pytest.mark.slow
def test_a_subscriber_that_stops_reading_is_told_that_it_missed_changes(sandbox):
    subscriber = Subscriber(sandbox)
    for _ in range(3000):
        Claude(sandbox.home, "/p").prompt("x")
    assert len(sandbox.call("sessions.list", limit=0)) == 3000

    told = sum(1 for _ in iter(subscriber.next, ("missed", None)))

    assert told < 2000
    # It may have fallen behind again while the first notice was on its way.
    for later in map(str, range(10)):
        Claude(sandbox.home, "/p", id=later).prompt("x")
        news = (("added", later), ("missed", None))
        while (change := subscriber.next()) not in news:
            pass
        if change[0] == "added":
            break
    assert change == ("added", later)


def test_watch_prints_each_change_and_outlives_a_restart(sandbox):
    transcript = Claude(sandbox.home, sandbox.home).turn()
    output = sandbox.home / "output"
    with (
        output.open("w") as file,
        background(sandbox, "ohctl", "watch", "--json", cwd=sandbox.home, stdout=file),
    ):
        wait_until(lambda: transcript.turn() and '"updated"' in output.read_text())
        sandbox.ohctl("daemon", "restart")
        wait_until(lambda: '"missed"' in output.read_text())
        transcript.path.unlink()
        wait_until(lambda: '"removed"' in output.read_text())

    assert json.loads(output.read_text().split("\n")[0])["session"]["sessionId"] == transcript.id


def test_a_process_that_names_no_session_has_the_newest_since_it_began(sandbox):
    app = sandbox.folder("app")
    program = shutil.copy(shutil.which("cat"), sandbox.home / "claude")
    Claude(sandbox.home, app, id="earlier").turn()

    with background(sandbox, program, cwd=app, stdin=subprocess.PIPE):
        assert sandbox.json("sessions", "--running") == []
        for name, cwd in (("here", app), ("elsewhere", "/p")):
            transcript = Claude(sandbox.home, cwd, id=name)
            transcript.add(transcript.record("user", "x", timestamp="2100-01-01T00:00:00Z"))
        assert ids(sandbox.json("sessions", "--running")) == ["here"]
    assert sandbox.json("sessions", "--running") == []


@pytest.mark.slow
def test_a_link_makes_a_subscriber_list_again(sandbox):
    Claude(sandbox.home, "/old").turn()
    subscriber = Subscriber(sandbox, project="/p")

    sandbox.call("projects.link", old="/old", new="/p")

    assert subscriber.next() == ("missed", None)


@pytest.mark.slow
def test_a_connection_has_a_limited_number_of_subscriptions(sandbox):
    batch = [{"jsonrpc": "2.0", "id": n, "method": "sessions.subscribe"} for n in range(20)]
    with sandbox.connect() as client:
        client.sendall(json.dumps(batch).encode() + b"\n")
        replies = json.loads(client.makefile("rb").readline())

    assert ["result" in reply for reply in replies] == [True] * 8 + [False] * 12


@pytest.mark.slow
def test_a_subscriber_hears_of_a_title_that_is_kept_beside_the_session(sandbox):
    Codex(sandbox.home, "/p", id="one").turn()
    subscriber = Subscriber(sandbox, project="/p")

    for name in ("First", "Second"):
        with (sandbox.home / ".codex/session_index.jsonl").open("a") as titles:
            titles.write(json.dumps({"id": "one", "thread_name": name}) + "\n")
        assert subscriber.next() == ("updated", "one")


def test_a_line_of_watch_ends_with_the_state(sandbox):
    transcript = Claude(sandbox.home, sandbox.home).turn()
    output = sandbox.home / "output"
    with (
        output.open("w") as file,
        background(sandbox, "ohctl", "watch", cwd=sandbox.home, stdout=file),
    ):
        wait_until(lambda: transcript.turn() and "finished\n" in output.read_text())

    path = f"~/{transcript.path.relative_to(sandbox.home)}"
    assert output.read_text().split()[1:5] == ["updated", "claude-code", transcript.id, path]
