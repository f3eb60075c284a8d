"""Whether a repository holds a commit. Only git can tell, and git may hang, so no lock waits."""

import math
import time
from collections.abc import Callable, Collection
from typing import TypeVar

from openharness_daemon.catalog.projects import repos

# A commit that is missing may yet be fetched, and a git that hung may recover.
DOUBT_SECONDS = 60

Answer = TypeVar("Answer")


class Unasked(Exception):
    """The work needs git. The arguments are a repository and a list of commits."""


class Commits:
    """Safe to use from any thread."""

    def __init__(self) -> None:
        self._known: dict[tuple[str, object, str], tuple[bool | None, float]] = {}

    def held(self, repository: str, commits: Collection[str]) -> dict[str, bool | None]:
        """None for a commit where git gave no answer. Call it within `patiently`."""
        identity, now = repos.fingerprint(repository), time.monotonic()
        known = {one: self._known.get((repository, identity, one), (None, 0)) for one in commits}
        if unasked := [commit for commit, (_, until) in known.items() if until < now]:
            raise Unasked(repository, unasked)
        return {commit: is_held for commit, (is_held, _) in known.items()}

    def patiently(self, work: Callable[[], Answer]) -> Answer:
        """Run work that takes locks. When it needs git, run git without them, and start again."""
        while True:
            try:
                return work()
            except Unasked as question:
                self._ask(*question.args)

    def _ask(self, repository: str, commits: list[str]) -> None:
        identity, found = repos.fingerprint(repository), repos.commits_among(repository, commits)
        for commit in commits:
            is_held = None if found is None else commit in found
            until = math.inf if is_held else time.monotonic() + DOUBT_SECONDS
            self._known[repository, identity, commit] = (is_held, until)
