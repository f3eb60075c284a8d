"""One subscriber's view of the changes."""

import itertools

from openharness_client.results import Change
from openharness_daemon.catalog.changes.feed import Backlog
from openharness_daemon.catalog.index.index import Index
from openharness_daemon.catalog.index.store import Row
from openharness_daemon.catalog.query.selection import Selection, selection_of

CHANGES_AT_A_TIME = 100
# How soon a subscriber that left, or a project that changed shape, is noticed.
WAIT_SECONDS = 2.0


class Subscription:
    """Make it under the index's lock, right after the barrier."""

    def __init__(self, index: Index, selection: Selection) -> None:
        self._index = index
        self._selection = self._checked = selection
        self._backlog = Backlog(selection.presenter.roots)
        index.feed.backlogs.append(self._backlog)
        index.has_work.set()

    def close(self) -> None:
        with self._index.changed:
            self._index.feed.backlogs.remove(self._backlog)

    def next_changes(self) -> list[Change]:
        """Waits a little for some; may return none."""
        return self._index.history.commits.patiently(lambda: self._index.locked(self._next_changes))

    def _next_changes(self) -> list[Change]:
        backlog = self._backlog
        self._index.changed.wait_for(lambda: backlog.before or backlog.missed, WAIT_SECONDS)
        # A session that is gone may have taken its place along, so the earlier view describes it.
        earlier = self._selection
        now = selection_of(self._index, earlier.query, backlog.roots)
        missed = backlog.missed or now.presenter.differs_from(self._checked.presenter)
        changes: list[Change] = [{"change": "missed", "session": None}] if missed else []
        self._checked = now
        backlog.missed = False
        for identity in list(itertools.islice(backlog.before, CHANGES_AT_A_TIME)):
            before = _if_wanted(backlog.before.pop(identity), earlier, now)
            after = _if_wanted(self._index.store.with_identity(backlog.roots, identity), now)
            if after and (not before or before[0] != after[0]):
                session = now.presenter.session(after[0])
                changes.append({"change": "updated" if before else "added", "session": session})
            elif before and not after:
                changes.append(
                    {"change": "removed", "session": before[1].presenter.session(before[0])}
                )
        if not backlog.before:
            self._selection = now
        return changes


def _if_wanted(row: Row | None, *views: Selection) -> tuple[Row, Selection] | None:
    for view in views:
        if row and view.admits(row) and (not view.project or view.presenter.match_of(row)):
            return row, view
    return None
