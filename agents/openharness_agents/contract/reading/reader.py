"""The base of each agent's reader: records go in, entries and the catalog's facts come out."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from openharness_agents.contract.reading import takeover
from openharness_agents.contract.reading.entry import (
    LASTING,
    Entry,
    EntryKind,
    Outcome,
    Step,
    Verdict,
)
from openharness_agents.contract.reading.facts import Facts
from openharness_agents.contract.reading.fields import (
    WRONG_SHAPE,
    checksum,
    epoch_or_none,
    may_commit,
)
from openharness_agents.contract.reading.links import plan_key
from openharness_agents.contract.reading.state import State
from openharness_agents.contract.reading.summary import MadeCommit
from openharness_agents.parsing.records import ParsedRecord, Record, Span

# Calls whose result never came must not pile up in a long session.
MOST_OPEN_CALLS = 256

Key = TypeVar("Key")
Value = TypeVar("Value")

# `git log` prints hashes too, but only a command that commits prints `[branch hash] subject`.
_COMMIT_LINE = re.compile(r"^\[[^\]\n]{1,300} ([0-9a-f]{7,64})\] (.*)", re.MULTILINE)


class OpenCall(NamedTuple):
    """A tool call that waits for its result."""

    span: Span
    paths: Sequence[str]
    copied_from: str | None
    command: str
    tool: str = ""
    subject: str = ""
    delegates: bool = False


class StartOver(Exception):
    """The record refers to something that the saved state no longer holds."""


class Reader(Facts):
    """Takes a session's records in order.

    An agent's reader implements `read`, which reports what a record holds through the `saw_`
    methods. They keep the catalog's facts, and build the entries of the kinds in `keep`. With
    nothing to keep a reader holds no text, so that the index can save it and resume later.
    """

    __slots__ = ("_proposal", "open_calls", "rewound", "skips_records")

    def __init__(self, path: str, keep: Collection[EntryKind] = ()) -> None:
        super().__init__(path, keep)
        self.open_calls: dict[str, OpenCall] = {}
        self.rewound: set[int] = set()
        """The numbers of the entries that the user took back."""
        self.skips_records = False
        """The caller leaves records out, so each one must give its entries by itself."""
        self._proposal: tuple[str, str] | None = None
        """The call and the text of the written plan that waits for its verdict."""

    # What an agent's reader provides.

    def read(self, record: Record) -> None:
        """Take one record. If a field of the wrong type raises, the record counts as misread."""
        raise NotImplementedError

    def shrink(self) -> None:
        """Forget what grows with the file. This runs on a shallow copy, which is then saved."""

    def finish(self) -> None:
        """Settle what only the end of the file decides. No record follows."""

    # What the catalog and the commands use.

    def feed(self, found: Iterable[ParsedRecord]) -> None:
        read = self.read
        for record, self.span, _ in found:
            try:
                read(record)
            except WRONG_SHAPE:
                self.misread += 1

    def entries_of(self, record: Record, span: Span) -> list[Entry]:
        """The entries of the next record. A search may leave records out."""
        self.skips_records, self._made = True, []
        self.feed([(record, span, b"")])
        return self._made

    def entries(self, found: Iterable[ParsedRecord]) -> Iterator[Entry]:
        """The entries of all the records. Only afterwards is it known which were rewound."""
        read, made = self.read, self._made
        for record, self.span, _ in found:
            try:
                read(record)
            except WRONG_SHAPE:
                self.misread += 1
            if made:
                yield from made
                made.clear()
        self.finish()
        yield from made

    def stands(self, entry: Entry) -> bool:
        """Whether no rewind so far has taken the entry back."""
        return entry.kind in LASTING or entry.number not in self.rewound

    # What an agent's reader reports.

    def saw_prompt(self, text: str, values: object = None) -> None:
        """Give the first prompt's text even if nothing is kept, since it may be a hand-off's."""
        self.state, self.question = "working", None
        if not self.first_prompt:
            self.first_prompt = self.span
            if handed := takeover.parse(text):
                self.saw_predecessor("handoff", handed.address)
        if "prompt" in self.keep:
            self.add("prompt", text, values=values or text)

    def saw_reply(
        self, text: str, values: object = None, call_id: str = "", about: str = ""
    ) -> None:
        """`text` holds only the user's own words. `about` defaults to the open call's subject."""
        if "reply" in self.keep and (text := text.strip()):
            call = self.open_calls.get(call_id)
            about, tool = about or (call.subject if call else ""), call.tool if call else ""
            self.add("reply", text, values=values or text, id=call_id, tool=tool, about=str(about))

    def saw_answer(self, text: str, values: object = None) -> None:
        self.has_reply = True
        self.saw_answers_end(text)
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
        delegates: bool = False,
    ) -> None:
        """`paths` count as edited once the call succeeds. `subject` describes any other call."""
        self.has_reply = True
        self.state = "waiting" if question else "working"
        if self.keep:
            text = question or command or subject or " ".join(paths) or _gist(arguments)
            call = OpenCall(self.span, paths, self.copied_from, command, tool, text, delegates)
            self.add(
                "tool", text, values=[tool, arguments], id=call_id, tool=tool, command=command,
                asks=bool(question), delegates=delegates, diff=diff,
            )  # fmt: skip
        elif command and may_commit(command):
            # A saved reader must hold no text, so these words stand in for the command.
            call = OpenCall(self.span, paths, self.copied_from, "git commit", delegates=delegates)
        elif paths or delegates:
            call = OpenCall(self.span, paths, self.copied_from, "", delegates=delegates)
        else:
            return
        remember(self.open_calls, call_id, call)

    def saw_result(
        self,
        call_id: str,
        text: str,
        values: object,
        failed: bool,
        exit_code: int | None = None,
        command: str = "",
    ) -> None:
        """The outcome of a call that ran to its end."""
        self.saw_outcome(call_id, "failed" if failed else "ok", text, values, exit_code, command)

    def saw_refusal(self, call_id: str, text: str, values: object, reason: str = "") -> None:
        """The call was not allowed to run. `reason` is what the user said, in their words only."""
        self.saw_reply(reason, values, call_id)
        if self._proposal and self._proposal[0] == call_id:
            self.saw_verdict("refused", reason.strip())
        self.saw_outcome(call_id, "refused", text, values)

    def saw_outcome(
        self,
        call_id: str,
        outcome: Outcome,
        text: str,
        values: object,
        exit_code: int | None = None,
        command: str = "",
    ) -> None:
        """`command` is for an agent that names it only here, and not in the call."""
        if self.state == "waiting":
            self.state = "working"
        if self.background and outcome != "running":
            self.background.discard(call_id)
        if call := self.open_calls.get(call_id):
            command = command or call.command
            if outcome != "running":
                del self.open_calls[call_id]
            elif call.delegates:
                self.background.add(call_id)
            if outcome == "ok":
                self.saw_edits_of(call)
        if "result" in self.keep:
            task = call.subject if call and call.delegates else None
            self.add(
                "result", text, values=values, id=call_id, command=command, outcome=outcome,
                exit_code=exit_code, delegates=task is not None, about=task or "",
            )  # fmt: skip
        if self._proposal and self._proposal[0] == call_id and outcome == "ok":
            self.saw_verdict("approved")
        if command and may_commit(command):
            self._saw_commits_in(text, is_copy=bool(call and call.copied_from))

    def _saw_commits_in(self, output: str, is_copy: bool) -> None:
        for digest, subject in _COMMIT_LINE.findall(output):
            self.add("commit", subject.rstrip(), id=digest)
            if self.time and not is_copy:
                made = MadeCommit(digest, checksum(subject), int(self.time))
                self.commits.setdefault(digest, made)

    def saw_edits_of(self, call: OpenCall) -> None:
        for path in call.paths:
            self.saw_edit(path, call.span, call.copied_from)

    def saw_todos(self, steps: Iterable[Step]) -> None:
        """The whole to-do list, as it stands now."""
        if "plan" in self.keep:
            listed = tuple(Step(str(text), str(status)) for text, status in steps)
            lines = (f"- [{status}] {text}" for text, status in listed)
            self.add("plan", "\n".join(lines), steps=listed)

    def saw_proposal(self, text: str, call_id: str = "") -> None:
        """A written plan. The call's success approves it, and the call's refusal refuses it."""
        self.open_plan = plan_key(text)
        self._proposal = (call_id, text if self.keep else "")
        self.add("plan", text, id=call_id, verdict="proposed")

    def saw_verdict(self, verdict: Verdict, reason: str = "", text: str = "") -> None:
        """The verdict on the plan that waits. `text` is the plan, if the record repeats it."""
        call_id, proposed = self._proposal or ("", "")
        self._proposal = None
        if verdict == "approved":
            self.open_plan = None
        if text or proposed:
            self.add("plan", text or proposed, id=call_id, verdict=verdict, reason=reason)

    def saw_accepted_plan(self, plan: str, planner: str | None = None) -> None:
        """The prompt just seen holds a plan that the user accepted, perhaps in another session."""
        if self.first_prompt == self.span:
            self.saw_predecessor("plan", planner or plan_key(plan))
        self.saw_verdict("approved", text=plan)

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


def remember(kept: dict[Key, Value], key: Key, value: Value) -> None:
    """Add an item, and drop the oldest past the limit, so that forgotten items cannot pile up."""
    kept[key] = value
    if len(kept) > MOST_OPEN_CALLS:
        del kept[next(iter(kept))]


def _gist(arguments: object) -> str:
    """A call's first text argument is usually its subject: a path, a pattern or an address."""
    values = arguments.values() if isinstance(arguments, dict) else [arguments]
    return next((value for value in values if value and isinstance(value, str)), "")
