"""Attributes each line of a file to the edits that may have written it."""

import bisect
import collections
import functools
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from openharness_daemon.catalog.authorship import activity
from openharness_daemon.catalog.authorship.activity import Edit
from openharness_daemon.catalog.authorship.evidence import (
    Attribution,
    CommitEvidence,
)
from openharness_daemon.catalog.authorship.lines import (
    WORD,
    Lines,
    RecentEdits,
    Written,
    distant_writers,
    lines_of,
)
from openharness_daemon.catalog.authorship.writes import key, writes_of
from openharness_daemon.catalog.catalog import Catalog
from openharness_daemon.catalog.index.schema import Row
from openharness_daemon.catalog.query.selection import Selection
from openharness_daemon.errors import Cancelled, OpenHarnessError
from openharness_daemon.git.history import Commit, Hunk


class Writers:
    def __init__(
        self,
        catalog: Catalog,
        selection: Selection,
        evidence: CommitEvidence,
        cancelled: Callable[[], bool],
    ) -> None:
        self._catalog, self._selection, self._evidence = catalog, selection, evidence
        self._cancelled = cancelled

    def of_lines(
        self, file: Lines, hunks: Sequence[Hunk], commits: Mapping[str, Commit]
    ) -> dict[int, list[Attribution]]:
        """Return the attributions of each line, by its index.

        The edits since the file's last commit are tried first. For the lines that they do not
        explain, the file's earlier edits are tried, and then the edits of other files.
        """
        groups: dict[tuple[Commit | None, str], list[int]] = collections.defaultdict(list)
        for hunk in hunks:
            groups[commits.get(hunk.commit or ""), hunk.path] += indexes_of(hunk)
        own = list(self._written(self._evidence.activity.edits))
        by_edit: dict[tuple[Row, int], list[Written]] = collections.defaultdict(list)
        for written in own:
            by_edit[written.attribution.row, written.attribution.at].append(written)

        found: dict[int, list[Attribution]] = {}
        unexplained: dict[int, float] = {}  # Each line has the time of its commit.
        for (commit, path), indexes in groups.items():
            edits = sorted(self._evidence.edits(commit, path), key=lambda edit: edit.at)
            recent = RecentEdits(file, (w for edit in edits for w in by_edit[edit.row, edit.at]))
            for index in indexes:
                attribution = recent.writer_of(index)
                found[index] = [attribution] if attribution else []
                if not found[index] and WORD.search(file.texts[index]):
                    unexplained[index] = self._evidence.moment(commit)

        if unexplained:
            found |= distant_writers(file, unexplained, own, lambda path: ())
        if unexplained := {index: at for index, at in unexplained.items() if not found[index]}:
            others = self._written_before(set(unexplained.values()))
            found |= distant_writers(file, unexplained, others, functools.cache(_keys_in))
        for hunk in hunks:
            _join_wordless_lines(indexes_of(hunk), file.texts, found)
        return found

    def _written(self, edits: Mapping[str, Iterable[Edit]]) -> Iterator[Written]:
        """Pair each tool call that names one of the files with its session's next edit of it."""
        times: dict[Row, dict[str, list[tuple[int, str]]]] = {}
        for path, of_file in edits.items():
            for row, at in of_file:
                times.setdefault(row, {}).setdefault(os.path.basename(path), []).append((at, path))
        for row, by_name in times.items():
            if self._cancelled():
                raise Cancelled
            for done in by_name.values():
                done.sort()
            agent, version = self._selection.presenter.agent_of(row), (row.size, row.updated)
            for write in writes_of(agent, row.path, version, frozenset(by_name)):
                done = by_name[write.name]
                if (following := bisect.bisect_left(done, (int(write.at), ""))) < len(done):
                    at, path = done[following]
                    yield Written(Attribution(row, "edited", at), write, path)

    def _written_before(self, moments: Collection[float]) -> Iterator[Written]:
        """Return what the last sessions before each of these moments wrote, into any file."""
        edits = self._catalog.locked(lambda: activity.edits_before(self._selection, moments))
        return self._written(edits)


def indexes_of(hunk: Hunk) -> range:
    return range(hunk.line - 1, hunk.line - 1 + hunk.length)


def _keys_in(path: str) -> set[str]:
    try:
        return set(map(key, lines_of(Path(path)))) if os.path.isfile(path) else set()
    except OpenHarnessError:
        return set()


def _join_wordless_lines(
    hunk: range, texts: Sequence[str], found: dict[int, list[Attribution]]
) -> None:
    """A blank line or a lone bracket goes with the line before it, or else with the next."""
    worded = {index for index in hunk if WORD.search(texts[index])}
    neighbour = min(worded, default=None)
    for index in hunk:
        if index in worded:
            neighbour = index
        elif neighbour is not None:
            found[index] = found[neighbour]
