"""The agents' folders and files, as the daemon keeps them in memory."""

import functools
import hashlib
import operator
import os
import time
from collections.abc import Iterator, Mapping
from typing import Protocol

from openharness_agents.contract.agent import Agent
from openharness_agents.contract.reading.source import SideFacts, Source
from openharness_agents.contract.reading.summary import Origin

# Two changes within one tick of the file system's clock get the same time.
TICK_NANOSECONDS = 20_000_000
COARSE_TICK_NANOSECONDS = 2_000_000_000


def stable_id(*parts: object) -> int:
    """Return a row id that is the same in every run, so that no mapping has to be stored."""
    digest = hashlib.blake2b(ascii(parts).encode(), digest_size=8).digest()
    return int.from_bytes(digest, signed=True)


# These fields change with every write. The ctime catches a writer that restores the mtime.
_change_marks = operator.attrgetter("st_ino", "st_size", "st_mtime_ns", "st_ctime_ns")


def signature(status: os.stat_result) -> int:
    """Return a number that changes when the file does."""
    return hash(_change_marks(status))


def signatures(paths: list[str]) -> list[int | None]:
    """Return each path's signature, or None where `stat` fails.

    Using `map` takes a third less time than a loop, so the slow way is kept for a failure.
    """
    try:
        return list(map(hash, map(_change_marks, map(os.stat, paths))))
    except OSError:
        return [None] if len(paths) == 1 else [signatures([path])[0] for path in paths]


def is_just_written(status: os.stat_result) -> bool:
    """Tell whether the file is so new that another write could leave its signature unchanged."""
    is_coarse = status.st_ctime_ns % 1_000_000_000 == 0
    tick = COARSE_TICK_NANOSECONDS if is_coarse else TICK_NANOSECONDS
    return abs(time.time_ns() - status.st_ctime_ns) < tick


class Workdir:
    """A directory in which sessions of one root were launched, with their files."""

    __slots__ = ("as_tuple", "files", "id", "origin", "root")

    def __init__(self, root: "Root", origin: Origin) -> None:
        self.id = stable_id(root.id, *origin)
        self.root = root
        self.origin = origin
        self.files: set[File] = set()
        self.as_tuple = (self,)
        """The `workdirs` of nearly all its files, which share this tuple to save memory."""


class File:
    """A session's file, a side file, or one session in a database."""

    __slots__ = ("folder", "name", "signature", "size", "watch", "workdirs")

    def __init__(self, folder: "Folder", name: str) -> None:
        self.folder = folder
        self.name = name
        self.signature: int | None = None
        self.size = 0
        self.watch: int | None = None
        self.workdirs: tuple[Workdir, ...] = ()

    @property
    def path(self) -> str:
        """The path is computed, because storing it would double a file's memory."""
        return self.folder.path_of(self.name)

    @property
    def id(self) -> int:
        return stable_id(self.folder.root.id, self.path)


class Folder:
    __slots__ = (
        "files",
        "folders",
        "inode",
        "only_subagents",
        "parent",
        "parts",
        "path",
        "root",
        "stamp",
        "watch",
    )

    def __init__(self, root: "Root", parent: "Folder | None", name: str = "") -> None:
        self.root = root
        self.parent = parent
        self.parts: tuple[str, ...] = (*parent.parts, name) if parent else ()
        self.path: str = parent.path_of(name) if parent else root.path
        self.inode = (0, 0)
        """The device and the inode number."""
        self.only_subagents = False
        self.stamp: int | None = None
        """The signature at the last listing, or None if that listing cannot be trusted."""
        self.watch: int | None = None
        self.files: dict[str, File] = {}
        self.folders: dict[str, Folder] = {}

    def path_of(self, name: str) -> str:
        return f"{self.path}/{name}" if self.parent else self.root.tops.get(name, "")

    def walk(self) -> Iterator["Folder"]:
        yield self
        for child in list(self.folders.values()):
            yield from child.walk()

    def is_attached(self) -> bool:
        """Tell whether the folder is still in its parent, and was not dropped or replaced."""
        return not self.parent or self.parent.folders.get(self.parts[-1]) is self


Hint = tuple[Folder, tuple[str, ...]]
"""A watcher's report: a folder, and a path below it. An empty path means that events were lost."""


class Database(Folder):
    """An agent's database, treated as a folder whose files are the sessions in it."""

    def __init__(self, root: "Root", parent: Folder, name: str) -> None:
        super().__init__(root, parent, name)
        self.versions: dict[str, object] = {}
        self.unknown_format: str | None = None

    def path_of(self, name: str) -> str:
        return f"{self.path}#{name}"

    def read_again(self, file: File, at_once: bool) -> None:
        """Give a session that could not be read another try when the database is next listed."""
        file.signature = self.versions[file.name] = None
        if at_once:
            self.stamp = None


class Root:
    """A directory in which one agent keeps its sessions."""

    def __init__(self, agent: Agent, path: str) -> None:
        self.id = stable_id(agent.name, path)
        self.agent = agent
        self.path = path
        self.tops: dict[str, str] = {}
        """The paths at which the sessions begin, by name. They are the entries of `top`."""
        self.top = Folder(self, None)
        self.polled_folders: set[Folder] = set()
        """The folders that inotify does not cover."""
        self.unassigned_files: set[File] = set()
        """The side files, and the session files whose launch directory is not known yet."""
        self.polled_entries: set[tuple[Folder, str]] = set()
        """The entries that can change with no event in their folder, such as symlinks."""
        self.unwatched_files: dict[File, None] = {}
        """The files without a watch of their own, as an ordered set."""
        self.problems: dict[str, str] = {}
        """Why a path cannot be read, by path."""
        self.workdirs: dict[Origin, Workdir] = {}
        self.side_facts: dict[str, SideFacts] = {}
        self.titles: dict[str, str] = {}
        """The titles from all side files, by session id."""
        self.version = 0
        """This goes up when the launch directories change, also those that side files name."""

    @functools.cached_property
    def source(self) -> Source:
        return self.agent.source

    @property
    def unknown_formats(self) -> dict[str, str]:
        """The databases whose format is not understood, each with the reason."""
        databases = (one for one in self.top.folders.values() if isinstance(one, Database))
        return {one.path: one.unknown_format for one in databases if one.unknown_format}

    def put(self, file: File, origins: "list[Origin]") -> None:
        """Put the file under these origins, and take it out of any other."""
        for origin in origins:
            if origin not in self.workdirs:
                self.workdirs[origin] = Workdir(self, origin)
                self.version += 1
            self.workdirs[origin].files.add(file)
        earlier, workdirs = file.workdirs, tuple({self.workdirs[origin] for origin in origins})
        file.workdirs = workdirs[0].as_tuple if len(workdirs) == 1 else workdirs
        if origins:
            self.unassigned_files.discard(file)
        else:
            self.unassigned_files.add(file)
        for workdir in earlier:
            if workdir not in file.workdirs:
                workdir.files.discard(file)
                if not workdir.files:
                    del self.workdirs[workdir.origin]
                    self.version += 1

    def compact(self) -> None:
        """Shrink the sets that once held every file. Python frees their room only in a copy."""
        self.unassigned_files = self.unassigned_files.copy()
        self.unwatched_files = self.unwatched_files.copy()

    def set_side_facts(self, path: str, facts: SideFacts) -> dict[str, str]:
        """Store what a side file says. Return the old titles of the sessions that it renames."""
        before = self.side_facts.pop(path, SideFacts())
        if any(facts):
            self.side_facts[path] = facts
        if before.directories != facts.directories:
            self.version += 1
        renamed = {session for session, _ in before.titles.items() ^ facts.titles.items()}
        for session in renamed:
            self.titles[session] = facts.titles.get(session, "")
        return {session: before.titles.get(session, "") for session in renamed}


class Listener(Protocol):
    """Is told of the changes to session files. The indexer is the one listener."""

    def found(self, file: File, /) -> None:
        """The file was not known before. It is also reported as changed if it must be read."""

    def changed(self, file: File, appended_bytes: int, /) -> None: ...

    def removed(self, file: File, /) -> None: ...

    def renamed(self, root: Root, earlier: Mapping[str, str], /) -> None:
        """A side file changed these sessions' titles. `earlier` has the old ones, by id."""
