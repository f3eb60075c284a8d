"""The part of a reader that keeps what the catalog stores of a session."""

from collections.abc import Collection
from typing import Any

from openharness_agents.contract.reading.entry import Entry, EntryKind, Usage
from openharness_agents.contract.reading.fields import (
    LONGEST_NAME,
    LONGEST_PATH,
    LONGEST_TITLE,
    count,
)
from openharness_agents.contract.reading.links import Link, names_a_session
from openharness_agents.contract.reading.model_calls import ModelCall, PackedCalls, sku_of
from openharness_agents.contract.reading.questions import closing_question
from openharness_agents.contract.reading.state import State
from openharness_agents.contract.reading.summary import MadeCommit, Origin, Summary
from openharness_agents.parsing.records import Ranges, Span, clean

MOST_FILES_WRITTEN = 20_000
MOST_BRANCHES = 1000
# A range of the conversation is read in one piece.
LONGEST_RANGE = 1 << 20
MOST_UNPACKED_CALLS = 256
# A later record may still correct the counts of this many model calls.
RECENT_CALLS = 32
# The format counts as changed once the misread records reach both this number and this share of the
# messages.
FEWEST_MISREAD = 2
MISREAD_SHARE = 0.05


class Facts:
    # Without slots, attribute access is slow in an object that has more than 30 attributes.
    __slots__ = (
        "_last_answer", "_made", "archived", "background", "branches", "branches_left", "calls",
        "commits", "continues", "copied_calls", "copied_from", "cwd", "damaged", "earlier_calls",
        "edit_times", "entries_made", "files_written", "first_prompt", "git_branch", "has_reply",
        "history_id", "inherited", "joins_ranges", "keep", "link", "messages", "misread", "model",
        "open_plan", "parent_id", "path", "preference", "question", "ranges",
        "recognised", "resets_at", "session_id", "span", "started", "state",
        "subagent", "time", "title", "updated", "wants_usage",
    )  # fmt: skip

    def __init__(self, path: str, keep: Collection[EntryKind] = ()) -> None:
        self.path = path
        self.keep = keep
        self.span: Span = (0, 0, 0)
        self.time: float | None = None
        """The time of the record that is being read. Every time is in seconds since 1970."""
        self.copied_from: str | None = None
        """The session that first wrote this record, if a fork only copied it."""
        self.recognised = False
        """Whether any record so far was of a kind that this agent is known to write."""
        self.session_id: str | None = None
        self.cwd: str | None = None
        self.started: float | None = None
        self.updated: float | None = None
        self.title: str | None = None
        self.git_branch: str | None = None
        self.branches: list[str] = []
        self.branches_left: list[tuple[float, str]] = []
        self.model: str | None = None
        self.messages = 0
        self.has_reply = False
        self.subagent = False
        self.parent_id: str | None = None
        self.history_id: str | None = None
        self.continues: str | None = None
        self.link: Link | None = None
        self.open_plan: str | None = None
        self.misread = 0
        self.damaged = 0
        """How many records never reached the reader, because they were too large or not JSON."""
        self.archived = False
        self.preference = 0
        self.first_prompt: Span | None = None
        self.files_written: dict[str, Span] = {}
        self.edit_times: dict[str, set[int]] = {}
        self.commits: dict[str, MadeCommit] = {}
        self.inherited: dict[str, str] = {}
        self.state: State | None = None
        self.question: Span | None = None
        """The span of the last answer. It is dropped if that answer proves to ask no question."""
        self._last_answer: str | None = None
        self.resets_at: float | None = None
        self.copied_calls = 0
        self.earlier_calls = PackedCalls()
        self.calls: dict[str, ModelCall] = {}
        self.wants_usage = not keep or "usage" in keep
        self.background: set[str] = set()
        """The tool calls whose subagents still work. Until they end, the session is working."""
        self.ranges: Ranges | None = None
        """A reader that calls `mark_conversation` starts this as an empty list."""
        self.joins_ranges = True
        """Whether adjacent records may share a range. Only lines can be told apart again."""
        self.entries_made = 0
        self._made: list[Entry] = []

    def origin(self) -> Origin:
        return Origin(self.cwd)

    @property
    def skipped(self) -> int:
        return self.misread + self.damaged

    def is_understood(self) -> bool:
        """One odd record, or a new kind of bookkeeping, is no sign that the format has changed."""
        return self.recognised and self.misread < max(FEWEST_MISREAD, self.messages * MISREAD_SHARE)

    def prepare_to_save(self) -> None:
        """Pack the older model calls, so that resuming costs no more as the session grows."""
        self._judge_last_answer()
        if len(self.calls) > MOST_UNPACKED_CALLS:
            calls = list(self.calls.items())
            self.earlier_calls = self.earlier_calls.extended(dict(calls[:-RECENT_CALLS]))
            self.calls = dict(calls[-RECENT_CALLS:])

    def summary(self) -> Summary | None:
        """The summary, or None for a file with no real prompt and no reply."""
        if not (self.session_id and self.updated and (self.first_prompt or self.has_reply)):
            return None
        self._judge_last_answer()
        has_predecessor = not self.subagent and self.continues != self.session_id
        return Summary(
            self.session_id,
            self.origin(),
            self.started,
            self.updated,
            None if self.subagent else clean(self.title, LONGEST_TITLE),
            clean(self.git_branch, LONGEST_NAME),
            tuple(self.branches),
            tuple(self.branches_left),
            clean(self.model, LONGEST_NAME),
            self.messages,
            self.subagent,
            self.parent_id,
            self.history_id,
            self.continues if has_predecessor else None,
            self.link if has_predecessor else None,
            self.open_plan,
            self.misread,
            self.archived,
            self.preference,
            self.first_prompt,
            self.files_written,
            self.edit_times,
            self.commits,
            self.inherited,
            "working" if self.background and self.state == "finished" else self.state,
            self.resets_at if self.state == "limited" else None,
            self.question if self.state == "finished" else None,
            self.copied_calls,
            self.earlier_calls,
            self.calls,
        )

    def saw_message(self, moment: float | None) -> None:
        """Count the record as a message, which makes its time the session's."""
        self.messages += 1
        self.time = moment
        if moment:
            self.updated = moment
            if not self.started:
                self.started = moment

    def saw_answers_end(self, text: str) -> None:
        """Report only an answer's last text, which is all that the index needs of it."""
        self.question, self._last_answer = self.span, text

    def _judge_last_answer(self) -> None:
        """Decide whether it asks a question, and drop its text, which must not be saved."""
        if self._last_answer is not None and not closing_question(self._last_answer):
            self.question = None
        self._last_answer = None

    def mark_conversation(self) -> None:
        """Mark the record as conversation, so that `recall` and search can skip the tool traffic.

        From the marked records alone, the reader must get every prompt, reply, answer, written
        plan, compaction and rewind. If a reader marks nothing, its sessions are read whole.
        """
        ranges, (line, offset, length) = self.ranges, self.span
        if ranges is None:
            return
        if ranges:
            last_start, last_end = ranges[-2], ranges[-1]
            if offset < last_end:  # The record is marked already.
                return
            if offset <= last_end + 1 and offset - last_start < LONGEST_RANGE and self.joins_ranges:
                ranges[-1] = offset + length
                return
        ranges += (line, offset, offset + length)

    def saw_branch(self, name: object) -> None:
        if name != self.git_branch and (branch := clean(name, LONGEST_NAME)):
            if self.git_branch not in (None, branch) and len(self.branches_left) < MOST_BRANCHES:
                self.branches_left.append((self.time or 0, self.git_branch or ""))
            self.git_branch = branch
            if branch not in self.branches and len(self.branches) < MOST_BRANCHES:
                self.branches.append(branch)

    def saw_predecessor(self, link: Link, id_or_path: object) -> None:
        """A fork outranks other evidence, which it may only have copied from its original."""
        name = clean(id_or_path, LONGEST_PATH)
        if name and names_a_session(name) and (link == "fork" or not self.link):
            self.link, self.continues = link, name

    def saw_edit(self, path: str, span: Span, copied_from: str | None = None) -> None:
        """The path must come from `edited_paths`."""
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
        provider: str | None = None,
        speed: str | None = None,
    ) -> None:
        """Report a model call. Call it only if `wants_usage`.

        The counts are those of `Usage`, in its order: `given` is the input, `read` and `written`
        are the cache's, and `for_long` is the part of `written` that is kept for an hour.
        """
        given, output, read = count(given), count(output), count(read)
        written, for_long = count(written), count(for_long)
        if given_includes_cache:
            given = max(0, given - read - written)
        if self.keep:
            usage = Usage(model, given, output, read, written, for_long, provider, speed)
            self.add("usage", "", id=call_id, usage=usage)
        else:
            at, sku = self.time or self.updated, sku_of(model, provider, speed)
            self.calls[call_id[:LONGEST_NAME]] = (at, sku, given, output, read, written, for_long)

    def add(self, kind: EntryKind, text: str, **details: Any) -> None:
        if kind in self.keep and isinstance(text, str):
            self._made.append(
                Entry(kind, self.entries_made, self.path, self.span, self.time, text, **details)
            )
            self.entries_made += 1
