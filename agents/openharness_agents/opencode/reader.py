"""What an OpenCode session says. Each record after the first is one message."""

import re
from collections.abc import Collection

from openharness_agents.contract.reading.entry import EntryKind, Outcome, Step
from openharness_agents.contract.reading.fields import (
    LATEST_SECONDS,
    LONGEST_NAME,
    WRONG_SHAPE,
    absolute_or_none,
    count,
    edited_paths,
    texts_of,
)
from openharness_agents.contract.reading.reader import MOST_OPEN_CALLS, Reader
from openharness_agents.contract.reading.state import UNDER_WAY
from openharness_agents.contract.reading.summary import Origin
from openharness_agents.dialogs import described
from openharness_agents.opencode import version1
from openharness_agents.opencode.calls import SHELLS, SUBAGENTS, files_edited, path_of
from openharness_agents.opencode.failures import LONGEST_WAIT_SECONDS, failure_of
from openharness_agents.parsing.records import Record, clean

DELETED = "deleted"
"""This stands for the session that first wrote a copied message, once that session is gone."""
# After a model call that ends for one of these reasons, another follows.
GOES_ON = ("tool-calls", "unknown")

_LATEST_MS = LATEST_SECONDS * 1000
_UNTITLED = re.compile(r"(New|Child) session - \d{4}-\d\d-\d\dT")
_WITHOUT_WORDS = ("agent-switched", "model-switched", "system", "skill")
# OpenCode stores these in the same place as the reason that the user gives for a refusal.
_OWN_REFUSAL = re.compile(
    r"Permission denied|Permission \S+ needs approval|This non-interactive run|Blocked by "
)
_WRAPPING = re.compile(
    r"\A<(?:shell|subagent|task) .*?\">\n(?:<task_result>\n)?"
    r"|\n(?:</task_result>\n)?</(?:shell|subagent|task)>\Z",
    re.DOTALL,
)


class OpenCodeReader(Reader):
    def __init__(self, path: str, keep: Collection[EntryKind] = ()) -> None:
        super().__init__(path, keep)
        self._directory: str | None = None
        """Where the session worked at this point."""
        self._moved_to: str | None = None
        self._names_original = False
        self._provider: str | None = None
        self._jobs: dict[str, str] = {}
        """The calls that went on in the background, by the id of their shell or session."""
        self._plan_file = self._plan_answer = ""
        """What the agent `plan` last wrote into a file, and what it last answered."""

    def origin(self) -> Origin:
        return Origin(self.cwd, relocated=self._moved_to if self._moved_to != self.cwd else None)

    def read(self, record: Record) -> None:
        if "session" in record:
            self._session(record)
        elif record.get("undone"):
            self._undone(record)
        else:
            self._message(record)

    def _session(self, header: Record) -> None:
        self.recognised = bool(header["empty"])
        self.session_id = clean(header["session"], LONGEST_NAME)
        self.cwd = self._directory = absolute_or_none(header["directory"])
        self._moved_to = absolute_or_none(header["movedTo"])
        self.parent_id = clean(header["parent"], LONGEST_NAME)
        self.subagent, self.archived = bool(self.parent_id), bool(header["archived"])
        self.title = None if _UNTITLED.match(header["title"] or "") else header["title"]
        self._names_original = bool(header["fork"])
        self.saw_predecessor("fork", header["fork"])

    def _undone(self, record: Record) -> None:
        """`/undo` hides messages, and the next prompt deletes them."""
        first = self.entries_made
        before = self.messages, self.updated, self.state, self.first_prompt, self.has_reply
        try:
            self._message(record)
        finally:
            self.messages, self.updated, self.state, self.first_prompt, self.has_reply = before
            self.saw_rewind(first)

    def _message(self, record: Record) -> None:
        if "parts" in record:
            kind, message = version1.upgraded(record)
        else:
            kind, message = record["type"], record["message"]
        self.copied_from = record.get("copiedFrom")
        if self.copied_from and self.copied_from != DELETED and not self._names_original:
            self.saw_predecessor("fork", self.copied_from)
        self.time = _moment(message["time"]["created"])
        if kind in ("user", "assistant", "shell", "compaction"):
            self.saw_message(self.time)
        match kind:
            case "assistant":
                self._from_model(message, record.get("content") or message["content"])
            case "user":
                self.saw_prompt(message["text"].strip(), message.get("texts", message["text"]))
            case "idle":
                self._idle(message)
            case "synthetic":
                self._notice(message)
            case "shell":
                self._typed_command(message)
            case "compaction":
                self._compaction(message)
            case "location-switched":
                moved_to = absolute_or_none(message["location"]["directory"])
                self._directory = moved_to or self._directory
            case _ if kind not in _WITHOUT_WORDS:
                self.misread += 1
                return
        self.recognised = True

    def _from_model(self, message: Record, content: list[Record]) -> None:
        self.state = "working"
        is_planning = message.get("agent") == "plan"
        if self._plan_answer and not is_planning:  # No verdict is stored for such a plan.
            self.saw_proposal(self._plan_answer)
            self._plan_answer = ""
        calls = []
        for part in content:
            try:
                if part["type"] == "tool":
                    calls.append(part)
                    self._call(part, is_planning)
                elif part["type"] == "text" and part["text"].strip():
                    self.saw_answer(part["text"])
                    if is_planning and "plan" in self.keep:
                        self._plan_answer = part["text"]
            except WRONG_SHAPE:
                self.misread += 1
        if ended := _moment(message["time"].get("completed")):
            self.time = self.updated = ended
        self._usage(message)
        if error := message.get("error"):
            self._error(error)
        elif ended:
            self._end(message.get("finish"), calls)
        elif retry := message.get("retry"):
            failure = failure_of(retry["error"])
            if failure.is_limit and (failure.wait_seconds or 0) >= LONGEST_WAIT_SECONDS:
                self.saw_error(failure.text, True, _moment(retry["at"]))

    def _call(self, part: Record, is_planning: bool) -> None:
        call_id, tool, state = part["id"], part["name"], part["state"]
        given = state["input"] if state["status"] != "streaming" else {}
        self.time = _moment(part["time"]["created"]) or self.time
        asked = given.get("questions", ()) if tool == "question" else ()
        self.saw_call(
            call_id,
            tool,
            given,
            command=given.get("command", "") if tool in SHELLS else "",
            paths=edited_paths(self._directory, *files_edited(tool, given)),
            question=" ".join(one["question"] for one in asked) if asked else "",
            subject=_subject(tool, given) if self.keep else "",
            delegates=tool in SUBAGENTS,
        )
        if tool == "plan_exit":  # Version 1 asks whether to carry out the plan in the file.
            if self._plan_file:
                self.saw_proposal(self._plan_file, call_id)
            self.state, self._plan_answer = "waiting", ""
        if state["status"] not in ("completed", "error"):
            return
        self.time = _moment(part["time"].get("completed")) or self.time
        if state["status"] == "error":
            self._call_error(call_id, state["error"])
            return
        metadata = state.get("metadata") or {}
        for question, answers in zip(asked, metadata.get("answers", ()), strict=False):
            self._reply(call_id, question, answers)
        self._result(call_id, tool, texts_of(state.get("content", "")), metadata)
        if tool == "todowrite":
            self.saw_todos(Step(one["content"], one["status"]) for one in given["todos"])
        elif is_planning and "plan" in self.keep and tool == "write":
            self._plan_file = given["content"].strip()
        elif is_planning and tool == "edit":
            self._plan_file = self._plan_file.replace(given["oldString"], given["newString"], 1)

    def _reply(self, call_id: str, question: Record, answers: list[str]) -> None:
        chosen = (described(answer, question) for answer in answers)
        self.saw_reply(", ".join(chosen), answers, call_id, question["question"])

    def _result(self, call_id: str, tool: str, texts: list[str], metadata: Record) -> None:
        outcome: Outcome = "ok"
        code = metadata["exit"] if type(metadata.get("exit")) is int else None
        if metadata.get("status") == "running":
            outcome = "running"
            if len(self._jobs) < MOST_OPEN_CALLS:
                self._jobs[metadata.get("shellID") or metadata["sessionID"]] = call_id
        elif code or metadata.get("timeout") or metadata.get("signal"):
            outcome = "failed"
        elif tool in SHELLS and "exit" in metadata and code is None:  # Version 1 ended it early.
            outcome = "stopped" if "User aborted the command" in texts[-1] else "failed"
        text = "\n".join(texts)
        text = _WRAPPING.sub("", text) if tool in SUBAGENTS else text
        self.saw_outcome(call_id, outcome, text, texts, code)

    def _call_error(self, call_id: str, error: Record) -> None:
        text, is_rejected = error["message"], error["type"] == "permission.rejected"
        stored = error.get("stored", text)
        if is_rejected and not _OWN_REFUSAL.match(text):
            self.saw_reply(text, stored, call_id)
            self.saw_refusal(call_id, version1.DECLINED, None)
        elif is_rejected or _is_declined(error):
            self.saw_refusal(call_id, text, stored)
        else:
            is_stopped = error["type"] in ("aborted", "tool.interrupted")
            self.saw_outcome(call_id, "stopped" if is_stopped else "failed", text, text)

    def _notice(self, message: Record) -> None:
        """A notice may tell how a command or a subagent in the background has ended."""
        metadata, text = message.get("metadata") or {}, message["text"]
        if not (
            call_id := self._jobs.pop(metadata.get("shellID") or metadata.get("childID", ""), None)
        ):
            if text:
                self.add("notice", "", values=message.get("texts", text))
            return
        code = metadata["exit"] if type(metadata.get("exit")) is int else None
        outcome: Outcome = "stopped" if metadata["state"] == "cancelled" else "failed"
        if metadata["state"] == "completed" and (code == 0 or "childID" in metadata):
            outcome = "ok"
        self.saw_outcome(call_id, outcome, _WRAPPING.sub("", text), text, code)
        if outcome != "stopped":  # The notice wakes the model.
            self.state = "working"

    def _typed_command(self, message: Record) -> None:
        """The user ran a command with `!`, which is no part of a turn."""
        call_id, command, state = message["shellID"], message["command"], self.state
        self.saw_call(call_id, "shell", command, command=command)
        if message["status"] != "running":
            text, code = (message.get("output") or {}).get("output", ""), message.get("exit")
            self.saw_result(call_id, text, text, code != 0, code if type(code) is int else None)
        self.state = state or "finished"

    def _compaction(self, message: Record) -> None:
        self._usage(message)
        if summary := message.get("summary"):
            self.add("compaction", summary, values=message.get("texts", summary))
        if message.get("error") and self.state in UNDER_WAY:
            self._error(message["error"])

    def _usage(self, message: Record) -> None:
        if model := message.get("model"):
            self.model = model["id"] or self.model
            if model["providerID"] != self._provider:
                self._provider = clean(model["providerID"], LONGEST_NAME)
        steps = message.get("steps", [message.get("tokens")]) if self.wants_usage else ()
        for tokens in filter(None, steps):
            cache = tokens.get("cache") or {}
            given, output = count(tokens.get("input")), count(tokens.get("output"))
            read, written = count(cache.get("read")), count(cache.get("write"))
            if tokens.get("total") != given + output + read + written:  # Else `output` includes it.
                output += count(tokens.get("reasoning"))
            self.copied_calls += bool(self.copied_from)
            # Only these values stay the same in the copies that a fork and an upgrade make.
            call_id = f"{message['time']['created']}-{given}-{read}"
            counts = given, output, read, written
            self.saw_usage(call_id, self.model, *counts, provider=self._provider)

    def _idle(self, message: Record) -> None:
        """This message also follows a compaction, a move, and a turn that has already ended."""
        if self.state not in UNDER_WAY:
            return
        if error := message.get("error"):
            self._error(error)
        else:
            self.saw_end("finished" if message["outcome"] == "succeeded" else "interrupted")

    def _error(self, error: Record) -> None:
        if error["type"] == "aborted":
            self.saw_end("interrupted")
            return
        failure = failure_of(error)
        wait = failure.wait_seconds
        resets_at = self.time + wait if self.time and wait else None
        self.saw_error(failure.text, failure.is_limit, resets_at)

    def _end(self, finish: str | None, calls: list[Record]) -> None:
        """In version 1, a command that the user typed after `!` has no `finish`."""
        if calls and any(_is_declined(call["state"].get("error")) for call in calls):
            self.saw_end("interrupted")
        elif not (finish in GOES_ON or (finish and calls)):
            self.saw_end()


def _subject(tool: str, given: Record) -> str:
    if tool in SUBAGENTS:
        return str(given.get("description", ""))
    return "" if "pattern" in given else path_of(given)


def _is_declined(error: Record | None) -> bool:
    """The turn ends when the user refuses a call with no reason, or dismisses a question."""
    return bool(error and error["message"] in (version1.DECLINED, version1.DISMISSED))


def _moment(ms: object) -> float | None:
    return ms / 1000 if type(ms) is int and 0 < ms < _LATEST_MS else None
