"""What a Gemini CLI chat says. Later records replace, withdraw and reorder earlier messages."""

import os
import re
from collections.abc import Collection, Iterable
from typing import NamedTuple

from openharness_agents.contract.reading.entry import Encoded, EntryKind, Step
from openharness_agents.contract.reading.fields import (
    LONGEST_NAME,
    LONGEST_TITLE,
    absolute_or_none,
    count,
    edited_paths,
    may_commit,
    parse_time,
)
from openharness_agents.contract.reading.reader import Reader, StartOver
from openharness_agents.contract.reading.state import State
from openharness_agents.contract.reading.summary import Origin
from openharness_agents.gemini_cli import calls
from openharness_agents.gemini_cli.calls import EDIT_TOOLS, ENDED, SUBAGENTS_END, texts_in
from openharness_agents.parsing.records import Record, Span, clean

SESSION_CONTEXT = "<session_context>"
HOOK_CONTEXT = "<hook_context>"
STEERING = ("User steering update:\n<user_input>", "User hints:\n<user_input>")
IMPORTED = "Imported session from "
TIME_ONLY = {"lastUpdated"}
COMPACTION = "<state_snapshot>"
NUDGE = "System: Please continue."
CANCELLED = "Request cancelled."
# A checkpoint keeps this many messages by id. A change to an earlier one rereads the file.
RECENT_MESSAGES = 64

UNCOUNTED, OTHER, PROMPT, REPLY = range(4)

_SLASH_COMMAND = re.compile(r"/[\w:-]+(\s|$)")
_DIGEST = re.compile(r"[0-9a-f]{64}")
_LIMIT = re.compile(r"quota|rate.?limit|usage limit|RESOURCE_EXHAUSTED|\b429\b", re.IGNORECASE)
_RESET = re.compile(r"reset after (?:(\d{1,5})h)?(?:(\d{1,5})m(?!s))?(?:(\d{1,5})[.\d]*s)?")


# A message is its role, its time, its span, the numbers of its entries, and the turn's state if it
# is the last message. A plain tuple is several times quicker to make and save than a named one.
Message = tuple[int, float | None, Span, range, State | None]


class Settled(NamedTuple):
    """The facts of the messages that no record can change any more."""

    messages: int = 0
    started: float | None = None
    updated: float | None = None
    first_prompt: Span | None = None
    has_reply: bool = False
    state: State | None = None

    def after(self, later: Iterable[Message]) -> "Settled":
        messages, started, updated, first_prompt, has_reply, state = self
        for role, at, span, _, its_state in later:
            state = its_state or state
            if role != UNCOUNTED:
                messages += 1
                started, updated = started or at, at or updated
                has_reply = has_reply or role == REPLY
                if role == PROMPT and not first_prompt:
                    first_prompt = span
        return Settled(messages, started, updated, first_prompt, has_reply, state)


class GeminiReader(Reader):
    def __init__(self, path: str, keep: Collection[EntryKind] = ()) -> None:
        super().__init__(path, keep)
        folders = path.split("/")[:-1]
        self.subagent = folders[-1] != "chats"
        self.parent_id = folders[-1] if self.subagent else None
        self._folder = folders[-3 if self.subagent else -2]
        in_hash_folder = bool(_DIGEST.fullmatch(self._folder))
        self._digest = self._folder if in_hash_folder else None
        # An upgrade copies sessions to a named folder and to JSON Lines, and the newest form wins.
        self.preference = (0 if in_hash_folder else 2) + (1 if path.endswith(".jsonl") else 0)
        self._open: dict[str, Message] = {}
        """The messages that a later record may still change, by id."""
        self._settled = Settled()
        self._settled_until: float | None = None
        self._reported: dict[str, set[object]] = {}
        """What each message has yielded so far, since it is written again at every change."""
        self._plans: dict[str, str] = {}
        """The text of each Markdown file that it wrote, by name. Only while entries are kept."""
        self._in_background: dict[str, str] = {}
        """The calls that started commands, by process id. Only while entries are kept."""
        self._is_compacting = False
        self._is_cancelling = False
        self.ranges = None if keep else []
        self.joins_ranges = path.endswith(".jsonl")

    def read(self, record: Record) -> None:
        if "$set" in record:
            if record["$set"].keys() != TIME_ONLY:  # Every second record only sets the time.
                self._metadata(record["$set"])
        elif "$rewindTo" in record:
            self._rewind(record["$rewindTo"])
        elif "$patch" in record:
            self.mark_conversation()
            patch = record["$patch"]
            self._rearrange(patch.get("removeIds") or [], patch.get("orderIds") or [])
        elif "id" in record:
            self._message(record)
        else:
            self._metadata(record)

    def origin(self) -> Origin:
        return Origin(digest=self._digest, folder=self._folder)

    def shrink(self) -> None:
        messages = list(self._open.items())
        self._open = dict(messages[-RECENT_MESSAGES:])
        old = [message for _, message in messages[:-RECENT_MESSAGES]]
        self._settled = self._settled.after(old)
        if times := [at or 0 for _, at, _, _, _ in old]:
            self._settled_until = max(*times, self._settled_until or 0)

    def finish(self) -> None:
        facts = self._settled.after(self._open.values())
        self.messages, self.updated, self.state = facts.messages, facts.updated, facts.state
        self.first_prompt, self.has_reply = facts.first_prompt, facts.has_reply
        self.started = self.started or facts.started
        if self.question and all(message[2] != self.question for message in self._open.values()):
            self.question = None  # That answer was taken back.
        if not self.session_id:  # The header is damaged.
            self.session_id = self.path.rpartition("/")[2].partition(".")[0]

    def _metadata(self, fields: Record) -> None:
        if self.joins_ranges:  # In a document, a field's span holds only its value.
            self.mark_conversation()
        if "sessionId" in fields:
            self.recognised = True
            self.session_id = clean(fields["sessionId"], LONGEST_NAME) or self.session_id
        if "projectHash" in fields:
            self._digest = clean(fields["projectHash"], LONGEST_NAME) or self._digest
        if "startTime" in fields:
            self.started = parse_time(fields["startTime"])
        if fields.get("kind") == "subagent":
            self.subagent, self.title = True, None
        if "summary" in fields and not self.subagent:  # A subagent's summary is its result.
            self.title = clean(fields["summary"], LONGEST_TITLE)
        if "messages" in fields:
            messages = {message["id"]: message for message in fields["messages"] if "id" in message}
            self._need_every_message()
            for message in messages.values():
                self._message(message)
            self._rearrange([old for old in self._open if old not in messages], list(messages))

    def _message(self, record: Record) -> None:
        identity, kind = record["id"], record["type"]
        self.recognised = True
        self.time = at = parse_time(record.get("timestamp"))
        earlier = self._open.get(identity)
        is_new = self._settled_until is None or (at and at > self._settled_until)
        if not (is_new or earlier):
            raise StartOver  # This may repeat a settled message, since a repeat keeps its time.
        reported = self._reported.setdefault(identity, set()) if self.keep else set()
        before = self.entries_made
        texts = texts_in(record.get("content"))
        self.state = None
        if kind == "gemini":
            role = self._from_model(record, texts, reported)
        elif kind == "user":
            self.mark_conversation()
            role = self._from_user(record, texts, reported)
        else:
            self.mark_conversation()
            role = self._from_cli(kind, "".join(texts))
        entries = range(before, self.entries_made)
        if earlier and self.keep:
            entries = range(_entries_of(earlier).start, (entries or _entries_of(earlier)).stop)
        self._open[identity] = (role, at, self.span, entries, self.state)

    def _from_user(self, record: Record, texts: list[str], reported: set[object]) -> int:
        own = _without_hooks(texts)
        opening = own[0].lstrip() if own else ""
        if opening.startswith(SESSION_CONTEXT) or (texts and not own):
            return UNCOUNTED
        is_new = _first_time(reported, "text")
        if COMPACTION in opening[:200]:
            self._is_compacting = True
            if is_new:
                self.add("compaction", "\n".join(texts), values=texts)
        elif opening.startswith(STEERING):
            if is_new:
                hint = opening.partition("<user_input>")[2].rpartition("</user_input>")[0]
                self.saw_reply(hint, texts)
        elif opening and opening != NUDGE and not _SLASH_COMMAND.match(opening):
            self.state, self._is_compacting, self._is_cancelling = "working", False, False
            if is_new:
                # This is what was typed, before the CLI put in a command's prompt or a file.
                typed = texts_in(record.get("displayContent"))
                self.saw_prompt("\n\n".join(_without_hooks(typed) or own).strip(), [*typed, *texts])
            return PROMPT
        elif is_new:
            self.add("notice", "", values=texts)
        return OTHER

    def _from_cli(self, kind: str, text: str) -> int:
        if kind == "info" and text == CANCELLED:
            self._is_cancelling = True
            self.saw_end("interrupted")
        elif kind == "info" and text.startswith(IMPORTED):
            self.saw_predecessor("fork", absolute_or_none(text.removeprefix(IMPORTED)))
        elif kind == "error":
            wait = wait_in(text)
            resets_at = self.time + wait if self.time and wait else None
            self.saw_error(text, bool(_LIMIT.search(text)), resets_at)
        return UNCOUNTED

    def _from_model(self, record: Record, texts: list[str], reported: set[object]) -> int:
        self.model = record.get("model") or self.model
        text, made = "".join(texts), record.get("toolCalls") or ()
        if text or any(map(calls.is_conversation, made)):
            self.mark_conversation()
        if self.keep and text.strip() and _first_time(reported, hash(text)):
            self.saw_answer(text, texts)
        elif not (self.keep or made):
            self.saw_answers_end(text)
        state: State = "working"
        for index, call in enumerate(made):
            if call["name"] in (calls.ASK, calls.PROPOSE) and call.get("status") not in ENDED:
                state = "waiting"
            elif call["name"] == SUBAGENTS_END and call.get("status") == "success":
                state = "finished"
            if self._needs(call):
                self._call(call.get("id") or f"{record['id']}-{index}", call, reported)
        self.state = state
        # After a text, the calls, if any follow, come with a later record.
        if state == "finished" or (text.strip() and not made):
            self.saw_end()
        if self.wants_usage and (tokens := record.get("tokens")):
            given = count(tokens.get("input")) + count(tokens.get("tool"))
            output = count(tokens.get("output")) + count(tokens.get("thoughts"))
            cached = tokens.get("cached", 0)
            self.saw_usage(
                record["id"], self.model, given, output, cached, given_includes_cache=True
            )
        return REPLY

    def _needs(self, call: Record) -> bool:
        """Most calls give only a `tool` and a `result` entry, which few callers keep."""
        if "tool" in self.keep or "result" in self.keep or call["name"] in EDIT_TOOLS:
            return True
        if self.keep and calls.is_conversation(call):
            return True
        return may_commit(calls.command_of(call))

    def _call(self, call_id: str, call: Record, reported: set[object]) -> None:
        tool, arguments, status = call["name"], call.get("args") or {}, call.get("status")
        command = calls.command_of(call)
        if (self.keep or command) and _first_time(reported, ("call", call_id)):
            self.saw_call(
                call_id,
                tool,
                arguments,
                command=command,
                question=calls.question_of(tool, arguments),
                subject=calls.subject_of(tool, arguments),
                delegates=tool in calls.DELEGATING,
            )
            if tool == "write_todos":
                self.saw_todos(
                    Step(one["description"], one["status"]) for one in arguments["todos"]
                )
            elif tool == calls.PROPOSE:
                self._propose(call_id, arguments.get("plan_filename") or arguments["plan_path"])
        if (
            (self.keep or command)
            and status in ENDED
            and _first_time(reported, ("result", call_id))
        ):
            self._result(call_id, call)
            if tool == SUBAGENTS_END and status == "success":
                report = arguments.get("result")
                report = report.get("response") if isinstance(report, dict) else report
                self.add("answer", report or "")  # Search finds it among the call's arguments.
        if tool in EDIT_TOOLS and status == "success":
            for path in edited_paths(None, calls.edited_path(call)):
                self.saw_edit(path, self.span)
                if self.keep and path.endswith(".md"):
                    self._plans[os.path.basename(path)] = calls.written_text(call)

    def _propose(self, call_id: str, path: str) -> None:
        """The call only names the plan's file, which an earlier call wrote."""
        self.saw_proposal(self._plans.get(os.path.basename(path)) or f"See {path}", call_id)
        self.open_plan = None  # Gemini CLI never accepts a plan into a new session.

    def _result(self, call_id: str, call: Record) -> None:
        output = calls.output_of(call)
        values = [calls.responses_of(call), texts_in(call.get("result"))]
        outcome, exit_code = calls.outcome_of(call, output)
        if outcome == "refused":
            self.saw_refusal(call_id, output, values, calls.reason_in(output))
            return
        for question, answer in calls.choices_in(call, output):
            self.saw_reply(answer, call.get("resultDisplay") or Encoded(output), call_id, question)
        if self.keep and (pid := calls.background_pid(call, output)):
            self._in_background[pid] = call_id
        is_poll = call["name"] == calls.POLL and outcome == "ok"
        if is_poll and (started_by := self._in_background.get(str(call["args"].get("pid")))):
            self.saw_outcome(started_by, "running", output, None)
        self.saw_outcome(call_id, outcome, calls.shown_output(call, output), values, exit_code)

    def _rewind(self, identity: str) -> None:
        """Withdraw that message and all later ones. An unknown id withdraws all, as in the CLI."""
        self.ranges = None  # What is withdrawn depends on every message, so all must be read.
        if self._is_cancelling:  # Esc rewinds the turn too, but its work stays on disk.
            self._is_cancelling = False
            return
        if identity not in self._open:
            self._need_every_message()
        elif self._is_unanswered_prompt(identity):  # The CLI does this when a model call fails.
            return
        first = self.entries_made
        while self._open:
            latest, message = self._open.popitem()
            self._reported.pop(latest, None)
            first = min(first, _entries_of(message).start)
            if latest == identity:
                break
        self.saw_rewind(first)

    def _is_unanswered_prompt(self, identity: str) -> bool:
        for latest, (role, *_) in reversed(self._open.items()):
            if role in (PROMPT, REPLY):
                return role == PROMPT and latest == identity
        return False

    def _rearrange(self, removed: list[str], ordered: list[str]) -> None:
        if removed:
            self.ranges = None  # As after a rewind, every message must be read.
        if removed and self._is_cancelling:  # The CLI drops the call that the user refused.
            removed, self._is_cancelling = [], False
        if any(identity not in self._open for identity in (*removed, *ordered)):
            self._need_every_message()
        for identity in removed:
            # What a compaction drops from the model's view is still part of the conversation.
            if (message := self._open.pop(identity, None)) and not self._is_compacting:
                self._reported.pop(identity, None)
                self.saw_rewind(_entries_of(message).start, _entries_of(message).stop)
        for identity in ordered:
            if identity in self._open:
                self._open[identity] = self._open.pop(identity)

    def _need_every_message(self) -> None:
        if self._settled_until is not None:
            raise StartOver


def wait_in(error: str) -> int | None:
    """The seconds until a quota is reset, if the error names them."""
    reset = _RESET.search(error)
    if not (reset and any(reset.groups())):
        return None
    hours, minutes, seconds = map(int, reset.groups("0"))
    return 3600 * hours + 60 * minutes + seconds


def _entries_of(message: Message) -> range:
    return message[3]


def _first_time(reported: set[object], part: object) -> bool:
    is_new = part not in reported
    reported.add(part)
    return is_new


def _without_hooks(texts: list[str]) -> list[str]:
    """A hook's context is a part of its own, or stands before the prompt in the same part."""
    own = (
        text.partition("</hook_context>")[2].lstrip() if text.startswith(HOOK_CONTEXT) else text
        for text in texts
    )
    return list(filter(None, own))
