"""What OpenCode, and our plugin in it, report while it runs headless."""

import time
from dataclasses import dataclass

from openharness_agents.contract.progress import Activity, CommandEnd, Event, Progress, ToolUse
from openharness_agents.opencode.failures import failure_of
from openharness_agents.opencode.reader import GOES_ON, REJECTED, files_edited

# Its own refusals. The hook keeps a list of ours.
_REFUSALS = (REJECTED, "The user has specified a rule")
_NO_PLUGIN = "it did not load the plugin that gives a teammate its tools; is OPENCODE_PURE set?"


@dataclass
class OpenCodeProgress(Progress):
    has_plugin: bool = False

    def read(self, event: Event) -> list[Activity]:
        self.session_id = self.session_id or event.get("sessionID")
        match event.get("type"):
            case "plugin_loaded":
                self.has_plugin = True
            case "step_start":
                self.succeeded, self.report = None, ""
            case "text":
                self.report += event["part"]["text"]
            case "call_started":
                tool = "shell" if event["tool"] == "bash" else event["tool"]
                return [ToolUse(tool, event.get("target"))]
            case "tool_use":
                return self._read_call(event["part"]["tool"], event["part"]["state"])
            case "step_finish":
                self._read_step(event["part"])
            case "limit":
                self.succeeded, self.cause = False, "limit"
                self.error, self.resets_at = event["message"], event["resetsAt"]
            case "error" if not self.resets_at:  # after a limit, it tells of our own stopping it
                self._read_error(event["error"])
        return []

    def _read_call(self, tool: str, state: Event) -> list[Activity]:
        given = state.get("input") or {}
        if tool == "invalid" and "unavailable tool" in given["error"]:
            self.saw_refusal(given["tool"])
        elif state["status"] == "completed":
            self.edited += files_edited(tool, state)
        elif state["error"].startswith(_REFUSALS):
            self.saw_refusal(tool, given.get("command") or given.get("filePath"))
        code = (state.get("metadata") or {}).get("exit")
        return [CommandEnd(given["command"], code)] if tool == "bash" else []

    def _read_step(self, step: Event) -> None:
        if step["reason"] not in GOES_ON:
            self.succeeded = self.has_plugin
            self.error = None if self.has_plugin else _NO_PLUGIN
        tokens = step["tokens"]
        parts = tokens["input"], tokens["output"], tokens["reasoning"], *tokens["cache"].values()
        self.saw_spending(tokens.get("total") or sum(parts), step.get("cost", 0))

    def _read_error(self, error: Event) -> None:
        failure = failure_of(error)
        self.succeeded, self.error = False, failure.text
        self.cause = "limit" if failure.is_limit else "login" if failure.needs_login else None
        if failure.is_limit and failure.wait_seconds:
            self.resets_at = time.time() + failure.wait_seconds
