"""Remembers what the disk may stop showing: worktrees, repositories, links and jobs' sessions."""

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

# Users' databases have these names, so they stay. `handovers` holds each `FormerOwner`, and `born`
# is `Fingerprint.created`.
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


class SeenRepository(NamedTuple):
    fingerprint: Fingerprint
    first_commit: str | None


class FormerOwner(NamedTuple):
    """A repository that had a worktree at `top`, until another repository took that path."""

    top: str
    repository: str
    until: float


@dataclass
class Memory:
    """A copy of the tables, since every query reads them.

    Other threads read the dicts without a lock, so a dict is replaced and never changed.
    """

    checkouts: dict[str, str]
    """The git directory of each worktree that was seen, by the top of the worktree."""
    former_owners: tuple[FormerOwner, ...]
    """The oldest comes first."""
    repositories: dict[str, SeenRepository]
    links: dict[str, str]
    jobs: dict[tuple[str, str], str]
    """The id of the job, by a teammate's agent and session id."""


class History:
    def __init__(self, userdata: UserData) -> None:
        self._userdata = userdata
        self._memory: Memory | None = None
        self.commits = Commits()
        self._replaced: dict[str, tuple[str, set[str]]] = {}
        """The git directories that were made anew, each with its old first commit and worktrees."""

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
            self.record_checkouts([checkout._replace(top=canonical(path))])

    def remember_job_session(self, agent: str, session_id: str, job_id: str) -> None:
        with self._userdata.transaction(SCHEMA) as db:
            db.execute("REPLACE INTO job_sessions VALUES (?, ?, ?)", (agent, session_id, job_id))
            self.memory.jobs = self.memory.jobs | {(agent, session_id): job_id}

    def link(self, old: str, new: str) -> None:
        canonical = Canonical()
        if canonical(old) == canonical(new):
            raise InvalidParams(f"old and new are the same directory, {new}")
        if repos.is_home_or_root(canonical(old), canonical):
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

    def record_checkouts(self, checkouts: Iterable[Checkout]) -> None:
        """Record these worktrees and their repositories. Only what is new is written."""
        memory, seen = self.memory, dict(checkouts)
        tops = {top: git for top, git in seen.items() if memory.checkouts.get(top) != git}
        repositories = {}
        for repository in set(seen.values()):
            fingerprint, known = repos.fingerprint(repository), memory.repositories.get(repository)
            if fingerprint and (not known or known.fingerprint != fingerprint):
                repositories[repository] = SeenRepository(fingerprint, None)
                if known and known.first_commit:
                    earlier = {top for top, git in memory.checkouts.items() if git == repository}
                    self._replaced[repository] = (known.first_commit, earlier - seen.keys())
        if tops or repositories:
            self._record(tops, repositories)

    def settle_replacement(self, repository: str) -> None:
        """If an unrelated repository has replaced this one, detach the old one's worktrees."""
        if replaced := self._replaced.get(repository):
            commit, tops = replaced
            is_related = self.commits.held(repository, [commit])[commit]
            if is_related is not None:
                self._replaced.pop(repository, None)
            if is_related is False:
                self._record(dict.fromkeys(tops, NO_REPOSITORY), {})

    def periods(self, top: str, repositories: set[str]) -> list[Period]:
        """Return the periods in which the path was a worktree of one of these repositories.

        Where two repositories used a path in turn, a session belongs to the one that had the path
        when the session began.
        """
        periods, start = [], -math.inf
        for owner in self.memory.former_owners:
            if owner.top == top:
                if owner.repository in repositories:
                    periods.append((start, owner.until))
                start = owner.until
        if self.memory.checkouts.get(top) in repositories:
            periods.append((start, math.inf))
        return periods

    def without_first_commit(self) -> list[str]:
        return [path for path, seen in self.memory.repositories.items() if not seen.first_commit]

    def learn_first_commit(self, repository: str) -> None:
        """Ask git for the first commit. That can take seconds, so a listing must not call it."""
        self.commits.with_git_answers(lambda: self.settle_replacement(repository))
        fingerprint = self.memory.repositories[repository].fingerprint
        commit = repos.first_commit(repository) if os.path.isdir(repository) else None
        if commit and repos.fingerprint(repository) == fingerprint:
            self._record({}, {repository: SeenRepository(fingerprint, commit)})

    def former_git_dirs(self, checkout: Checkout) -> list[str]:
        """Return the git directories, now gone, from which this very repository was moved.

        The fingerprint and the first commit must both agree, so another clone does not count, and
        neither does a move to another disk.
        """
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

    def _same_history(self, repository: str, seen: SeenRepository) -> bool:
        commit = seen.first_commit
        is_held = self.commits.held(repository, [commit])[commit] if commit else None
        if is_held is None:  # Without git's answer, only a full fingerprint is proof enough.
            return seen.fingerprint.created is not None
        return is_held

    def _record(self, tops: dict[str, str], repositories: dict[str, SeenRepository]) -> None:
        """Store what was seen. A failure is only logged, so that it does not fail a query."""
        memory, encode = self.memory, os.fsencode
        former_owners = [
            FormerOwner(top, memory.checkouts[top], repos.made_at(top))
            for top, repository in tops.items()
            if repository and top in memory.checkouts
        ]
        try:
            with self._userdata.transaction(SCHEMA) as db:
                memory.checkouts = memory.checkouts | tops
                memory.former_owners = (*memory.former_owners, *former_owners)
                for top, repository, until in former_owners:
                    values = (encode(top), encode(repository), until)
                    db.execute("INSERT INTO handovers VALUES (?, ?, ?)", values)
                memory.repositories = memory.repositories | repositories
                for top, repository in tops.items():
                    db.execute(
                        "REPLACE INTO checkouts VALUES (?, ?)", (encode(top), encode(repository))
                    )
                for repository, (fingerprint, commit) in repositories.items():
                    row = (encode(repository), *fingerprint, commit)
                    db.execute("REPLACE INTO repositories VALUES (?, ?, ?, ?)", row)
        except OpenHarnessError as error:
            log.warning("%s", error)


def _load(db: apsw.Connection) -> Memory:
    text = os.fsdecode
    return Memory(
        {text(top): text(git) for top, git in db.execute("SELECT * FROM checkouts")},
        tuple(
            FormerOwner(text(top), text(git), until)
            for top, git, until in db.execute("SELECT * FROM handovers ORDER BY rowid")
        ),
        {
            text(path): SeenRepository(Fingerprint(inode, created), commit)
            for path, inode, created, commit in db.execute("SELECT * FROM repositories")
        },
        dict(db.execute("SELECT * FROM links")),
        {(agent, key): job for agent, key, job in db.execute("SELECT * FROM job_sessions")},
    )
