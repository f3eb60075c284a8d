"""Keeps a worker whose index holds just the sessions that are asked about, while it is in use."""

import contextlib
import dataclasses
import math
import threading
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from openharness_daemon.catalog.query.selection import Query
from openharness_daemon.catalog.recall import ranking
from openharness_daemon.catalog.recall.turns import Wanted
from openharness_daemon.errors import Cancelled
from openharness_daemon.process.workers import Worker

# The talk in about 5 GB of sessions. A worker takes three to four bytes for each.
MOST_CHARACTERS = 64_000_000
IDLE_SECONDS = 120
MOST_WORKERS = 3
# A caller who gives up is noticed between batches, so that what was read stays for the next.
BATCH = 200
WAIT_SECONDS = 0.05

Versions = Mapping[int, object]
"""For each session, newest first, a value that changes whenever what it says does."""


class _Held(NamedTuple):
    version: object
    characters: int


class Library:
    """For one thread at a time."""

    def __init__(self) -> None:
        self.worker = Worker()
        self.basis: object = None
        """What the sessions were last chosen from. While it stays equal, so do they."""
        self.is_whole = True
        self._held: dict[int, _Held] = {}

    def update(
        self,
        versions: Versions,
        basis: object,
        describe: Callable[[list[int]], list[Wanted]],
        cancelled: Callable[[], bool],
    ) -> None:
        """Hold these sessions and no others, but for the oldest if they are past the limit."""
        self.basis, self.is_whole = None, True
        self._drop([key for key, held in self._held.items() if versions.get(key) != held.version])
        keys, room, out_of_reach = list(versions), MOST_CHARACTERS, set()
        for number, key in enumerate(keys):
            if room <= 0:
                self.is_whole = False
                self._drop([key for key in keys[number:] if key in self._held])
                break
            if key not in self._held and key not in out_of_reach:
                if cancelled():
                    raise Cancelled
                batch = [one for one in keys[number : number + BATCH] if one not in self._held]
                for one, size in self.worker.run(ranking.add, describe(batch), room).items():
                    if size is None:
                        out_of_reach.add(one)
                    else:
                        self._held[one] = _Held(versions[one], size)
            if key in self._held:
                room -= self._held[key].characters
        self.basis = None if out_of_reach else basis

    def close(self) -> None:
        self.worker.close()
        self._held, self.basis = {}, None

    def _drop(self, keys: list[int]) -> None:
        if keys:
            self.worker.run(ranking.remove, keys)
        for key in keys:
            del self._held[key]


class Libraries:
    """One for each kind of query, since a word's weight depends on all that an index holds."""

    def __init__(self, after_end: Callable[[], object]) -> None:
        self._after_end = after_end
        self._resting: dict[Query, tuple[Library, threading.Timer]] = {}
        """The least recently used first."""
        self._lent: set[Query] = set()
        self._changed = threading.Condition()

    @contextlib.contextmanager
    def lend(self, query: Query, cancelled: Callable[[], bool]) -> Iterator[Library]:
        # An age means another moment each time, and each agent leaves its own session out.
        since, until = (0 if math.isfinite(one) else one for one in (query.since, query.until))
        key = dataclasses.replace(
            query, roots=tuple(query.roots), since=since, until=until, exclude=frozenset()
        )
        with self._changed:
            while key in self._lent or len(self._lent) >= MOST_WORKERS:
                if cancelled():
                    raise Cancelled
                self._changed.wait(WAIT_SECONDS)
            library = self._take(key)
            if len(self._resting) + len(self._lent) >= MOST_WORKERS:
                self._end(next(iter(self._resting)))
            library = library or Library()
            self._lent.add(key)
        try:
            yield library
        finally:
            with self._changed:
                self._resting[key] = (
                    library,
                    (timer := threading.Timer(IDLE_SECONDS, self._end, [key])),
                )
                timer.daemon = True
                timer.start()
                self._lent.remove(key)
                self._changed.notify_all()

    def _take(self, key: Query) -> Library | None:
        library, timer = self._resting.pop(key, (None, None))
        if library and timer:
            timer.cancel()
            if library.worker.is_alive():
                return library
            library.close()
        return None

    def _end(self, key: Query) -> None:
        with self._changed:
            if library := self._take(key):
                library.close()
        self._after_end()
