"""Keeps the store current: each query first waits here for the reads that it needs."""

import logging
import os
import threading
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TypeVar

import apsw

from openharness_agents import AGENTS, roots_of
from openharness_client.results import Scope
from openharness_daemon.catalog.changes.nodes import Root, Workdir
from openharness_daemon.catalog.changes.tree import Tree
from openharness_daemon.catalog.index.feed import Feed
from openharness_daemon.catalog.index.indexer import Indexer, ReadTask, Restart
from openharness_daemon.catalog.index.store import Store
from openharness_daemon.catalog.projects import repos
from openharness_daemon.catalog.projects.canonical import Canonical
from openharness_daemon.catalog.projects.directory_map import DirectoryMap
from openharness_daemon.catalog.projects.history import History
from openharness_daemon.catalog.projects.matching import Match, ProjectMatcher
from openharness_daemon.errors import Cancelled, OpenHarnessError

MOST_ROOTS = 48
ATTEMPTS = 4
MOST_DIRECTORY_MAPS = 4
ORIGIN_STAGES = 16
FEWEST_FILES_PER_STAGE = 256

RootNames = Iterable[tuple[str, str]]
"""Agents' names, each with the path of a root."""
Answer = TypeVar("Answer")

log = logging.getLogger(__name__)


class Index:
    def __init__(self, state_dir: Path, history: History) -> None:
        self.changed = threading.Condition(threading.Lock())
        self.has_work = threading.Event()
        self.history = history
        self.store = Store(state_dir)
        self.feed = Feed(self.store)
        self.indexer = Indexer(self.store, self.changed, self.feed, self.has_work.set)
        self.tree = Tree(self.indexer)
        self.open_roots: dict[tuple[str, str], Root] = {}
        """The least recently used root comes first."""
        self.closed = False
        self._layout_version = 0
        self.own = roots_of(os.environ)
        """The roots that the daemon's own environment names."""
        self._directory_maps: dict[object, DirectoryMap] = {}

    def locked(self, work: Callable[[], Answer]) -> Answer:
        """Run the work under the lock. If it needs an answer from git, it runs again with that."""
        return self.history.commits.with_git_answers(lambda: self._run_alone(work))

    def _run_alone(self, work: Callable[[], Answer]) -> Answer:
        """If the database proves damaged, rebuild it and start again."""
        with self.changed:
            for _ in range(ATTEMPTS):
                if self.closed:
                    raise Cancelled
                try:
                    return work()
                except (apsw.Error, UnicodeDecodeError) as error:
                    if self.closed:  # The index was closed while the work waited.
                        raise Cancelled from None
                    self.indexer.rebuild(error)
                    for backlog in self.feed.backlogs:
                        backlog.overflow()
                except Restart:
                    pass
        raise OpenHarnessError("the catalog could not be rebuilt; see the daemon's log")

    def roots(self, further: RootNames = ()) -> list[Root]:
        """The daemon's own roots and the client's."""
        return [self._root(*name) for name in dict.fromkeys([*self.own, *further])]

    def directory_map(self, roots: Sequence[Root]) -> DirectoryMap:
        key = DirectoryMap.key_of(roots)
        if key not in self._directory_maps:
            if len(self._directory_maps) >= MOST_DIRECTORY_MAPS:
                self._directory_maps.clear()
            self._directory_maps[key] = DirectoryMap(roots)
        self._remember_repositories(self._directory_maps[key])
        return self._directory_maps[key]

    def matcher(self, roots: Sequence[Root], path: str, scope: Scope = "repo") -> ProjectMatcher:
        return ProjectMatcher(path, scope, self.directory_map(roots), self.history)

    def _remember_repositories(self, directory_map: DirectoryMap) -> None:
        """Record the checkouts of active sessions, since a worktree may be gone when asked for."""
        active = self.indexer.active_workdirs
        if workdirs := [workdir for workdir in active if workdir in directory_map.workdirs]:
            active.difference_update(workdirs)
            canonical = Canonical()
            directories = {
                canonical(directory_map.cwd_of[one])
                for one in workdirs
                if one in directory_map.cwd_of
            }
            checkouts = {repos.checkout_around(directory, canonical) for directory in directories}
            self.history.record_checkouts(filter(None, checkouts))
            self.has_work.set()

    def notice_changes(self, roots: Sequence[Root]) -> None:
        self.tree.catch_up(roots)
        self.tree.check_polled_files(roots)
        self._advance()

    def _advance(self) -> None:
        self.indexer.advance()
        if self._layout_version != self.tree.layout_version or self.store.has_uncommitted():
            self._layout_version = self.tree.layout_version
            self.has_work.set()

    def settle_all(self, roots: Sequence[Root], cancelled: Callable[[], bool]) -> None:
        """Return once the store reflects every write so far."""
        self.tree.catch_up(roots)
        for root in roots:
            self.tree.check_all_files(root)
        self._advance()
        self.indexer.wait_for(self.indexer.unread(roots), cancelled)

    def settle_project(
        self,
        roots: Sequence[Root],
        path: str,
        scope: Scope,
        subagents: bool,
        cancelled: Callable[[], bool],
    ) -> tuple[ProjectMatcher, dict[Workdir, Match]]:
        """Return once the store reflects every write so far to the project's sessions."""
        self.tree.catch_up(roots, subagents)
        renamed = self.directory_map(roots).renamed
        self.tree.check_undecided_files(roots, renamed, self.indexer.is_queued)
        self._advance()
        unread = self.indexer.unread(roots)
        self._read_origins(unread, roots, path, scope, cancelled)
        checked: set[Workdir] = set()
        # A read may reveal another launch directory of the project, whose files need a check too.
        while True:
            directory_map = self.directory_map(roots)
            project = ProjectMatcher(path, scope, directory_map, self.history)
            matches = project.matches()
            fresh = matches.keys() - checked
            if checked and not fresh and all(t.done or t.has_origin for t in unread):
                return project, matches
            checked |= fresh
            self.tree.check_project_files(set().union(*(workdir.files for workdir in fresh)))
            needed = [
                task
                for task in self.indexer.unread(roots)
                if not fresh.isdisjoint(task.file.workdirs)
            ]
            needed += [task for task in unread if not (task.done or task.has_origin)]
            self.indexer.wait_for(needed, cancelled)
            if directory_map.key == DirectoryMap.key_of(roots) or not needed:
                return project, matches

    def _read_origins(
        self,
        unread: list[ReadTask],
        roots: Sequence[Root],
        path: str,
        scope: Scope,
        cancelled: Callable[[], bool],
    ) -> None:
        """Find the files' origins in stages, so that workers read the project's files meanwhile."""
        folders = {task.file.folder for task in unread}
        likely = {
            f for f in folders if f.parts and f.root.source.folder_stands_for(f.parts[-1], path)
        }
        # The likely files come first, and then the queue from its end: workers begin at its front.
        unread = sorted(unread, key=lambda task: task.file.folder in likely)[::-1]
        size = max(FEWEST_FILES_PER_STAGE, len(unread) // ORIGIN_STAGES)
        for start in range(0, len(unread), size):
            self.indexer.read_origins(stage := unread[start : start + size], cancelled)
            if start + size < len(unread):
                own = self.matcher(roots, path, scope).matches().keys()
                self.indexer.prioritize(
                    [one for one in stage if not own.isdisjoint(one.file.workdirs)]
                )

    def close(self) -> None:
        with self.changed:
            self.closed = True
            self.indexer.close()
            self.tree.inotify.close()
            self.store.close()
            self.changed.notify_all()
        self.has_work.set()

    def _root(self, agent: str, path: str) -> Root:
        root = self.open_roots.pop((agent, path), None)
        if root is None:
            self._make_room()
            root = Root(AGENTS[agent], path)
            self.indexer.load(root, self.tree.add_root)
            self.has_work.set()
        self.open_roots[agent, path] = root
        return root

    def _make_room(self) -> None:
        subscribed = {root for backlog in self.feed.backlogs for root in backlog.roots}
        for name, root in list(self.open_roots.items()):
            if len(self.open_roots) >= MOST_ROOTS and root not in subscribed:
                self.tree.remove_root(self.open_roots.pop(name))
