"""What an OpenCode session says. Each record after the first is one message with its parts."""

import re

from openharness_agents.contract.entry import Step
from openharness_agents.contract.reader import (
    LONGEST_NAME,
    WRONG_SHAPE,
    Reader,
    absolute_or_none,
    count,
    edited_paths,
    epoch_or_none,
)
from openharness_agents.opencode.failures import failure_of
from openharness_agents.sources.records import Record, clean

_UNTITLED = re.compile(r"(New|Child) session - \d{4}-\d\d-\d\dT")
REJECTED = "The user rejected permission to use this specific tool call."
# The turn ends when the user refuses a call or dismisses a question.
_DECLINED = (REJECTED, "The user dismissed")
# The reasons for the end of a model call after which another follows.
GOES_ON = ("tool-calls", "unknown")


class OpenCodeReader(Reader):
    def read(self, record: Record) -> None:
        if "session" in record:
            self._session(record)
        elif record.get("undone"):
            self._undone(record)
        else:
            self._message(record)

    def _session(self, record: Record) -> None:
        self.recognised = bool(record["empty"])
        self.session_id = clean(record["session"], LONGEST_NAME)
        self.cwd = absolute_or_none(record["directory"])
        self.parent_id = clean(record["parent"], LONGEST_NAME)
        self.subagent, self.archived = bool(self.parent_id), bool(record["archived"])
        self.title = None if _UNTITLED.match(record["title"]) else record["title"]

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
        message, parts = record["message"], record["parts"]
        self.copied_from = record.get("copiedFrom")
        read = {"user": self._from_user, "assistant": self._from_model}[message["role"]]
        self.saw_message(_moment(message["time"]["created"]))
        self.recognised = True
        read(message, parts)

    def _from_user(self, message: Record, parts: list[Record]) -> None:
        typed: list[str] = []
        added: list[str] = []
        for part in parts:
            if part["type"] == "text":
                is_added = part.get("synthetic") or part.get("ignored")
                (added if is_added else typed).append(part["text"])
            elif part["type"] == "subtask":  # a command that goes straight to a subagent
                typed.append(part["prompt"])
        if any(typed):
            self.saw_prompt("\n\n".join(typed).strip(), typed)
        elif added:
            self.add("notice", "", values=added)

    def _from_model(self, message: Record, parts: list[Record]) -> None:
        self.model = message.get("modelID") or self.model
        is_summary = message.get("summary") is True
        if not is_summary:
            self.state = "working"
        for number, part in enumerate(parts):
            try:  # noqa: SIM105 (a context manager per part would slow the first index)
                self._part(part, message, number)
            except WRONG_SHAPE:
                pass
        if ended := _moment(message["time"].get("completed")):
            self.time = self.updated = ended
        if error := message.get("error"):
            self._error(error)
        elif ended and not is_summary:
            self._end(message.get("finish"), [part for part in parts if part["type"] == "tool"])

    def _part(self, part: Record, message: Record, number: int) -> None:
        match part["type"]:
            case "text" if message.get("summary"):
                self.add("compaction", part["text"], values=part["text"])
            case "text" if part["text"].strip():
                self.saw_answer(part["text"])
            case "tool":
                self._call(part)
            case "step-finish" if self.wants_usage:
                # A fork's copy has new ids, so the times name the call.
                times = message["time"]
                self._usage(f"{times['created']}-{times.get('completed')}-{number}", part["tokens"])

    def _call(self, part: Record) -> None:
        call_id, tool, state = part["callID"], part["tool"], part["state"]
        given, told = state.get("input") or {}, state.get("metadata") or {}
        times = state.get("time") or {}
        self.time = _moment(times.get("start")) or self.time
        asked = given.get("questions", ()) if tool == "question" else ()
        self.saw_call(
            call_id,
            tool,
            given,
            command=given.get("command", "") if tool == "bash" else "",
            paths=edited_paths(self.cwd, *files_edited(tool, state)),
            question=" ".join(one["question"] for one in asked),
            subject=str(given.get("filePath", "")),
        )
        if state["status"] not in ("completed", "error"):
            return
        self.time = _moment(times.get("end")) or self.time
        text = state.get("output") or state.get("error") or ""
        code = told["exit"] if type(told.get("exit")) is int else None
        was_cut_off = tool == "bash" and "exit" in told and code is None
        failed = state["status"] == "error" or bool(code) or was_cut_off
        self.saw_result(call_id, text, text, failed, code)
        if tool == "todowrite" and not failed:
            self.saw_plan(Step(one["content"], one["status"]) for one in given["todos"])

    def _usage(self, call_id: str, tokens: Record) -> None:
        cache = tokens.get("cache") or {}
        given, output = count(tokens.get("input")), count(tokens.get("output"))
        read, written = count(cache.get("read")), count(cache.get("write"))
        if tokens.get("total") != given + output + read + written:  # some versions include it
            output += count(tokens.get("reasoning"))
        self.copied_calls += bool(self.copied_from)
        self.saw_usage(call_id, self.model, given, output, read, written)

    def _error(self, error: Record) -> None:
        if error["name"] == "MessageAbortedError":
            self.saw_end("interrupted")
            return
        failure = failure_of(error)
        wait = failure.wait_seconds
        resets_at = self.time + wait if self.time and wait else None
        self.saw_error(failure.text, failure.is_limit, resets_at)

    def _end(self, finish: str | None, calls: list[Record]) -> None:
        """A command that the user typed after `!` has no `finish`."""
        if any(call["state"].get("error", "").startswith(_DECLINED) for call in calls):
            self.saw_end("interrupted")
        elif not (finish in GOES_ON or (finish and calls)):
            self.saw_end()


def files_edited(tool: str, state: Record) -> list[str]:
    """What a call changes if it succeeds. A `patch` part would also name what others changed."""
    if tool in ("write", "edit", "multiedit"):
        names = [(state.get("input") or {}).get("filePath")]
    elif tool == "apply_patch":
        files = (state.get("metadata") or {}).get("files", ())
        names = [file.get(key) for file in files for key in ("filePath", "movePath")]
    else:
        names = []
    return [name for name in names if name]


def _moment(milliseconds: object) -> float | None:
    return epoch_or_none(milliseconds / 1000) if isinstance(milliseconds, int | float) else None
