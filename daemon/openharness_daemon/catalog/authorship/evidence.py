"""Ties commits to the sessions that made them, or that edited their files before."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from openharness_agents.contract.reading.fields import checksum
from openharness_agents.contract.reading.summary import MadeCommit
from openharness_client.results import Evidence
from openharness_daemon.catalog.authorship.activity import Activity, Edit
from openharness_daemon.catalog.index.schema import Row
from openharness_daemon.git.history import Commit, Log

# Git dates a commit before its hooks run, and an agent may record a call before it is approved.
SLACK_SECONDS = 600


class Attribution(NamedTuple):
    """Says that a session is behind a commit or a line, on what evidence, and when it acted."""

    row: Row
    evidence: Evidence
    at: int


def latest_of_each(edits: Iterable[Edit]) -> list[Attribution]:
    """Return one attribution for each session, from its last edit. The latest comes first."""
    latest = {edit.row: edit.at for edit in sorted(edits, key=lambda edit: edit.at)}
    return sorted(
        (Attribution(row, "edited", at) for row, at in latest.items()), key=lambda c: -c.at
    )


class CommitEvidence:
    """What sessions did toward some commits. `tip` is the newest commit of their history."""

    def __init__(self, log: Log, activity: Activity, commits: Collection[Commit], tip: str) -> None:
        self._log, self.activity, self._commits, self._tip = log, activity, commits, tip
        self._cut_off = log.cut_off()

    def committers(self, commit: Commit) -> list[Attribution]:
        return self._committers.get(commit.id, [])

    def edits(self, commit: Commit | None, path: str) -> list[Edit]:
        """Return the file's edits between its previous commit and this one, or else until now."""
        if not (edits := self.activity.edits.get(path)) or (commit and commit.id in self._cut_off):
            return []
        until = self.moment(commit)
        history = self._histories[path]
        ids = [one.id for one in history]
        if not commit:
            earlier = history
        elif commit.id in ids:
            # A commit of another branch may be listed after this one, and yet be newer.
            earlier = [one for one in history[ids.index(commit.id) + 1 :] if one.authored <= until]
        else:
            return []
        since = self.moment(earlier[0]) if earlier else -math.inf
        return [edit for edit in edits if since < edit.at <= until]

    def committers_of_file(self, commit: Commit, path: str) -> list[Attribution]:
        """Return the committers, each with the time of its last edit of the file if it has one."""
        attributions = self.committers(commit)
        edits = self.edits(commit, path) if attributions else []

        def last_edit(row: Row, otherwise: int) -> int:
            own = (e.at for e in edits if row.session_id in (e.row.session_id, e.row.parent_id))
            return max(own, default=otherwise)

        return [
            attribution._replace(at=last_edit(attribution.row, attribution.at))
            for attribution in attributions
        ]

    def moment(self, commit: Commit | None) -> float:
        """Return when the commit got its content.

        That is the author's time, which a rebase keeps. An amend keeps it too but changes the
        content, so an amended commit has the committer's time.
        """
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
        edits = self.activity.edits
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
    def _committers(self) -> dict[str, list[Attribution]]:
        found: dict[str, list[Attribution]] = defaultdict(list)
        by_short_id = _by_short_id(self._commits)
        others = []
        for row, made in self.activity.commits:
            if same := [one for one in by_short_id[made.id[:7]] if one.id.startswith(made.id)]:
                found[same[0].id].append(Attribution(row, "committed", made.at))
            else:
                others.append((row, made))
        unsure = [c for c in self._commits if c.id not in found or c.committed != c.authored]
        pairs = list(_possible_rewrites(unsure, others))
        originals = _by_short_id(self._log.commits({made.id for _, _, made in pairs}))
        for commit, row, made in pairs:
            known = [one for one in originals[made.id[:7]] if one.id.startswith(made.id)]
            if _is_rewrite(known[0], commit) if known else _resembles(made, commit):
                found[commit.id].append(Attribution(row, "committed", made.at))
        return found


def _by_short_id(commits: Iterable[Commit]) -> dict[str, list[Commit]]:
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


def _is_rewrite(old: Commit, new: Commit) -> bool:
    """Tell whether `new` is `old` after a rebase, an amend or a cherry-pick.

    These keep the author and the author's time. An author can make several commits in a second, so
    the subject, the parents or the tree must also be the same.
    """
    if (old.email, old.authored) != (new.email, new.authored):
        return False
    if old.id in new.parents or new.id in old.parents:
        return False
    return old.subject == new.subject or old.parents == new.parents or old.tree == new.tree


def _resembles(made: MadeCommit, commit: Commit) -> bool:
    """Tell whether the commit is a rewrite of one that git no longer has, by subject and time."""
    is_near = abs(made.at - commit.authored) <= SLACK_SECONDS
    is_rewritten = commit.committed != commit.authored
    return is_rewritten and is_near and made.subject_checksum == checksum(commit.subject)
