"""Claude Code as a teammate."""

import json
import re
from dataclasses import dataclass, field

from openharness_agents.contract.launcher import (
    EDIT_TOOLS,
    Assignment,
    Command,
    Event,
    Launcher,
    ToolUse,
    Turn,
    describe_call,
)

_TOKEN_FIELDS = (
    "input_tokens",
    "output_tokens",
    "cache_creation_input_tokens",
    "cache_read_input_tokens",
)


@dataclass
class ClaudeTurn(Turn):
    pending_edits: dict[str, str] = field(default_factory=dict)
    counted_message: str | None = None

    def read(self, event: Event) -> list[ToolUse]:
        self.session_id = self.session_id or event.get("session_id")
        match event.get("type"):
            case "assistant":
                return self._read_reply(event["message"])
            case "user":
                self._read_tool_results(event["message"]["content"])
            case "result":
                self._read_result(event)
        return []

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


class ClaudeLauncher(Launcher):
    login_hint = "run `claude` and log in"
    reports_cost = True
    own_models = re.compile(r"claude|^(sonnet|opus|haiku|fable)", re.IGNORECASE)
    # Other CLAUDE_CODE_ variables are the user's settings, such as the choice of provider.
    nesting_marks = re.compile(
        r"CLAUDECODE|AI_AGENT|CLAUDE_(PID|EFFORT|PROJECT_DIR|ENV_FILE)"
        r"|CLAUDE_CODE_(ENTRYPOINT|EXECPATH|SSE_PORT|(SESSION|CHILD|MESSAGING|STARTER|PERSONS)_.*)"
    )
    session_variable = "CLAUDE_CODE_SESSION_ID"
    project_files = (
        "CLAUDE.md",
        "CLAUDE.local.md",
        ".mcp.json",
        ".claude/CLAUDE.md",
        ".claude/settings.json",
        ".claude/settings.local.json",
        ".claude/hooks",
        ".claude/rules",
        ".claude/skills",
    )

    def command(self, assignment: Assignment) -> Command:
        permissions = assignment.permissions
        edits = [f"Edit(./{glob})" for glob in permissions.only_edits]
        mode = "default" if edits else permissions.mode
        rules = {
            "allow": _shell_rules(permissions.allowed_commands()) + edits,
            "deny": _shell_rules(list(permissions.forbid)),
        }
        settings = assignment.scratch / "settings.json"
        settings.write_text(json.dumps({"permissions": rules}), encoding="utf-8")
        arguments = ["-p", "--output-format", "stream-json", "--verbose"]
        arguments += ["--permission-mode", mode, "--settings", str(settings)]
        if assignment.model:
            arguments += ["--model", assignment.model]
        if (tools := permissions.tool_names()) is not None:
            arguments.append("--tools=" + ",".join(sorted(tools)))
        return Command(arguments, assignment.prompt)

    def new_turn(self) -> Turn:
        return ClaudeTurn()


def _shell_rules(commands: list[str]) -> list[str]:
    escaped = (re.sub(r"[\\()]", r"\\\g<0>", command) for command in commands)
    return [f"Bash({command}{rest})" for command in escaped for rest in ("", " *")]


LAUNCHER = ClaudeLauncher()
