"""What Qwen Code reports while it runs headless."""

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
from openharness_agents.qwen_code.limits import reset_time
from openharness_agents.qwen_code.reader import EDITING

# Qwen Code gives the API's status only in the first words of its error.
_LIMIT = re.compile(r"(\[API Error: )?(429 |Quota exhausted: )")
_LOGIN = re.compile(r"(\[API Error: )?(401 |No auth type is selected|Missing API key)")


@dataclass
class QwenProgress(Progress):
    has_exit_codes = False

    pending_edits: dict[str, str] = field(default_factory=dict)

    def read(self, event: Event) -> list[Activity]:
        self.session_id = self.session_id or event.get("session_id")
        match event.get("type"):
            case "assistant":
                self.record_usage(_tokens(event["message"]))
                blocks = event["message"]["content"]
                return [self._read_call(block) for block in blocks if block["type"] == "tool_use"]
            case "user":
                for block in event["message"]["content"]:
                    path = self.pending_edits.pop(block.get("tool_use_id"), None)
                    if path and not block.get("is_error"):
                        self.edited.append(path)
            case "result":
                self._read_result(event)
        return []

    def failure_cause(self, exit_code: int) -> FailureCause | None:
        error = self.error or ""
        return "limit" if _LIMIT.match(error) else "login" if _LOGIN.match(error) else None

    def _read_call(self, block: Event) -> ToolUse:
        use = ToolUse.of(block["name"], block["input"])
        if use.target and use.name in EDITING:
            self.pending_edits[block["id"]] = use.target
        return use

    def _read_result(self, event: Event) -> None:
        self.succeeded = not event.get("is_error")
        self.report = event.get("result") or ""
        self.error = (event.get("error") or {}).get("message")
        self.resets_at = reset_time(self.error or "", time.time())
        self.tokens = _tokens(event) or self.tokens
        for denial in event.get("permission_denials", ()):
            self.record_refusal(*ToolUse.of(denial["tool_name"], denial["tool_input"]))


def _tokens(event: Event) -> int:
    usage = event.get("usage") or {}
    return sum(usage.get(name) or 0 for name in ("input_tokens", "output_tokens"))
