"""What each subscriber has yet to be told."""

from collections.abc import Callable, Iterable, Sequence

from openharness_daemon.catalog.changes.nodes import Root
from openharness_daemon.catalog.index.store import Row, Store

# A subscriber that falls this many sessions behind is told that it missed changes.
MOST_UNTOLD = 1000


class Backlog:
    """Sessions that may have changed, each as it was. Several changes to one count once."""

    def __init__(self, roots: Sequence[Root]) -> None:
        self.roots = roots
        self.before: dict[int, Row | None] = {}
        self.missed = False

    def overflow(self) -> None:
        self.before.clear()
        self.missed = True


class Feed:
    """Use it under the catalog's lock."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.backlogs: list[Backlog] = []

    def before_change(self, identities: Callable[[], Iterable[int]]) -> None:
        keeping_up = [backlog for backlog in self.backlogs if not backlog.missed]
        for identity in identities() if keeping_up else ():
            for backlog in keeping_up:
                if backlog.missed or identity in backlog.before:
                    continue
                backlog.before[identity] = self._store.with_identity(backlog.roots, identity)
                if len(backlog.before) > MOST_UNTOLD:
                    backlog.overflow()
