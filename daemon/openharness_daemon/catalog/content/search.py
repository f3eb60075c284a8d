"""Searches sessions on every core, the likeliest first, and stops once no other can do better."""

import bisect
import contextlib
import itertools
import threading
from collections.abc import Callable

from openharness_agents.parsing.records import Ranges
from openharness_daemon.catalog.content.grep import (
    Hit,
    SearchRequest,
    SortKey,
    Target,
    search_sessions,
)
from openharness_daemon.catalog.content.literal import Literal
from openharness_daemon.errors import Cancelled
from openharness_daemon.process.workers import Worker, WorkerDied, core_count, heavy_slot

BATCH_BYTES = 16 << 20
BYTES_PER_FILE = 32 << 10
# A search of less than this is over before a worker has started.
BYTES_PER_WORKER = 256 << 20
WAIT_SECONDS = 0.1

# Many searches may be waiting for `heavy_slot`, so only one may start its workers beforehand.
_early_start = threading.Lock()


class Search:
    def __init__(
        self,
        request: SearchRequest,
        ranges_of: Callable[[list[int]], list[Ranges | None]],
        cancelled: Callable[[], bool],
    ) -> None:
        """`ranges_of` gives `Target.ranges` for the targets with these numbers."""
        self._request, self._ranges_of, self._cancelled = request, ranges_of, cancelled
        self._literals = [] if request.within else list(map(Literal, request.words))
        self._targets: list[Target] = []
        self._count = 0
        self._best_cases: list[SortKey] = []
        """The best key that each target could get, sorted. A batch is a range of this list."""
        self._best_keys: list[SortKey] = []
        """The keys of the hits so far, sorted."""
        self._hits: dict[int, Hit] = {}
        self._changed = threading.Condition()
        self._next = self._workers = 0
        self._with_workers: set[range] = set()
        self._abandoned: list[range] = []
        """The batches of workers that died. The calling thread searches them itself."""
        self._begun = threading.Event()
        self._is_closed = self._started_early = False

    def words_in(self, title: str | None) -> tuple[int, ...]:
        """The numbers of the words that the title holds."""
        return tuple(n for n, one in enumerate(self._literals) if one.is_in(title)) if title else ()

    def prepare(self, files: int, size: int) -> None:
        """Start the workers for a search of this size, so they load while targets are chosen."""
        self._started_early = _early_start.acquire(blocking=False)
        if self._started_early:
            self._start_workers(files, size)

    def run(self, targets: list[Target]) -> list[tuple[int, Hit]]:
        """The best of the targets, which are given newest first and numbered from 0."""
        self._targets, self._count = targets, self._request.sessions or len(targets)
        self._best_cases = sorted(zip(map(self._request.best_score, targets), itertools.count()))
        with heavy_slot(self._cancelled):
            self._start_workers(len(targets), sum(target.size for target in targets))
            self._begun.set()
            while batch := self._take_or_wait():
                self._keep(batch, search_sessions(*self._arguments(batch), self._cancelled))
        return [(index, self._hits[index]) for _, index in self._best_keys[: self._count]]

    def close(self) -> None:
        self._is_closed = True
        self._begun.set()
        if self._started_early:
            _early_start.release()

    def _start_workers(self, files: int, size: int) -> None:
        needed = (size + files * BYTES_PER_FILE) // BYTES_PER_WORKER
        while self._workers < min(core_count() - 1, needed):
            self._workers += 1
            threading.Thread(target=self._drive_worker, daemon=True).start()

    def _drive_worker(self) -> None:
        batch = None
        with contextlib.suppress(WorkerDied, OSError, Cancelled), Worker() as worker:
            try:
                # The first call is empty, so that no batch waits for the worker to load.
                worker.run(search_sessions, self._request, [], cancelled=lambda: self._is_closed)
                self._begun.wait()
                while batch := self._take(by_worker=True):
                    found = worker.run(
                        search_sessions, *self._arguments(batch), cancelled=lambda: self._is_closed
                    )
                    self._keep(batch, found)
            finally:
                with self._changed:
                    if batch in self._with_workers:
                        self._with_workers.remove(batch)
                        self._abandoned.append(batch)
                        self._changed.notify()

    def _take_or_wait(self) -> range | None:
        with self._changed:
            while not self._cancelled():
                batch = self._abandoned.pop() if self._abandoned else self._take()
                if batch or not self._with_workers:
                    return batch
                self._changed.wait(WAIT_SECONDS)
        raise Cancelled

    def _take(self, by_worker: bool = False) -> range:
        """The next batch. It is empty once no remaining target could be among the best."""
        with self._changed:
            start, size = self._next, 0
            best_case = self._best_cases[start : start + 1]
            can_improve = (
                best_case
                and bisect.bisect(self._best_keys, best_case[0]) < self._count
                and not self._is_closed
            )
            while can_improve and self._next < len(self._targets) and size < BATCH_BYTES:
                size += self._targets[self._best_cases[self._next][1]].size + BYTES_PER_FILE
                self._next += 1
            batch = range(start, self._next)
            if batch and by_worker:
                self._with_workers.add(batch)
            return batch

    def _arguments(self, batch: range) -> tuple[SearchRequest, list[Target], list[SortKey]]:
        targets = [self._targets[self._best_cases[place][1]] for place in batch]
        if self._request.ranked:
            places = self._ranges_of([target.number for target in targets])
            targets = [one._replace(ranges=own) for one, own in zip(targets, places, strict=True)]
        return self._request, targets, self._best_keys[: self._request.sessions]

    def _keep(self, batch: range, found: dict[int, Hit]) -> None:
        with self._changed:
            for number, hit in found.items():
                self._hits[number] = hit
                bisect.insort(self._best_keys, (hit.score, number))
            self._with_workers.discard(batch)
            self._changed.notify()
