"""The answers of `sessions --commit` and `blame`. Git runs between visits to the catalog."""

import itertools
import os
from collections.abc import Callable, Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from openharness_client.results import Author, Blame, BlamedLines, Session
from openharness_daemon.catalog.authorship import lines, traces
from openharness_daemon.catalog.authorship.evidence import SLACK_SECONDS, Clue, Inquiry
from openharness_daemon.catalog.authorship.traces import Edit
from openharness_daemon.catalog.catalog import Catalog
from openharness_daemon.catalog.index.schema import Row
from openharness_daemon.catalog.query.present import timestamp
from openharness_daemon.catalog.query.selection import Query, Selection
from openharness_daemon.errors import InvalidParams, OpenHarnessError
from openharness_daemon.git.history import Commit, Hunk, Log

LARGEST_FILE = 64 * 1024**2  # far above any that people or agents write line by line


class Authorship:
    def __init__(
        self, catalog: Catalog, query: Query, folder: str, cancelled: Callable[[], bool]
    ) -> None:
        self._catalog, self._cancelled = catalog, cancelled
        self._log = Log.around(folder, cancelled)
        self._query = replace(query, project=str(self._log.top), scope="repo", everything=True)

    def of_commit(self, revision: str, page: slice, display: bool) -> list[Session]:
        """Newest first."""
        [commit] = self._log.commits([self._log.resolve(revision)])
        files = self._log.files_of(commit.id)
        selection = self._select()
        inquiry = self._inquire(selection, files, [commit], commit.id)
        clues = inquiry.committers(commit)
        if not clues and commit.id in self._log.cut_off():
            raise OpenHarnessError(
                f"this shallow clone ends at {commit.id[:12]}, so git cannot tell what it changed; "
                "run `git fetch --unshallow`"
            )
        clues = clues + _edited(edit for path in files for edit in inquiry.edits(commit, path))

        def present() -> list[tuple[Row, Session]]:
            best: dict[Row, Clue] = {}
            for clue in clues:
                for row in selection.with_ancestors({clue.row}):
                    best.setdefault(row, clue)
            narrow = self._query.file or self._query.running
            chosen = best.keys() & selection.rows() if narrow else filter(selection.admits, best)
            rows = sorted(chosen, key=lambda row: row.updated, reverse=True)
            show = selection.presenter.session
            return [(r, {**show(r, display), "evidence": best[r].evidence}) for r in rows[page]]

        return self._catalog.presented(present)

    def of_file(self, file: str, line: int | None, display: bool) -> Blame:
        path, texts = os.path.relpath(file, self._log.top), _lines_of(Path(file))
        if line and line > len(texts):
            raise InvalidParams(f"line: {file} has only {len(texts)} lines")
        with ThreadPoolExecutor(1) as pool:  # git works while the catalog checks its files
            blamed = pool.submit(lambda: self._log.blame(path, line) if texts else [])
            selection, hunks = self._select(), blamed.result()
        if hunks is None:
            hunks = [Hunk(line or 1, 1 if line else len(texts), None, path)]
        commits = {c.id: c for c in self._log.commits({h.commit for h in hunks if h.commit})}
        inquiry = self._inquire(selection, {h.path for h in hunks}, commits.values(), "HEAD")
        cut_off, runs = self._log.cut_off(), list[tuple[Hunk, list[Clue]]]()
        for hunk in hunks:
            commit = commits.get(hunk.commit or "")
            committers = inquiry.committers(commit) if commit else []
            if hunk.commit in cut_off:  # its lines may be from any earlier commit
                runs.append((hunk, []))
            elif commit and not line:
                runs.append((hunk, committers or _edited(inquiry.edits(commit, hunk.path))))
            else:
                split = _split(selection, hunk, inquiry.edits(commit, hunk.path), texts)
                runs += [(part, committers + clues) for part, clues in split]
        main: dict[Row, Row] = {}

        def present() -> list[Session]:
            for row in {clue.row for _, clues in runs for clue in clues}:
                main[row] = min(selection.with_ancestors({row}), key=lambda one: one.subagent)
            rows = sorted(set(main.values()), key=lambda row: row.updated, reverse=True)
            return [selection.presenter.session(row, display) for row in rows]

        return {
            "file": file,
            "sessions": self._catalog.locked(present),
            "runs": [
                _run(hunk, commits.get(hunk.commit or ""), clues, main) for hunk, clues in runs
            ],
            "shallow": not cut_off.isdisjoint(commits),
        }

    def _select(self) -> Selection:
        return self._catalog.ask(self._query, self._cancelled, lambda selection: selection)

    def _inquire(
        self, selection: Selection, files: Collection[str], commits: Collection[Commit], tip: str
    ) -> Inquiry:
        found = self._catalog.locked(lambda: traces.gather(selection, files, commits))
        return Inquiry(self._log, found, commits, tip)


def _lines_of(file: Path) -> list[str]:
    try:
        if file.stat().st_size > LARGEST_FILE:
            raise OpenHarnessError(f"{file} is larger than {LARGEST_FILE >> 20} MiB")
        text = file.read_bytes().decode("utf-8-sig", errors="replace")
    except OSError as error:
        raise OpenHarnessError(f"cannot read {file}: {error.strerror}") from None
    return text.removesuffix("\n").split("\n") if text else []


def _edited(edits: Iterable[Edit]) -> list[Clue]:
    """The latest first."""
    latest = {edit.row: edit.at for edit in sorted(edits, key=lambda edit: edit.at)}
    return sorted((Clue(row, "edited", at) for row, at in latest.items()), key=lambda c: -c.at)


def _split(
    selection: Selection, hunk: Hunk, edits: list[Edit], texts: list[str]
) -> Iterable[tuple[Hunk, list[Clue]]]:
    """Give each line to the session whose edit first had it, or else to all that come in question.

    An edit in another worktree may never have reached this one, so its time alone proves nothing.
    """
    likely = _edited(edit for edit in edits if hunk.commit or not edit.elsewhere)
    rows = {edit.row for edit in edits}
    if len(rows) == len(likely) <= 1:
        return [(hunk, likely)]
    first: dict[int, Clue] = {}
    for edit in sorted(edits, key=lambda edit: edit.at):
        row, agent = edit.row, selection.presenter.agent_of(edit.row)
        calls = lines.written_by(agent, row.path, (row.size, row.updated), hunk.path)
        before = [call for call in calls if edit.at - SLACK_SECONDS <= call[0] < edit.at + 1]
        for key in {key for _, keys in before for key in keys} - first.keys():
            first[key] = Clue(row, "edited", edit.at)
    found, previous = [], likely
    for text in texts[hunk.line - 1 : hunk.line - 1 + hunk.length]:
        if text.strip():  # a blank line goes with the one before it
            previous = [clue] if (clue := first.get(lines.key(text))) else likely
        found.append(previous)
    parts, line = [], hunk.line
    for clues, group in itertools.groupby(found):
        parts.append((hunk._replace(line=line, length=len(list(group))), clues))
        line += parts[-1][0].length
    return parts


def _run(hunk: Hunk, commit: Commit | None, clues: list[Clue], main: dict[Row, Row]) -> BlamedLines:
    authors: dict[str, Author] = {}
    for row, evidence, at in clues:
        name = main[row].session_id
        authors.setdefault(name, {"sessionId": name, "evidence": evidence, "at": timestamp(at)})
    return {
        "line": hunk.line,
        "count": hunk.length,
        "commit": hunk.commit,
        "author": hunk.author if commit else None,
        "authoredAt": timestamp(commit.authored) if commit else None,
        "sessions": list(authors.values()),
    }
