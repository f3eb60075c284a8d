"""What Codex CLI reports while it runs headless."""

import re
import shlex

from openharness_agents.contract.launching.progress import (
    Activity,
    CommandEnd,
    Event,
    FailureCause,
    Progress,
    ToolUse,
)

# The events give these causes only in the words of an error.
_LOGIN = re.compile(r"401 Unauthorized|Missing environment variable: `|could not be refreshed")
_LIMIT = re.compile(r"hit your usage limit|429 Too Many Requests|^Quota exceeded")


class CodexProgress(Progress):
    def read(self, event: Event) -> list[Activity]:
        match event.get("type"):
            case "thread.started":
                self.session_id = event["thread_id"]
            case "item.started":
                return _tool_uses(event["item"])
            case "item.completed":
                return self._read_item(event["item"])
            case "turn.completed":
                self.succeeded, self.error = True, None
                usage = event.get("usage") or {}
                self.tokens = usage.get("input_tokens", 0) + usage.get("output_tokens", 0)
            case "turn.failed":
                self.succeeded, self.error = False, event["error"]["message"]
            case "error":
                self.error = event["message"]
        return []

    def failure_cause(self, exit_code: int) -> FailureCause | None:
        if _LIMIT.search(self.error or ""):
            return "limit"
        return "login" if _LOGIN.search(self.error or "") else None

    def _read_item(self, item: Event) -> list[Activity]:
        match item.get("type"), item.get("status"):
            case "agent_message", _:
                self.report = item["text"]
            case "file_change", "completed":
                self.edited += [change["path"] for change in item["changes"]]
            case "file_change", _:
                for change in item["changes"]:
                    self.record_refusal("apply_patch", change["path"])
            case "command_execution", "declined":
                self.record_refusal("shell", _command(item))
            case "command_execution", _:
                return [CommandEnd(_command(item), item.get("exit_code"))]
        return []


def _command(item: Event) -> str:
    """The item's command, without the shell that Codex wraps it in."""
    match shlex.split(item["command"]):
        case [_, "-lc" | "-c", command]:
            return command
    return str(item["command"])


def _tool_uses(item: Event) -> list[Activity]:
    match item.get("type"):
        case "file_change":
            return [ToolUse("apply_patch", change["path"]) for change in item["changes"]]
        case "command_execution":
            return [ToolUse("shell", _command(item))]
        case "mcp_tool_call" | "web_search":
            return [ToolUse(item.get("tool") or item["type"])]
    return []
