"""What OpenCode, and our plugin in it, report while it runs headless."""

import re
import time

from openharness_agents.contract.launching.progress import (
    Activity,
    CommandEnd,
    Event,
    Progress,
    ToolUse,
)
from openharness_agents.opencode.calls import SHELLS, files_edited, path_of
from openharness_agents.opencode.failures import failure_of
from openharness_agents.opencode.reader import GOES_ON

# These are OpenCode's own refusals, in version 2 and in version 1. Our hook lists its own.
_REFUSAL = re.compile(
    r"Permission denied:|This non-interactive run|No tool named|Tool is not available|Blocked by "
    r"|The user rejected permission|The user has specified a rule"
)
_NO_AGENT = re.compile(r'(Agent not found: |default agent )"teammate-')
_NO_PLUGIN = "it did not load the plugin that gives a teammate its tools"


class OpenCodeProgress(Progress):
    def read(self, event: Event) -> list[Activity]:
        self.session_id = self.session_id or event.get("sessionID")
        match event.get("type"):
            case "step_start":
                self.succeeded, self.report = None, ""
            case "text":
                self.report += event["part"]["text"]
            case "call_started":
                tool = "shell" if event["tool"] in SHELLS else event["tool"]
                return [ToolUse(tool, event["target"] or None)]
            case "tool_use":
                return self._read_call(event["part"]["tool"], event["part"]["state"])
            case "step_finish":
                self._read_step(event["part"])
            case "limit":
                self.succeeded, self.cause = False, "limit"
                self.error, self.resets_at = event["message"], event["resetsAt"]
            # After a limit, the error says only that our plugin stopped the session.
            case "error" if not self.resets_at:
                self._read_error(event["error"])
        return []

    def _read_call(self, tool: str, state: Event) -> list[Activity]:
        given = state.get("input") or {}
        if tool == "invalid" and "unavailable tool" in given["error"]:
            self.record_refusal(given["tool"])
        elif state["status"] == "completed":
            self.edited += files_edited(tool, given)
        elif _REFUSAL.match(state["error"]):
            self.record_refusal(tool, given.get("command") or path_of(given))
        metadata = state.get("metadata") or {}
        code = (metadata.get("metadata") or metadata).get("exit")  # Version 2 nests it once more.
        return [CommandEnd(given["command"], code)] if tool in SHELLS else []

    def _read_step(self, step: Event) -> None:
        if step["reason"] not in GOES_ON:
            self.succeeded, self.error = True, None
        tokens = step["tokens"]
        parts = tokens["input"], tokens["output"], tokens["reasoning"], *tokens["cache"].values()
        self.record_usage(tokens.get("total") or sum(parts), step.get("cost", 0))

    def _read_error(self, error: Event) -> None:
        failure = failure_of(error)
        self.succeeded = False
        self.error = _NO_PLUGIN if _NO_AGENT.search(failure.text) else failure.text
        self.cause = "limit" if failure.is_limit else "login" if failure.needs_login else None
        if failure.is_limit and failure.wait_seconds:
            self.resets_at = time.time() + failure.wait_seconds
