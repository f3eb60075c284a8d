"""Reads the files that changed: a little on the spot, a lot in workers, what is awaited first."""

import contextlib
import itertools
import logging
import threading
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

import apsw

from openharness_agents.contract.source import batch_of
from openharness_agents.contract.summary import Origin
from openharness_agents.sources import scan
from openharness_agents.sources.scan import SMALLEST_CHECKPOINTED, OverBudget
from openharness_daemon.catalog.changes.feed import Feed
from openharness_daemon.catalog.changes.nodes import Database, File, Root, stable_id
from openharness_daemon.catalog.index.reading import ReadRequest, ReadResult, read_batch, read_file
from openharness_daemon.catalog.index.store import Store, Stored, identity_of
from openharness_daemon.catalog.projects.canonical import Canonical
from openharness_daemon.errors import Cancelled, OpenHarnessError
from openharness_daemon.process.workers import Worker, WorkerDied, core_count

# About what can be read in the time that a worker takes to start.
ON_THE_SPOT_BYTES = 8 << 20
BATCH_BYTES = 8 << 20
# Opening and storing a file takes as long as parsing this much.
BYTES_PER_FILE = 32 << 10
NICENESS = 10
MOST_WORKER_FAILURES = 5
PEEKS_AT_A_TIME = 256
WAIT_SECONDS = 0.1

log = logging.getLogger(__name__)


class Rebuilt(Exception):
    """The catalog was thrown away while a query waited, so the query starts again."""


@dataclass(slots=True, eq=False)
class Ticket:
    """One read that is owed. A change during the read gets a ticket of its own."""

    file: File
    cost: int
    peeked: bool = False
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
        self.active_places: set[int] = set()
        """Those with a file that was read. Whoever has dealt with one takes it out."""
        self._stored: dict[str, Stored] = {}
        self._waiting: dict[File, Ticket] = {}
        self._awaited: dict[File, Ticket] = {}
        self._reading: dict[File, Ticket] = {}
        self._removed: list[int] = []
        self._files: set[File] = set()
        self._segments: dict[str, set[File]] = {}
        """The files that go on from earlier ones of their session, by what their names share."""
        self._workers = 0
        self._failures: list[Exception] = []
        self._rebuilds = 0
        self._is_peeking = False
        self._closed = False

    @property
    def pending(self) -> int:
        return len(self._waiting) + len(self._reading)

    def load(self, root: Root, look: Callable[[Root], None]) -> None:
        """Scan a root for the first time. A file that is as it was stored is not read."""
        self._stored = self._store.load_root(root)
        look(root)
        self._removed += [stable_id(root.id, path) for path in self._stored]
        self._stored = {}
        self.active_places.update(place.id for place in root.places.values())

    def found(self, file: File) -> None:
        self._files.add(file)
        session, segment = file.folder.root.source.segment_of(file.path)
        if segment:
            self._segments.setdefault(session, set()).add(file)
        if stored := self._stored.pop(file.path, None):
            file.signature = stored.signature
            file.folder.root.put(file, stored.origins)

    def changed(self, file: File, appended_bytes: int) -> None:
        self._owe(file, appended_bytes)
        self._owe_later_segments(file)

    def renamed(self, root: Root, earlier: Mapping[str, str]) -> None:
        self._feed.renamed(root, earlier)
        self._changed.notify_all()

    def _owe_later_segments(self, file: File) -> None:
        """A row stands for its session's earlier files too."""
        if self._segments:
            session = file.folder.root.source.segment_of(file.path)[0]
            for later in self._segments.get(session, ()):
                if later is not file and later in self._files:
                    self._owe(later, later.size)

    def _owe(self, file: File, appended_bytes: int) -> None:
        can_go_on = file.path.endswith(".jsonl") and file.size >= SMALLEST_CHECKPOINTED
        cost = appended_bytes if can_go_on else file.size
        ticket = self._waiting.setdefault(file, Ticket(file, BYTES_PER_FILE))
        ticket.cost = min(ticket.cost + cost, BYTES_PER_FILE + file.size)
        ticket.peeked = False

    def removed(self, file: File) -> None:
        if file not in self._files:
            return
        self._files.remove(file)
        self._removed.append(file.id)
        self._owe_later_segments(file)
        file.folder.root.put(file, [])
        self._awaited.pop(file, None)
        if ticket := self._waiting.pop(file, None):
            ticket.done = True

    def unread(self, roots: Sequence[Root]) -> list[Ticket]:
        tickets = (*self._reading.values(), *self._waiting.values())
        return [ticket for ticket in tickets if ticket.file.folder.root in roots]

    def advance(self) -> None:
        """Read what changed if that is little, and otherwise set the workers going."""
        self._delete_removed()
        if len(self._waiting) * BYTES_PER_FILE <= ON_THE_SPOT_BYTES:
            self._read_on_the_spot(list(self._waiting.values()))
        self._start_workers()

    def peek(self, tickets: Collection[Ticket], cancelled: Callable[[], bool]) -> None:
        """Learn whose the unread files are from their first records, with the lock released."""
        rebuilds = self._rebuilds
        unknown = (t for t in tickets if not (t.done or t.peeked))
        # One query at a time: the others then find the work done.
        while self._changed.wait_for(lambda: not (tickets and self._is_peeking)):
            if not (some := list(itertools.islice(unknown, PEEKS_AT_A_TIME))):
                return
            signatures = [ticket.file.signature for ticket in some]
            self._is_peeking = True
            self._changed.release()
            try:
                with batch_of(ticket.file.folder.root.source for ticket in some):
                    origins = [_peek(ticket.file) for ticket in some]
            finally:
                self._changed.acquire()
                self._is_peeking = False
                self._changed.notify_all()
            for ticket, signature, origin in zip(some, signatures, origins, strict=True):
                file = ticket.file
                if origin and not ticket.done and file in self._files:
                    ticket.peeked = signature == file.signature
                    file.folder.root.put(file, [origin, *(place.origin for place in file.places)])
            self._check_still_wanted(rebuilds, cancelled)

    def prefer(self, tickets: list[Ticket]) -> None:
        if len(tickets) < len(self._waiting):  # with everything awaited, nothing can go first
            self._awaited |= {t.file: t for t in tickets if self._waiting.get(t.file) is t}

    def wait_for(self, tickets: list[Ticket], cancelled: Callable[[], bool]) -> None:
        """Return once the store reflects these reads."""
        self._delete_removed()
        self._read_on_the_spot(tickets)
        self.prefer(tickets)
        rebuilds = self._rebuilds
        self._failures.clear()  # each query gets its own tries
        for ticket in tickets:
            while not ticket.done:
                if len(self._failures) >= MOST_WORKER_FAILURES:
                    raise OpenHarnessError(f"cannot read the session files: {self._failures[-1]}")
                self._start_workers()
                self._changed.wait(WAIT_SECONDS)
                self._check_still_wanted(rebuilds, cancelled)
        self._delete_removed()

    def rebuild(self, cause: Exception) -> None:
        self._store.reset(cause)
        self._rebuilds += 1
        self._removed.clear()
        for file in self._files:
            self._owe(file, file.size)

    def close(self) -> None:
        self._closed = True

    def _check_still_wanted(self, rebuilds: int, cancelled: Callable[[], bool]) -> None:
        if self._closed or cancelled():
            raise Cancelled
        if rebuilds != self._rebuilds:
            raise Rebuilt

    def _read_on_the_spot(self, tickets: list[Ticket]) -> None:
        ready = [t for t in tickets if self._is_ready(t) and not t.needs_worker]
        if not ready or sum(ticket.cost for ticket in ready) > ON_THE_SPOT_BYTES:
            return
        budget, canonical = ON_THE_SPOT_BYTES, Canonical()
        for ticket in ready:
            try:
                result = read_file(self._request(ticket.file), canonical, max(budget, 0))
            except OverBudget:
                ticket.needs_worker = True
                continue
            budget -= result.bytes_read
            self._keep(ticket.file, ticket.file.signature or 0, result)
            self._take(ticket).done = True
        self._changed.notify_all()

    def _is_ready(self, ticket: Ticket) -> bool:
        return self._waiting.get(ticket.file) is ticket and ticket.file not in self._reading

    def _take(self, ticket: Ticket) -> Ticket:
        self._awaited.pop(ticket.file, None)
        return self._waiting.pop(ticket.file)

    def _request(self, file: File) -> ReadRequest:
        may_be_long = file.size >= SMALLEST_CHECKPOINTED or isinstance(file.folder, Database)
        saved = self._store.checkpoint(file) if may_be_long else None
        return ReadRequest(file.folder.root.agent.name, file.path, saved)

    def _keep(self, file: File, signature: int, result: ReadResult) -> None:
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
        # What a peek at a later change has shown must stay known until that change is read.
        later = self._waiting.get(file) if file in self._reading else None
        root.put(file, origins + [place.origin for place in file.places if later])
        self.active_places.update(place.id for place in file.places)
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
        cost, most = 0, core_count() if self._waiting else 0
        for ticket in self._waiting.values():
            cost += ticket.cost if self._is_ready(ticket) else 0
            if cost > most * BATCH_BYTES:
                return most
        # One more than are busy: a huge file must not keep a small one waiting.
        busy = min(self._workers, len(self._reading))
        return min(most, max(cost // BATCH_BYTES, bool(cost) + busy))

    def _work(self) -> None:
        try:
            with Worker(NICENESS) as worker:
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
        batch: list[Ticket] = []
        try:
            with self._changed:
                batch = self._take_batch()
                signatures = [ticket.file.signature or 0 for ticket in batch]
                requests = [self._request(ticket.file) for ticket in batch]
            if batch:
                results = worker.run(read_batch, requests, cancelled=lambda: self._closed)
                with self._changed:
                    self._keep_batch(batch, signatures, results)
        except apsw.Error as error:
            with self._changed:
                if not self._closed:
                    self.rebuild(error)
        finally:
            with self._changed:
                self._release(batch)
        return bool(batch)

    def _take_batch(self) -> list[Ticket]:
        batch, cost = [], 0
        queue = self._awaited if any(map(self._is_ready, self._awaited.values())) else self._waiting
        for ticket in () if self._closed else queue.values():
            if self._is_ready(ticket) and (not cost or cost + ticket.cost <= BATCH_BYTES):
                cost += ticket.cost
                batch.append(ticket)
            elif cost:
                break
        for ticket in batch:
            self._reading[ticket.file] = self._take(ticket)
        return batch

    def _keep_batch(
        self, batch: list[Ticket], signatures: list[int], results: list[ReadResult]
    ) -> None:
        self._failures.clear()
        self._delete_removed()
        for ticket, signature, result in zip(batch, signatures, results, strict=True):
            if ticket.file in self._files:
                self._keep(ticket.file, signature, result)
        for ticket in batch:
            ticket.done = True

    def _release(self, batch: list[Ticket]) -> None:
        """End a batch. What a failure left unread is owed again."""
        for ticket in batch:
            del self._reading[ticket.file]
            if ticket.file not in self._files:
                ticket.done = True
            elif not ticket.done and self._waiting.setdefault(ticket.file, ticket) is not ticket:
                self._rebuilds += 1  # whoever waits for this ticket must ask for the newer one
        self._changed.notify_all()


def _peek(file: File) -> Origin | None:
    with contextlib.suppress(Exception):  # the full read reports whatever is wrong
        return scan.peek(file.folder.root.source, file.path)
    return None
