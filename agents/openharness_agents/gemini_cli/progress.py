"""What Gemini CLI reports while it runs headless."""

import re
from dataclasses import dataclass, field

from openharness_agents.contract.progress import Event, Progress, ToolUse, describe_call

EDITING = ("write_file", "replace")
# A tool that a policy denies outright is hidden, so calling it is "not registered".
_REFUSALS = ("policy_violation", "tool_not_registered")
_LOGIN_EXIT_CODES = (41, 401 % 256)  # its own for no credentials, and the API's status
_BAD_KEY = re.compile(r"API key (not valid|expired)")


@dataclass
class GeminiProgress(Progress):
    calls: dict[str, tuple[str, Event]] = field(default_factory=dict)
    pieces: list[str] = field(default_factory=list)

    def read(self, event: Event) -> list[ToolUse]:
        match event.get("type"):
            case "init":
                self.session_id = event["session_id"]
            case "message" if event.get("role") == "assistant":
                self.pieces.append(event["content"])
            case "tool_use":
                self.pieces.clear()  # the report is what follows the last tool call
                name, given = event["tool_name"], event.get("parameters") or {}
                self.calls[event["tool_id"]] = (name, given)
                return [ToolUse(name, given.get("file_path"))]
            case "tool_result":
                self._read_tool_result(event)
            case "error":
                self.error = event.get("message")
            case "result":
                self.succeeded = event.get("status") == "success"
                self.error = (event.get("error") or {}).get("message") or self.error
                self.tokens = (event.get("stats") or {}).get("total_tokens")
                self.report = "".join(self.pieces)
        return []

    def needs_login(self, exit_code: int) -> bool:
        return exit_code in _LOGIN_EXIT_CODES or bool(_BAD_KEY.search(self.error or ""))

    def _read_tool_result(self, event: Event) -> None:
        name, given = self.calls.pop(event["tool_id"])
        error = event.get("error") or {}
        if event["status"] == "success" and name in EDITING:
            self.edited.append(given["file_path"])
        elif error.get("type") in _REFUSALS or "not in workspace" in error.get("message", ""):
            self.denied.append(describe_call(name, given.get("command") or given.get("file_path")))
