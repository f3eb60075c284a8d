"""OpenCode as a teammate. Our plugin, `teammate.js`, has the hook judge each call.

The teammate starts with no tool at all. Only the plugin lifts that, so nothing can run without it.
"""

import json
import re
from pathlib import Path
from typing import Any

import pyjson5

from openharness_agents.contract.agent import Unsupported
from openharness_agents.contract.launcher import Assignment, Command, Launcher
from openharness_agents.contract.permissions import SHELL_TOOL, Permissions
from openharness_agents.opencode.progress import OpenCodeProgress

_PLUGIN = Path(__file__).with_name("teammate.js")
_SETTINGS = "OPENCODE_CONFIG_CONTENT"


class OpenCodeLauncher(Launcher):
    progress = OpenCodeProgress
    login_hint = "run `opencode auth login`"
    own_models = re.compile(r"^[\w.-]+/.")  # PROVIDER/MODEL
    nesting_marks = re.compile(r"OPENCODE(_PID)?")
    project_files = ("AGENTS.md", "opencode.json", "opencode.jsonc")

    def command(self, assignment: Assignment) -> Command:
        permissions, agent = assignment.permissions, f"teammate-{assignment.key}"
        granted = _granted_tools(permissions)
        harmless = "|".join(tool for tool in granted if granted[tool])
        hidden = [tool for tool in granted if not granted[tool]]
        if not permissions.has_tool(SHELL_TOOL):
            hidden.append("bash")
        orders = {
            "agent": agent,
            "hook": assignment.hook_command(harmless),
            "hidden": hidden,
            "builtIn": list(granted),
        }
        arguments = ["run", "--format", "json", "--agent", agent]
        arguments += ["--dir", str(assignment.directory), *["--auto"] * permissions.bypasses]
        if assignment.model:
            arguments.append(f"--model={assignment.model}")
        env = {
            _SETTINGS: json.dumps(_settings(assignment, agent)),
            "OPENHARNESS_OPENCODE": json.dumps(orders),
        }
        return Command(arguments, assignment.prompt, env)


def _granted_tools(permissions: Permissions) -> dict[str, bool]:
    """Its tools other than for commands and edits. `invalid` answers a call of a hidden one."""
    return {
        "read": permissions.has_tool("Read"),
        "grep": permissions.has_tool("Read", "Grep"),
        "glob": permissions.has_tool("Read", "Glob"),
        "lsp": permissions.has_tool("Read"),
        "webfetch": permissions.asks_for("WebFetch"),
        "websearch": permissions.asks_for("WebSearch"),
        "task": permissions.bypasses and permissions.has_tool("Agent", "Task"),
        "skill": permissions.bypasses and permissions.has_tool("Skill"),
        "todowrite": True,
        "invalid": True,
    }


def _settings(assignment: Assignment, agent: str) -> dict[str, Any]:
    """They count above every file's. What the user has in the same variable is kept."""
    try:
        settings: dict[str, Any] = pyjson5.decode(assignment.env.get(_SETTINGS) or "{}")
        settings.setdefault("plugin", []).append(_PLUGIN.as_uri())
        settings.setdefault("agent", {})[agent] = {"mode": "primary", "permission": {"*": "deny"}}
    except (pyjson5.Json5Exception, AttributeError, TypeError):
        raise Unsupported(f"{_SETTINGS} does not hold OpenCode's settings as JSON") from None
    return settings


LAUNCHER = OpenCodeLauncher()
