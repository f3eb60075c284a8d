"""Searches sessions newest first, on every core, and stops once it has enough."""

import contextlib
import threading
from collections.abc import Callable, Sequence
from typing import NamedTuple

from openharness_agents.sources.records import Span
from openharness_daemon.catalog.content.grep import search_files
from openharness_daemon.errors import Cancelled
from openharness_daemon.process.workers import Worker, WorkerDied, core_count, heavy_turn

BATCH_BYTES = 8 << 20
BYTES_PER_FILE = 32 << 10
# Below this the search is over before a worker has started.
BYTES_PER_WORKER = 256 << 20
WAIT_SECONDS = 0.1


class Target(NamedTuple):
    agent: str
    path: str
    size: int


def search(
    text: str, targets: Sequence[Target], wanted: int, most: int, cancelled: Callable[[], bool]
) -> list[tuple[int, list[tuple[str, Span]]]]:
    """The first `wanted` targets (0 for all) that hold the text, by index, with their matches."""
    with heavy_turn(cancelled):
        return _Search(text, targets, wanted or len(targets), most, cancelled).run()


class _Search:
    def __init__(
        self,
        text: str,
        targets: Sequence[Target],
        wanted: int,
        most: int,
        cancelled: Callable[[], bool],
    ) -> None:
        self._text, self._targets, self._wanted, self._most = text, targets, wanted, most
        self._cancelled = cancelled
        self._changed = threading.Condition()
        self._next = 0
        self._with_workers: set[range] = set()
        self._handed_back: list[range] = []
        self._found: dict[int, list[tuple[str, Span]]] = {}
        self._over = False

    def run(self) -> list[tuple[int, list[tuple[str, Span]]]]:
        size = sum(target.size + BYTES_PER_FILE for target in self._targets)
        for _ in range(min(core_count() - 1, size // BYTES_PER_WORKER)):
            threading.Thread(target=self._help, daemon=True).start()
        try:
            while batch := self._take_or_wait():
                self._keep(batch, search_files(*self._arguments(batch), self._cancelled))
        finally:
            self._over = True
        return sorted(self._found.items())[: self._wanted]

    def _help(self) -> None:
        batch = None
        with contextlib.suppress(WorkerDied, OSError, Cancelled), Worker() as worker:
            try:
                # An empty call first: no batch should wait for the worker to start.
                worker.run(search_files, self._text, [], 0, cancelled=lambda: self._over)
                while batch := self._take(by_worker=True):
                    text, files, most = self._arguments(batch)
                    found = worker.run(
                        search_files, text, files, most, cancelled=lambda: self._over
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
            is_open = len(self._found) < self._wanted and not self._over
            while is_open and self._next < len(self._targets) and size < BATCH_BYTES:
                size += self._targets[self._next].size + BYTES_PER_FILE
                self._next += 1
            batch = range(start, self._next)
            if batch and by_worker:
                self._with_workers.add(batch)
            return batch

    def _arguments(self, batch: range) -> tuple[str, list[tuple[str, str]], int]:
        files = [(agent, path) for agent, path, _ in self._targets[batch.start : batch.stop]]
        return self._text, files, self._most

    def _keep(self, batch: range, found: dict[int, list[tuple[str, Span]]]) -> None:
        with self._changed:
            self._found |= {batch[index]: spans for index, spans in found.items()}
            self._with_workers.discard(batch)
            self._changed.notify()
