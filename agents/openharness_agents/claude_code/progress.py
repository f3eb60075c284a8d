"""What Claude Code reports while it runs headless."""

from dataclasses import dataclass, field

from openharness_agents.contract.permissions import EDIT_TOOLS
from openharness_agents.contract.progress import Event, Progress, ToolUse, describe_call

_TOKEN_FIELDS = (
    "input_tokens",
    "output_tokens",
    "cache_creation_input_tokens",
    "cache_read_input_tokens",
)


@dataclass
class ClaudeProgress(Progress):
    pending_edits: dict[str, str] = field(default_factory=dict)
    counted_message: str | None = None
    api_error: str | None = None

    def read(self, event: Event) -> list[ToolUse]:
        self.session_id = self.session_id or event.get("session_id")
        match event.get("type"):
            case "assistant":
                self.api_error = event.get("error")
                return self._read_reply(event["message"])
            case "user":
                self._read_tool_results(event["message"]["content"])
            case "result":
                self._read_result(event)
        return []

    def needs_login(self, exit_code: int) -> bool:
        return self.api_error == "authentication_failed"

    def _read_reply(self, message: Event) -> list[ToolUse]:
        # A reply with several blocks comes as several events, each with the whole usage.
        if message.get("id") != self.counted_message:
            self.counted_message = message.get("id")
            self.tokens = (self.tokens or 0) + _tokens(message)
        uses = []
        for block in message["content"]:
            if block.get("type") == "tool_use":
                path = _path(block["input"])
                if path and block["name"] in EDIT_TOOLS:
                    self.pending_edits[block["id"]] = path
                uses.append(ToolUse(block["name"], path))
        return uses

    def _read_tool_results(self, content: str | list[Event]) -> None:
        for block in content if isinstance(content, list) else ():
            path = self.pending_edits.pop(block.get("tool_use_id", ""), None)
            if path and not block.get("is_error"):
                self.edited.append(path)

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
            given = denial.get("tool_input", {})
            target = given.get("command") or _path(given)
            self.denied.append(describe_call(denial["tool_name"], target))


def _tokens(holder: Event) -> int:
    usage = holder.get("usage") or {}
    return sum(usage.get(name) or 0 for name in _TOKEN_FIELDS)


def _path(tool_input: Event) -> str | None:
    path = tool_input.get("file_path") or tool_input.get("notebook_path")
    return path if isinstance(path, str) else None
