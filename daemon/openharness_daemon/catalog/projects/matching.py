"""Which launch directories belong to a project, and how they relate to it."""

import math
import os
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from openharness_client.results import Relation, Scope
from openharness_client.wire.paths import as_on_disk
from openharness_daemon.catalog.changes.nodes import Workdir
from openharness_daemon.catalog.projects import repos
from openharness_daemon.catalog.projects.canonical import Canonical, is_within, rebase
from openharness_daemon.catalog.projects.directory_map import DirectoryMap, digest_of
from openharness_daemon.catalog.projects.history import History, Period
from openharness_daemon.catalog.projects.repos import Checkout

# Links between projects may form a loop that makes ever longer paths, and these limits end it.
MOST_FORMER_AREAS = 256
DEEPEST_AREA = 64
ALWAYS = ((-math.inf, math.inf),)


class Match(NamedTuple):
    relation: Relation
    cwd: str
    periods: tuple[Period, ...] = ALWAYS
    """A session belongs to the project only if it began in one of these periods."""

    def covers(self, started: float) -> bool:
        return self.periods is ALWAYS or any(start <= started < end for start, end in self.periods)


class Area(NamedTuple):
    """A directory tree that is, or once was, a part of the project."""

    path: str
    relation: Relation
    counterpart: str
    """The same directory in the worktree that was asked for."""
    periods: tuple[Period, ...] = ALWAYS


class ProjectMatcher:
    """A project as the disk shows it now. Each query makes a new one."""

    def __init__(
        self, asked: str, scope: Scope, directory_map: DirectoryMap, history: History
    ) -> None:
        self.asked = asked
        self.canonical = Canonical()
        self.path = self.canonical(asked)
        self._directory_map = directory_map
        self._history = history
        if scope == "repo" and repos.is_home_or_root(self.path, self.canonical):
            scope = "exact"
        self._is_exact = scope == "exact"
        self._checkout = None
        if scope == "repo":
            self._checkout = repos.checkout_around(self.path, self.canonical, self._former_checkout)
        self._repositories: set[str] = set()
        top = self._checkout.top if self._checkout else self.path
        self.areas = {top: Area(top, "subdirectory", top)}
        if self._checkout:
            self._add_worktrees(self._checkout)
        if scope == "repo":
            self._add_former_locations()

    def check_access(self) -> None:
        """Raise `PermissionError` if the project is closed to us, since it would seem smaller."""
        for directory in (self.path, *(self._checkout or ())):
            try:
                os.scandir(directory).close()
            except PermissionError:
                raise
            except OSError:
                pass  # A project need not exist.

    def matches(self) -> dict[Workdir, Match]:
        """Return each launch directory that belongs to the project, with how it belongs."""
        found = dict(self._unseen_worktrees())
        for directory, workdirs in self._directories_in_areas():
            if match := self._match(directory):
                for workdir in workdirs:
                    # A session that was relocated has two directories, and an exact match wins.
                    if workdir not in found or found[workdir].relation != "exact":
                        cwd = self._directory_map.cwd_of.get(workdir.id, directory)
                        found[workdir] = match._replace(cwd=cwd)
        for spelling in set(self._known_spellings()) if self._directory_map.by_hash else ():
            workdirs = self._directory_map.by_hash.get(digest_of(spelling), [])
            if workdirs and (match := self._match(self.canonical(spelling))):
                found |= dict.fromkeys(workdirs, match._replace(cwd=spelling))
        return found

    def relation(self, directory: str) -> Relation | None:
        """Return how a canonical directory relates to the project, or None if it is outside."""
        if directory == self.path:
            return "exact"
        return None if self._is_exact else self._relation_by_area(directory)

    def holds(self, file: str) -> bool:
        """Tell whether a canonical path is in the project. Subdirectories count in any scope."""
        directory = os.path.dirname(file)
        if self._is_exact and repos.is_home_or_root(self.path, self.canonical):
            return directory == self.path
        return self._relation_by_area(directory) is not None

    def _relation_by_area(self, directory: str) -> Relation | None:
        area = self._area_of(directory)
        if not area or (self._checkout and self._is_in_another_repository(directory, area)):
            return None
        return area.relation

    def same_file(self, path: str) -> set[str]:
        """Return a canonical path with its counterparts in other worktrees and former locations."""
        if not (area := self._area_of(path)):
            return {path}
        here = rebase(path, area.path, area.counterpart)
        same = {path}
        for other in self.areas.values():
            if is_within(here, other.counterpart):
                same.add(rebase(here, other.counterpart, other.path))
            elif is_within(other.counterpart, here):
                same.add(other.path)
        return same

    def counterpart(self, path: str) -> str | None:
        """Return the same file's path in the worktree that was asked for."""
        area = self._area_of(path)
        return rebase(path, area.path, area.counterpart) if area else None

    def spellings(self, path: str) -> set[str]:
        """Return the path as sessions spelled it before their directory became a symlink."""
        return {
            rebase(path, directory, cwd) if is_within(path, directory) else cwd
            for directory, workdirs in self._directory_map.by_directory(self.canonical).items()
            if is_within(path, directory) or is_within(directory, path)
            for cwd in {self._directory_map.cwd_of[workdir.id] for workdir in workdirs}
            - {directory}
            if self.canonical(cwd) == directory
        }

    def _directories_in_areas(self) -> Iterator[tuple[str, list[Workdir]]]:
        """Yield the launch directories that begin like one of the areas, as the disk spells them.

        On a disk that ignores letter case, a session may have recorded `App` for `app`.
        """
        tops = tuple(self.areas)
        folded_tops = tuple(top.casefold() for top in tops)
        for directory, workdirs in self._directory_map.by_directory(self.canonical).items():
            if directory.startswith(tops):
                yield directory, workdirs
            elif directory.casefold().startswith(folded_tops):
                yield as_on_disk(directory), workdirs

    def _unseen_worktrees(self) -> Iterator[tuple[Workdir, Match]]:
        """Match the worktrees that were removed before the daemon ever saw them.

        Only the remote and the commit that a session recorded are left. The remote must be one of
        the repository's (or neither has any), and the repository must hold the commit. A deleted
        clone looks the same, so it matches too.
        """
        if not (self._checkout and self._directory_map.orphans):
            return
        repository = self._checkout.repository
        remotes = repos.remotes(repository) or {""}
        workdirs = [
            workdir for workdir in self._directory_map.orphans if workdir.origin.remote in remotes
        ]
        held = self._history.commits.held(repository, {one.origin.head or "" for one in workdirs})
        for workdir in workdirs:
            cwd, is_held = self._directory_map.cwd_of[workdir.id], held[workdir.origin.head or ""]
            if is_held or (is_held is None and workdir.origin.remote):
                directory = self.canonical(cwd)
                owner = repos.checkout_around(directory, self.canonical, self._former_checkout)
                if not (owner or self._area_of(directory)):
                    yield workdir, Match("worktree", cwd)

    def _match(self, directory: str) -> Match | None:
        relation, area = self.relation(directory), self._area_of(directory)
        return Match(relation, directory, area.periods) if relation and area else None

    def _area_of(self, directory: str) -> Area | None:
        while directory not in self.areas and directory != "/":
            directory = os.path.dirname(directory)
        return self.areas.get(directory)

    def _add_worktrees(self, checkout: Checkout) -> None:
        history, canonical = self._history, self.canonical
        known = history.memory.checkouts
        tops = repos.registered_tops(checkout, canonical)
        tops |= {top for top, repository in known.items() if repository == checkout.repository}
        present = filter(None, (repos.checkout_at(top, canonical) for top in tops))
        history.record_checkouts(
            [*(checkout._replace(top=top) for top in tops - known.keys()), *present]
        )
        history.settle_replacement(checkout.repository)
        former = history.former_git_dirs(checkout)
        self._repositories = {checkout.repository, *former}
        owners = list(history.memory.checkouts.items())
        owners += [(owner.top, owner.repository) for owner in history.memory.former_owners]
        for top in {top for top, repository in owners if repository in self._repositories}:
            if top not in self.areas and not repos.is_home_or_root(top, canonical):
                relation: Relation = "moved" if f"{top}/.git" in former else "worktree"
                self._add_worktree(top, checkout, relation)

    def _add_worktree(self, top: str, checkout: Checkout, relation: Relation) -> None:
        """Add a worktree. A removed one still counts, but not for what came to its path later."""
        periods = self._history.periods(top, self._repositories)
        if not repos.is_gone(top) and not repos.checkout_at(top, self.canonical):
            periods = [period for period in periods if period[1] < math.inf]
        if periods:
            self.areas[top] = Area(top, relation, checkout.top, tuple(periods))

    def _add_former_locations(self) -> None:
        links = self._history.memory.links
        moves = [(self.canonical(old), self.canonical(new)) for old, new in links.items()]
        moves += self._renamed_folders()
        unvisited = list(self.areas.values())
        while moves and unvisited and len(self.areas) < MOST_FORMER_AREAS + len(unvisited):
            area = unvisited.pop(0)
            for old, new in moves:
                if is_within(new, area.path):
                    former = Area(old, "moved", rebase(new, area.path, area.counterpart))
                elif is_within(area.path, new):  # A folder of projects has moved.
                    former = Area(rebase(area.path, new, old), "moved", area.counterpart)
                else:
                    continue
                if former.path not in self.areas and former.path.count("/") < DEEPEST_AREA:
                    self.areas[former.path] = former
                    unvisited.append(former)

    def _renamed_folders(self) -> Iterator[tuple[str, str]]:
        """Yield the old and new path of each move that a renamed folder of sessions reveals.

        A user who moves a project may rename the agent's folder to match. That counts only if the
        old directory is gone.
        """
        names = {self.asked: self.path, self.path: self.path}
        names |= {area.path: area.path for area in self.areas.values() if area.relation != "moved"}
        for workdir in self._directory_map.renamed:
            cwd, _, folder, *_ = workdir.origin
            assert cwd and folder
            for name, directory in names.items():
                if workdir.root.source.folder_stands_for(folder, name):
                    old = self.canonical(cwd)
                    if not os.path.exists(old) and not self._area_of(old):
                        yield old, directory
                    break

    def _is_in_another_repository(self, directory: str, area: Area) -> bool:
        assert self._checkout
        outer = Checkout(area.path, self._checkout.repository)
        while directory != area.path:
            inner = repos.checkout_at(directory, self.canonical) or self._former_checkout(directory)
            if inner and not any(
                repos.is_submodule(inner, outer._replace(repository=repository))
                for repository in self._repositories
            ):
                return True
            directory = os.path.dirname(directory)
        return False

    def _former_checkout(self, top: str) -> Checkout | None:
        repository = self._history.memory.checkouts.get(top)
        return Checkout(top, repository) if repository and repos.is_gone(top) else None

    def _known_spellings(self) -> Iterator[str]:
        """Yield the directories whose hash a session of this project may have recorded."""
        lineage = [self.path]
        while lineage[-1] not in self.areas:
            lineage.append(os.path.dirname(lineage[-1]))
        known = {self.asked, *self.areas, *self._history.memory.links}
        for directory in lineage:
            known |= self.same_file(directory)
        for directory in known:
            yield directory
            if not directory.isascii():
                yield from (unicodedata.normalize(form, directory) for form in ("NFC", "NFD"))
