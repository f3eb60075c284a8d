"""Codex CLI as a teammate."""

import re

from openharness_agents.contract.launcher import (
    EDIT_TOOLS,
    SHELL_TOOL,
    Assignment,
    Command,
    Event,
    Launcher,
    Permissions,
    ToolUse,
    Turn,
    describe_call,
)

_MODES = {
    "default": ["--sandbox", "read-only"],
    "acceptEdits": ["--sandbox", "workspace-write"],
    "bypassPermissions": ["--dangerously-bypass-approvals-and-sandbox"],
}


class CodexTurn(Turn):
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


class CodexLauncher(Launcher):
    login_hint = "run `codex login`"
    own_models = re.compile(r"^(gpt|o\d)|codex", re.IGNORECASE)
    nesting_marks = re.compile(r"CODEX_(THREAD_ID|SESSION_ID|TOOL_CALL_ID|CI|SANDBOX.*)")
    session_variable = "CODEX_THREAD_ID"
    project_files = ("AGENTS.md", "AGENTS.override.md", ".codex/config.toml")

    def command(self, assignment: Assignment) -> Command:
        permissions = assignment.permissions
        arguments = ["exec", "--json", "--skip-git-repo-check"]
        arguments += _MODES["default" if _only_reads(permissions) else permissions.mode]
        if assignment.model:
            arguments += ["--model", assignment.model]
        return Command([*arguments, "-"], assignment.prompt)

    def new_turn(self) -> Turn:
        return CodexTurn()

    def unenforced(self, permissions: Permissions) -> list[str]:
        notes = []
        if permissions.tools is not None:
            sandbox = "; its sandbox is read-only" if _only_reads(permissions) else ""
            notes.append(f"Codex CLI cannot enforce `tools`{sandbox}")
        if permissions.allow:
            notes.append("Codex CLI cannot enforce `allow`: it runs any command in its sandbox")
        if permissions.only_edits:
            notes.append("Codex CLI cannot enforce `writes`")
        return notes


def _only_reads(permissions: Permissions) -> bool:
    # A test run writes caches, so a reviewer that may run commands needs a writable sandbox.
    runs_commands = permissions.allow and permissions.has_tool(SHELL_TOOL)
    return not permissions.has_tool(*EDIT_TOOLS) and not runs_commands


LAUNCHER = CodexLauncher()
