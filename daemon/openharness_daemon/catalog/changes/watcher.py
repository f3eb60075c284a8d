"""Hints from watchdog, for a system without inotify.

Hints may arrive late or never, so no answer depends on them. They let the daemon read files ahead
of a query, and tell subscribers at once.
"""

import contextlib
import logging
import os
from collections.abc import Callable, Iterable

from watchdog import events
from watchdog.observers import Observer
from watchdog.observers.api import ObservedWatch

from openharness_daemon.catalog.changes.inotify import limit_advice
from openharness_daemon.catalog.changes.nodes import Database, Folder, Hint, Root

# Opens and closes are left out, or the daemon's own reads would come back as events.
EVENTS: list[type[events.FileSystemEvent]] = [
    events.FileCreatedEvent,
    events.FileModifiedEvent,
    events.FileDeletedEvent,
    events.FileMovedEvent,
    events.DirCreatedEvent,
    events.DirDeletedEvent,
    events.DirMovedEvent,
    events.EventsLostEvent,
]
# Each watch has a thread. Symlinked folders past this many are polled.
MOST_WATCHES = 64

log = logging.getLogger(__name__)


class Watcher:
    def __init__(self, on_hint: Callable[[Hint], None]) -> None:
        self._on_hint = on_hint
        self._observer = Observer()
        self._observer.start()
        self._watches: dict[str, tuple[list[Folder], ObservedWatch]] = {}
        self.problems: dict[Root, str] = {}

    def watch(self, roots: Iterable[Root]) -> None:
        """Watch each root's session folders as they are now, and nothing else."""
        wanted: dict[str, list[Folder]] = {}
        for root in roots:
            linked = (parent.folders.get(name) for parent, name in root.polled_entries)
            tops = (one for one in root.top.folders.values() if not isinstance(one, Database))
            for folder in filter(None, (*tops, *linked)):
                # watchdog does not follow a symlink.
                wanted.setdefault(os.path.realpath(folder.path), []).append(folder)
        alive = {emitter.watch for emitter in self._observer.emitters if emitter.is_alive()}
        for path, (folders, watch) in list(self._watches.items()):
            if wanted.get(path) != folders or watch not in alive:
                del self._watches[path]
                with contextlib.suppress(KeyError, OSError):
                    self._observer.unschedule(watch)
        earlier, self.problems = self.problems, {}
        for path, folders in wanted.items():
            if path not in self._watches and (problem := self._schedule(path, folders)):
                self.problems |= {folder.root: problem for folder in folders}
        for root in self.problems.keys() - earlier.keys():
            log.warning("cannot watch %s: %s", root.path, self.problems[root])

    def close(self) -> None:
        self._observer.stop()

    def _schedule(self, path: str, folders: list[Folder]) -> str | None:
        if len(self._watches) >= MOST_WATCHES:
            return f"more than {MOST_WATCHES} folders need a watch; polling instead"
        handler = _Handler(path, folders, self._on_hint)
        try:
            watch = self._observer.schedule(handler, path, recursive=True, event_filter=EVENTS)
        except OSError as error:
            return limit_advice(error)
        self._watches[path] = (folders, watch)
        return None


class _Handler(events.FileSystemEventHandler):
    def __init__(self, path: str, folders: list[Folder], on_hint: Callable[[Hint], None]) -> None:
        self._prefix = path + "/"
        self._folders = folders
        self._on_hint = on_hint

    def dispatch(self, event: events.FileSystemEvent) -> None:
        for path in filter(None, map(os.fsdecode, (event.src_path, event.dest_path))):
            below = path.startswith(self._prefix) and not isinstance(event, events.EventsLostEvent)
            parts = tuple(path.removeprefix(self._prefix).split("/")) if below else ()
            for folder in self._folders:
                if not parts or folder.root.source.kind_of((*folder.parts, *parts)):
                    self._on_hint((folder, parts))
