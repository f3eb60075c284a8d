"""The daemon's picture of the agents' folders: roots, folders, files, and the places they name."""

import functools
import hashlib
import operator
import os
import time
from collections.abc import Iterator

from openharness_agents.contract.agent import Agent
from openharness_agents.contract.source import SideFacts, Source
from openharness_agents.contract.summary import Origin

# Two changes within one tick of the file system's clock get the same time.
TICK_NANOSECONDS = 20_000_000
COARSE_TICK_NANOSECONDS = 2_000_000_000


def stable_id(*parts: object) -> int:
    """A row id that is the same in every run, so that memory and database need no mapping."""
    digest = hashlib.blake2b(ascii(parts).encode(), digest_size=8).digest()
    return int.from_bytes(digest, signed=True)


# These change with every write. The ctime catches a writer that restores the mtime.
_marks = operator.attrgetter("st_ino", "st_size", "st_mtime_ns", "st_ctime_ns")


def signature(status: os.stat_result) -> int:
    return hash(_marks(status))


def signatures(paths: list[str]) -> list[int | None]:
    """None for a path that cannot be reached. Without a loop in Python it takes a third less."""
    try:
        return list(map(hash, map(_marks, map(os.stat, paths))))
    except OSError:
        return [None] if len(paths) == 1 else [signatures([path])[0] for path in paths]


def is_just_written(status: os.stat_result) -> bool:
    """Whether a further change could still leave the signature as it is."""
    is_coarse = status.st_ctime_ns % 1_000_000_000 == 0
    tick = COARSE_TICK_NANOSECONDS if is_coarse else TICK_NANOSECONDS
    return abs(time.time_ns() - status.st_ctime_ns) < tick


class Place:
    """The files of one root that share an origin."""

    __slots__ = ("files", "id", "origin", "root")

    def __init__(self, root: "Root", origin: Origin) -> None:
        self.id = stable_id(root.id, *origin)
        self.root = root
        self.origin = origin
        self.files: set[File] = set()


class File:
    """A session's file, a side file, or one session in a database."""

    __slots__ = ("folder", "name", "places", "signature", "size")

    def __init__(self, folder: "Folder", name: str) -> None:
        self.folder = folder
        self.name = name
        self.signature: int | None = None
        self.size = 0
        self.places: tuple[Place, ...] = ()

    @property
    def path(self) -> str:
        """Keeping it would double the memory that a file takes."""
        return self.folder.path_of(self.name)

    @property
    def id(self) -> int:
        return stable_id(self.folder.root.id, self.path)


class Folder:
    __slots__ = (
        "files",
        "folders",
        "handle",
        "inode",
        "only_subagents",
        "parent",
        "parts",
        "path",
        "root",
        "stamp",
    )

    def __init__(self, root: "Root", parent: "Folder | None", name: str = "") -> None:
        self.root = root
        self.parent = parent
        self.parts: tuple[str, ...] = (*parent.parts, name) if parent else ()
        self.path: str = parent.path_of(name) if parent else root.path
        self.inode = (0, 0)
        self.only_subagents = False
        self.stamp: int | None = None
        """The signature at the last listing; None if that listing cannot be trusted."""
        self.handle: int | None = None
        self.files: dict[str, File] = {}
        self.folders: dict[str, Folder] = {}

    def path_of(self, name: str) -> str:
        return f"{self.path}/{name}" if self.parent else self.root.tops.get(name, "")

    def walk(self) -> Iterator["Folder"]:
        yield self
        for child in list(self.folders.values()):
            yield from child.walk()

    def is_attached(self) -> bool:
        return not self.parent or self.parent.folders.get(self.parts[-1]) is self


Hint = tuple[Folder, tuple[str, ...]]
"""A path below a folder. An empty one says that events were lost."""


class Database(Folder):
    """Its files are the sessions in it."""

    def __init__(self, root: "Root", parent: Folder, name: str) -> None:
        super().__init__(root, parent, name)
        self.versions: dict[str, object] = {}
        self.unknown_format: str | None = None

    def path_of(self, name: str) -> str:
        return f"{self.path}#{name}"

    def read_again(self, file: File, at_once: bool) -> None:
        """A session that could not be read gets another try when the database is next listed."""
        file.signature = self.versions[file.name] = None
        if at_once:
            self.stamp = None


class Root:
    def __init__(self, agent: Agent, path: str) -> None:
        self.id = stable_id(agent.name, path)
        self.agent = agent
        self.path = path
        self.tops: dict[str, str] = {}
        self.top = Folder(self, None)
        self.unfollowed: set[Folder] = set()
        """Folders that the journal does not cover."""
        self.placeless: set[File] = set()
        """Side files, and files that have not shown whose they are."""
        self.doubtful: set[tuple[Folder, str]] = set()
        """Entries that can change with no event in their folder, such as symlinks."""
        self.problems: dict[str, str] = {}
        self.places: dict[Origin, Place] = {}
        self.side_facts: dict[str, SideFacts] = {}
        self.titles: dict[str, str] = {}
        """From all the side files, by session id."""
        self.version = 0
        """Goes up when the places or the side files' directories change."""

    @functools.cached_property
    def source(self) -> Source:
        return self.agent.source

    @property
    def unknown_formats(self) -> dict[str, str]:
        """The databases in which the agent writes what we do not understand, and the sign."""
        databases = (one for one in self.top.folders.values() if isinstance(one, Database))
        return {one.path: one.unknown_format for one in databases if one.unknown_format}

    def put(self, file: File, origins: "list[Origin]") -> None:
        """Make these the file's origins."""
        for origin in origins:
            if origin not in self.places:
                self.places[origin] = Place(self, origin)
                self.version += 1
            self.places[origin].files.add(file)
        earlier, file.places = file.places, tuple({self.places[origin] for origin in origins})
        (self.placeless.discard if origins else self.placeless.add)(file)
        for place in earlier:
            if place not in file.places:
                place.files.discard(file)
                if not place.files:
                    del self.places[place.origin]
                    self.version += 1

    def set_side_facts(self, path: str, facts: SideFacts) -> dict[str, str]:
        """Return the titles that this changes, as they were."""
        before = self.side_facts.pop(path, SideFacts())
        if any(facts):
            self.side_facts[path] = facts
        self.version += before.directories != facts.directories
        renamed = {session for session, _ in before.titles.items() ^ facts.titles.items()}
        for session in renamed:
            self.titles[session] = facts.titles.get(session, "")
        return {session: before.titles.get(session, "") for session in renamed}
