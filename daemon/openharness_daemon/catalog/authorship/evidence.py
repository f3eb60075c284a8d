"""Ties commits to the sessions that made them, or that edited their files before."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from openharness_agents.contract.fields import checksum
from openharness_agents.contract.summary import MadeCommit
from openharness_client.results import Evidence
from openharness_daemon.catalog.authorship.traces import Edit, Traces
from openharness_daemon.catalog.index.schema import Row
from openharness_daemon.git.history import Commit, Log

# Git dates a commit before its hooks run, and an agent may record a call before it is approved.
SLACK_SECONDS = 600


class Clue(NamedTuple):
    row: Row
    evidence: Evidence
    at: int


def latest_of_each(edits: Iterable[Edit]) -> list[Clue]:
    """One clue for each session, the latest first."""
    latest = {edit.row: edit.at for edit in sorted(edits, key=lambda edit: edit.at)}
    return sorted((Clue(row, "edited", at) for row, at in latest.items()), key=lambda c: -c.at)


class Inquiry:
    """`tip` is the newest commit of the history that is asked about."""

    def __init__(self, log: Log, traces: Traces, commits: Collection[Commit], tip: str) -> None:
        self._log, self.traces, self._commits, self._tip = log, traces, commits, tip
        self._cut_off = log.cut_off()

    def committers(self, commit: Commit) -> list[Clue]:
        return self._committers.get(commit.id, [])

    def edits(self, commit: Commit | None, path: str) -> list[Edit]:
        """Those since the file was last committed, up to this commit or else until now."""
        if not (edits := self.traces.edits.get(path)) or (commit and commit.id in self._cut_off):
            return []
        until = self.moment(commit)
        history = self._histories[path]
        ids = [one.id for one in history]
        if not commit:
            earlier = history
        elif commit.id in ids:  # one on another branch may be listed after it, and yet be newer
            earlier = [one for one in history[ids.index(commit.id) + 1 :] if one.authored <= until]
        else:
            return []
        since = self.moment(earlier[0]) if earlier else -math.inf
        return [edit for edit in edits if since < edit.at <= until]

    def committers_of_file(self, commit: Commit, path: str) -> list[Clue]:
        """Each has the time of its last edit of the file, which tells more than its commit."""
        clues = self.committers(commit)
        edits = self.edits(commit, path) if clues else []

        def last_edit(row: Row, otherwise: int) -> int:
            own = (e.at for e in edits if row.session_id in (e.row.session_id, e.row.parent_id))
            return max(own, default=otherwise)

        return [clue._replace(at=last_edit(clue.row, clue.at)) for clue in clues]

    def moment(self, commit: Commit | None) -> float:
        """When it got its content. A rebase keeps the author's time, and so does an amend."""
        if not commit:
            return math.inf
        is_amended = commit.committed > commit.authored and commit.id in self._amended
        return commit.committed if is_amended else commit.authored

    @cached_property
    def _amended(self) -> set[str]:
        return self._log.amended()

    @cached_property
    def _histories(self) -> dict[str, list[Commit]]:
        """The commits of each edited file, newest first, back to the first edit of any."""
        edits = self.traces.edits
        first = min(edit.at for of_file in edits.values() for edit in of_file)
        changes = list(self._log.changes(self._tip, edits.keys(), first))
        commits = {commit.id: commit for commit in self._commits}
        lacking = {commit for commit, _ in changes} - commits.keys()
        commits |= {commit.id: commit for commit in self._log.commits(lacking)}
        histories = defaultdict(list)
        for commit, path in changes:
            histories[path].append(commits[commit])
        return histories

    @cached_property
    def _committers(self) -> dict[str, list[Clue]]:
        found: dict[str, list[Clue]] = defaultdict(list)
        by_start = _by_start(self._commits)
        others = []
        for row, made in self.traces.commits:
            if same := [one for one in by_start[made.id[:7]] if one.id.startswith(made.id)]:
                found[same[0].id].append(Clue(row, "committed", made.at))
            else:
                others.append((row, made))
        unsure = [c for c in self._commits if c.id not in found or c.committed != c.authored]
        pairs = list(_possible_rewrites(unsure, others))
        originals = _by_start(self._log.commits({made.id for _, _, made in pairs}))
        for commit, row, made in pairs:
            known = [one for one in originals[made.id[:7]] if one.id.startswith(made.id)]
            if _became(known[0], commit) if known else _resembles(made, commit):
                found[commit.id].append(Clue(row, "committed", made.at))
        return found


def _by_start(commits: Iterable[Commit]) -> dict[str, list[Commit]]:
    found = defaultdict(list)
    for commit in commits:
        found[commit.id[:7]].append(commit)
    return found


def _possible_rewrites(
    commits: Iterable[Commit], recorded: list[tuple[Row, MadeCommit]]
) -> Iterator[tuple[Commit, Row, MadeCommit]]:
    """Pair each commit with the recorded ones that have its subject, or about its time."""
    by_subject, by_period = defaultdict(list), defaultdict(list)
    for record in recorded:
        by_subject[record[1].subject_checksum].append(record)
        by_period[record[1].at // SLACK_SECONDS].append(record)
    for commit in commits:
        period = commit.authored // SLACK_SECONDS
        near = [record for step in (-1, 0, 1) for record in by_period[period + step]]
        yield from ((commit, *record) for record in by_subject[checksum(commit.subject)] + near)


def _became(old: Commit, new: Commit) -> bool:
    """An author can make several commits in a second, so one thing more must have stayed."""
    if (old.email, old.authored) != (new.email, new.authored):
        return False
    if old.id in new.parents or new.id in old.parents:
        return False
    return old.subject == new.subject or old.parents == new.parents or old.tree == new.tree


def _resembles(made: MadeCommit, commit: Commit) -> bool:
    """For a commit that git has since dropped, or that was rebased in another clone."""
    is_near = abs(made.at - commit.authored) <= SLACK_SECONDS
    is_rewritten = commit.committed != commit.authored
    return is_rewritten and is_near and made.subject_checksum == checksum(commit.subject)
