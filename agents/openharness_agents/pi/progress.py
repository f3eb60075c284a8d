"""What Pi reports while it runs headless. It exits with 0 even after a failed model call."""

import time
from dataclasses import dataclass, field

from openharness_agents.contract.launching.progress import (
    Activity,
    CommandEnd,
    Event,
    FailureCause,
    Progress,
    ToolUse,
)
from openharness_agents.contract.reading.fields import texts_of
from openharness_agents.pi import errors
from openharness_agents.pi.reader import EDIT_TOOLS, exit_code_in, file_named

_TOKEN_FIELDS = ("input", "output", "cacheRead", "cacheWrite")
_CUT_SHORT = {"aborted": "it was stopped", "length": "its answer was too long for the model"}


@dataclass
class PiProgress(Progress):
    has_begun: bool = False
    pending: dict[str, ToolUse] = field(default_factory=dict)

    def read(self, event: Event) -> list[Activity]:
        match event.get("type"):
            case "session":
                self.session_id = event["id"]
            case "agent_start":  # A retry and a compaction are followed by one too.
                self.has_begun, self.succeeded = True, None
            case "message_end" if event["message"]["role"] == "assistant":
                self._read_reply(event["message"])
            case "compaction_end":
                self._count(event["result"]["usage"])
            case "agent_end":
                self.succeeded = not self.error
            case "tool_execution_start":
                target = file_named(event["args"]) or event["args"].get("command")
                use = self.pending[event["toolCallId"]] = ToolUse(event["toolName"], target)
                return [use]
            case "tool_execution_end":
                output = "\n".join(texts_of(event["result"]["content"]))
                return self._end(self.pending.pop(event["toolCallId"]), event["isError"], output)
        return []

    def failure_cause(self, exit_code: int) -> FailureCause | None:
        if self.session_id and not self.has_begun and exit_code == 1:
            # Between `session` and `agent_start`, Pi only looks for a model and its key.
            return "login"
        if errors.is_limit(self.error or ""):
            return "limit"
        return "login" if errors.is_login(self.error or "") else None

    def _read_reply(self, message: Event) -> None:
        reason = message["stopReason"]
        if reason == "error":
            self.error = message.get("errorMessage") or "the model call failed"
            self.resets_at = errors.resets_at(self.error, time.time())
        else:
            self.error = _CUT_SHORT.get(reason)
        self.report = "\n".join(texts_of(message["content"])) or self.report
        self._count(message["usage"])

    def _count(self, usage: Event) -> None:
        cost = usage.get("cost") or {}
        self.record_usage(sum(usage[name] for name in _TOKEN_FIELDS), cost.get("total", 0))

    def _end(self, use: ToolUse, failed: bool, output: str) -> list[Activity]:
        if failed and output == f"Tool {use.name} not found":
            self.record_refusal(*use)
        if use.target and use.name == "bash":
            return [CommandEnd(use.target, exit_code_in(output) if failed else 0)]
        if use.target and use.name in EDIT_TOOLS and not failed:
            self.edited.append(use.target)
        return []
