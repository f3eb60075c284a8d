"""What Claude Code reports while it runs headless."""

import re
from dataclasses import dataclass, field

from openharness_agents.contract.launching.permissions import EDIT_TOOLS, SHELL_TOOL
from openharness_agents.contract.launching.progress import (
    Activity,
    CommandEnd,
    Event,
    FailureCause,
    Progress,
    ToolUse,
)

_TOKEN_FIELDS = (
    "input_tokens",
    "output_tokens",
    "cache_creation_input_tokens",
    "cache_read_input_tokens",
)
_CAUSES: dict[str, FailureCause] = {"rate_limit": "limit", "authentication_failed": "login"}


@dataclass
class ClaudeProgress(Progress):
    pending_edits: dict[str, str] = field(default_factory=dict)
    pending_commands: dict[str, str] = field(default_factory=dict)
    counted_message: str | None = None

    def read(self, event: Event) -> list[Activity]:
        self.session_id = self.session_id or event.get("session_id")
        match event.get("type"):
            case "assistant":
                self.cause = _CAUSES.get(str(event.get("error")))
                return self._read_reply(event["message"])
            case "user":
                return self._read_tool_results(event["message"]["content"])
            case "rate_limit_event" if event["rate_limit_info"]["status"] == "rejected":
                self.resets_at = float(event["rate_limit_info"]["resetsAt"])
            case "result":
                self._read_result(event)
        return []

    def _read_reply(self, message: Event) -> list[Activity]:
        # A reply with several blocks comes as several events, each with the whole usage.
        if message.get("id") != self.counted_message:
            self.counted_message = message.get("id")
            self.record_usage(_tokens(message))
        uses: list[Activity] = []
        for block in message["content"]:
            if block.get("type") == "tool_use":
                name, target = use = ToolUse.of(block["name"], block["input"])
                if target and name in EDIT_TOOLS:
                    self.pending_edits[block["id"]] = target
                elif target and name == SHELL_TOOL and not block["input"].get("run_in_background"):
                    self.pending_commands[block["id"]] = target
                uses.append(use)
        return uses

    def _read_tool_results(self, content: str | list[Event]) -> list[Activity]:
        ends: list[Activity] = []
        for block in content if isinstance(content, list) else ():
            call, failed = block.get("tool_use_id", ""), block.get("is_error")
            if (path := self.pending_edits.pop(call, None)) and not failed:
                self.edited.append(path)
            elif command := self.pending_commands.pop(call, None):
                ends.append(CommandEnd(command, _exit_code(block["content"]) if failed else 0))
        return ends

    def _read_result(self, event: Event) -> None:
        # `subtype` says "success" even after an API error.
        self.succeeded = not event.get("is_error")
        text = str(event.get("result") or "")
        if self.succeeded:
            self.report = text
        else:
            self.error = text or "; ".join(event.get("errors", ())) or event.get("subtype")
        self.tokens = _tokens(event)
        self.cost_usd = event.get("total_cost_usd")
        for denial in event.get("permission_denials", ()):
            self.record_refusal(*ToolUse.of(denial["tool_name"], denial.get("tool_input", {})))


def _tokens(event: Event) -> int:
    usage = event.get("usage") or {}
    return sum(usage.get(name) or 0 for name in _TOKEN_FIELDS)


def _exit_code(output: object) -> int | None:
    found = re.match(r"Exit code (\d+)", str(output))
    return int(found[1]) if found else None
