"""What Gemini CLI reports while it runs headless."""

import re
import time
from dataclasses import dataclass, field

from openharness_agents.contract.launching.progress import (
    Activity,
    Event,
    FailureCause,
    Progress,
    ToolUse,
)
from openharness_agents.gemini_cli.calls import EDIT_TOOLS
from openharness_agents.gemini_cli.reader import wait_in

# A tool that a policy denies outright is hidden, so calling it is "not registered".
_REFUSALS = ("policy_violation", "tool_not_registered")
# Gemini CLI exits with 41 if it has no credentials, and otherwise with the API's HTTP status.
_LOGIN_EXIT_CODES = (41, 401 % 256)
_LIMIT_EXIT_CODE = 429 % 256
_BAD_KEY = re.compile(r"API key (not valid|expired)")


@dataclass
class GeminiProgress(Progress):
    has_exit_codes = False

    calls: dict[str, ToolUse] = field(default_factory=dict)
    pieces: list[str] = field(default_factory=list)

    def read(self, event: Event) -> list[Activity]:
        match event.get("type"):
            case "init":
                self.session_id = event["session_id"]
            case "message" if event.get("role") == "assistant":
                self.pieces.append(event["content"])
            case "tool_use":
                self.pieces.clear()  # The report is what follows the last tool call.
                use = ToolUse.of(event["tool_name"], event.get("parameters") or {})
                self.calls[event["tool_id"]] = use
                return [use]
            case "tool_result":
                self._read_tool_result(event)
            case "error":
                self.error = event.get("message")
            case "result":
                self.succeeded = event.get("status") == "success"
                self.error = (event.get("error") or {}).get("message") or self.error
                self.tokens = (event.get("stats") or {}).get("total_tokens")
                self.report = "".join(self.pieces)
                if (wait := wait_in(self.error or "")) is not None:
                    self.resets_at = time.time() + wait
        return []

    def failure_cause(self, exit_code: int) -> FailureCause | None:
        if exit_code in _LOGIN_EXIT_CODES or _BAD_KEY.search(self.error or ""):
            return "login"
        return "limit" if exit_code == _LIMIT_EXIT_CODE or self.resets_at else None

    def _read_tool_result(self, event: Event) -> None:
        name, target = self.calls.pop(event["tool_id"])
        error = event.get("error") or {}
        if event["status"] == "success" and name in EDIT_TOOLS and target:
            self.edited.append(target)
        elif error.get("type") in _REFUSALS or "not in workspace" in error.get("message", ""):
            self.record_refusal(name, target)
