"""One subscriber's view of the changes."""

import itertools

from openharness_agents.contract.reading.state import UNDER_WAY, State
from openharness_client.results import Change
from openharness_daemon.catalog.index.feed import Backlog
from openharness_daemon.catalog.index.index import Index
from openharness_daemon.catalog.index.schema import Row
from openharness_daemon.catalog.query.selection import Selection, selection_of
from openharness_daemon.subprocesses import never

CHANGES_AT_A_TIME = 100
# A subscriber that left, or a project that gained or lost a directory, is noticed this soon.
WAIT_SECONDS = 2.0
# While an agent works, its exit or its wait for the user is noticed this soon.
WATCH_SECONDS = 0.5


class Subscription:
    """Create it under the index's lock, right after `select`, so that no change is missed."""

    def __init__(self, index: Index, selection: Selection) -> None:
        self._index = index
        self._selection = selection
        """The view from before the changes in the backlog."""
        self._checked = selection
        """The view at the last look."""
        self._backlog = Backlog(selection.presenter.roots)
        self._under_way = selection.presenter.running.under_way()
        """The state of each session under way, as it was last sent, by identity."""
        index.feed.backlogs.append(self._backlog)
        index.has_work.set()

    def close(self) -> None:
        with self._index.changed:
            self._index.feed.backlogs.remove(self._backlog)

    def next_changes(self) -> list[Change]:
        """Wait briefly for changes, and return them. The list may be empty."""
        return self._index.locked(self._next_changes)

    def _next_changes(self) -> list[Change]:
        backlog, seconds = self._backlog, WATCH_SECONDS if self._under_way else WAIT_SECONDS
        self._index.changed.wait_for(lambda: backlog.before or backlog.missed, seconds)
        now = self._look()
        missed = backlog.missed or now.presenter.differs_from(self._checked.presenter)
        changes: list[Change] = [{"change": "missed", "session": None}] if missed else []
        self._checked = now
        backlog.missed = False
        for identity in list(itertools.islice(backlog.before, CHANGES_AT_A_TIME)):
            change = self._change(identity, now)
            if change and _enters(change, now.query.state):
                changes.append(change)
        if not backlog.before:
            self._selection = now
        return changes

    def _look(self) -> Selection:
        """Return the current view, and add to the backlog each session whose agent came or went."""
        index, backlog = self._index, self._backlog
        now = selection_of(index, self._selection.query, backlog.roots)
        running = now.presenter.running
        under_way = running.under_way()
        for identity in under_way.keys() | self._under_way.keys():
            if under_way.get(identity) != self._under_way.get(identity):
                backlog.before.setdefault(identity, self._row(identity))
        rows = map(self._row, list(itertools.islice(backlog.before, CHANGES_AT_A_TIME)))
        if any(row and row.state in UNDER_WAY and not running.holds(row) for row in rows):
            index.settle_all(backlog.roots, never)  # The agent may have finished before it exited.
            now = selection_of(index, now.query, backlog.roots)
            now.presenter.running = running
        return now

    def _change(self, identity: int, now: Selection) -> Change | None:
        row, earlier_row = self._row(identity), self._backlog.before.pop(identity)
        was = earlier_row.state if earlier_row else None
        # An open turn whose agent was not running was reported as interrupted.
        was = self._under_way.pop(identity, "interrupted" if was in UNDER_WAY else was)
        state = now.presenter.state_of(row) if row else None
        if state in UNDER_WAY:
            self._under_way[identity] = state
        # A launch directory is forgotten with its last session, so a removed session may be known
        # only to the earlier view.
        before, after = _if_wanted(earlier_row, self._selection, now), _if_wanted(row, now)
        if before and not after:
            return {"change": "removed", "session": before[1].presenter.session(before[0])}
        if not after or (before and row == earlier_row and state == was):
            return None
        session = now.presenter.session(after[0])
        change: Change = {"change": "updated" if before else "added", "session": session}
        if state != was:
            change["previousState"] = was
        return change

    def _row(self, identity: int) -> Row | None:
        return self._index.store.with_identity(self._backlog.roots, identity)


def _enters(change: Change, state: State | None) -> bool:
    """Tell whether the session comes into this state. Without a state, every change counts."""
    if not state:
        return True
    session = change["session"]
    return "previousState" in change and session is not None and session["state"] == state


def _if_wanted(row: Row | None, *views: Selection) -> tuple[Row, Selection] | None:
    for view in views:
        if row and view.admits(row) and (not view.project or view.presenter.match_of(row)):
            return row, view
    return None
