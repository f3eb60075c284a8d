"""The processes of searches, in a catalog that runs here, so that the smallest needs a worker."""

import contextlib
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import psutil
import pytest

from openharness_daemon.catalog.catalog import Catalog
from openharness_daemon.catalog.content import search
from openharness_daemon.catalog.content.grep import SearchRequest
from openharness_daemon.catalog.query.selection import Query
from openharness_daemon.errors import Cancelled, OpenHarnessError
from openharness_daemon.process.userdata import UserData
from openharness_daemon.process.workers import HEAVY_SLOTS, Worker, heavy_slot
from tests.support.sandbox import wait_until
from tests.support.transcripts import Claude, ids


@pytest.fixture
def started(monkeypatch):
    """The threads that started a worker, each with its process."""
    found = {}

    def start():
        worker = Worker()
        found[threading.current_thread()] = psutil.Process(worker._process.pid)
        return worker

    monkeypatch.setattr(search, "Worker", start)
    monkeypatch.setattr(search, "core_count", lambda: 2)
    monkeypatch.setattr(search, "BYTES_PER_WORKER", 1)
    return found


@pytest.fixture
def catalog(sandbox):
    Claude(sandbox.home, "/p", id="S").prompt("needle")
    sandbox.state_dir.mkdir(parents=True)
    with (
        mock.patch.dict(os.environ, sandbox.env, clear=True),
        contextlib.closing(UserData(sandbox.state_dir)) as userdata,
        contextlib.closing(Catalog(sandbox.state_dir, userdata)) as catalog,
    ):
        catalog.find("S", ())  # indexes it
        yield catalog


def look(catalog, cancelled=bool):
    return ids(
        catalog.search(SearchRequest(("needle",), 1), Query(), slice(0, None), False, cancelled)
    )


def have_ended(started):
    return not any(thread.is_alive() or child.is_running() for thread, child in started.items())


@contextlib.contextmanager
def no_free_turn():
    with contextlib.ExitStack() as turns:
        for _ in range(HEAVY_SLOTS):
            turns.enter_context(heavy_slot(bool))
        yield


def test_of_the_searches_that_wait_only_one_has_workers(catalog, started):
    waiting = set()

    def note_the_wait():
        waiting.add(threading.current_thread())
        return False

    with ThreadPoolExecutor(6) as pool, no_free_turn():
        searches = [pool.submit(look, catalog, note_the_wait) for _ in range(6)]
        wait_until(lambda: len(waiting) == 6 and started)
        early = len(started)

    assert early == 1
    assert [one.result() for one in searches] == [["S"]] * 6
    wait_until(lambda: have_ended(started))


def test_a_search_that_is_cancelled_or_fails_leaves_no_worker(catalog, started, monkeypatch):
    def refuse(*_):
        wait_until(lambda: len(started) == 2)
        raise OpenHarnessError("refused")

    with no_free_turn(), pytest.raises(Cancelled):
        look(catalog, lambda: bool(started))
    monkeypatch.setattr(catalog, "ask", refuse)
    with pytest.raises(OpenHarnessError):
        look(catalog)

    wait_until(lambda: have_ended(started))
