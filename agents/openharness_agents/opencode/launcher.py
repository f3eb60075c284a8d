"""OpenCode as a teammate. Our plugin, in `plugin/`, has the hook judge each call.

Only the plugin defines the agent that OpenCode is told to use, so nothing can run without it.
"""

import json
import re
from pathlib import Path
from typing import Any

import pyjson5

from openharness_agents.contract.agent import Unsupported
from openharness_agents.contract.launcher import Assignment, Command, Launcher
from openharness_agents.contract.permissions import SHELL_TOOL, Permissions
from openharness_agents.contract.progress import EVENT_MARK
from openharness_agents.opencode.calls import SHELLS, SUBAGENTS
from openharness_agents.opencode.failures import LONGEST_WAIT_SECONDS
from openharness_agents.opencode.program import is_version_1
from openharness_agents.opencode.progress import OpenCodeProgress

_PLUGIN = Path(__file__).with_name("plugin")
_SETTINGS = "OPENCODE_CONFIG_CONTENT"
# Without `execute`, which runs scripts, version 2 offers MCP tools one by one.
_NEVER_OFFERED = ("execute", "question", "opencode_*")
# These hold only until the plugin is loaded, which puts the user's own values back.
_WHILE_STARTING = {
    # Version 1 first installs a package, which our plugin does not need. Where npm is out of
    # reach, the retries would take over a minute.
    "npm_config_fetch_retries": "0",
    "npm_config_fetch_timeout": "5000",
    # Only with these does version 2 pass on its server's stderr, and with little else on it.
    "OPENCODE_PRINT_LOGS": "1",
    "OPENCODE_LOG_LEVEL": "ERROR",
}


class OpenCodeLauncher(Launcher):
    progress = OpenCodeProgress
    login_hint = "run `opencode auth login`"
    own_models = re.compile(r"^[\w.-]+/.")  # PROVIDER/MODEL
    nesting_marks = re.compile(r"OPENCODE(_PID|_SESSION_ID|_TERMINAL)?")
    project_files = ("AGENTS.md", "opencode.json", "opencode.jsonc")

    def command(self, assignment: Assignment) -> Command:
        permissions, agent = assignment.permissions, f"teammate-{assignment.key}"
        granted = _granted_tools(permissions)
        harmless = "|".join(tool for tool in granted if granted[tool])
        hidden = [tool for tool in granted if not granted[tool]]
        if not permissions.has_tool(SHELL_TOOL):
            hidden += SHELLS
        orders = {
            "agent": agent,
            "hook": assignment.hook_command(harmless),
            "directory": str(assignment.directory),
            "hidden": hidden,
            "builtIn": list(granted),
            "usersVariables": {name: assignment.env.get(name) for name in _WHILE_STARTING},
            "eventMark": EVENT_MARK,
            "longestWaitMs": LONGEST_WAIT_SECONDS * 1000,
        }
        arguments = ["run", "--format", "json", "--agent", agent]
        if permissions.bypasses:
            arguments.append("--auto")
        if assignment.model:
            arguments.append(f"--model={assignment.model}")
        env = _WHILE_STARTING | {"OPENHARNESS_OPENCODE": json.dumps(orders)}
        if is_version_1(assignment.env):
            arguments += ["--dir", str(assignment.directory)]
            added: dict[str, list[Any]] = {"plugin": [(_PLUGIN / "index.js").as_uri()]}
        else:
            arguments.append("--standalone")  # the background service would lack our variables
            tools = (*_NEVER_OFFERED, *hidden)
            denials = [{"action": tool, "resource": "*", "effect": "deny"} for tool in tools]
            added = {"plugins": [_PLUGIN.as_uri()], "permissions": denials}
        env[_SETTINGS] = json.dumps(_settings(assignment, added) | {"default_agent": agent})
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
        **dict.fromkeys(SUBAGENTS, permissions.bypasses and permissions.has_tool("Agent", "Task")),
        "skill": permissions.bypasses and permissions.has_tool("Skill"),
        "todowrite": True,
        "invalid": True,
    }


def _settings(assignment: Assignment, added: dict[str, list[Any]]) -> dict[str, Any]:
    """They count above every file's. What the user has in the same variable is kept."""
    try:
        own: dict[str, Any] = pyjson5.decode(assignment.env.get(_SETTINGS) or "{}")
        return own | {name: own.get(name, []) + items for name, items in added.items()}
    except (pyjson5.Json5Exception, AttributeError, TypeError):
        raise Unsupported(f"{_SETTINGS} does not hold OpenCode's settings as JSON") from None


LAUNCHER = OpenCodeLauncher()
