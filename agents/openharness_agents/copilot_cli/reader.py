"""What the events of a Copilot CLI session say."""

import os
from collections.abc import Collection
from typing import TYPE_CHECKING, Any

from openharness_agents.contract.entry import EntryKind
from openharness_agents.contract.reader import (
    LONGEST_NAME,
    Reader,
    absolute_or_none,
    edited_paths,
    parse_time,
)
from openharness_agents.contract.summary import Origin
from openharness_agents.copilot_cli import calls
from openharness_agents.sources.records import Record, clean

if TYPE_CHECKING:
    from openharness_agents.copilot_cli.todos import Todos

LIMITS = ("rate_limit", "quota")


class CopilotReader(Reader):
    def __init__(self, path: str, keep: Collection[EntryKind] = ()) -> None:
        super().__init__(path, keep)
        # `--resume` goes by the folder's name.
        self.session_id = clean(os.path.basename(os.path.dirname(path)), LONGEST_NAME)
        self._working: str | None = None
        self._head: str | None = None
        self._created: float | None = None
        self._billed_to: str | None = None
        self._shells = calls.Shells()
        self._todos: Todos | None = None

    def read(self, record: Record) -> None:
        kind, data = record["type"], record["data"]
        self.recognised = True
        self.time = parse_time(record.get("timestamp"))
        if record.get("agentId") or data.get("parentToolCallId"):
            self._from_subagent(kind, record, data)
        elif kind == "user.message":
            self._from_user(data)
        elif kind == "assistant.message":
            self._from_model(data)
        elif kind in ("session.start", "session.resume", "session.context_changed"):
            self._context(data.get("context", data))
            self._created = self._created or parse_time(data.get("startTime"))
        elif kind == "session.compaction_complete":
            if spent := data.get("compactionTokensUsed"):  # this call has no record of its own
                self._usage(data.get("compactionAttemptId") or record["id"], spent)
            self.add("compaction", data["summaryContent"], values=data["summaryContent"])
        elif kind == "session.task_complete" and data.get("success") is not False:
            if summary := data.get("summary"):
                self.saw_answer(summary)
            self.saw_end()
        elif kind == "session.error":
            self.saw_error(data["message"], data.get("errorType") in LIMITS)
        elif kind == "abort":
            self.saw_end("interrupted")
        elif kind == "permission.requested":
            self.state = "waiting"
        elif kind == "permission.completed" and self.state == "waiting":
            self.state = "working"
        else:
            self._work(kind, record, data)

    def origin(self) -> Origin:
        relocated = self._working if self._working != self.cwd else None
        return Origin(self.cwd, relocated=relocated, head=self._head)

    def _context(self, context: Record) -> None:
        self._working = absolute_or_none(context.get("cwd")) or self._working
        if not self.cwd:
            self.cwd, self._head = self._working, clean(context.get("headCommit"), LONGEST_NAME)
        self.git_branch = context.get("branch") or self.git_branch

    def _from_user(self, data: Record) -> None:
        text = data["content"]
        self.saw_message(self.time)
        if data.get("source", "user") not in ("user", None) or data.get("isAutopilotContinuation"):
            self.state = "working"
            self.add("notice", "", values=text)
        else:
            self.saw_prompt(text.strip() or "[attachment]", text)

    def _from_model(self, data: Record) -> None:
        self.saw_message(self.time)
        self.has_reply, self.state = True, "working"
        self.model = data.get("model") or self.model
        if (text := data.get("content")) and text.strip():
            self.saw_answer(text)
        if not data.get("toolRequests") and data.get("phase") != "commentary":
            self.saw_end()

    def _from_subagent(self, kind: str, record: Record, data: Record) -> None:
        """It shares the file, and may go on in the background after the turn has ended."""
        if kind in ("user.message", "assistant.message"):
            self.add("notice", "", values=data["content"])
        else:
            state = self.state
            self._work(kind, record, data)
            self.state = state

    def _work(self, kind: str, record: Record, data: Record) -> None:
        if kind == "tool.execution_start":
            self._call(data["toolCallId"], data["toolName"], data.get("arguments") or {})
        elif kind == "tool.execution_complete":
            self._result(data["toolCallId"], data)
        elif kind == "session.usage_record":
            usage = data["usage"]
            source = (usage.get("accounting") or {}).get("sourceSessionId")
            self._billed_to = clean(source, LONGEST_NAME)
            self._usage(usage.get("apiCallId") or record["id"], usage)

    def _call(self, call_id: str, tool: str, arguments: Any) -> None:
        # A fork starts with copies of events, which keep their earlier times.
        is_copy = self.time and self._created and self.time < self._created
        self.copied_from = self._billed_to if is_copy else None
        question = (
            arguments.get("question") or arguments.get("message") if tool == "ask_user" else ""
        )
        if tool == "exit_plan_mode":
            question = "May I carry out this plan?"
        self.saw_call(
            call_id,
            tool,
            arguments,
            command=calls.command_of(tool, arguments),
            paths=edited_paths(self._working, *calls.files_of(tool, arguments)),
            question=question or "",
            diff=calls.patch_in(arguments) if tool == "apply_patch" else "",
        )
        if "plan" in self.keep:
            self._plan(tool, arguments)

    def _plan(self, tool: str, arguments: Any) -> None:
        if tool == "exit_plan_mode":
            self.saw_plan((), arguments["summary"])
        elif tool == "sql" and "todos" in arguments["query"].lower():
            from openharness_agents.copilot_cli.todos import Todos

            self._todos = self._todos or Todos()
            if (steps := self._todos.after(arguments["query"])) is not None:
                self.saw_plan(steps)

    def _result(self, call_id: str, data: Record) -> None:
        text = (data.get("result") or {}).get("content") or ""
        text = text or (data.get("error") or {}).get("message") or ""
        if not (outcome := self._shells.outcome(call_id, text)):
            self.add("notice", "", values=text)
            return
        started_by, code = outcome  # a command that fails is still a successful call
        if started_by != call_id:
            self.saw_result(call_id, "", None, failed=False)
        call_id, call = started_by, self.open_calls.get(started_by)
        self.saw_result(call_id, text, text, not data["success"] or bool(code), code or None)
        # A call that failed halfway, or one of a tool that we do not know, names its edits here.
        named = edited_paths(self._working, *(edit["path"] for edit in data.get("fileEdits") or ()))
        for path in named:
            if not (call and data["success"] and path in call.paths):
                self.saw_edit(path, call.span if call else self.span, self.copied_from)

    def _usage(self, call_id: str, usage: Record) -> None:
        if self.wants_usage:
            self.copied_calls += self._billed_to not in (None, self.session_id)
            self.saw_usage(
                call_id,
                usage.get("model"),
                usage.get("inputTokens"),
                usage.get("outputTokens"),
                usage.get("cacheReadTokens", 0),
                usage.get("cacheWriteTokens", 0),
                given_includes_cache=True,
            )
