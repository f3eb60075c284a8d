"""The base of each agent's reader: records go in, entries and the catalog's facts come out."""

import contextlib
import os
import re
import sys
import zlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

from openharness_agents.contract.calls import Call, Packed
from openharness_agents.contract.entry import LASTING, Entry, EntryKind, Step, Usage
from openharness_agents.contract.state import State
from openharness_agents.contract.summary import MadeCommit, Origin, Summary
from openharness_agents.sources.records import Found, Record, Span, clean

LONGEST_TITLE = 200
LONGEST_NAME = 200
LONGEST_PATH = 4096
MOST_FILES_WRITTEN = 20_000
# Calls whose result never came must not pile up in a long session.
MOST_OPEN_CALLS = 256
MOST_UNPACKED_CALLS = 256
# A later record may still correct the counts of this many model calls.
RECENT_CALLS = 32
MOST_TOKENS = 1 << 32
LATEST_SECONDS = 250e9  # shortly before the year 10000
WRONG_SHAPE = (AttributeError, KeyError, IndexError, TypeError, ValueError)

Content = str | list[Record]
"""A message's text, or its blocks, each with a `type`."""

# `git log` prints hashes too, but only a command that commits prints `[branch hash] subject`.
_COMMITS = re.compile(r"\b(?:commit|cherry-pick|revert|rebase|merge)\b")
_COMMIT_LINE = re.compile(r"^\[[^\]\n]{1,300} ([0-9a-f]{7,64})\] (.*)", re.MULTILINE)


class OpenCall(NamedTuple):
    """A tool call that waits for its result."""

    span: Span
    paths: Sequence[str]
    copied_from: str | None
    command: str


class StartOver(Exception):
    """The record refers to something that the saved state no longer holds."""


class Reader:
    """Takes a session's records in order.

    An agent's reader implements `read`, which reports what a record holds through the `saw_`
    methods. They keep the catalog's facts, and build the entries of the kinds in `keep`. With
    nothing to keep a reader holds no text, so that the index can save it and go on later.
    """

    # Without slots, Python takes its slow way to the attributes of an object that has over 30.
    __slots__ = (
        "_made", "archived", "calls", "commits", "copied_calls", "copied_from", "cwd",
        "earlier_calls", "edit_times", "entries_made", "files_written", "first_prompt",
        "git_branch", "has_reply", "history_id", "inherited", "keep", "messages", "model",
        "open_calls", "parent_id", "path", "preference", "recognised", "resets_at", "rewound",
        "session_id", "span", "started", "state", "subagent", "time", "title", "updated",
        "wants_usage",
    )  # fmt: skip

    def __init__(self, path: str, keep: Collection[EntryKind] = ()) -> None:
        self.path = path
        self.keep = keep
        self.span: Span = (0, 0, 0)
        self.time: float | None = None
        """Of the record that is being read. Every time is in seconds since 1970."""
        self.copied_from: str | None = None
        """The session that first wrote this record, if a fork only copied it."""
        self.recognised = False
        self.session_id: str | None = None
        self.cwd: str | None = None
        self.started: float | None = None
        self.updated: float | None = None
        self.title: str | None = None
        self.git_branch: str | None = None
        self.model: str | None = None
        self.messages = 0
        self.has_reply = False
        self.subagent = False
        self.parent_id: str | None = None
        self.history_id: str | None = None
        self.archived = False
        self.preference = 0
        self.first_prompt: Span | None = None
        self.files_written: dict[str, Span] = {}
        self.edit_times: dict[str, set[int]] = {}
        self.commits: dict[str, MadeCommit] = {}
        self.inherited: dict[str, str] = {}
        self.state: State | None = None
        self.resets_at: float | None = None
        self.copied_calls = 0
        self.earlier_calls = Packed()
        self.calls: dict[str, Call] = {}
        self.wants_usage = not keep or "usage" in keep
        self.open_calls: dict[str, OpenCall] = {}
        self.entries_made = 0
        self.rewound: set[int] = set()
        """The numbers of the entries that the user took back."""
        self._made: list[Entry] = []

    # What an agent's reader provides.

    def read(self, record: Record) -> None:
        """Take one record. A field of the wrong type may raise; that costs this record only."""
        raise NotImplementedError

    def shrink(self) -> None:
        """Forget what grows with the file. Runs on a shallow copy, which is then saved."""

    def finish(self) -> None:
        """Settle what only the end of the file decides. No record follows."""

    def origin(self) -> Origin:
        return Origin(self.cwd)

    # What the catalog and the commands use.

    def feed(self, found: Iterable[Found]) -> None:
        read = self.read
        for record, self.span, _ in found:
            try:  # noqa: SIM105 (a context manager per record would slow the first index)
                read(record)
            except WRONG_SHAPE:
                pass

    def entries_of(self, record: Record, span: Span) -> list[Entry]:
        """The entries of the next record. A search may leave records out."""
        self.span = span
        self._made = []
        with contextlib.suppress(*WRONG_SHAPE):
            self.read(record)
        return self._made

    def entries(self, found: Iterable[Found]) -> Iterator[Entry]:
        """The entries of all the records. Only afterwards is it known which were rewound."""
        read, made = self.read, self._made
        for record, self.span, _ in found:
            try:  # noqa: SIM105
                read(record)
            except WRONG_SHAPE:
                pass
            if made:
                yield from made
                made.clear()
        self.finish()
        yield from made

    def stands(self, entry: Entry) -> bool:
        """Whether no rewind so far has taken the entry back."""
        return entry.kind in LASTING or entry.number not in self.rewound

    def pack_calls(self) -> None:
        """Before the reader is saved, so that going on costs no more as the session grows."""
        if len(self.calls) > MOST_UNPACKED_CALLS:
            calls = list(self.calls.items())
            self.earlier_calls = self.earlier_calls.extended(dict(calls[:-RECENT_CALLS]))
            self.calls = dict(calls[-RECENT_CALLS:])

    def summary(self) -> Summary | None:
        """None for a file with no real prompt and no reply."""
        if not (self.session_id and self.updated and (self.first_prompt or self.has_reply)):
            return None
        return Summary(
            self.session_id,
            self.origin(),
            self.started,
            self.updated,
            None if self.subagent else clean(self.title, LONGEST_TITLE),
            clean(self.git_branch, LONGEST_NAME),
            clean(self.model, LONGEST_NAME),
            self.messages,
            self.subagent,
            self.parent_id,
            self.history_id,
            self.archived,
            self.preference,
            self.first_prompt,
            self.files_written,
            self.edit_times,
            self.commits,
            self.inherited,
            self.state,
            self.resets_at if self.state == "limited" else None,
            self.copied_calls,
            self.earlier_calls,
            self.calls,
        )

    # What an agent's reader reports.

    def saw_message(self, moment: float | None) -> None:
        """Count the record as a message, which makes its time the session's."""
        self.messages += 1
        self.time = moment
        if moment:
            self.updated = moment
            if not self.started:
                self.started = moment

    def saw_prompt(self, text: str, values: object = None) -> None:
        self.state = "working"
        if not self.first_prompt:
            self.first_prompt = self.span
        if "prompt" in self.keep:
            self.add("prompt", text, values=values or text)

    def saw_answer(self, text: str, values: object = None) -> None:
        self.has_reply = True
        if "answer" in self.keep:
            self.add("answer", text, values=values or text)

    def saw_call(
        self,
        call_id: str,
        tool: str,
        arguments: object,
        *,
        command: str = "",
        paths: Sequence[str] = (),
        question: str = "",
        subject: str = "",
        diff: str = "",
    ) -> None:
        """`paths` count as edited once the call succeeds. `subject` describes any other call."""
        self.has_reply = True
        self.state = "waiting" if question else "working"
        kept = command if self.keep else "git commit" if may_commit(command) else ""
        if paths or kept:
            self.open_calls[call_id] = OpenCall(self.span, paths, self.copied_from, kept)
            if len(self.open_calls) > MOST_OPEN_CALLS:
                del self.open_calls[next(iter(self.open_calls))]
        if "tool" in self.keep:
            text = question or command or subject or " ".join(paths) or _gist(arguments)
            details = {"command": command, "asks": bool(question), "diff": diff}
            self.add("tool", text, values=[tool, arguments], id=call_id, tool=tool, **details)

    def saw_result(
        self,
        call_id: str,
        text: str,
        values: object,
        failed: bool,
        exit_code: int | None = None,
        command: str = "",
    ) -> None:
        """`command` is for an agent that names it only here, and not in the call."""
        if self.state == "waiting":
            self.state = "working"
        if call := self.open_calls.pop(call_id, None):
            command = command or call.command
            if not failed:
                self.saw_edits_of(call)
        if "result" in self.keep:
            details = {"command": command, "failed": failed, "exit_code": exit_code}
            self.add("result", text, values=values, id=call_id, **details)
        for digest, subject in _COMMIT_LINE.findall(text) if may_commit(command) else ():
            self.add("commit", subject.rstrip(), id=digest)
            if self.time and not (call and call.copied_from):
                made = MadeCommit(digest, checksum(subject), int(self.time))
                self.commits.setdefault(digest, made)

    def saw_edits_of(self, call: OpenCall) -> None:
        for path in call.paths:
            self.saw_edit(path, call.span, call.copied_from)

    def saw_edit(self, path: str, span: Span, copied_from: str | None = None) -> None:
        """Take a path from `edited_paths`."""
        written = self.files_written
        if path in written or len(written) < MOST_FILES_WRITTEN:
            written[path] = max(span, written.get(path, span))
            if copied_from:
                self.inherited[path] = copied_from
            else:
                self.inherited.pop(path, None)
                if self.time:
                    self.edit_times.setdefault(path, set()).add(int(self.time))
        if "edit" in self.keep:
            self.add("edit", path)

    def saw_plan(self, steps: Iterable[Step], text: str = "") -> None:
        """A plan is a list of steps, or else prose."""
        if "plan" in self.keep:
            listed = tuple(Step(str(text), str(status)) for text, status in steps)
            lines = (f"- [{status}] {text}" for text, status in listed)
            self.add("plan", text or "\n".join(lines), steps=listed)

    def saw_usage(
        self,
        call_id: str,
        model: str | None,
        given: Any,
        output: Any,
        read: Any = 0,
        written: Any = 0,
        for_long: Any = 0,
        given_includes_cache: bool = False,
    ) -> None:
        """The counts of `Usage`; a missing or impossible one is 0. Check `wants_usage` first."""
        try:
            are_counts = 0 <= given | output | read | written | for_long < MOST_TOKENS
        except TypeError:
            are_counts = False
        if not are_counts:
            given, output, read, written, for_long = map(
                count, (given, output, read, written, for_long)
            )
        if given_includes_cache:
            given = max(0, given - read - written)
        model = sys.intern(model[:LONGEST_NAME]) if model else None  # so that it is stored once
        if self.keep:
            self.add(
                "usage", "", id=call_id, usage=Usage(model, given, output, read, written, for_long)
            )
        else:
            at = self.time or self.updated
            self.calls[call_id[:LONGEST_NAME]] = (at, model, given, output, read, written, for_long)

    def saw_end(self, state: State = "finished") -> None:
        self.state = state
        if "end" in self.keep:
            self.add("end", "", state=state)

    def saw_error(self, text: str, limited: bool = False, resets_at: object = None) -> None:
        self.state = "limited" if limited else "failed"
        self.resets_at = epoch_or_none(resets_at) if limited else None
        self.add("error", text, values=text, state=self.state, resets_at=self.resets_at)

    def saw_rewind(self, first: int, end: int | None = None) -> None:
        """Take back the entries from the number `first` on, or only those before `end`."""
        self.rewound.update(range(first, self.entries_made if end is None else end))

    def add(self, kind: EntryKind, text: str, **details: Any) -> None:
        if kind in self.keep and isinstance(text, str):
            self._made.append(
                Entry(kind, self.entries_made, self.path, self.span, self.time, text, **details)
            )
            self.entries_made += 1


def _gist(arguments: object) -> str:
    """A call's first text argument is usually its subject: a path, a pattern or an address."""
    values = arguments.values() if isinstance(arguments, dict) else [arguments]
    return next((value for value in values if value and isinstance(value, str)), "")


def texts_of(content: Content) -> list[str]:
    if isinstance(content, str):
        return [content]
    return [block["text"] for block in content if block["type"] == "text"]


def may_commit(command: str) -> bool:
    """A reader that keeps no entries must still report such a command and its output."""
    return "git" in command and bool(_COMMITS.search(command))


def checksum(text: str) -> int:
    return zlib.crc32(text.strip().encode(errors="replace"))


def edited_paths(directory: str | None, *names: object) -> list[str]:
    """The names that can be paths, made absolute where the directory is known."""
    paths = []
    for value in names:
        if (name := clean(value, LONGEST_PATH)) and "\0" not in name:
            path = f"{directory}/{name}" if directory and name[0] != "/" else name
            if "./" in path or "//" in path or path[-1] in "./":
                path = os.path.normpath(path).replace("//", "/", 1)
            paths.append(path)
    return paths


def count(value: object) -> int:
    return value if type(value) is int and 0 <= value < MOST_TOKENS else 0


def parse_time(timestamp: Any) -> float | None:
    try:
        moment = datetime.fromisoformat(timestamp)
    except (TypeError, ValueError):
        return None
    # In the first and last year, a time zone can push a time out of range.
    if not 1 < moment.year < 9999:
        return None
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def epoch_or_none(value: object) -> float | None:
    return float(value) if isinstance(value, int | float) and 0 < value < LATEST_SECONDS else None


def absolute_or_none(value: object) -> str | None:
    path = clean(value, LONGEST_PATH)
    return path if path and path.startswith("/") and "\0" not in path else None
