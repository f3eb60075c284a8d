"""What a brief needs of a session, gathered in one pass and in bounded memory."""

import collections
from collections.abc import Iterator
from typing import NamedTuple

from openharness_agents.contract.reading import takeover
from openharness_agents.contract.reading.announcements import is_remark
from openharness_agents.contract.reading.entry import Entry, EntryKind
from openharness_agents.contract.reading.facts import MOST_FILES_WRITTEN
from openharness_agents.contract.reading.reader import MOST_OPEN_CALLS
from openharness_client.handoff.checks.latest import Moment, Runs
from openharness_client.handoff.conversation import Conversation

KINDS: frozenset[EntryKind] = frozenset(
    ("prompt", "reply", "answer", "tool", "result", "edit", "commit", "plan", "compaction", "error")
)
MOST_STATEMENTS = 240
MOST_COMMITS = 200
MOST_CALLS = 20
MOST_REPORTS = 8


class ThreadEntry(NamedTuple):
    """An entry, with the session and the turn that it belongs to."""

    entry: Entry
    session: Conversation
    turn: int
    answer: str = ""
    """For a prompt, what the agent had said last."""
    refuses: bool = False
    """For a reply, whether it is the reason why a call did not run."""


class Digest:
    """A *statement* is a prompt or a reply. A *remark* is an answer that only announces a call."""

    def __init__(self, session: Conversation, entries: Iterator[Entry]) -> None:
        self.session = session
        self.turns = self.statement_count = self.commit_count = 0
        self.first_statement: ThreadEntry | None = None
        self.statements: collections.deque[ThreadEntry] = collections.deque(maxlen=MOST_STATEMENTS)
        """The latest prompts and replies."""
        self.answer: ThreadEntry | None = None
        """The last answer that is no remark."""
        self.remark: Entry | None = None
        """A remark after that answer, in the last turn."""
        self.plan: ThreadEntry | None = None
        self.approved_plan: ThreadEntry | None = None
        self.todos: ThreadEntry | None = None
        self.summary: ThreadEntry | None = None
        self.error: Entry | None = None
        self.open_calls: dict[str, Entry] = {}
        """The last turn's calls that have no result."""
        self.calls: collections.deque[tuple[Entry, Entry]] = collections.deque(maxlen=MOST_CALLS)
        """The last turn's latest calls, with their results."""
        self.subagents: dict[str, Entry] = {}
        """The results that say that a subagent goes on in the background."""
        self.reports: collections.deque[Entry] = collections.deque(maxlen=MOST_REPORTS)
        self.runs = Runs()
        self.files: dict[str, Moment] = {}
        """When each file was last edited."""
        self.commits: collections.deque[Entry] = collections.deque(maxlen=MOST_COMMITS)
        self._last_said = ""
        self._last_edit: Moment = (0, 0)
        for entry in entries:
            self._take(entry)

    def add_earlier(self, earlier: "Digest") -> None:
        """Merge in the digest of the session that this one continues."""
        self.first_statement = earlier.first_statement or self.first_statement
        self.statements = collections.deque(
            [*earlier.statements, *self.statements], MOST_STATEMENTS
        )
        self.commits = collections.deque([*earlier.commits, *self.commits], MOST_COMMITS)
        self.statement_count += earlier.statement_count
        self.commit_count += earlier.commit_count
        self.answer = self.answer or earlier.answer
        self.todos = self.todos or (None if self.plan else earlier.todos)
        self.plan = self.plan or earlier.plan
        self.approved_plan = self.approved_plan or earlier.approved_plan
        self.summary = self.summary or earlier.summary
        self.runs.add_earlier(earlier.runs)
        self.files = earlier.files | self.files

    def add_edit(self, path: str, moment: Moment) -> None:
        if path in self.files or len(self.files) < MOST_FILES_WRITTEN:
            self.files[path] = max(moment, self.files.get(path, moment))

    def called_after(self, entry: Entry) -> bool:
        calls = (*self.open_calls.values(), *(call for call, _ in self.calls))
        return any(call.span > entry.span for call in calls)

    def approve_plan(self) -> None:
        """Mark the plan as accepted into a new session, which this session does not record."""
        if self.plan and not self.plan.entry.reason:
            self._plan(self.plan.entry._replace(verdict="approved"))

    def _take(self, entry: Entry) -> None:
        kind = entry.kind
        if kind == "tool":
            if len(self.open_calls) < MOST_OPEN_CALLS:
                self.open_calls[entry.id] = entry
        elif kind == "result":
            self._result(entry)
        elif kind == "answer":
            self._answer(entry)
        elif kind == "edit":
            self._last_edit = (entry.at or 0, entry.number)
            self.add_edit(entry.text, self._last_edit)
        elif kind == "prompt":
            self._prompt(entry)
        elif kind == "reply":
            self._statement(ThreadEntry(entry, self.session, self.turns))
        elif kind == "commit":
            self.commit_count += 1
            self.commits.append(entry)
        elif kind == "plan" and entry.verdict:
            self._plan(entry)
        elif kind == "plan":
            self.todos = ThreadEntry(entry, self.session, self.turns)
        elif kind == "compaction":
            self.summary = ThreadEntry(entry, self.session, self.turns)
        elif kind == "error":
            self.error = entry

    def _result(self, result: Entry) -> None:
        if call := self.open_calls.pop(result.id, None):
            self.calls.append((call, result))
        if result.outcome == "refused" and self.statements:
            last = self.statements[-1]
            if (last.entry.kind, last.entry.id) == ("reply", result.id):
                self.statements[-1] = last._replace(refuses=True)
        if result.command:
            self.runs.add(result, (result.at or 0, result.number), self._last_edit)
        elif result.delegates:
            self.subagents.pop(result.id, None)
            if result.outcome == "running" and len(self.subagents) < MOST_OPEN_CALLS:
                self.subagents[result.id] = result
            elif result.outcome in ("ok", "failed") and result.text:
                self.reports.append(result)

    def _answer(self, answer: Entry) -> None:
        self._last_said = text = answer.text
        if is_remark(text):
            self.remark = answer
        else:
            self.answer, self.remark = ThreadEntry(answer, self.session, self.turns), None

    def _prompt(self, prompt: Entry) -> None:
        if self.remark and not self.called_after(self.remark):
            # No call followed the remark, so it was the turn's final answer.
            self.answer = ThreadEntry(self.remark, self.session, self.turns)
        self.turns += 1
        if handoff := takeover.parse(prompt.text):
            prompt = prompt._replace(text=handoff.message)
        if prompt.text:
            self._statement(ThreadEntry(prompt, self.session, self.turns, self._last_said))
        self._last_said, self.remark = "", None
        self.open_calls.clear()
        self.calls.clear()
        self.reports.clear()

    def _statement(self, statement: ThreadEntry) -> None:
        self.first_statement = self.first_statement or statement
        self.statements.append(statement)
        self.statement_count += 1

    def _plan(self, plan: Entry) -> None:
        before = self.plan
        if before and (before.entry.id, before.entry.text) == (plan.id, plan.text):
            # This record holds only the verdict, so keep pointing at the proposal.
            self.plan = before._replace(entry=plan._replace(span=before.entry.span))
        else:
            self.plan = ThreadEntry(plan, self.session, self.turns)
        if plan.verdict == "approved":
            self.approved_plan = self.plan
