"""The changes that each subscriber has not yet been sent."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from openharness_daemon.catalog.changes.nodes import Root
from openharness_daemon.catalog.index.schema import Row
from openharness_daemon.catalog.index.store import Store, identity_of

# A subscriber that falls this many sessions behind is told that it missed changes.
LONGEST_BACKLOG = 1000


class Backlog:
    """One subscriber's sessions that may have changed.

    `before` has each session's earlier row, by identity. Several changes to a session count once.
    """

    def __init__(self, roots: Sequence[Root]) -> None:
        self.roots = roots
        self.before: dict[int, Row | None] = {}
        self.missed = False

    def overflow(self) -> None:
        self.before.clear()
        self.missed = True


class Feed:
    """Fills the subscribers' backlogs. Use it under the catalog's lock."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.backlogs: list[Backlog] = []

    def before_change(self, identities: Callable[[], Iterable[int]]) -> None:
        """Save the rows of sessions that are about to change.

        `identities` is a function because it runs a query, which only a subscriber needs.
        """
        keeping_up = [backlog for backlog in self.backlogs if not backlog.missed]
        for identity in identities() if keeping_up else ():
            for backlog in keeping_up:
                if backlog.missed or identity in backlog.before:
                    continue
                backlog.before[identity] = self._store.with_identity(backlog.roots, identity)
                if len(backlog.before) > LONGEST_BACKLOG:
                    backlog.overflow()

    def renamed(self, root: Root, earlier: Mapping[str, str]) -> None:
        """Record a change of titles in a side file, which the rows themselves do not show."""
        titles = {identity_of(root, session, None): title for session, title in earlier.items()}
        self.before_change(titles.keys)
        for backlog in self.backlogs:
            for identity in titles.keys() & backlog.before.keys():
                if row := backlog.before[identity]:
                    backlog.before[identity] = row._replace(title=titles[identity])
