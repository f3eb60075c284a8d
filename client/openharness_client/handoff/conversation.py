"""One session as a stream of entries, read from its own files."""

import contextlib
import functools
import itertools
import os
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import TypeVar

from openharness_agents import shell, threads
from openharness_agents.contract.agent import Agent
from openharness_agents.contract.entry import LASTING, Entry, EntryKind
from openharness_agents.contract.reader import Reader
from openharness_agents.contract.source import Part
from openharness_agents.contract.summary import Summary
from openharness_agents.sources import locate
from openharness_agents.sources.records import LONGEST_RECORD, Found, Unreadable
from openharness_client.errors import NotFound, OpenHarnessError
from openharness_client.setup.grants import SHOW_VARIABLE, ohctl_command

Kinds = Collection[EntryKind]
Result = TypeVar("Result")

FIRST_TAIL_BYTES = 64 << 10
MOST_SUBAGENTS = 1000


class Conversation:
    """Opens only what lies in an agent's own store, whatever path it is given or led to."""

    def __init__(self, path: str, env: Mapping[str, str] = os.environ) -> None:
        """`env` tells where the stores are."""
        self.env = env
        self.agent, self.path = _located(path, env)
        self._source = self.agent.source
        self.name = self.path
        """What the commands that a brief suggests call it."""
        self._facts: Summary | None = None

    @property
    def facts(self) -> Summary:
        """Free after `fold`; otherwise it reads the session."""
        if not self._facts:
            self.fold(set(), list)
        assert self._facts
        return self._facts

    def fold(self, kinds: Kinds, gather: Callable[[Iterator[Entry]], Result]) -> Result:
        """Run `gather` over the entries that stand.

        A rewind shows only after the entries that it takes back. So that nothing need be held
        meanwhile, a session with one is read twice.
        """
        with self._reading():
            result, readers = self._pass(kinds, gather, [])
            if any(reader.rewound for reader in readers):
                result, readers = self._pass(kinds, gather, readers)
        self._facts = _facts_of(readers)
        if not self._facts:
            raise NotFound(f"{self.path} holds no conversation; see `ohctl sessions`")
        return result

    def last_turn(self, kinds: Kinds) -> list[Entry] | None:
        """Parses only the end of the file. None if the turn does not begin in this file."""
        size, first_line = FIRST_TAIL_BYTES, 0
        with self._reading():
            while first_line != 1:
                first_line = self._source.line_at(self.path, -size)
                reader = self._source.reader(self.path, kinds)
                entries = list(reader.entries(self._source.records(self.path, None, first_line)))
                standing = list(filter(reader.stands, entries))
                for index in reversed(range(len(standing))):
                    if standing[index].kind == "prompt":
                        return standing[index:]
                size *= 4
        return None

    def at_line(self, line: int, kinds: Kinds) -> list[Entry]:
        """The entries of the record on that line of this one file. Parses no other."""
        with self._reading():
            found = next(self._source.records(self.path, None, line), None)
        if not found or found[1][0] > line:
            raise NotFound(
                f"line {line} of {self.path} is past the end, damaged, unfinished, "
                f"or longer than {LONGEST_RECORD >> 20} MB"
            )
        return self._source.reader(self.path, kinds).entries_of(*found[:2])

    def subagents(self) -> Iterator[Summary]:
        """Also their own subagents. One that cannot be read is passed over."""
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
        return threads.successor(self.agent, self.path, self.facts, self.env)

    @property
    def plan_was_accepted(self) -> bool:
        """A plan that the user accepts into a new session looks refused in its own."""
        return bool(self.facts.open_plan and self.successor and self.successor.link == "plan")

    def show_command(self) -> str:
        return reading_command("show", self.name)

    def flags_for(self, entry: Entry, turn: int) -> str:
        """Those with which `show` prints the entry. A line names a place in one file only."""
        return f"--line {entry.span[0]}" if entry.path == self.path else f"--turn {max(1, turn)}"

    @functools.cached_property
    def _parts(self) -> list[Part]:
        *earlier, last = self._source.parts(self.path)
        return [*(part._replace(path=_located(part.path, self.env)[1]) for part in earlier), last]

    def _pass(
        self, kinds: Kinds, gather: Callable[[Iterator[Entry]], Result], before: list[Reader]
    ) -> tuple[Result, list[Reader]]:
        """Each part has a reader of its own. `before` holds those of an earlier pass."""
        readers: list[Reader] = []

        def read(part: Part, found: Iterator[Found]) -> Iterator[Entry]:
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


@functools.lru_cache(maxsize=256)
def reading_command(verb: str, session: str) -> str:
    """`show` or `brief`, as the caller must type it."""
    show = os.environ.get(SHOW_VARIABLE) or f"{ohctl_command()} show "
    return f" {verb} ".join(show.rsplit(" show ", 1)) + shell.quote(session)


def _located(path: str, env: Mapping[str, str]) -> tuple[Agent, str]:
    try:
        return locate(path, env)
    except ValueError as error:
        raise NotFound(str(error)) from None


def _before(end: int, found: Iterator[Found]) -> Iterator[Found]:
    return itertools.takewhile(lambda one: one[1][1] < end, found)


def _facts_of(readers: list[Reader]) -> Summary | None:
    """The last part names the session. Until it has a turn, an earlier one tells how it stands."""
    last = readers[-1]
    for earlier in reversed(readers[:-1]):
        last.first_prompt = earlier.first_prompt or last.first_prompt
        last.updated = last.updated or earlier.updated
        if not last.state:
            last.state, last.resets_at = earlier.state, earlier.resets_at
    return last.summary()
