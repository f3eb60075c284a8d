"""Tells whether a repository holds a commit. Git may hang, so it never runs under a lock."""

import math
import time
from collections.abc import Callable, Collection
from typing import TypeVar

from openharness_daemon.catalog.projects import repos

# A commit that is missing may yet be fetched, and a git that hung may recover.
RECHECK_SECONDS = 60

Answer = TypeVar("Answer")


class NeedsGit(Exception):
    """Git must be asked first. The arguments are a repository and a list of commits."""


class Commits:
    """A cache of git's answers, which is safe to use from any thread."""

    def __init__(self) -> None:
        self._known: dict[tuple[str, object, str], tuple[bool | None, float]] = {}
        """Git's answer and when it expires, by repository, fingerprint and commit."""

    def held(self, repository: str, commits: Collection[str]) -> dict[str, bool | None]:
        """Tell for each commit whether the repository holds it, or None if git did not answer.

        It raises `NeedsGit` for what is not cached, so call it within `with_git_answers`.
        """
        identity, now = repos.fingerprint(repository), time.monotonic()
        known = {one: self._known.get((repository, identity, one), (None, 0)) for one in commits}
        if unknown := [commit for commit, (_, until) in known.items() if until < now]:
            raise NeedsGit(repository, unknown)
        return {commit: is_held for commit, (is_held, _) in known.items()}

    def with_git_answers(self, work: Callable[[], Answer]) -> Answer:
        """Run work that takes locks. If it needs git, run git without the locks and start again."""
        while True:
            try:
                return work()
            except NeedsGit as request:
                self._ask(*request.args)

    def _ask(self, repository: str, commits: list[str]) -> None:
        identity, found = repos.fingerprint(repository), repos.commits_among(repository, commits)
        for commit in commits:
            is_held = None if found is None else commit in found
            until = math.inf if is_held else time.monotonic() + RECHECK_SECONDS
            self._known[repository, identity, commit] = (is_held, until)
