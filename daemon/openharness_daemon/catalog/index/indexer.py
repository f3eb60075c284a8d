"""The queue of files to read. A little is read in the daemon itself, and a lot in workers."""

import contextlib
import itertools
import logging
import threading
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

import apsw

from openharness_agents.contract.reading.source import batch_of
from openharness_agents.contract.reading.summary import Origin
from openharness_agents.sources import scan
from openharness_agents.sources.scan import SMALLEST_CHECKPOINTED, OverBudget
from openharness_daemon.catalog.changes.nodes import Database, File, Root, stable_id
from openharness_daemon.catalog.index.feed import Feed
from openharness_daemon.catalog.index.reading import ReadRequest, ReadResult, read_batch, read_file
from openharness_daemon.catalog.index.store import Store, Stored, identity_of
from openharness_daemon.catalog.projects.canonical import Canonical
from openharness_daemon.errors import Cancelled, OpenHarnessError
from openharness_daemon.process.workers import Worker, WorkerDied, core_count

# About this much can be read in the time that a worker takes to start.
IN_PROCESS_BYTES = 8 << 20
BATCH_BYTES = 8 << 20
# Opening and storing a file takes as long as parsing this much.
BYTES_PER_FILE = 32 << 10
# Once a scan has queued this many files, workers start, so that they are ready when it ends.
FILES_THAT_START_WORKERS = 512
NICENESS = 10
MOST_WORKER_FAILURES = 5
ORIGINS_AT_A_TIME = 256
WAIT_SECONDS = 0.1

log = logging.getLogger(__name__)


class Restart(Exception):
    """The reads for which a query waited are void, as after a rebuild, so it starts again."""


@dataclass(slots=True, eq=False)
class ReadTask:
    """One read of a file. A change during the read gets a task of its own."""

    file: File
    cost: int
    """An estimate, in bytes."""
    has_origin: bool = False
    """The file's first records have already shown where its session was launched."""
    needs_worker: bool = False
    done: bool = False


class Indexer:
    """Call every method with `changed`'s lock held. Waiting releases it."""

    def __init__(
        self,
        store: Store,
        changed: threading.Condition,
        feed: Feed,
        after_work: Callable[[], None],
    ) -> None:
        self._store = store
        self._changed = changed
        self._feed = feed
        self._after_work = after_work
        self.active_workdirs: set[int] = set()
        """The ids of the workdirs with a newly read file, until their checkouts are recorded."""
        self._stored: dict[str, Stored] = {}
        self._queued: dict[File, ReadTask] = {}
        self._urgent: dict[File, ReadTask] = {}
        """The queued tasks for which a query waits. Workers take them first."""
        self._reading: dict[File, ReadTask] = {}
        self._removed: list[int] = []
        self._files: set[File] = set()
        self._segments: dict[str, set[File]] = {}
        """The files that continue an earlier file of their session, by the session's id."""
        self._workers = 0
        self._failures: list[Exception] = []
        self._restarts = 0
        """This number rises whenever the queries that wait must start again."""
        self._is_reading_origins = False
        self._closed = False

    @property
    def pending(self) -> int:
        return len(self._queued) + len(self._reading)

    def load(self, root: Root, scan_root: Callable[[Root], None]) -> None:
        """Scan a root for the first time. A file that is as it was stored is not read."""
        self._stored = self._store.load_root(root)
        scan_root(root)
        self._removed += [stable_id(root.id, path) for path in self._stored]
        self._stored = {}
        self.active_workdirs.update(workdir.id for workdir in root.workdirs.values())

    def found(self, file: File) -> None:
        self._files.add(file)
        session, segment = file.folder.root.source.segment_of(file.path)
        if segment:
            self._segments.setdefault(session, set()).add(file)
        if stored := self._stored.pop(file.path, None):
            file.signature = stored.signature
            file.folder.root.put(file, stored.origins)

    def changed(self, file: File, appended_bytes: int) -> None:
        self._queue(file, appended_bytes)
        self._queue_later_segments(file)
        if len(self._queued) == FILES_THAT_START_WORKERS:
            self._start_workers()

    def renamed(self, root: Root, earlier: Mapping[str, str]) -> None:
        self._feed.renamed(root, earlier)
        self._changed.notify_all()

    def _queue_later_segments(self, file: File) -> None:
        """A later file's row also sums up the earlier files of its session."""
        if self._segments:
            session = file.folder.root.source.segment_of(file.path)[0]
            for later in self._segments.get(session, ()):
                if later is not file and later in self._files:
                    self._queue(later, later.size)

    def _queue(self, file: File, appended_bytes: int) -> None:
        can_resume = file.path.endswith(".jsonl") and file.size >= SMALLEST_CHECKPOINTED
        cost = appended_bytes if can_resume else file.size
        task = self._queued.setdefault(file, ReadTask(file, BYTES_PER_FILE))
        task.cost = min(task.cost + cost, BYTES_PER_FILE + file.size)
        task.has_origin = False

    def removed(self, file: File) -> None:
        if file not in self._files:
            return
        self._files.remove(file)
        self._removed.append(file.id)
        self._queue_later_segments(file)
        file.folder.root.put(file, [])
        self._urgent.pop(file, None)
        if task := self._queued.pop(file, None):
            task.done = True

    def is_queued(self, file: File) -> bool:
        return file in self._queued

    def unread(self, roots: Sequence[Root]) -> list[ReadTask]:
        tasks = (*self._reading.values(), *self._queued.values())
        return [task for task in tasks if task.file.folder.root in roots]

    def advance(self) -> None:
        """Read what changed if that is little, and otherwise start the workers."""
        self._delete_removed()
        if len(self._queued) * BYTES_PER_FILE <= IN_PROCESS_BYTES:
            self._read_in_process(list(self._queued.values()))
        self._start_workers()

    def read_origins(self, tasks: Collection[ReadTask], cancelled: Callable[[], bool]) -> None:
        """Learn where these sessions were launched from their first records, without the lock."""
        restarts = self._restarts
        unknown = (t for t in tasks if not (t.done or t.has_origin))
        # One query does this at a time, and the others then find the work done.
        while self._changed.wait_for(lambda: not (tasks and self._is_reading_origins)):
            if not (some := list(itertools.islice(unknown, ORIGINS_AT_A_TIME))):
                return
            signatures = [task.file.signature for task in some]
            self._is_reading_origins = True
            self._changed.release()
            try:
                with batch_of(task.file.folder.root.source for task in some):
                    origins = [_origin_of(task.file) for task in some]
            finally:
                self._changed.acquire()
                self._is_reading_origins = False
                self._changed.notify_all()
            for task, signature, origin in zip(some, signatures, origins, strict=True):
                file = task.file
                if origin and not task.done and file in self._files:
                    task.has_origin = signature == file.signature
                    file.folder.root.put(
                        file, [origin, *(workdir.origin for workdir in file.workdirs)]
                    )
            self._check_still_wanted(restarts, cancelled)

    def prioritize(self, tasks: list[ReadTask]) -> None:
        if len(tasks) < len(self._queued):  # If every task is urgent, the order stays.
            self._urgent |= {t.file: t for t in tasks if self._queued.get(t.file) is t}
            if self._urgent:
                self._changed.notify_all()

    def wait_for(self, tasks: list[ReadTask], cancelled: Callable[[], bool]) -> None:
        """Return once the store reflects these reads."""
        self._delete_removed()
        self._read_in_process(tasks)
        self.prioritize(tasks)
        restarts = self._restarts
        self._failures.clear()  # Each query gets its own tries.
        for task in tasks:
            while not task.done:
                if len(self._failures) >= MOST_WORKER_FAILURES:
                    raise OpenHarnessError(f"cannot read the session files: {self._failures[-1]}")
                self._start_workers()
                self._changed.wait(WAIT_SECONDS)
                self._check_still_wanted(restarts, cancelled)
        self._delete_removed()

    def rebuild(self, cause: Exception) -> None:
        self._store.reset(cause)
        self._restarts += 1
        self._removed.clear()
        for file in self._files:
            self._queue(file, file.size)

    def close(self) -> None:
        self._closed = True

    def _check_still_wanted(self, restarts: int, cancelled: Callable[[], bool]) -> None:
        if self._closed or cancelled():
            raise Cancelled
        if restarts != self._restarts:
            raise Restart

    def _read_in_process(self, tasks: list[ReadTask]) -> None:
        ready = [t for t in tasks if self._is_ready(t) and not t.needs_worker]
        if not ready or sum(task.cost for task in ready) > IN_PROCESS_BYTES:
            return
        budget, canonical = IN_PROCESS_BYTES, Canonical()
        for task in ready:
            try:
                result = read_file(self._request(task.file), canonical, max(budget, 0))
            except OverBudget:
                task.needs_worker = True
                continue
            budget -= result.bytes_read
            self._store_result(task.file, task.file.signature or 0, result)
            self._take(task).done = True
        self._changed.notify_all()

    def _is_ready(self, task: ReadTask) -> bool:
        return self._queued.get(task.file) is task and task.file not in self._reading

    def _take(self, task: ReadTask) -> ReadTask:
        self._urgent.pop(task.file, None)
        return self._queued.pop(task.file)

    def _request(self, file: File) -> ReadRequest:
        may_be_long = file.size >= SMALLEST_CHECKPOINTED or isinstance(file.folder, Database)
        saved = self._store.checkpoint(file) if may_be_long else None
        return ReadRequest(file.folder.root.agent.name, file.path, saved)

    def _store_result(self, file: File, signature: int, result: ReadResult) -> None:
        root, summary = file.folder.root, result.summary
        self._feed.before_change(
            lambda: [
                *self._store.identities_in(file.id),
                *([identity_of(root, summary.session_id, summary.parent_id)] if summary else ()),
            ]
        )
        if result.problem and isinstance(file.folder, Database):
            signature = 0
            file.folder.read_again(file, at_once=result.was_locked)
        origins = [summary.origin] if summary else []
        # If the file changed during this read, its newer origin stays until it is read again.
        later = self._queued.get(file) if file in self._reading else None
        root.put(file, origins + [workdir.origin for workdir in file.workdirs if later])
        self.active_workdirs.update(workdir.id for workdir in file.workdirs)
        self._store.replace(file, signature, result)

    def _delete_removed(self) -> None:
        if not self._removed:
            return
        removed, self._removed = self._removed, []
        self._feed.before_change(lambda: itertools.chain(*map(self._store.identities_in, removed)))
        for file_id in removed:
            self._store.delete(file_id)
        self._changed.notify_all()

    def _start_workers(self) -> None:
        if self._closed or len(self._failures) >= MOST_WORKER_FAILURES:
            return
        for _ in range(self._workers_wanted() - self._workers):
            self._workers += 1
            threading.Thread(target=self._work, daemon=True).start()

    def _workers_wanted(self) -> int:
        cost, most = 0, core_count() if self._queued else 0
        for task in self._queued.values():
            cost += task.cost if self._is_ready(task) else 0
            if cost > most * BATCH_BYTES:
                return most
        # One more worker than are busy is wanted, so that a huge file holds up no small one.
        busy = min(self._workers, len(self._reading))
        return min(most, max(cost // BATCH_BYTES, busy + 1 if cost else busy))

    def _work(self) -> None:
        try:
            with Worker(NICENESS) as worker:
                # The worker imports the readers now, while a scan may still hold the lock.
                worker.run(read_batch, [], cancelled=lambda: self._closed)
                while self._read_one_batch(worker):
                    pass
        except (WorkerDied, OSError, MemoryError) as error:
            log.warning("a worker failed: %s", error)
            with self._changed:
                self._failures.append(error)
        except Cancelled:
            pass
        finally:
            with self._changed:
                self._workers -= 1
                self._changed.notify_all()
            self._after_work()

    def _read_one_batch(self, worker: Worker) -> bool:
        batch: list[ReadTask] = []
        try:
            with self._changed:
                # While a query looks for its project's files, other reads would only slow it down.
                self._changed.wait_for(lambda: not self._is_reading_origins or self._has_urgent())
                batch = self._take_batch()
                signatures = [task.file.signature or 0 for task in batch]
                requests = [self._request(task.file) for task in batch]
            if batch:
                results = worker.run(read_batch, requests, cancelled=lambda: self._closed)
                with self._changed:
                    self._store_batch(batch, signatures, results)
        except apsw.Error as error:
            with self._changed:
                if not self._closed:
                    self.rebuild(error)
        finally:
            with self._changed:
                self._release(batch)
        return bool(batch)

    def _has_urgent(self) -> bool:
        return any(map(self._is_ready, self._urgent.values()))

    def _take_batch(self) -> list[ReadTask]:
        batch, cost = [], 0
        queue = self._urgent if self._has_urgent() else self._queued
        for task in () if self._closed else queue.values():
            if self._is_ready(task) and (not cost or cost + task.cost <= BATCH_BYTES):
                cost += task.cost
                batch.append(task)
            elif cost:
                break
        for task in batch:
            self._reading[task.file] = self._take(task)
        return batch

    def _store_batch(
        self, batch: list[ReadTask], signatures: list[int], results: list[ReadResult]
    ) -> None:
        self._failures.clear()
        self._delete_removed()
        for task, signature, result in zip(batch, signatures, results, strict=True):
            if task.file in self._files:
                self._store_result(task.file, signature, result)
        for task in batch:
            task.done = True

    def _release(self, batch: list[ReadTask]) -> None:
        """End a batch. What a failure left unread is queued again."""
        for task in batch:
            del self._reading[task.file]
            if task.file not in self._files:
                task.done = True
            elif not task.done and self._queued.setdefault(task.file, task) is not task:
                self._restarts += 1  # A query that waits for this task must ask for the newer one.
        self._changed.notify_all()


def _origin_of(file: File) -> Origin | None:
    with contextlib.suppress(Exception):  # The full read reports whatever is wrong.
        return scan.read_origin(file.folder.root.source, file.path)
    return None
