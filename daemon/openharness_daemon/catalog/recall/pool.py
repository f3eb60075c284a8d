"""Keeps the workers that hold recall's indexes current, and ends each when it has been idle."""

import contextlib
import dataclasses
import math
import threading
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from openharness_daemon.catalog.query.selection import Query
from openharness_daemon.catalog.recall import ranking
from openharness_daemon.catalog.recall.turns import SessionToIndex
from openharness_daemon.errors import Cancelled
from openharness_daemon.process.workers import Worker

# About 5 GB of sessions hold this much conversation.
# A character takes 3 to 4 bytes of memory.
MOST_CHARACTERS = 64_000_000
IDLE_SECONDS = 120
MOST_WORKERS = 3
# A cancel is noticed only between batches, so that the worker and its index survive it.
BATCH = 200
WAIT_SECONDS = 0.05

Versions = Mapping[int, object]
"""For each session, newest first, a value that changes whenever its text or title does."""


class _Indexed(NamedTuple):
    version: object
    characters: int


class IndexWorker:
    """A worker whose index holds the sessions of one query. One thread may use it at a time."""

    def __init__(self) -> None:
        self.worker = Worker()
        self.basis: object = None
        """The inputs from which the sessions were chosen. Equal inputs need no update."""
        self.is_whole = True
        self._indexed: dict[int, _Indexed] = {}

    def update(
        self,
        versions: Versions,
        basis: object,
        describe: Callable[[list[int]], list[SessionToIndex]],
        cancelled: Callable[[], bool],
    ) -> None:
        """Index exactly these sessions, less the oldest ones if they are past the limit."""
        self.basis, self.is_whole = None, True
        self._drop(
            [key for key, indexed in self._indexed.items() if versions.get(key) != indexed.version]
        )
        keys, room, unreadable = list(versions), MOST_CHARACTERS, set()
        for number, key in enumerate(keys):
            if room <= 0:
                self.is_whole = False
                self._drop([key for key in keys[number:] if key in self._indexed])
                break
            if key not in self._indexed and key not in unreadable:
                if cancelled():
                    raise Cancelled
                batch = [one for one in keys[number : number + BATCH] if one not in self._indexed]
                for one, size in self.worker.run(ranking.add, describe(batch), room).items():
                    if size is None:
                        unreadable.add(one)
                    else:
                        self._indexed[one] = _Indexed(versions[one], size)
            if key in self._indexed:
                room -= self._indexed[key].characters
        self.basis = None if unreadable else basis

    def close(self) -> None:
        self.worker.close()
        self._indexed, self.basis = {}, None

    def _drop(self, keys: list[int]) -> None:
        if keys:
            self.worker.run(ranking.remove, keys)
        for key in keys:
            del self._indexed[key]


class WorkerPool:
    """One worker for each kind of query, since a word's weight depends on all that is indexed."""

    def __init__(self, after_end: Callable[[], object]) -> None:
        self._after_end = after_end
        self._idle: dict[Query, tuple[IndexWorker, threading.Timer]] = {}
        """The idle workers with the timers that end them, least recently used first."""
        self._in_use: set[Query] = set()
        self._changed = threading.Condition()

    @contextlib.contextmanager
    def borrow(self, query: Query, cancelled: Callable[[], bool]) -> Iterator[IndexWorker]:
        # Queries that differ only in a relative time or in the excluded session share a worker.
        since, until = (0 if math.isfinite(one) else one for one in (query.since, query.until))
        key = dataclasses.replace(
            query, roots=tuple(query.roots), since=since, until=until, exclude=frozenset()
        )
        with self._changed:
            while key in self._in_use or len(self._in_use) >= MOST_WORKERS:
                if cancelled():
                    raise Cancelled
                self._changed.wait(WAIT_SECONDS)
            indexer = self._take(key)
            if len(self._idle) + len(self._in_use) >= MOST_WORKERS:
                self._end(next(iter(self._idle)))
            indexer = indexer or IndexWorker()
            self._in_use.add(key)
        try:
            yield indexer
        finally:
            with self._changed:
                timer = threading.Timer(IDLE_SECONDS, self._end, [key])
                timer.daemon = True
                self._idle[key] = (indexer, timer)
                timer.start()
                self._in_use.remove(key)
                self._changed.notify_all()

    def _take(self, key: Query) -> IndexWorker | None:
        indexer, timer = self._idle.pop(key, (None, None))
        if indexer and timer:
            timer.cancel()
            if indexer.worker.is_alive():
                return indexer
            indexer.close()
        return None

    def _end(self, key: Query) -> None:
        with self._changed:
            if indexer := self._take(key):
                indexer.close()
        self._after_end()
