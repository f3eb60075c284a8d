"""Claude Code as a teammate."""

import json
import re

from openharness_agents.claude_code.progress import ClaudeProgress
from openharness_agents.contract.launcher import Assignment, Command, Launcher


class ClaudeLauncher(Launcher):
    progress = ClaudeProgress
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


def _shell_rules(commands: list[str]) -> list[str]:
    escaped = (re.sub(r"[\\()]", r"\\\g<0>", command) for command in commands)
    return [f"Bash({command}{rest})" for command in escaped for rest in ("", " *")]


LAUNCHER = ClaudeLauncher()
