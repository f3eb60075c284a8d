"""The part of Claude Code's reader that follows tool calls to their outcome."""

import re
from collections.abc import Collection

from openharness_agents.claude_code import results
from openharness_agents.contract.reading.entry import EntryKind, Step
from openharness_agents.contract.reading.fields import edited_paths, may_commit, texts_of
from openharness_agents.contract.reading.reader import Reader, remember
from openharness_agents.dialogs import PLAN_QUESTION
from openharness_agents.parsing.records import Record

EDIT_TOOLS = frozenset(("Write", "Edit", "MultiEdit", "NotebookEdit"))
SUBAGENT_TOOLS = ("Task", "Agent")

_TASK_CREATED = re.compile(r"Task #(\w+) created")


class ClaudeTools(Reader):
    def __init__(self, path: str, keep: Collection[EntryKind] = ()) -> None:
        super().__init__(path, keep)
        self._relocated: str | None = None
        self._task_calls: dict[str, str] = {}
        """The call that started each background task, by the task's id."""
        self._todos: dict[str, Step] = {}
        self._new_todos: dict[str, Step] = {}

    def _call(self, call_id: str, tool: str, arguments: Record) -> None:
        if tool in EDIT_TOOLS:
            name = arguments.get("file_path") or arguments.get("notebook_path")
            paths = edited_paths(self._relocated or self.cwd, name)
            self.saw_call(call_id, tool, arguments, paths=paths)
        elif tool in ("Bash", "PowerShell"):
            command = str(arguments.get("command", ""))
            if self.keep or may_commit(command):
                self.saw_call(call_id, tool, arguments, command=command)
        elif tool == "AskUserQuestion":
            asked = " ".join(str(one.get("question")) for one in _objects(arguments, "questions"))
            self.saw_call(call_id, tool, arguments, question=asked)
        elif tool == "ExitPlanMode":
            self.saw_call(call_id, tool, arguments, question=PLAN_QUESTION)
            if plan := arguments.get("plan"):
                self.saw_proposal(plan, call_id)
        elif tool in SUBAGENT_TOOLS:
            task = str(arguments.get("description", ""))
            self.saw_call(call_id, tool, arguments, subject=task, delegates=True)
        elif tool == "TaskStop":
            self.saw_call(call_id, tool, arguments)
            if started := self._task_calls.pop(str(arguments.get("task_id")), None):
                self.saw_outcome(started, "stopped", "", None)
        elif self.keep:
            self.saw_call(call_id, tool, arguments)
            self._todo_call(call_id, tool, arguments)

    def _todo_call(self, call_id: str, tool: str, arguments: Record) -> None:
        if tool == "TodoWrite":
            self.saw_todos(Step(todo["content"], todo["status"]) for todo in arguments["todos"])
        elif tool == "TaskCreate":  # Its result gives the task a number.
            self._new_todos[call_id] = Step(arguments["subject"], "pending")
        elif tool == "TaskUpdate" and (old := self._todos.get(task := str(arguments["taskId"]))):
            text, status = arguments.get("subject", old.text), arguments.get("status", old.status)
            self._todos[task] = Step(text, status)
            if status == "deleted":
                del self._todos[task]
            self.saw_todos(self._todos.values())

    def _result(self, record: Record, block: Record) -> None:
        call_id, failed = block.get("tool_use_id", ""), bool(block.get("is_error"))
        call = self.open_calls.get(call_id)
        if not (self.keep or self.background or (call and (call.command or call.delegates))):
            self.saw_result(call_id, "", None, failed)
            return
        texts = texts_of(block.get("content") or block.get("text") or "")
        text, details = "\n".join(texts), record.get("toolUseResult")
        if not failed:
            self._success(call_id, text, texts, details if isinstance(details, dict) else {})
        elif (outcome := results.outcome_of_error(record, text)) == "refused":
            self.saw_refusal(call_id, text, texts, results.reason_in(text))
        else:
            cause = text.removeprefix("<tool_use_error>").removesuffix("</tool_use_error>")
            self.saw_outcome(call_id, outcome, cause, texts, results.exit_code_in(text))

    def _success(self, call_id: str, text: str, texts: list[str], details: Record) -> None:
        if task_id := results.background_task_in(text, details):
            remember(self._task_calls, task_id, call_id)
            self.saw_outcome(call_id, "running", text, texts)
            return
        for question, choice, words in results.choices_in(text, details):
            self.saw_reply(choice, words, call_id, question)
        if text.startswith("User has approved"):  # The user may have edited the plan first.
            self.saw_verdict("approved", text=details.get("plan") or "")
        elif self._task_calls and text.startswith(results.TASK_OUTPUT):
            self._task_news(text)
        self.saw_result(call_id, text, texts, False)
        if todo := self._new_todos.pop(call_id, None):
            created = _TASK_CREATED.match(text)
            self._todos[created[1] if created else str(len(self._todos) + 1)] = todo
            self.saw_todos(self._todos.values())

    def _notification(self, text: str, is_copy: bool) -> None:
        """A notification may be recorded three times, and the first to be delivered counts."""
        if self.skips_records or not self._task_news(text):
            self.add("notice", text, values=[text], tentative=is_copy)

    def _queued_notification(self, text: str) -> None:
        """The subagent is done, and its report is about to start a turn."""
        news = results.task_news(text)
        if (call_id := self._task_calls.get(news.task_id, "")) in self.background and call_id:
            self.background.discard(call_id)
            if self.state == "finished":
                self.state = "working" if news.outcome != "stopped" else "interrupted"

    def _task_news(self, text: str) -> bool:
        news = results.task_news(text)
        if call_id := self._task_calls.get(news.task_id):
            if news.outcome != "running":
                del self._task_calls[news.task_id]
            self.saw_outcome(call_id, news.outcome, news.text, None, news.exit_code)
        return bool(call_id)


def _objects(arguments: Record, name: str) -> list[Record]:
    """A model may pass anything, and the tool then rejects the call."""
    given = arguments.get(name)
    return [one for one in given if isinstance(one, dict)] if isinstance(given, list) else []
