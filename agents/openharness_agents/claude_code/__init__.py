"""Claude Code."""

import json
import os
import time
from collections.abc import Mapping
from typing import TYPE_CHECKING

from openharness_agents import home_of
from openharness_agents.contract.agent import Agent

if TYPE_CHECKING:
    import psutil

    from openharness_agents.contract.agent import InUse
    from openharness_agents.contract.reading.state import State

# Process start times are coarse.
CLOCK_SLACK_SECONDS = 2
# A process reports its status. If it is idle while a turn is open, it has given up that turn.
STATES: "dict[str, State]" = {"busy": "working", "waiting": "waiting", "idle": "interrupted"}
# A process calls itself idle a moment before it writes the end of its turn.
FLUSH_SECONDS = 2
# A process with one of these as its first argument has no session.
SERVICES = (["daemon"], ["mcp"])


class ClaudeCode(Agent):
    name = "claude-code"
    aliases = ("claude",)
    label = "Claude Code"
    command = "claude"
    programs = ("*/claude/versions/*", "*/claude-code/cli.js")
    matched_by = "directory-name"
    tested_version = "2.1.358"
    lacks = (
        "It does not record the model calls that compact a session, so usage omits them.",
        "Of a command in the background it records the exit code, but not the output.",
        "Older versions record Esc during a command as a refusal. They do not mark a turn's end, "
        "so a text in mid-turn can read as `finished` until the next call is written.",
        "As a teammate it may also run commands that only read, such as `ls`. One that may edit "
        "every file may use `mkdir`, `cp`, `rm` and plain `mv` in its directory. It refuses to "
        "edit `.mcp.json` and the files in `.claude`.",
        "As a teammate it runs with hooks on, yours included, even if you set `disableAllHooks`. "
        "If an administrator turns hooks off, a teammate whose edits are limited by a pattern "
        "can edit nothing. With an administrator's settings, your own allow rules may count too.",
    )
    colour = "yellow"
    session_variable = "CLAUDE_CODE_SESSION_ID"
    directory_variable = "CLAUDE_PROJECT_DIR"
    hides_text_results = True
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
    project_settings = (".claude/settings.json", ".claude/settings.local.json", ".mcp.json")
    ancestor_settings = (".mcp.json",)
    repository_settings = (".claude/settings.local.json",)
    project_skills = (".claude/skills",)
    model_aliases = ("sonnet", "opus", "haiku")
    routine_model = "sonnet"

    def handoff_command(
        self, prompt: str, allowed: list[str], extra: list[str], scratch: str
    ) -> list[str]:
        from openharness_agents.claude_code.registration import shell_rules

        rules = (f"--allowedTools={rule}" for rule in shell_rules(allowed))
        return [self.command, *rules, *extra, "--", prompt]

    def own_session(self, env: Mapping[str, str], meta: Mapping[str, object]) -> str | None:
        # After `/clear` or `/resume`, an MCP server's variable still names the earlier session.
        if at_start := super().own_session(env, meta):
            return _entry_of(os.getppid(), home_of(self.name, env)).get("sessionId", at_start)
        return None

    def sessions_in_use(self, process: "psutil.Process", root: str) -> "InUse | None":
        from openharness_agents.running import argv_of

        entry = _entry_of(process.pid, root, process.create_time() - CLOCK_SLACK_SECONDS)
        if "sessionId" not in entry:
            return {} if argv_of(process)[1:2] in SERVICES else None
        state, since = STATES.get(entry.get("status", "")), entry.get("statusUpdatedAt", "")
        is_fresh = since.isdecimal() and time.time() - float(since) / 1000 < FLUSH_SECONDS
        return {entry["sessionId"]: None if state == "interrupted" and is_fresh else state}


def _entry_of(pid: int, root: str, since: float = 0) -> dict[str, str]:
    """What a process says about itself. An older file is from an earlier process with its pid."""
    path = f"{root}/sessions/{pid}.json"
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
            entry = json.loads(file.read(1 << 16)) if os.stat(path).st_mtime >= since else {}
        return {name: str(value) for name, value in entry.items()}
    except (OSError, ValueError, AttributeError, TypeError):
        return {}


AGENT = ClaudeCode()
