"""Answers `sessions --commit` and `blame`. Git never runs while the catalog's lock is held."""

import functools
import itertools
import os
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from openharness_client.results import Author, Blame, BlamedLines, Session
from openharness_client.times import timestamp
from openharness_daemon.catalog.authorship import activity
from openharness_daemon.catalog.authorship.evidence import (
    Attribution,
    CommitEvidence,
    latest_of_each,
)
from openharness_daemon.catalog.authorship.lines import Lines, lines_of
from openharness_daemon.catalog.authorship.writers import Writers, indexes_of
from openharness_daemon.catalog.catalog import Catalog
from openharness_daemon.catalog.index.schema import Row
from openharness_daemon.catalog.query.selection import Query, Selection
from openharness_daemon.errors import InvalidParams, OpenHarnessError
from openharness_daemon.git.history import Commit, Hunk, Log


class Authorship:
    def __init__(
        self, catalog: Catalog, query: Query, folder: str, cancelled: Callable[[], bool]
    ) -> None:
        self._catalog, self._cancelled = catalog, cancelled
        self._log = Log.around(folder, cancelled)
        self._query = replace(query, project=str(self._log.top), scope="repo", everything=True)

    def of_commit(self, revision: str, page: slice, display: bool) -> list[Session]:
        """Return the sessions that made the commit or edited its files, newest first."""
        [commit] = self._log.commits([self._log.resolve(revision)])
        files = self._log.files_of(commit.id)
        selection = self._select()
        evidence = self._commit_evidence(selection, files, [commit], commit.id)
        attributions = evidence.committers(commit)
        if not attributions and commit.id in self._log.cut_off():
            raise OpenHarnessError(
                f"this shallow clone ends at {commit.id[:12]}, so git cannot tell what it changed; "
                "run `git fetch --unshallow`"
            )
        edits = (edit for path in files for edit in evidence.edits(commit, path))
        attributions = attributions + latest_of_each(edits)

        def present() -> list[tuple[Row, Session]]:
            best: dict[Row, Attribution] = {}
            for attribution in attributions:
                for row in selection.with_ancestors({attribution.row}):
                    best.setdefault(row, attribution)
            needs_rows = self._query.file or self._query.running
            chosen = (
                best.keys() & selection.rows() if needs_rows else filter(selection.admits, best)
            )
            rows = sorted(chosen, key=lambda row: row.updated, reverse=True)
            session_of = selection.presenter.session
            return [
                (row, {**session_of(row, display), "evidence": best[row].evidence})
                for row in rows[page]
            ]

        return self._catalog.presented(present)

    def of_file(self, file: str, line: int | None, display: bool) -> Blame:
        path, texts = os.path.relpath(file, self._log.top), lines_of(Path(file))
        if line and line > len(texts):
            raise InvalidParams(f"line: {file} has only {len(texts)} lines")
        with ThreadPoolExecutor(1) as pool:  # Git runs while the catalog checks its files.
            blamed = pool.submit(lambda: self._log.blame(path, line) if texts else [])
            selection, hunks = self._select(), blamed.result()
        if hunks is None:
            hunks = [Hunk(line or 1, 1 if line else len(texts), None, path)]
        commits = {c.id: c for c in self._log.commits({h.commit for h in hunks if h.commit})}
        evidence = self._commit_evidence(
            selection, {h.path for h in hunks}, commits.values(), "HEAD"
        )
        cut_off, runs = self._log.cut_off(), list[tuple[Hunk, list[Attribution]]]()
        # The lines of a shallow clone's oldest commit may be from any earlier one.
        known = [hunk for hunk in hunks if hunk.commit not in cut_off]
        writers = Writers(self._catalog, selection, evidence, self._cancelled)
        found = writers.of_lines(Lines(texts), known, commits)
        committers_of = functools.cache(evidence.committers_of_file)
        for hunk in hunks:
            commit = None if hunk.commit in cut_off else commits.get(hunk.commit or "")
            committers = committers_of(commit, hunk.path) if commit else []
            for attributions, run in itertools.groupby(
                indexes_of(hunk), lambda n: found.get(n, [])
            ):
                first, *others = run
                part = hunk._replace(line=first + 1, length=1 + len(others))
                runs.append((part, attributions + committers))
        main: dict[Row, Row] = {}

        def present() -> list[Session]:
            for row in {
                attribution.row for _, attributions in runs for attribution in attributions
            }:
                main[row] = min(selection.with_ancestors({row}), key=lambda one: one.subagent)
            rows = sorted(set(main.values()), key=lambda row: row.updated, reverse=True)
            return [selection.presenter.session(row, display) for row in rows]

        return {
            "file": file,
            "sessions": self._catalog.locked(present),
            "runs": [
                _run(hunk, commits.get(hunk.commit or ""), attributions, main)
                for hunk, attributions in runs
            ],
            "shallow": not cut_off.isdisjoint(commits),
        }

    def _select(self) -> Selection:
        return self._catalog.ask(self._query, self._cancelled, lambda selection: selection)

    def _commit_evidence(
        self, selection: Selection, files: Collection[str], commits: Collection[Commit], tip: str
    ) -> CommitEvidence:
        found = self._catalog.locked(lambda: activity.gather(selection, files, commits))
        return CommitEvidence(self._log, found, commits, tip)


def _run(
    hunk: Hunk, commit: Commit | None, attributions: list[Attribution], main: dict[Row, Row]
) -> BlamedLines:
    """A session that wrote and committed the lines has `committed`, with the time of its edit."""
    authors: dict[str, Author] = {}
    for row, evidence, at in attributions:
        name = main[row].session_id
        authors.setdefault(name, {"sessionId": name, "evidence": evidence, "at": timestamp(at)})
        if evidence == "committed":
            authors[name]["evidence"] = evidence
    return {
        "line": hunk.line,
        "count": hunk.length,
        "commit": hunk.commit,
        "author": hunk.author if commit else None,
        "authoredAt": timestamp(commit.authored) if commit else None,
        "sessions": list(authors.values()),
    }
