"""An answer reflects every write that returned before the request was sent."""

import contextlib
import os
import random
import shutil
import time
from pathlib import Path

import pytest

from tests.support.conditions import (
    AS_IF_VERY_LARGE,
    linux_only,
    patched_python,
    start_with_inotify_limit,
)
from tests.support.sandbox import wait_until
from tests.support.transcripts import WRITERS, Claude, Codex, Gemini, ids


def newest(sandbox, **params):
    session = sandbox.call("sessions.latest", **params)
    return session and (session["sessionId"], session["updatedAt"])


def state_of(transcript):
    return transcript.id, transcript.updated_at


@pytest.mark.slow
@pytest.mark.parametrize("watches", [None, 0])
def test_a_thousand_rounds_of_write_then_ask(sandbox, watches):
    if watches is not None:
        start_with_inotify_limit(sandbox, "watches", watches)
    chance, written = random.Random(1), []
    for number in range(1000):
        if not written or chance.random() < 0.2:
            written.append(chance.choice(WRITERS)(sandbox.home, "/p"))
        transcript = chance.choice([written[-1], chance.choice(written)]).prompt("x")
        assert newest(sandbox, project="/p" if number % 4 else None) == state_of(transcript)


def test_a_writer_that_keeps_its_file_open(sandbox):
    transcript = Claude(sandbox.home, "/p").turn()
    with transcript.path.open("ab", buffering=0) as file:
        for _ in range(20):
            file.write(transcript.encode(transcript.record("user", "x")))
            assert newest(sandbox, project="/p") == state_of(transcript)


@pytest.mark.slow
@pytest.mark.parametrize("others", [0, 150])
def test_a_write_that_the_folder_never_hears_of(sandbox, others):
    transcript = Claude(sandbox.home, "/p").turn()
    for _ in range(others):
        Claude(sandbox.home, "/p").turn()
    sandbox.json("sessions", "--project", "/p")
    sandbox.json("sessions", "--project", "/p")

    os.link(transcript.path, sandbox.home / "elsewhere")
    transcript.path = sandbox.home / "elsewhere"

    for project in ("/p", None, "/p"):
        transcript.turn()
        assert newest(sandbox, project=project) == state_of(transcript)


def test_a_write_through_a_hard_link_brings_a_file_into_the_project(sandbox):
    empty = Claude(sandbox.home, "/p").add_bytes(b"")
    mover = Claude(sandbox.home, str(sandbox.folder("q")), folder="-p").turn()
    for transcript in (empty, mover):
        os.link(transcript.path, elsewhere := sandbox.home / transcript.id)
        transcript.path = elsewhere
    time.sleep(0.1)  # A new file would be checked twice anyway.
    assert newest(sandbox, project="/p") is None

    empty.turn()
    assert newest(sandbox, project="/p") == state_of(empty)
    mover.turn().add({"type": "relocated", "sessionId": mover.id, "relocatedCwd": "/p"})
    assert newest(sandbox, project="/p") == state_of(mover)


def is_watched(sandbox, path):
    descriptors = Path(f"/proc/{sandbox.daemon_pid()}/fdinfo")
    with contextlib.suppress(FileNotFoundError):  # A descriptor may be closed meanwhile.
        return any(
            f" ino:{path.stat().st_ino:x} " in fd.read_text() for fd in descriptors.iterdir()
        )


@pytest.mark.slow
@linux_only
def test_a_file_with_a_watch_of_its_own_is_never_stale(sandbox):
    """A query does not `stat` such a file, so its events must tell of every change."""
    linked, replaced, twice = (Claude(sandbox.home, "/p").turn() for _ in range(3))
    os.link(twice.path, twice.path.with_name("second-name.jsonl"))
    sandbox.call("sessions.list")
    wait_until(lambda: all(is_watched(sandbox, one.path) for one in (linked, replaced, twice)))

    shutil.copy(replaced.path, sandbox.home / "copy").replace(replaced.path)
    for transcript in (linked, replaced, twice):
        os.link(transcript.path, elsewhere := sandbox.home / transcript.id)
        transcript.path = elsewhere
        for _ in range(2):
            transcript.turn()
            assert newest(sandbox) == state_of(transcript)


@pytest.mark.slow
def test_a_rewrite_of_the_same_size_and_mtime(sandbox):
    transcript = Claude(sandbox.home, "/p/a").turn()
    before, data = transcript.path.stat(), transcript.path.read_bytes()
    for name in "bcdefgh":
        transcript.path.write_bytes(data.replace(b"/p/a", f"/p/{name}".encode()))
        os.utime(transcript.path, ns=(before.st_atime_ns, before.st_mtime_ns))
        assert newest(sandbox, project=f"/p/{name}") == state_of(transcript)


def test_a_root_may_appear_later_vanish_and_be_replaced(sandbox):
    assert not any(root["exists"] for root in sandbox.json("status")["roots"])
    for remove in (shutil.rmtree, lambda root: root.rename(sandbox.home / "aside"), shutil.rmtree):
        transcript = Claude(sandbox.home, "/p").turn()
        assert ids(sandbox.call("sessions.list", project="/p")) == [transcript.id]
        assert sandbox.json("status")["roots"][0]["watching"]
        remove(sandbox.home / ".claude")
    assert sandbox.json("sessions", "--project", "/p") == []


@pytest.mark.slow
def test_symlinked_stores_are_followed_and_each_file_listed_once(sandbox):
    store, folder = sandbox.folder("store"), sandbox.folder("folder")
    (sandbox.home / ".claude").mkdir()
    (sandbox.home / ".claude/projects").symlink_to(store)
    for name in ("-p", "alias"):
        (store / name).symlink_to(folder)
    (store / "loop").symlink_to(store)
    sandbox.start_daemon()

    for _ in range(3):
        transcript = Claude(sandbox.home, "/p").turn()
        assert ids(sandbox.call("sessions.list", project="/p")) == [transcript.id]
        transcript.path.unlink()


@pytest.mark.slow
def test_files_that_vanish_during_the_first_scan_leave_no_dead_path(sandbox):
    written = [Claude(sandbox.home, "/p").prompt("x" * 20_000) for _ in range(1000)]
    sandbox.run("openharnessd", "--detach")
    for transcript in written[1:]:
        transcript.path.unlink()

    assert ids(sandbox.call("sessions.list")) == [written[0].id]
    assert sandbox.call("daemon.diagnose") == []


def test_an_answer_during_the_first_index_is_complete(sandbox):
    written = {f"/p/{number}": [] for number in range(10)}
    for number in range(1500):
        cwd = f"/p/{number % 10}"
        written[cwd].append(WRITERS[number // 10 % 4](sandbox.home, cwd).prompt("x" * 30_000).id)

    for cwd in ("/p/7", "/p/2"):
        assert ids(sandbox.call("sessions.list", project=cwd, limit=0)) == written[cwd][::-1]


def test_relocated_homes_are_read_for_the_client_that_has_them(sandbox):
    moved = {
        name: sandbox.home / name for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME")
    }
    Claude(sandbox.home, "/p", id="usual").turn()
    Claude(sandbox.home, "/p", id="claude", root=moved["CLAUDE_CONFIG_DIR"]).turn()
    Codex(sandbox.home, "/p", id="codex", root=moved["CODEX_HOME"]).turn()
    Gemini(sandbox.home, "/p", id="gemini", root=moved["GEMINI_CLI_HOME"] / ".gemini").turn()

    assert ids(sandbox.json("sessions")) == ["usual"]
    assert ids(sandbox.json("sessions", env=moved)) == ["gemini", "codex", "claude", "usual"]
    assert str(moved["CODEX_HOME"]) in [
        r["path"] for r in sandbox.json("status", env=moved)["roots"]
    ]
    assert ids(sandbox.json("sessions")) == ["usual"]
    sandbox.ohctl("daemon", "restart", env=moved)
    assert ids(sandbox.call("sessions.list")) == ["gemini", "codex", "claude"]
    assert "usual" in ids(sandbox.json("sessions"))


class Opens:
    """Tells which files of a folder anybody opens."""

    def __init__(self, folder):
        from inotify_simple import INotify, flags

        self.inotify = INotify()
        self.inotify.add_watch(folder, flags.OPEN)

    def names(self):
        return {event.name for event in self.inotify.read(timeout=0) if event.name}


@pytest.mark.slow
@linux_only
def test_files_are_read_ahead_and_only_when_they_change(sandbox):
    quiet, busy = (Claude(sandbox.home, "/p").turn() for _ in range(2))
    broken = Claude(sandbox.home, "/p").add_bytes(b"not JSON\n")
    sandbox.json("sessions")
    assert [problem["path"] for problem in sandbox.call("daemon.diagnose")] == [str(broken.path)]
    opens = Opens(quiet.path.parent)

    sandbox.ohctl("daemon", "restart")
    assert len(sandbox.json("sessions")) == 2
    assert opens.names() == set()
    with busy.path.open("ab", buffering=0) as file:
        opens.names()
        file.write(busy.encode(busy.record("user", "x")))
        assert wait_until(opens.names, seconds=8) == {busy.path.name}


@pytest.mark.slow
def test_sessions_from_the_macos_sandbox_of_gemini_are_listed(sandbox):
    root = sandbox.home / ".cache/.gemini"
    assert str(root) not in [one["path"] for one in sandbox.json("status")["roots"]]

    chat = Gemini(sandbox.home, "/p", root=root).turn()

    assert ids(sandbox.json("sessions", "--project", "/p")) == [chat.id]
    assert str(root) in [one["path"] for one in sandbox.json("status")["roots"]]


@pytest.mark.slow
def test_without_inotify_a_very_large_catalog_sees_what_agents_write(sandbox):
    """Its writers keep their files open, and no watcher reports anything, as on macOS."""
    no_hints = "    from openharness_daemon.catalog.index import maintenance\n"
    no_hints += "    maintenance.Maintenance._on_hint = lambda *_: None\n"
    sandbox.env |= patched_python(sandbox, "large", AS_IF_VERY_LARGE + no_hints)
    own, other, mover = (Claude(sandbox.home, cwd).turn() for cwd in ("/p", "/q", "/q"))
    empty = Claude(sandbox.home, "/p", folder="elsewhere").add_bytes(b"")
    other.subagent("first").turn()
    mover.path = mover.path.rename(own.path.with_name(mover.path.name))
    time.sleep(0.1)  # past the moment in which every new file is looked at twice
    assert len(sandbox.call("sessions.list")) == 3

    for transcript in (own, empty):
        transcript.turn()
        assert newest(sandbox, project="/p") == state_of(transcript)
    mover.turn().add({"type": "relocated", "sessionId": mover.id, "relocatedCwd": "/p"})
    assert newest(sandbox, project="/p") == state_of(mover)
    visitor = other.subagent("second")
    visitor.cwd = "/p"
    visitor.turn()
    assert ids(sandbox.call("sessions.list", project="/p", subagents=True))[0] == "second"
