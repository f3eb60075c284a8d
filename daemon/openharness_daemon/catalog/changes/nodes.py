"""The daemon's picture of the agents' folders: roots, folders, files, and the places they name."""

import hashlib
import os
from collections.abc import Iterator

from openharness_agents.contract.agent import Agent, SideFacts
from openharness_agents.contract.reader import Origin


def stable_id(*parts: object) -> int:
    """A row id that is the same in every run, so that memory and database need no mapping."""
    digest = hashlib.blake2b(ascii(parts).encode(), digest_size=8).digest()
    return int.from_bytes(digest, signed=True)


def signature(status: os.stat_result) -> int:
    """Changes with every write. The ctime catches a writer that restores the mtime."""
    return hash((status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))


class Place:
    """The files of one root that share an origin."""

    __slots__ = ("files", "id", "origin", "root")

    def __init__(self, root: "Root", origin: Origin) -> None:
        self.id = stable_id(root.id, *origin)
        self.root = root
        self.origin = origin
        self.files: set[File] = set()


class File:
    __slots__ = ("folder", "path", "places", "signature", "size")

    def __init__(self, folder: "Folder", path: str) -> None:
        self.folder = folder
        self.path = path
        self.signature: int | None = None
        self.size = 0
        self.places: tuple[Place, ...] = ()

    @property
    def id(self) -> int:
        return stable_id(self.folder.root.id, self.path)


class Folder:
    __slots__ = ("files", "folders", "handle", "inode", "parent", "parts", "path", "root", "stamp")

    def __init__(self, root: "Root", parent: "Folder | None", name: str = "") -> None:
        self.root = root
        self.parent = parent
        self.parts: tuple[str, ...] = (*parent.parts, name) if parent else ()
        self.path: str = f"{parent.path}/{name}" if parent else root.path.rstrip("/")
        self.inode = (0, 0)
        self.stamp: int | None = None
        """The signature at the last listing; None if that listing cannot be trusted."""
        self.handle: int | None = None
        self.files: dict[str, File] = {}
        self.folders: dict[str, Folder] = {}

    def walk(self) -> Iterator["Folder"]:
        yield self
        for child in list(self.folders.values()):
            yield from child.walk()

    def is_attached(self) -> bool:
        return not self.parent or self.parent.folders.get(self.parts[-1]) is self


class Root:
    def __init__(self, agent: Agent, path: str) -> None:
        self.id = stable_id(agent.name, path)
        self.agent = agent
        self.path = path
        self.top = Folder(self, None)
        self.unfollowed: set[Folder] = set()
        """Folders that the journal does not cover."""
        self.doubtful: set[tuple[Folder, str]] = set()
        """Entries that can change with no event in their folder, such as symlinks."""
        self.problems: dict[str, str] = {}
        self.places: dict[Origin, Place] = {}
        self.side_facts: dict[str, SideFacts] = {}
        self.version = 0
        """Goes up when the places or the side facts change."""

    def put(self, file: File, origins: "list[Origin]") -> None:
        """Make these the file's origins."""
        for origin in origins:
            if origin not in self.places:
                self.places[origin] = Place(self, origin)
                self.version += 1
            self.places[origin].files.add(file)
        earlier, file.places = file.places, tuple({self.places[origin] for origin in origins})
        for place in earlier:
            if place not in file.places:
                place.files.discard(file)
                if not place.files:
                    del self.places[place.origin]
                    self.version += 1

    def title_of(self, session_id: str) -> str | None:
        for name in self.agent.top_names:
            facts = self.side_facts.get(f"{self.top.path}/{name}")
            if facts and (title := facts.titles.get(session_id)):
                return title
        return None
