"""What the disk may forget: worktrees and repositories once seen, links, and jobs' sessions."""

import logging
import math
import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import apsw

from openharness_daemon.catalog.projects import repos
from openharness_daemon.catalog.projects.canonical import Canonical
from openharness_daemon.catalog.projects.commits import Commits
from openharness_daemon.catalog.projects.repos import Checkout, Fingerprint
from openharness_daemon.errors import InvalidParams, NotFound, OpenHarnessError
from openharness_daemon.process.userdata import Schema, UserData

SCHEMA = Schema(
    "history",
    [
        """
        CREATE TABLE checkouts (top BLOB PRIMARY KEY, repository BLOB NOT NULL);
        CREATE TABLE handovers (top BLOB NOT NULL, repository BLOB NOT NULL, until REAL NOT NULL);
        CREATE TABLE repositories (
            path BLOB PRIMARY KEY, inode TEXT NOT NULL, born TEXT, first_commit TEXT
        );
        CREATE TABLE links (old TEXT PRIMARY KEY, new TEXT NOT NULL);
        CREATE TABLE job_sessions (
            agent TEXT NOT NULL, session_id TEXT NOT NULL, job_id TEXT NOT NULL,
            PRIMARY KEY (agent, session_id)
        );
        """
    ],
)

NO_REPOSITORY = ""

Period = tuple[float, float]

log = logging.getLogger(__name__)


class Sighting(NamedTuple):
    fingerprint: Fingerprint
    first_commit: str | None


class Handover(NamedTuple):
    """A path was this repository's worktree until another repository took it."""

    top: str
    repository: str
    until: float


@dataclass
class Memory:
    """The tables in memory, since every query reads them. Each dict is replaced, not changed."""

    checkouts: dict[str, str]
    handovers: tuple[Handover, ...]
    """Oldest first."""
    repositories: dict[str, Sighting]
    links: dict[str, str]
    jobs: dict[tuple[str, str], str]


class History:
    def __init__(self, userdata: UserData) -> None:
        self._userdata = userdata
        self._memory: Memory | None = None
        self.commits = Commits()
        self._replaced: dict[str, tuple[str, set[str]]] = {}
        """Git directories that were made anew, with the earlier first commit and worktrees."""

    @property
    def memory(self) -> Memory:
        if self._memory is None:
            with self._userdata.transaction(SCHEMA) as db:
                self._memory = self._memory or _load(db)
        return self._memory

    def remember_worktree(self, path: str, project: str) -> None:
        """Keep the sessions launched at `path` under the project, also after its removal."""
        canonical = Canonical()
        if checkout := repos.checkout_around(canonical(project), canonical):
            self.saw([checkout._replace(top=canonical(path))])

    def remember_job_session(self, agent: str, session_id: str, job_id: str) -> None:
        with self._userdata.transaction(SCHEMA) as db:
            db.execute("REPLACE INTO job_sessions VALUES (?, ?, ?)", (agent, session_id, job_id))
            self.memory.jobs = self.memory.jobs | {(agent, session_id): job_id}

    def link(self, old: str, new: str) -> None:
        canonical = Canonical()
        if canonical(old) == canonical(new):
            raise InvalidParams(f"old and new are the same directory, {new}")
        if repos.never_widens(canonical(old), canonical):
            raise InvalidParams(f"old is {old}, which holds every project; name one below it")
        with self._userdata.transaction(SCHEMA) as db:
            db.execute("REPLACE INTO links VALUES (?, ?)", (old, new))
            self.memory.links = self.memory.links | {old: new}

    def unlink(self, old: str) -> tuple[str, str]:
        canonical = Canonical()
        with self._userdata.transaction(SCHEMA) as db:
            links = dict(self.memory.links)
            stored = next((path for path in links if canonical(path) == canonical(old)), None)
            if stored is None:
                raise NotFound(f"{old} is not linked; linked: {', '.join(links) or 'nothing'}")
            db.execute("DELETE FROM links WHERE old = ?", (stored,))
            new = links.pop(stored)
            self.memory.links = links
        return stored, new

    def saw(self, checkouts: Iterable[Checkout]) -> None:
        """Note worktrees and their repositories. It writes only what is news."""
        memory, seen = self.memory, dict(checkouts)
        tops = {top: git for top, git in seen.items() if memory.checkouts.get(top) != git}
        sightings = {}
        for repository in set(seen.values()):
            fingerprint, known = repos.fingerprint(repository), memory.repositories.get(repository)
            if fingerprint and (not known or known.fingerprint != fingerprint):
                sightings[repository] = Sighting(fingerprint, None)
                if known and known.first_commit:
                    earlier = {top for top, git in memory.checkouts.items() if git == repository}
                    self._replaced[repository] = (known.first_commit, earlier - seen.keys())
        if tops or sightings:
            self._note(tops, sightings)

    def settle_replacement(self, repository: str) -> None:
        """An unrelated repository that takes a path does not take the old one's worktrees."""
        if replaced := self._replaced.get(repository):
            commit, tops = replaced
            is_related = self.commits.held(repository, [commit])[commit]
            if is_related is not None:
                self._replaced.pop(repository, None)
            if is_related is False:
                self._note(dict.fromkeys(tops, NO_REPOSITORY), {})

    def periods(self, top: str, repositories: set[str]) -> list[Period]:
        """When the path was a worktree of one of these repositories."""
        periods, start = [], -math.inf
        for handover in self.memory.handovers:
            if handover.top == top:
                if handover.repository in repositories:
                    periods.append((start, handover.until))
                start = handover.until
        if self.memory.checkouts.get(top) in repositories:
            periods.append((start, math.inf))
        return periods

    def lacking_first_commit(self) -> list[str]:
        return [path for path, seen in self.memory.repositories.items() if not seen.first_commit]

    def learn_first_commit(self, repository: str) -> None:
        """Runs git, which takes seconds in a large repository: keep it off a query's path."""
        self.commits.patiently(lambda: self.settle_replacement(repository))
        fingerprint = self.memory.repositories[repository].fingerprint
        commit = repos.first_commit(repository) if os.path.isdir(repository) else None
        if commit and repos.fingerprint(repository) == fingerprint:
            self._note({}, {repository: Sighting(fingerprint, commit)})

    def former_homes(self, checkout: Checkout) -> list[str]:
        """Git directories, now gone, under which this very repository was seen."""
        repository = checkout.repository
        current = self.memory.repositories.get(repository)
        return [
            path
            for path, seen in self.memory.repositories.items()
            if current
            and seen.fingerprint == current.fingerprint
            and path != repository
            and not os.path.exists(path)
            and self._same_history(repository, seen)
        ]

    def _same_history(self, repository: str, seen: Sighting) -> bool:
        commit = seen.first_commit
        is_held = self.commits.held(repository, [commit])[commit] if commit else None
        return seen.fingerprint.born is not None if is_held is None else is_held

    def _note(self, tops: dict[str, str], sightings: dict[str, Sighting]) -> None:
        """A full disk must not fail the query that happened to notice something."""
        memory, encode = self.memory, os.fsencode
        handovers = [
            Handover(top, memory.checkouts[top], repos.made_at(top))
            for top, repository in tops.items()
            if repository and top in memory.checkouts
        ]
        try:
            with self._userdata.transaction(SCHEMA) as db:
                memory.checkouts = memory.checkouts | tops
                memory.handovers = (*memory.handovers, *handovers)
                for top, repository, until in handovers:
                    values = (encode(top), encode(repository), until)
                    db.execute("INSERT INTO handovers VALUES (?, ?, ?)", values)
                memory.repositories = memory.repositories | sightings
                for top, repository in tops.items():
                    db.execute(
                        "REPLACE INTO checkouts VALUES (?, ?)", (encode(top), encode(repository))
                    )
                for repository, (fingerprint, commit) in sightings.items():
                    row = (encode(repository), *fingerprint, commit)
                    db.execute("REPLACE INTO repositories VALUES (?, ?, ?, ?)", row)
        except OpenHarnessError as error:
            log.warning("%s", error)


def _load(db: apsw.Connection) -> Memory:
    text = os.fsdecode
    return Memory(
        {text(top): text(git) for top, git in db.execute("SELECT * FROM checkouts")},
        tuple(
            Handover(text(top), text(git), until)
            for top, git, until in db.execute("SELECT * FROM handovers ORDER BY rowid")
        ),
        {
            text(path): Sighting(Fingerprint(inode, born), commit)
            for path, inode, born, commit in db.execute("SELECT * FROM repositories")
        },
        dict(db.execute("SELECT * FROM links")),
        {(agent, key): job for agent, key, job in db.execute("SELECT * FROM job_sessions")},
    )
