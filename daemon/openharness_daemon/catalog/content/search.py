"""Searches sessions on every core, the likeliest first, and stops once no other can do better."""

import bisect
import contextlib
import itertools
import threading
from collections.abc import Callable

from openharness_agents.sources.records import Stretches
from openharness_daemon.catalog.content.grep import Hit, Standing, Target, Wanted, search_sessions
from openharness_daemon.catalog.content.literal import Literal
from openharness_daemon.errors import Cancelled
from openharness_daemon.process.workers import Worker, WorkerDied, core_count, heavy_turn

BATCH_BYTES = 16 << 20
BYTES_PER_FILE = 32 << 10
# Below this the search is over before a worker has started.
BYTES_PER_WORKER = 256 << 20
WAIT_SECONDS = 0.1

# Any number of searches may wait for a turn, so only one has workers before it gets its own.
_head_start = threading.Lock()


class Search:
    def __init__(
        self,
        wanted: Wanted,
        stretches_of: Callable[[list[int]], list[Stretches | None]],
        cancelled: Callable[[], bool],
    ) -> None:
        """`stretches_of` takes the numbers of targets."""
        self._wanted, self._stretches_of, self._cancelled = wanted, stretches_of, cancelled
        self._literals = [] if wanted.within else list(map(Literal, wanted.words))
        self._targets: list[Target] = []
        self._count = 0
        self._hopes: list[Standing] = []
        """The best standing that each target can reach."""
        self._standings: list[Standing] = []
        self._hits: dict[int, Hit] = {}
        self._changed = threading.Condition()
        self._next = self._helpers = 0
        self._with_workers: set[range] = set()
        self._handed_back: list[range] = []
        self._begun = threading.Event()
        self._over = self._has_head_start = False

    def words_in(self, title: str | None) -> tuple[int, ...]:
        return tuple(n for n, one in enumerate(self._literals) if one.is_in(title)) if title else ()

    def prepare(self, files: int, size: int) -> None:
        """Start the workers that so much needs, which takes as long as choosing the targets."""
        self._has_head_start = _head_start.acquire(blocking=False)
        if self._has_head_start:
            self._start_workers(files, size)

    def run(self, targets: list[Target]) -> list[tuple[int, Hit]]:
        """The best of the targets, which are given newest first and numbered from 0."""
        self._targets, self._count = targets, self._wanted.sessions or len(targets)
        self._hopes = sorted(zip(map(self._wanted.best_score, targets), itertools.count()))
        with heavy_turn(self._cancelled):
            self._start_workers(len(targets), sum(target.size for target in targets))
            self._begun.set()
            while batch := self._take_or_wait():
                self._keep(batch, search_sessions(*self._arguments(batch), self._cancelled))
        return [(index, self._hits[index]) for _, index in self._standings[: self._count]]

    def close(self) -> None:
        self._over = True
        self._begun.set()
        if self._has_head_start:
            _head_start.release()

    def _start_workers(self, files: int, size: int) -> None:
        needed = (size + files * BYTES_PER_FILE) // BYTES_PER_WORKER
        while self._helpers < min(core_count() - 1, needed):
            self._helpers += 1
            threading.Thread(target=self._help, daemon=True).start()

    def _help(self) -> None:
        batch = None
        with contextlib.suppress(WorkerDied, OSError, Cancelled), Worker() as worker:
            try:
                # An empty call first: no batch should wait for the worker to start.
                worker.run(search_sessions, self._wanted, [], cancelled=lambda: self._over)
                self._begun.wait()
                while batch := self._take(by_worker=True):
                    found = worker.run(
                        search_sessions, *self._arguments(batch), cancelled=lambda: self._over
                    )
                    self._keep(batch, found)
            finally:
                with self._changed:
                    if batch in self._with_workers:
                        self._with_workers.remove(batch)
                        self._handed_back.append(batch)
                        self._changed.notify()

    def _take_or_wait(self) -> range | None:
        with self._changed:
            while not self._cancelled():
                batch = self._handed_back.pop() if self._handed_back else self._take()
                if batch or not self._with_workers:
                    return batch
                self._changed.wait(WAIT_SECONDS)
        raise Cancelled

    def _take(self, by_worker: bool = False) -> range:
        """Batches go out in order, so once enough is found no later one can matter."""
        with self._changed:
            start, size = self._next, 0
            hope = self._hopes[start : start + 1]
            is_open = (
                hope and bisect.bisect(self._standings, hope[0]) < self._count and not self._over
            )
            while is_open and self._next < len(self._targets) and size < BATCH_BYTES:
                size += self._targets[self._hopes[self._next][1]].size + BYTES_PER_FILE
                self._next += 1
            batch = range(start, self._next)
            if batch and by_worker:
                self._with_workers.add(batch)
            return batch

    def _arguments(self, batch: range) -> tuple[Wanted, list[Target], list[Standing]]:
        targets = [self._targets[self._hopes[place][1]] for place in batch]
        if self._wanted.ranked:
            places = self._stretches_of([target.number for target in targets])
            targets = [
                one._replace(stretches=own) for one, own in zip(targets, places, strict=True)
            ]
        return self._wanted, targets, self._standings[: self._wanted.sessions]

    def _keep(self, batch: range, found: dict[int, Hit]) -> None:
        with self._changed:
            for number, hit in found.items():
                self._hits[number] = hit
                bisect.insort(self._standings, (hit.score, number))
            self._with_workers.discard(batch)
            self._changed.notify()
