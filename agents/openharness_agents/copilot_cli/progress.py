"""What Copilot CLI reports while it runs headless. Its tokens are only in its session."""

from dataclasses import dataclass, field

from openharness_agents.contract.launching.progress import (
    Activity,
    CommandEnd,
    Event,
    FailureCause,
    Progress,
    ToolUse,
)
from openharness_agents.copilot_cli import calls
from openharness_agents.copilot_cli.reader import LIMITS

_CAUSES: dict[str, FailureCause] = {"authentication": "login", **dict.fromkeys(LIMITS, "limit")}


@dataclass
class CopilotProgress(Progress):
    logged_out_text = "No authentication information found"

    uses: dict[str, ToolUse] = field(default_factory=dict)
    shells: calls.Shells = field(default_factory=calls.Shells)

    def read(self, event: Event) -> list[Activity]:
        data = event.get("data") or {}
        match event["type"]:
            case "assistant.message" if not event.get("agentId"):
                self.report = data["content"]
            case "tool.execution_start":
                tool, given = data["toolName"], data.get("arguments") or {}
                target = calls.command_of(tool, given) or " ".join(calls.files_of(tool, given))
                self.uses[data["toolCallId"]] = use = ToolUse(tool, target or None)
                return [use]
            case "tool.execution_complete":
                return self._read_completion(data)
            case "session.error" if not event.get("agentId"):
                self.error, self.cause = data["message"], _CAUSES.get(str(data.get("errorType")))
            case "result":
                self.succeeded = event["exitCode"] == 0
        return []

    def _read_completion(self, data: Event) -> list[Activity]:
        self.edited += [edit["path"] for edit in data.get("fileEdits") or ()]
        output = (data.get("result") or {}).get("content") or ""
        started_by, code, is_running, _ = self.shells.status(data["toolCallId"], output)
        if is_running:
            return []
        tool, target = self.uses.pop(started_by)
        error = data.get("error") or {}
        # Our hook keeps its own list of the calls that it refused.
        if error.get("code") == "denied" and "hook" not in error["message"]:
            self.record_refusal(tool, target)
        return [CommandEnd(target, code)] if tool in calls.SHELLS and target else []
