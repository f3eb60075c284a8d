"""After a crash, damage, a full disk, lost events or a jump of the clock, the answer is right."""

import contextlib
import os
import random
import resource
import time
from pathlib import Path
from unittest import mock

import apsw
import psutil
import pytest

from openharness_client import OpenHarnessError
from openharness_daemon.catalog.catalog import Catalog
from openharness_daemon.catalog.query.selection import Query
from openharness_daemon.errors import Cancelled
from openharness_daemon.process.userdata import UserData
from tests.support.conditions import linux_only, patched_python, paused
from tests.support.sandbox import is_gone, wait_until
from tests.support.transcripts import WRITERS, Claude, ids

SHIFTED_CLOCK = """
import os, pathlib, time
shift = lambda: int(pathlib.Path(os.environ["HOME"], "shift").read_text() or 0)
real = time.time_ns
time.time_ns = lambda: real() + shift() * 10**9
time.time = lambda: time.time_ns() / 1e9
"""


def fill(sandbox, count, size=10):
    """Write sessions, and return their ids as an answer lists them."""
    return [WRITERS[n % 4](sandbox.home, "/p").prompt("x" * size).id for n in range(count)][::-1]


def listed(sandbox, **params):
    return ids(sandbox.call("sessions.list", limit=0, **params))


def test_kill_9_at_random_moments_of_indexing(sandbox):
    wanted, chance = fill(sandbox, 2000, 50_000), random.Random(3)
    for _ in range(3):
        for path in sandbox.state_dir.glob("catalog.db*"):
            path.unlink()
        for _ in range(3):
            sandbox.run("openharnessd", "--detach")
            time.sleep(chance.uniform(0, 1.2))
            workers = psutil.Process(sandbox.daemon_pid()).children()
            sandbox.kill_daemon()
            wait_until(lambda ended=workers: all(is_gone(worker.pid) for worker in ended))
        assert listed(sandbox) == wanted
        sandbox.kill_daemon()


def test_a_killed_worker_loses_no_file(sandbox):
    wanted = fill(sandbox, 2000, 50_000)
    sandbox.run("openharnessd", "--detach")
    daemon = psutil.Process(sandbox.daemon_pid())

    for child in wait_until(daemon.children):
        with contextlib.suppress(psutil.NoSuchProcess):  # A run of git may have ended already.
            child.kill()

    assert listed(sandbox) == wanted


def overwrite(path):
    with path.open("r+b") as file:
        file.seek(8192)
        file.write(b"\xff" * (path.stat().st_size - 8192))


DAMAGE = {
    "deleted": Path.unlink,
    "junk": lambda path: path.write_bytes(b"junk" * 5000),
    "cut": lambda path: os.truncate(path, 9000),
    "overwritten": overwrite,
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("while_running", [True, False])
def test_a_damaged_catalog_is_rebuilt(sandbox, damage, while_running):
    wanted, catalog = fill(sandbox, 200), sandbox.state_dir / "catalog.db"
    assert listed(sandbox) == wanted
    if while_running:  # at rest, the daemon has nothing of the file in memory
        wait_until(lambda: not Path(f"{catalog}-wal").stat().st_size)
    else:
        sandbox.ohctl("daemon", "stop")

    DAMAGE[damage](catalog)
    wanted = fill(sandbox, 1) + wanted

    assert listed(sandbox, project="/p") == listed(sandbox) == wanted


def rows_on_disk(sandbox):
    with contextlib.closing(apsw.Connection(str(sandbox.state_dir / "catalog.db"))) as db:
        return db.execute("SELECT count(*) FROM sessions").get


def test_a_stop_with_a_subscriber_keeps_the_catalog(sandbox, monkeypatch):
    """The catalog closes just as the subscriber wakes for a change."""
    fill(sandbox, 20)
    sandbox.state_dir.mkdir(parents=True)
    with mock.patch.dict(os.environ, sandbox.env, clear=True):
        catalog = Catalog(sandbox.state_dir, UserData(sandbox.state_dir))
    subscription, index = catalog.subscribe(Query(), bool), catalog._index

    def wake_after_the_stop(*_):
        index.feed.backlogs[0].before[1] = None
        index.changed.release()
        catalog.close()
        index.changed.acquire()

    monkeypatch.setattr(index.changed, "wait_for", wake_after_the_stop)
    with pytest.raises(Cancelled):
        subscription.next_changes()

    assert rows_on_disk(sandbox) == 20


def test_a_catalog_that_another_program_holds_is_kept(sandbox):
    wanted = fill(sandbox, 20)
    assert listed(sandbox) == wanted
    sandbox.ohctl("daemon", "stop")

    with contextlib.closing(apsw.Connection(str(sandbox.state_dir / "catalog.db"))) as db:
        db.execute("BEGIN EXCLUSIVE")
        wanted = fill(sandbox, 1) + wanted
        assert listed(sandbox) == wanted
        assert "another program" in sandbox.json("status")["problems"][0]
    sandbox.ohctl("daemon", "stop")

    assert rows_on_disk(sandbox) == 20


@pytest.mark.parametrize("damage", ["junk", "cut", "overwritten"])
def test_a_damaged_database_of_user_data_is_set_aside_and_reported(sandbox, damage):
    sandbox.call("projects.link", old="/p/old", new="/p/new")
    sandbox.ohctl("daemon", "stop")
    DAMAGE[damage](sandbox.state_dir / "state.db")
    damaged = (sandbox.state_dir / "state.db").read_bytes()

    sandbox.ohctl("daemon", "restart")
    sandbox.ohctl("daemon", "restart")

    (kept,) = sandbox.state_dir.glob("state.db.damaged-*[0-9]")
    assert kept.read_bytes() == damaged
    assert str(kept) in sandbox.json("status")["problems"][0]
    assert kept.name in sandbox.ohctl("doctor", check=False).stdout


@linux_only
def test_on_a_full_disk_answers_stay_right_and_writes_say_why_they_fail(sandbox):
    """A limit on file size makes the daemon's writes fail as a full disk does."""
    wanted = fill(sandbox, 5)
    assert listed(sandbox) == wanted
    daemon = psutil.Process(sandbox.daemon_pid())
    daemon.rlimit(resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))

    wanted = fill(sandbox, 500) + wanted

    assert listed(sandbox) == wanted
    assert "is the disk full?" in wait_until(lambda: sandbox.json("status")["problems"])[0]
    assert listed(sandbox, project="/p") == wanted
    assert (sandbox.state_dir / "catalog.db").exists()
    with pytest.raises(OpenHarnessError, match="is the disk full"):
        sandbox.call("projects.link", old="/p", new="/q")
    daemon.rlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    sandbox.call("projects.link", old="/p", new="/q")
    assert listed(sandbox, project="/q") == wanted


@linux_only
def test_an_overflowing_event_queue(sandbox):
    noisy = [Claude(sandbox.home, "/noise").turn() for _ in range(2)]
    changed, gone = (Claude(sandbox.home, "/old", folder="job").turn() for _ in range(2))
    assert len(listed(sandbox)) == 4
    capacity = int(Path("/proc/sys/fs/inotify/max_queued_events").read_text())

    with paused(sandbox):
        for number in range(capacity + 100):
            os.utime(noisy[number % 2].path)
        changed.path.write_bytes(changed.path.read_bytes().replace(b"/old", b"/p"))
        gone.path.unlink()
        wanted = [*fill(sandbox, 8), changed.id]

    assert (listed(sandbox, project="/p"), listed(sandbox, project="/old")) == (wanted, [])


def test_a_clock_that_jumps(sandbox):
    (sandbox.home / "shift").write_text("0")
    sandbox.env |= patched_python(sandbox, "clock", SHIFTED_CLOCK)
    transcript = Claude(sandbox.home, "/p").turn()

    for shift in (0, 10**8, -(10**8), 3600, -1):
        (sandbox.home / "shift").write_text(str(shift))
        os.utime(transcript.turn().path, (time.time() + shift,) * 2)
        assert sandbox.call("sessions.latest", project="/p")["updatedAt"] == transcript.updated_at
