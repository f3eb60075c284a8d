"""One session as a stream of entries, read from its own files."""

import contextlib
import functools
import itertools
import os
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import TYPE_CHECKING, TypeVar

from openharness_agents import shell, threads
from openharness_agents.contract.agent import Agent
from openharness_agents.contract.reading.entry import LASTING, Entry, EntryKind
from openharness_agents.contract.reading.reader import Reader
from openharness_agents.contract.reading.source import SessionFile, Source
from openharness_agents.contract.reading.summary import Summary
from openharness_agents.parsing.records import (
    LONGEST_RECORD,
    ParsedRecord,
    Record,
    Span,
    Unreadable,
)
from openharness_agents.sources import locate
from openharness_client.errors import NotFound, OpenHarnessError
from openharness_client.setup.grants import SHOW_VARIABLE, ohctl_command

if TYPE_CHECKING:
    from openharness_client.results import Session

Kinds = Collection[EntryKind]
Result = TypeVar("Result")

FIRST_TAIL_BYTES = 64 << 10
MOST_SUBAGENTS = 1000


class Conversation:
    """A session. Only files in an agent's own store are opened, whatever a path or a link says."""

    def __init__(self, path: str, env: Mapping[str, str] = os.environ) -> None:
        """`env` tells where the stores are."""
        self.env = env
        self.agent, self.path = _located(path, env)
        self._source = self.agent.source
        self.name = self.path
        """The session's path or id, as the commands that a brief suggests give it."""
        self.listed: Session | None = None
        """The session as the daemon lists it, if the daemon was asked."""
        self._facts: Summary | None = None

    @property
    def is_named_by_id(self) -> bool:
        """If so, a brief names other sessions by id too, as an agent may be denied a path."""
        return self.name != self.path

    @property
    def facts(self) -> Summary:
        """The session's summary. This reads the session, unless `fold` has done so."""
        if not self._facts:
            self.fold(set(), list)
        assert self._facts
        return self._facts

    def fold(self, kinds: Kinds, gather: Callable[[Iterator[Entry]], Result]) -> Result:
        """Run `gather` over the entries that the user has not rewound.

        A rewind is recorded after the entries that it takes back. A session with a rewind is
        therefore read twice, so that no entries need be held in memory.
        """
        with self._reading():
            result, readers = self._pass(kinds, gather, [])
            if any(reader.rewound for reader in readers):
                result, readers = self._pass(kinds, gather, readers)
        self._facts = _facts_of(readers)
        if not self._facts:
            raise NotFound(f"{self.path} holds no conversation; see `ohctl sessions`")
        return result

    def from_last(self, openers: Kinds, kinds: Kinds) -> list[Entry] | None:
        """The entries from the last one of a kind in `openers` on. Only the file's end is parsed.

        None if there is no such entry in the session's latest file.
        """
        size, first_line = FIRST_TAIL_BYTES, 0
        with self._reading():
            while first_line != 1:
                first_line = self._source.line_at(self.path, -size)
                reader = self._source.reader(self.path, kinds)
                entries = list(reader.entries(self._source.records(self.path, None, first_line)))
                kept = list(filter(reader.stands, entries))
                for index in reversed(range(len(kept))):
                    if kept[index].kind in openers:
                        return kept[index:]
                size *= 4
        return None

    def at_line(self, line: int, kinds: Kinds) -> list[Entry]:
        """The entries of the record on that line of the session's own file."""
        with self._reading():
            found = next(self._source.records(self.path, None, line), None)
        if not found or found[1][0] > line:
            raise NotFound(
                f"line {line} of {self.path} is past the end, damaged, unfinished, "
                f"or longer than {LONGEST_RECORD >> 20} MB"
            )
        with self._reading():
            return entries_in_record(self._source, self.path, *found[:2], kinds)

    def subagents(self) -> Iterator[Summary]:
        """The summaries of its subagents, and of theirs. An unreadable one is skipped."""
        waiting, seen = [(self.path, self.facts.session_id)], {self.path}
        while waiting and len(seen) < MOST_SUBAGENTS:
            for path in sorted(set(self._source.subagents(*waiting.pop())) - seen):
                seen.add(path)
                with contextlib.suppress(OpenHarnessError):
                    facts = Conversation(path, self.env).facts
                    waiting.append((path, facts.session_id))
                    yield facts

    @functools.cached_property
    def directory(self) -> str | None:
        """Where the session now works, if the agent's files tell."""
        return self._source.directory_of(self.path, self.facts)

    @functools.cached_property
    def successor(self) -> threads.Member | None:
        """The session in which the work went on."""
        known_id = self.listed["continuedBy"] if self.listed else ""
        if known_id is None:
            return None
        return threads.successor(self.agent, self.path, self.facts, self.env, known_id)

    @property
    def plan_was_accepted(self) -> bool:
        """A plan that the user accepts into a new session looks refused in its own."""
        return bool(self.facts.open_plan and self.successor and self.successor.link == "plan")

    def show_command(self) -> str:
        return reading_command("show", self.name)

    def flags_for(self, entry: Entry, turn: int) -> str:
        """The flags with which `show` prints the entry. `--line` reaches only the latest file."""
        return f"--line {entry.span[0]}" if entry.path == self.path else f"--turn {max(1, turn)}"

    @functools.cached_property
    def _parts(self) -> list[SessionFile]:
        *earlier, last = self._source.files(self.path)
        return [*(part._replace(path=_located(part.path, self.env)[1]) for part in earlier), last]

    def _pass(
        self, kinds: Kinds, gather: Callable[[Iterator[Entry]], Result], before: list[Reader]
    ) -> tuple[Result, list[Reader]]:
        """Read each file with a reader of its own. `before` holds the readers of a first pass."""
        readers: list[Reader] = []

        def read(part: SessionFile, found: Iterator[ParsedRecord]) -> Iterator[Entry]:
            readers.append(reader := self._source.reader(part.path, kinds))
            entries = reader.entries(found)
            return filter(before[len(readers) - 1].stands, entries) if before else entries

        def entries() -> Iterator[Entry]:
            for part in self._parts:
                if part.kept is None:
                    yield from read(part, self._source.records(part.path))
                    continue
                yield from read(part, _before(part.kept, self._source.records(part.path)))
                if part.own:
                    whole = self._source.reader(part.path, LASTING.intersection(kinds))
                    lasting = whole.entries(self._source.records(part.path))
                    yield from (entry for entry in lasting if entry.span[1] >= part.kept)

        return gather(entries()), readers

    @contextlib.contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError as error:
            raise NotFound(f"{error.filename} does not exist; see `ohctl sessions`") from None
        except (OSError, Unreadable) as error:
            cause = getattr(error, "strerror", None) or error
            raise OpenHarnessError(f"cannot read {self.path}: {cause}") from None


def entries_in_record(
    source: Source, path: str, record: Record, span: Span, kinds: Kinds
) -> list[Entry]:
    """The entries of one record. Earlier records are parsed only for the text of a plan."""
    entries = source.reader(path, kinds).entries_of(record, span)
    # A plan of one line may only name a file, whose text an earlier record holds.
    if not any(entry.verdict and "\n" not in entry.text for entry in entries):
        return entries
    earlier = _before(span[1] + 1, source.records(path))
    texts = {plan.id: plan.text for plan in source.reader(path, {"plan"}).entries(earlier)}
    return [
        entry._replace(text=texts.get(entry.id, entry.text)) if entry.verdict else entry
        for entry in entries
    ]


@functools.lru_cache(maxsize=256)
def reading_command(verb: str, session: str) -> str:
    """The command line of `show` or `brief` for a session, as the caller must type it."""
    show = os.environ.get(SHOW_VARIABLE) or f"{ohctl_command()} show "
    return f" {verb} ".join(show.rsplit(" show ", 1)) + shell.quote(session)


def _located(path: str, env: Mapping[str, str]) -> tuple[Agent, str]:
    try:
        return locate(path, env)
    except ValueError as error:
        raise NotFound(str(error)) from None


def _before(end: int, found: Iterator[ParsedRecord]) -> Iterator[ParsedRecord]:
    return itertools.takewhile(lambda one: one[1][1] < end, found)


def _facts_of(readers: list[Reader]) -> Summary | None:
    """The last file's summary. Until that file has a turn, the state is an earlier file's."""
    last = readers[-1]
    for earlier in reversed(readers[:-1]):
        last.first_prompt = earlier.first_prompt or last.first_prompt
        last.updated = last.updated or earlier.updated
        if not last.state:
            last.state, last.resets_at = earlier.state, earlier.resets_at
    return last.summary()
