"""Where an agent's sessions are and how to get at them. All access to a session goes through here.

A session has a *path*: its file, or `FILE#ID` where one file holds many. Whatever the store is,
`open` gives the session as a stream of JSON records, and a span is a range of that stream.
"""

import contextlib
import enum
import io
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

from openharness_agents import shell
from openharness_agents.contract.reading.reader import Reader
from openharness_agents.contract.reading.summary import Summary
from openharness_agents.parsing.document import Document
from openharness_agents.parsing.records import (
    BUFFER_BYTES,
    Lines,
    ParsedRecord,
    Record,
    Unreadable,
    head_of,
    open_session,
    pieces_of,
    skip_lines,
    skip_to,
)


class Kind(enum.Enum):
    """What a path below a root is."""

    FOLDER = enum.auto()
    SUBAGENT_FOLDER = enum.auto()
    """A folder with no main session anywhere below it."""
    SESSION_FILE = enum.auto()
    SIDE_FILE = enum.auto()
    """A file that holds `SideFacts`."""
    DATABASE = enum.auto()


class SideFacts(NamedTuple):
    """What an agent keeps about its sessions outside their files."""

    titles: Mapping[str, str] = {}
    """The titles, by session id."""
    directories: Mapping[str, str] = {}
    """The project's directory, by `Origin.folder`."""


class SessionFile(NamedTuple):
    """One of the files that a conversation is spread over."""

    path: str
    kept: int | None = None
    """How many bytes still count, if the user reverted the rest. Reverted edits count too."""
    own: bool = True
    """It is False for a file of the session that this one was forked from."""


class Source:
    """A file per session: JSON Lines, perhaps compressed, or one JSON document."""

    reader: type[Reader]
    top_names: tuple[str, ...]
    """The entries of a root that matter. Nothing else there is listed or watched."""
    boilerplate: re.Pattern[str] | None = None
    """Injected passages inside otherwise searchable text."""

    def tops(self, root: str) -> dict[str, str]:
        """The paths at which a root's sessions begin, each under the name that `kind_of` gets."""
        return {name: f"{root.rstrip('/')}/{name}" for name in self.top_names}

    def kind_of(self, parts: tuple[str, ...]) -> Kind | None:
        """The kind of a path below the root, by its names. Limit the depth, to end link loops."""
        raise NotImplementedError

    def read_side_file(self, path: str) -> SideFacts:
        return SideFacts()

    def folder_stands_for(self, folder: str, directory: str) -> bool:
        """Whether the agent would keep that directory's sessions in a folder of this name."""
        return False

    def directory_of(self, path: str, facts: Summary) -> str | None:
        """Where a session now works, for a caller without the catalog."""
        return facts.origin.relocated or facts.origin.cwd

    def files(self, path: str, inherited: bool = True) -> list[SessionFile]:
        """The conversation's files, oldest first. The last one is `path` itself."""
        return [SessionFile(path)]

    def segment_of(self, path: str) -> tuple[str, str]:
        """For a session in several files: its id, and this file's sort key ("" for the first)."""
        return "", ""

    def subagents(self, path: str, session_id: str) -> list[str]:
        """The paths of the sessions that this one started, for a caller without the catalog."""
        return []

    def written_since(self, root: str, since: float) -> Iterator[tuple[float, str]]:
        """When each main session was last written, and its path, for a caller without the catalog.

        Subagents that are kept among the main sessions come too.
        """
        waiting: list[tuple[tuple[str, ...], str]]
        waiting = [((name,), top) for name, top in self.tops(root).items()]
        while waiting:
            parts, path = waiting.pop()
            kind = self.kind_of(parts)
            try:
                if kind is Kind.FOLDER:
                    names = sorted(os.listdir(path))
                    waiting += (((*parts, name), f"{path}/{name}") for name in names)
                elif kind is Kind.SESSION_FILE:
                    status = os.stat(path)  # A copy or an archive may have set the mtime back.
                    if max(status.st_mtime, status.st_ctime) >= since:
                        yield status.st_mtime, path
            except OSError:
                continue

    def head(self, path: str, size: int) -> bytes:
        """The first bytes of what `open` gives."""
        if self.is_plain(path):
            return head_of(path, size)
        with self.open(path) as stream:
            return stream.read(size)

    def long_results(self, path: str, session_id: str) -> str | None:
        """The folder of text files into which the agent moves tool results that are too long."""
        return None

    def holds(self, root: str, path: str) -> bool:
        """Whether a real path is where this root would keep a session."""
        for name, top in self.tops(root).items():
            for start in (top, *_linked_folders(top)):
                real = os.path.realpath(start)
                if path.startswith(f"{real}/"):
                    parts = (name, *f"{start[len(top) :]}{path[len(real) :]}".split("/")[1:])
                    *above, kind = (self.kind_of(parts[: end + 1]) for end in range(len(parts)))
                    if all(above) and kind is Kind.SESSION_FILE:
                        return True
        return False

    def format_of(self, path: str) -> str:
        return "jsonl.zst" if path.endswith(".zst") else path.rpartition(".")[2]

    def read_hint(self, path: str) -> str | None:
        """A command that prints the session, where `cat` does not."""
        return f"zstd -dc {shell.quote(path)}" if path.endswith(".zst") else None

    def is_plain(self, path: str) -> bool:
        """Whether `open` gives the bytes of the file at that path as they are."""
        return not path.endswith(".zst")

    def batch(self) -> contextlib.AbstractContextManager[None]:
        """A context for many reads, in which they may share a connection."""
        return contextlib.nullcontext()

    def open(self, path: str) -> io.BufferedReader:
        """The session as a stream of JSON. Raises `OSError` or `Unreadable`."""
        return open_session(path)

    def pieces(self, path: str, buffer: memoryview, overlap: int) -> Iterator[memoryview]:
        """The session's bytes, for a scan. Each piece repeats the end of the one before."""
        if self.is_plain(path):
            return pieces_of(path, buffer, overlap)
        return self._unpacked(path, buffer, overlap)

    def _unpacked(self, path: str, buffer: memoryview, overlap: int) -> Iterator[memoryview]:
        with self.open(path) as stream:
            piece = b""
            while more := stream.read(len(buffer)):
                yield memoryview(piece := piece[-overlap:] + more)

    def parser(self, path: str) -> Document | Lines:
        """What parses the opened session into records."""
        return Document() if self.format_of(path) == "json" else Lines()

    def records(
        self, path: str, wanted: Callable[[bytes], bool] | None = None, first_line: int = 1
    ) -> Iterator[ParsedRecord]:
        """One file's records. With `wanted`, only those whose bytes it accepts are parsed."""
        with self.open(path) as stream:
            if self.format_of(path) == "json":
                found = Document().read_all(stream, wanted)
                yield from (one for one in found if one[1][0] + one[2].count(b"\n") >= first_line)
            else:
                offset = skip_lines(stream, first_line - 1)
                yield from Lines(offset, first_line - 1).read_all(stream, wanted)

    def first_record(self, path: str) -> Record:
        """The first record, or an empty one if it cannot be read."""
        with contextlib.suppress(OSError, Unreadable, StopIteration):
            return next(self.records(path))[0]
        return {}

    def line_at(self, path: str, offset: int) -> int:
        """The line that holds this byte. A negative offset counts from the end."""
        if offset < 0:
            with self.open(path) as stream:
                offset += skip_to(stream, sys.maxsize)
        line = 1
        with self.open(path) as stream:
            while offset > 0 and (piece := stream.read(min(offset, BUFFER_BYTES))):
                line, offset = line + piece.count(b"\n"), offset - len(piece)
        return line

    def fetch(self, path: str, offset: int, length: int) -> bytes:
        with self.open(path) as stream:
            skip_to(stream, offset)
            return stream.read(length)


@contextlib.contextmanager
def batch_of(sources: Iterable[Source]) -> Iterator[None]:
    with contextlib.ExitStack() as batches:
        for source in set(sources):
            batches.enter_context(source.batch())
        yield


def _linked_folders(top: str) -> list[str]:
    """People move a project's folder of sessions to another disk and leave a link."""
    try:
        return [entry.path for entry in os.scandir(top) if entry.is_symlink()]
    except OSError:
        return []
