"""Background work between queries: reading ahead, polling, and giving memory back."""

import contextlib
import ctypes
import gc
import logging
import sys
import threading
import time

from openharness_daemon.catalog.changes import inotify
from openharness_daemon.catalog.changes.nodes import Hint, Root
from openharness_daemon.catalog.index.index import Index
from openharness_daemon.errors import Cancelled

# An agent writes several records in a row, and this pause lets them be read together.
SETTLE_SECONDS = 0.1
IDLE_SECONDS = 10.0
ACTIVE_SECONDS = 1.0
SWEEP_SECONDS = 300.0
# Sweeps, and polling for a subscriber, may take these shares of a core.
SWEEP_SHARE = 1 / 3000
POLL_SHARE = 1 / 20
MOST_HINTS = 10_000

log = logging.getLogger(__name__)


class Maintenance:
    def __init__(self, index: Index) -> None:
        self._index = index
        self._watcher = None
        if not inotify.is_available():
            from openharness_daemon.catalog.changes.watcher import Watcher

            self._watcher = Watcher(self._on_hint)
        self._watched_layout: int | None = None
        self._hints: set[Hint] = set()
        self._hints_lock = threading.Lock()
        self._next_sweep = time.monotonic() + SWEEP_SECONDS
        self._next_poll = 0.0
        self._tried_first_commit: set[str] = set()
        self._needs_rest = True
        self._is_quiet = False

    def start(self) -> None:
        threading.Thread(target=self._run, daemon=True).start()
        threading.Thread(target=self._wake_on_events, daemon=True).start()

    def close(self) -> None:
        if self._watcher:
            self._watcher.close()

    def watch_problem(self, root: Root) -> str | None:
        """Return why the root is not watched, if it is not. Call it under the index's lock."""
        self._watch()
        if self._watcher:
            return self._watcher.problems.get(root)
        return self._index.tree.inotify.problem if root.polled_folders else None

    def _wake_on_events(self) -> None:
        while self._index.tree.inotify.wait() and not self._index.closed:
            self._index.has_work.set()
            time.sleep(SETTLE_SECONDS)

    def _on_hint(self, hint: Hint) -> None:
        with self._hints_lock:
            self._hints.add(hint if len(self._hints) < MOST_HINTS else (hint[0], ()))
        self._index.has_work.set()

    def _run(self) -> None:
        index = self._index
        while not index.closed:
            index.has_work.clear()
            try:
                index.locked(self._round)
                self._learn_first_commits()
            except Cancelled:
                return
            except Exception:
                log.exception("maintenance failed")
            is_active = self._needs_rest or index.feed.backlogs
            self._is_quiet = not index.has_work.wait(ACTIVE_SECONDS if is_active else IDLE_SECONDS)
            if not self._is_quiet:
                self._needs_rest = True
                time.sleep(SETTLE_SECONDS)

    def _round(self) -> None:
        index = self._index
        is_first = not index.open_roots
        index.roots()
        roots = list(index.open_roots.values())
        self._apply_hints()
        index.tree.take_events(roots)
        self._poll_and_sweep(roots)
        index.indexer.advance()
        if is_first:
            index.store.forget_missing_roots()
        self._watch()
        if index.indexer.pending:
            index.store.commit_now_and_then()
        else:
            index.store.commit()
            index.directory_map(roots)  # This records the repositories of new sessions.
            self._rest(roots)

    def _apply_hints(self) -> None:
        with self._hints_lock:
            hints, self._hints = self._hints, set()
        for folder, parts in hints:
            self._index.tree.check_below(folder, parts)
        for root in {folder.root for folder, parts in hints if not parts}:
            self._index.tree.sweep(root)

    def _poll_and_sweep(self, roots: list[Root]) -> None:
        began = time.monotonic()
        if began >= self._next_sweep:
            if not self._index.tree.inotify.spare_file_watches:
                self._index.tree.unwatch_files()  # The projects in use then get the watches.
            for root in roots:
                self._index.tree.sweep(root)
            self._watched_layout = None  # A watch that failed may succeed now.
            self._tried_first_commit.clear()
            cost = time.monotonic() - began
            self._next_sweep = began + max(SWEEP_SECONDS, cost / SWEEP_SHARE)
        elif self._index.feed.backlogs and began >= self._next_poll:
            # macOS reports no append to a file that its writer keeps open.
            self._index.tree.catch_up(roots)
            self._index.tree.check_polled_files(roots)
            self._next_poll = began + (time.monotonic() - began) / POLL_SHARE

    def _watch(self) -> None:
        if self._watcher and self._watched_layout != self._index.tree.layout_version:
            self._watched_layout = self._index.tree.layout_version
            self._watcher.watch(self._index.open_roots.values())

    def _learn_first_commits(self) -> None:
        history = self._index.history
        for repository in set(history.without_first_commit()) - self._tried_first_commit:
            self._tried_first_commit.add(repository)
            history.learn_first_commit(repository)

    def _rest(self, roots: list[Root]) -> None:
        """Once nothing has happened for a round, prepare for the next query and release memory."""
        if self._needs_rest and self._is_quiet:
            self._needs_rest = False
            for root in roots:
                self._index.tree.watch_all_files(root)
                root.compact()
            self._index.store.rest()
            _release_memory()


def _release_memory() -> None:
    """Python and glibc both keep freed memory for later unless they are told otherwise."""
    # This cache keeps a few names from each query, and each name can pin a megabyte of heap.
    if sys.version_info >= (3, 13):
        sys._clear_internal_caches()
    else:
        sys._clear_type_cache()
    gc.collect()
    if sys.platform == "linux":
        with contextlib.suppress(AttributeError):
            ctypes.CDLL(None).malloc_trim(0)
