"""What the events of a Copilot CLI session say."""

import os
import re
from collections.abc import Collection
from typing import TYPE_CHECKING, Any

from openharness_agents.contract.reading.entry import EntryKind
from openharness_agents.contract.reading.fields import (
    LONGEST_NAME,
    absolute_or_none,
    count,
    edited_paths,
    parse_time,
)
from openharness_agents.contract.reading.model_calls import UNRECORDED
from openharness_agents.contract.reading.reader import Reader
from openharness_agents.contract.reading.summary import Origin
from openharness_agents.copilot_cli import calls, totals
from openharness_agents.dialogs import PLAN_QUESTION
from openharness_agents.parsing.records import Record, clean

if TYPE_CHECKING:
    from openharness_agents.copilot_cli.todos import Todos

LIMITS = ("rate_limit", "quota")
# These frequent kinds of event say nothing of the conversation.
BOOKKEEPING = ("assistant.turn_", "system.", "model.", "hook.")
WORK = ("tool.execution_start", "tool.execution_complete", "session.usage_record")
OWN_PROVIDER = "github-copilot"
LONG_CACHE_SECONDS = 3600
DECLINED = ("Plan not approved", "User cancelled the request", "User skipped question")
IN_BACKGROUND = "Agent started in background"

_CHOICE = re.compile(r"User (?:responded|selected):\s(.*)", re.DOTALL)
_AFTER_FEEDBACK = "\n\nPlease update the plan"
_SESSION_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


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
        self._reports: dict[str, str] = {}
        """What each subagent said last, if entries are kept."""
        self._totals: totals.Totals = {}
        self._replies = 0
        """How many answers the model and its subagents gave since the CLI was last started."""
        self._records_calls = False

    def read(self, record: Record) -> None:
        kind, data = record["type"], record["data"]
        self.recognised = True
        if kind.startswith(BOOKKEEPING):
            return
        self.time = parse_time(record.get("timestamp"))
        if kind == "assistant.message":
            self._replies += 1
        if record.get("agentId") or data.get("parentToolCallId"):
            self._from_subagent(kind, record, data)
        elif kind in WORK:
            self._work(kind, record, data)
        elif kind == "user.message":
            self._from_user(data)
        elif kind == "assistant.message":
            self._from_model(data)
        elif kind in ("session.start", "session.resume", "session.context_changed"):
            self._context(data.get("context", data))
            self._created = self._created or parse_time(data.get("startTime"))
            if kind == "session.resume":
                self._end_run()
                self.background.clear()
        elif kind == "session.shutdown":
            self._shutdown(record["id"], totals.totals_in(data))
        elif kind == "session.info" and data.get("message", "").startswith("Forked from"):
            ids = [one for one in _SESSION_ID.findall(data["message"]) if one != self.session_id]
            self.saw_predecessor("fork", ids[-1] if ids else None)
        elif kind == "session.compaction_complete":
            # This call has no record of its own, but it is in the totals.
            if self._records_calls and (spent := data.get("compactionTokensUsed")):
                self._usage(data.get("compactionAttemptId") or record["id"], spent)
            if summary := data.get("summaryContent"):
                self.add("compaction", summary, values=summary)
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
        elif kind == "human_response.recorded" and (plan := data["response"].get("planContent")):
            self.saw_proposal(plan, data["toolCallId"])  # The call holds only the plan's summary.

    def finish(self) -> None:
        self._end_run()

    def origin(self) -> Origin:
        relocated = self._working if self._working != self.cwd else None
        return Origin(self.cwd, relocated=relocated, head=self._head)

    def _context(self, context: Record) -> None:
        self._working = absolute_or_none(context.get("cwd")) or self._working
        if not self.cwd:
            self.cwd, self._head = self._working, clean(context.get("headCommit"), LONGEST_NAME)
        self.saw_branch(context.get("branch"))

    def _from_user(self, data: Record) -> None:
        text = data["content"]
        self.saw_message(self.time)
        if data.get("source", "user") not in ("user", None) or data.get("isAutopilotContinuation"):
            self.state = "working"
            self.add("notice", "", values=text)
        elif data.get("delivery") == "steering":
            self.state = "working"
            self.saw_reply(text, text)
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
        """A subagent shares the file, and may go on in the background after the turn has ended."""
        if kind in ("user.message", "assistant.message"):
            self.add("notice", "", values=data["content"])
            if self.keep and kind == "assistant.message":
                self._reports[record.get("agentId", "")] = data["content"]
        elif kind in ("subagent.completed", "subagent.failed"):
            report = self._reports.pop(record.get("agentId", ""), "")
            if (call_id := data["toolCallId"]) in self.background:
                self.saw_result(call_id, data.get("error") or report, None, "error" in data)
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
            self._records_calls = True
            if not record.get("agentId"):  # A subagent is billed under an id of its own.
                source = (usage.get("accounting") or {}).get("sourceSessionId")
                self._billed_to = clean(source, LONGEST_NAME)
                if self._billed_to != self.session_id:
                    self.saw_predecessor("fork", self._billed_to)
            self._usage(usage.get("apiCallId") or record["id"], usage)

    def _is_copy(self) -> bool:
        """A fork starts with copies of events, which keep their earlier times."""
        return bool(self.time and self._created and self.time < self._created)

    def _call(self, call_id: str, tool: str, arguments: Any) -> None:
        self.copied_from = self._billed_to if self._is_copy() else None
        question = (
            arguments.get("question") or arguments.get("message") if tool == "ask_user" else ""
        )
        if tool == "exit_plan_mode":
            question = PLAN_QUESTION
        self.saw_call(
            call_id,
            tool,
            arguments,
            command=calls.command_of(tool, arguments),
            paths=edited_paths(self._working, *calls.files_of(tool, arguments)),
            question=question or "",
            diff=calls.patch_in(arguments) if tool == "apply_patch" else "",
            subject=arguments.get("description", "") if tool == "task" else "",
            delegates=tool == "task",
        )
        if tool == "exit_plan_mode":
            self.saw_proposal(arguments["summary"], call_id)
        elif tool == "sql" and "plan" in self.keep and "todos" in arguments["query"].lower():
            from openharness_agents.copilot_cli.todos import Todos

            self._todos = self._todos or Todos()
            if (steps := self._todos.after(arguments["query"])) is not None:
                self.saw_todos(steps)

    def _result(self, call_id: str, data: Record) -> None:
        result, error = data.get("result") or {}, data.get("error") or {}
        text = result.get("content") or error.get("message") or ""
        call = self.open_calls.get(call_id)
        is_dialog = not (call and (call.command or call.paths or call.delegates))
        if error.get("code") in ("denied", "rejected") or (is_dialog and text.startswith(DECLINED)):
            reason = text.partition("User feedback:")[2].partition(_AFTER_FEEDBACK)[0]
            self.saw_refusal(call_id, text, text, reason)
        elif call and call.delegates and text.startswith(IN_BACKGROUND):
            self.saw_outcome(call_id, "running", text, text)
        else:
            if is_dialog and (choice := _CHOICE.match(text)):
                choice = _CHOICE.match(result.get("detailedContent") or "") or choice
                self.saw_reply(choice[1], choice.string, call_id)
            self._ran(call_id, text, data)

    def _ran(self, call_id: str, text: str, data: Record) -> None:
        started_by, code, is_running, is_stopped = self._shells.status(call_id, text)
        if started_by != call_id:
            self.saw_result(call_id, "", None, failed=False)
        if is_running or is_stopped:
            self.saw_outcome(started_by, "running" if is_running else "stopped", text, text)
            return
        call = self.open_calls.get(started_by)
        # A command that fails is still a successful call.
        self.saw_result(started_by, text, text, not data["success"] or bool(code), code or None)
        # A call that failed halfway, or one of a tool that we do not know, names its edits here.
        named = edited_paths(self._working, *(edit["path"] for edit in data.get("fileEdits") or ()))
        for path in named:
            if not (call and data["success"] and path in call.paths):
                self.saw_edit(path, call.span if call else self.span, self.copied_from)

    def _shutdown(self, event_id: str, now: totals.Totals) -> None:
        if not self._records_calls:
            if self._is_copy():
                self.copied_calls += 1
            self.time = self.updated  # The CLI may have been left open for days.
            for number, call in enumerate(totals.calls_between(self._totals, now, self._replies)):
                self._usage(f"{event_id} {number}", call)
        self._totals, self._replies = now, 0

    def _end_run(self) -> None:
        """An older version that was killed, or still runs, has not written its totals."""
        if self._replies and not self._records_calls and self.wants_usage:
            self.time = self.updated
            self.saw_usage(f"{self.session_id} {self.updated}", self.model, 0, 0, speed=UNRECORDED)
        self._replies = 0

    def _usage(self, call_id: str, usage: Record) -> None:
        if self.wants_usage:
            if self._billed_to not in (None, self.session_id):
                self.copied_calls += 1
            provider = usage.get("modelProvider") if usage.get("isByok") else OWN_PROVIDER
            written = usage.get("cacheWriteTokens", 0)
            self.saw_usage(
                call_id,
                usage.get("model"),
                usage.get("inputTokens"),
                usage.get("outputTokens"),
                usage.get("cacheReadTokens", 0),
                written,
                written if count(usage.get("cacheTtlSeconds")) >= LONG_CACHE_SECONDS else 0,
                given_includes_cache=True,
                provider=None if provider == "other" else provider,
            )
