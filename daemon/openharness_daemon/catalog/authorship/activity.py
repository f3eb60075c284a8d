"""What the index knows of the edits and commits that sessions made in one repository."""

import heapq
import math
import os
from collections.abc import Collection, Iterator
from typing import NamedTuple

from openharness_agents.contract.reading.fields import checksum
from openharness_agents.contract.reading.summary import MadeCommit
from openharness_daemon.catalog.index.schema import Row
from openharness_daemon.catalog.query.selection import Selection
from openharness_daemon.git.history import Commit

# For more files than this, it is quicker to go through all edits in the repository.
MOST_FILES_LOOKED_UP = 20
# The transcript of each of these sessions is read, to find lines that were moved between files.
MOST_SESSIONS_BEFORE = 10
LONGEST_SECONDS_BEFORE = 30 * 86400


class Edit(NamedTuple):
    row: Row
    at: int


class Activity(NamedTuple):
    edits: dict[str, list[Edit]]
    """The edits of each file, by its path from the top of the repository."""
    commits: list[tuple[Row, MadeCommit]]


def gather(selection: Selection, files: Collection[str], commits: Collection[Commit]) -> Activity:
    """Collect the edits of these files, and the recorded commits that may be among these.

    Call it under the catalog's lock. The selection's project must be the top of the repository.
    """
    edits: dict[str, list[Edit]] = {}
    for path, edit in _edits(selection, files):
        edits.setdefault(path, []).append(edit)
    presenter = selection.presenter
    subjects = {checksum(commit.subject) for commit in commits}
    made = selection.store.commits(presenter.roots, presenter.matches, subjects) if commits else []
    # A session of another project counts only if it has the very id, since subjects repeat.
    starts = {commit.id[:7] for commit in commits}
    return Activity(edits, [(r, c) for r, c in made if presenter.match_of(r) or c.id[:7] in starts])


def edits_before(selection: Selection, moments: Collection[float]) -> dict[str, list[Edit]]:
    """Return the edits, by absolute path, of the project's last sessions before each moment.

    Call it under the catalog's lock.
    """
    project, store = selection.project, selection.store
    assert project
    areas = set(project.areas).union(*map(project.spellings, project.areas))
    found = store.edits_under(selection.presenter.roots, areas)
    rows = [row for row, paths in found if selection.presenter.match_of(row) or paths[0][0] == "/"]
    chosen: set[Row] = set()
    for moment in moments:
        since = moment - LONGEST_SECONDS_BEFORE if moment < math.inf else -math.inf
        near = (row for row in rows if since <= row.updated and (row.started or 0) <= moment)
        chosen.update(heapq.nlargest(MOST_SESSIONS_BEFORE, near, key=lambda row: row.updated))
    edits: dict[str, list[Edit]] = {}
    for row in chosen:
        for stored, times in store.edit_times(row):
            path = os.path.join(selection.presenter.cwd_of(row) or project.path, stored)
            edits.setdefault(path, []).extend(Edit(row, at) for at in times)
    return edits


def _edits(selection: Selection, files: Collection[str]) -> Iterator[tuple[str, Edit]]:
    project = selection.project
    assert project
    wanted = {project.canonical(os.path.join(project.path, path)): path for path in files}
    targets = wanted if len(wanted) <= MOST_FILES_LOOKED_UP else [project.path]
    same = {other for target in targets for other in project.same_file(target)}
    names = {os.path.basename(path) for path in wanted}
    store, roots = selection.store, selection.presenter.roots
    for row, _ in list(store.edits_under(roots, same.union(*map(project.spellings, same)))):
        cwd = selection.presenter.cwd_of(row)
        for stored, times in store.edit_times(row):
            if os.path.basename(stored) in names and (cwd or stored.startswith("/")):
                edited = project.canonical(os.path.join(cwd or "/", stored))
                if path := wanted.get(project.counterpart(edited) or edited):
                    yield from ((path, Edit(row, at)) for at in times)
