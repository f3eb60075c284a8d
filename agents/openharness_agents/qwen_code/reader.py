"""What a Qwen Code transcript says."""

import re
from collections.abc import Collection

from openharness_agents.contract.reading.entry import EntryKind, Step
from openharness_agents.contract.reading.fields import (
    LONGEST_NAME,
    LONGEST_TITLE,
    absolute_or_none,
    count,
    edited_paths,
    parse_time,
)
from openharness_agents.contract.reading.reader import MOST_OPEN_CALLS, Reader
from openharness_agents.contract.reading.summary import Origin
from openharness_agents.dialogs import PLAN_QUESTION, described
from openharness_agents.parsing.records import Record, clean
from openharness_agents.qwen_code import tasks
from openharness_agents.qwen_code.limits import reset_time

EDITING = ("write_file", "edit", "notebook_edit")
SHELL = "run_shell_command"
DELEGATING = ("agent", "task")
# A model call's prompt id holds this if the call is the conversation's, and not a title's.
_OWN_CALL = "########"
_FILES_FOLLOW = "\n--- Content from referenced files ---"
_AFTER_SUMMARY = "\n\nResume the prior task using the summary above."
_EXIT_CODE = re.compile(r"^Exit Code: (-?\d{1,9})\nSignal: ", re.MULTILINE)
_REFUSED = re.compile(
    r"\[Operation Cancelled\] Reason: User did not allow|Qwen Code requires permission"
    r"|User declined to answer|Plan execution was not approved"
)


class QwenReader(Reader):
    def __init__(self, path: str, keep: Collection[EntryKind] = ()) -> None:
        super().__init__(path, keep)
        *_, above, folder, name = f"//{path}".split("/")
        self.subagent = above == "subagents"
        self.archived = folder == "archive"
        self.parent_id = folder if self.subagent else None
        self.session_id = name.removesuffix(".jsonl").removeprefix("agent-")
        self._latest_cwd: str | None = None
        self._prompt_after: dict[str | None, int] = {}
        self._slash_command: int | None = None
        """The number of a slash command's entry, until the text that it expands to has come."""
        self._questions: dict[str, Record] = {}
        """The questions of the latest dialog, by their text, if entries are kept."""
        self._tasks: dict[str, str] = {}
        """The call that started each task in the background."""

    def read(self, record: Record) -> None:
        kind, subtype = record["type"], record.get("subtype")
        self.recognised |= "sessionId" in record
        fork = record.get("forkedFrom")
        self.copied_from = clean(fork["sessionId"], LONGEST_NAME) if fork else None
        if fork:
            self.saw_predecessor("fork", self.copied_from)
        if subtype == "custom_title":  # Its `cwd` may be from before a `/cd`.
            self.title = clean(record["systemPayload"]["customTitle"], LONGEST_TITLE)
            return
        if record.get("cwd") != self._latest_cwd:
            self._latest_cwd = absolute_or_none(record.get("cwd")) or self._latest_cwd
            self.cwd = self.cwd or self._latest_cwd
        if kind == "system":
            self._system(record, subtype, record.get("systemPayload") or {})
            return
        parts = record["message"]["parts"]
        self.saw_message(parse_time(record.get("timestamp")))
        self.saw_branch(record.get("gitBranch"))
        if kind == "user":
            self._from_user(record, parts)
        elif kind == "assistant":
            self.model = record.get("model") or self.model
            self._from_model(parts)
        elif kind == "tool_result":
            self._results(parts, record.get("toolCallResult") or {})

    def origin(self) -> Origin:
        moved = self._latest_cwd != self.cwd
        return Origin(self.cwd, relocated=self._latest_cwd if moved else None)

    def _from_user(self, record: Record, parts: list[Record]) -> None:
        texts = _texts(parts)
        is_typed = record.get("subtype") in (None, "mid_turn_user_message")
        if not is_typed or record.get("provenance", "real_user") != "real_user":
            self.state = "working"
            self._notifications(texts)
            self.add("notice", "", values=texts)
            return
        if shown := (record.get("systemPayload") or {}).get("displayText"):
            texts = [shown]
        elif _FILES_FOLLOW in texts:
            texts = texts[: texts.index(_FILES_FOLLOW)]
        if record.get("subtype"):
            self.state = "working"
            self.saw_reply("\n\n".join(texts), texts)
            return
        # An exit leaves no record, so a subagent that it ended would seem to work for ever.
        self.background.clear()
        command, self._slash_command = self._slash_command, None
        if self.keep:
            first = self.entries_made if command is None else command
            self._prompt_after[record.get("parentUuid")] = first
        if command is None:
            self.saw_prompt("\n\n".join(texts).strip() or "[picture]", texts)
        else:
            self.add("notice", "", values=texts)

    def _from_model(self, parts: list[Record]) -> None:
        texts = _texts(parts)
        calls = [part["functionCall"] for part in parts if "functionCall" in part]
        self.state, self._slash_command = "working", None
        if text := "".join(texts).strip():
            self.saw_answer(text, texts)
        for call in calls:
            self._call(call.get("id", ""), call["name"], call.get("args") or {})
        if text and not calls:
            self.saw_end()

    def _call(self, call_id: str, tool: str, given: Record) -> None:
        if tool == "tool_call":  # This wraps a tool that the model had to search for.
            tool, given = given["name"], given.get("arguments") or {}
        if tool in EDITING:
            name = given.get("file_path") or given.get("notebook_path")
            self.saw_call(call_id, tool, given, paths=edited_paths(self._latest_cwd, name))
        elif tool == SHELL:
            self.saw_call(call_id, tool, given, command=str(given.get("command", "")))
        elif tool == "ask_user_question":
            asked = " ".join(one["question"] for one in given["questions"])
            self.saw_call(call_id, tool, given, question=asked)
            if self.keep:
                self._questions = {one["question"]: one for one in given["questions"]}
        elif tool == "exit_plan_mode":
            self.saw_call(call_id, tool, given, question=PLAN_QUESTION)
            self.saw_proposal(given["plan"], call_id)
        elif tool in DELEGATING:
            self.saw_call(
                call_id, tool, given, subject=given.get("description", ""), delegates=True
            )
        else:
            self.saw_call(call_id, tool, given)
            if tool == "todo_write":
                self.saw_todos(Step(todo["content"], todo["status"]) for todo in given["todos"])

    def _results(self, parts: list[Record], details: Record) -> None:
        for part in parts:
            if "functionResponse" in part:
                self._result(part["functionResponse"], details)
            elif "text" in part:
                self._notifications([part["text"]])
        if details.get("status") == "cancelled":
            self.saw_end("interrupted")

    def _result(self, result: Record, details: Record) -> None:
        call_id, response = result.get("id", ""), result["response"]
        text = str(response.get("error") or response.get("output") or "")
        if _REFUSED.match(text) or details.get("errorType") == "execution_denied":
            self.saw_refusal(call_id, text, text)
        elif details.get("status") == "cancelled":
            self.saw_outcome(call_id, "stopped", text, text)
        elif task := tasks.started_in(text):
            if call_id in self.open_calls and len(self._tasks) < MOST_OPEN_CALLS:
                self._tasks[task] = call_id
            self.saw_outcome(call_id, "running", text, text)
        else:
            if self.keep and isinstance(shown := details.get("resultDisplay"), dict):
                for choice in shown.get("answers", ()):
                    question, answer = choice["question"], choice["answer"]
                    meant = described(answer, self._questions.get(question, {}))
                    self.saw_reply(meant, answer, call_id, question)
            codes = _EXIT_CODE.findall(text) if self.keep and result.get("name") == SHELL else ()
            code = int(codes[-1]) if codes else None
            output = _printed(text) if result.get("name") == SHELL else text
            self.saw_result(call_id, output, text, "error" in response or bool(code), code)

    def _notifications(self, texts: list[str]) -> None:
        for end in tasks.ends_in(texts) if self._tasks else ():
            if call_id := self._tasks.pop(end.task, None):
                self.saw_outcome(call_id, end.outcome, end.text, None, end.exit_code)

    def _system(self, record: Record, subtype: str | None, payload: Record) -> None:
        self.time = parse_time(record.get("timestamp"))
        if subtype == "ui_telemetry":
            event = payload["uiEvent"]
            if event["event.name"] == "qwen-code.api_response" and self.wants_usage:
                self._usage(record["uuid"], event)
            elif event["event.name"] == "qwen-code.api_error":
                self._error(event)
        elif subtype == "chat_compression" and self.keep:
            texts = _texts(payload["compressedHistory"][0]["parts"])
            self.add("compaction", texts[0].partition(_AFTER_SUMMARY)[0], values=texts)
        elif subtype == "slash_command" and payload.get("sentToModel"):
            self._slash_command = self.entries_made
            self.saw_prompt(payload["rawCommand"])
        elif subtype == "rewind":
            self.saw_rewind(self._prompt_after.get(record["parentUuid"], self.entries_made))
            self.state = "finished" if record["parentUuid"] else None

    def _usage(self, call_id: str, event: Record) -> None:
        """Only these events have every call, a subagent's too, with its model."""
        given = count(event.get("input_token_count"))
        # Providers differ in whether thoughts are part of the output.
        output = max(event["output_token_count"], count(event.get("total_token_count")) - given)
        cached = event.get("cached_content_token_count", 0)
        self.copied_calls += bool(self.copied_from)
        self.saw_usage(call_id, event["model"], given, output, cached, given_includes_cache=True)

    def _error(self, event: Record) -> None:
        """Each retry records an error. An answer that follows resets the state."""
        is_own = _OWN_CALL in event["prompt_id"] and not event.get("subagent_name")
        limited, message = event.get("status_code") == 429, event["error_message"]
        if is_own and self.state not in ("finished", "limited" if limited else "failed"):
            self.saw_error(message, limited, self.time and reset_time(message, self.time))


def _texts(parts: list[Record]) -> list[str]:
    return [part["text"] for part in parts if "text" in part and not part.get("thought")]


def _printed(result: str) -> str:
    """A command's output, without the lines that the tool puts around it."""
    output, is_wrapped, _ = result.partition("\nOutput: ")[2].rpartition("\nExit Code: ")
    return output.removesuffix("\nError: (none)") if is_wrapped else result
