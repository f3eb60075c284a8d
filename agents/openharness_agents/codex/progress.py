"""What Codex CLI reports while it runs headless."""

import re

from openharness_agents.contract.progress import Event, Progress, ToolUse, describe_call

# The stream has only prose for these.
_LOGIN = re.compile(r"401 Unauthorized|Missing environment variable: `|could not be refreshed")


class CodexProgress(Progress):
    def read(self, event: Event) -> list[ToolUse]:
        match event.get("type"):
            case "thread.started":
                self.session_id = event["thread_id"]
            case "item.started":
                return _tool_uses(event["item"])
            case "item.completed":
                self._read_item(event["item"])
            case "turn.completed":
                self.succeeded, self.error = True, None
                usage = event.get("usage") or {}
                self.tokens = usage.get("input_tokens", 0) + usage.get("output_tokens", 0)
            case "turn.failed":
                self.succeeded, self.error = False, event["error"]["message"]
            case "error":
                self.error = event["message"]
        return []

    def needs_login(self, exit_code: int) -> bool:
        return bool(_LOGIN.search(self.error or ""))

    def _read_item(self, item: Event) -> None:
        match item.get("type"), item.get("status"):
            case "agent_message", _:
                self.report = item["text"]
            case "file_change", "completed":
                self.edited += [change["path"] for change in item["changes"]]
            case "file_change", _:
                self.denied += [describe_call("apply_patch", c["path"]) for c in item["changes"]]
            case "command_execution", "declined":
                self.denied.append(describe_call("shell", item["command"]))


def _tool_uses(item: Event) -> list[ToolUse]:
    match item.get("type"):
        case "file_change":
            return [ToolUse("apply_patch", change["path"]) for change in item["changes"]]
        case "command_execution":
            return [ToolUse("shell")]
        case "mcp_tool_call" | "web_search":
            return [ToolUse(item.get("tool") or item["type"])]
    return []
