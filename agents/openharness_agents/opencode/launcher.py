"""OpenCode as a teammate. Our plugin, in `plugin/`, has the hook judge each call.

Only the plugin defines the agent that OpenCode is told to use, so nothing can run without it.
"""

import json
import re
from pathlib import Path
from typing import Any

import pyjson5

from openharness_agents.contract.agent import Unsupported
from openharness_agents.contract.launching.launcher import Assignment, Command, Launcher
from openharness_agents.contract.launching.permissions import SHELL_TOOL, ToolTable
from openharness_agents.contract.launching.progress import EVENT_MARK
from openharness_agents.opencode.calls import SHELLS, SUBAGENTS
from openharness_agents.opencode.failures import LONGEST_WAIT_SECONDS
from openharness_agents.opencode.program import is_version_1
from openharness_agents.opencode.progress import OpenCodeProgress

_PLUGIN = Path(__file__).with_name("plugin")
_SETTINGS = "OPENCODE_CONFIG_CONTENT"
# These tools neither run a command nor edit. `invalid` answers a call of a hidden tool.
_TOOLS: ToolTable = {
    "read": ("Read",),
    "grep": ("Read", "Grep"),
    "glob": ("Read", "Glob"),
    "lsp": ("Read",),
    "webfetch": ("WebFetch",),
    "websearch": ("WebSearch",),
    **dict.fromkeys(SUBAGENTS, ("Agent", "Task")),
    "skill": ("Skill",),
    "todowrite": (),
    "invalid": (),
}
# Without `execute`, which runs scripts, version 2 offers MCP tools one by one.
_NEVER_OFFERED = ("execute", "question", "opencode_*")
# These variables hold only until the plugin is loaded, which puts the user's own values back.
_WHILE_STARTING = {
    # Version 1 first installs a package, which our plugin does not need. Where npm is out of
    # reach, the retries would take over a minute.
    "npm_config_fetch_retries": "0",
    "npm_config_fetch_timeout": "5000",
    # With these two, version 2 passes on its server's stderr and adds little to it.
    "OPENCODE_PRINT_LOGS": "1",
    "OPENCODE_LOG_LEVEL": "ERROR",
}


class OpenCodeLauncher(Launcher):
    progress = OpenCodeProgress
    login_hint = "run `opencode auth login`"
    own_models = re.compile(r"^[\w.-]+/.")  # PROVIDER/MODEL
    child_env_vars = re.compile(r"OPENCODE(_PID|_SESSION_ID|_TERMINAL)?")

    def command(self, assignment: Assignment) -> Command:
        permissions, agent = assignment.permissions, f"teammate-{assignment.key}"
        granted = permissions.granted(_TOOLS)
        hidden = [tool for tool in _TOOLS if tool not in granted]
        if not permissions.has_tool(SHELL_TOOL):
            hidden += SHELLS
        plugin_options = {
            "agent": agent,
            "hook": assignment.hook_command("|".join(granted)),
            "directory": str(assignment.directory),
            "hidden": hidden,
            "builtIn": list(_TOOLS),
            "usersVariables": {name: assignment.env.get(name) for name in _WHILE_STARTING},
            "eventMark": EVENT_MARK,
            "longestWaitMs": LONGEST_WAIT_SECONDS * 1000,
        }
        arguments = ["run", "--format", "json", "--agent", agent]
        if permissions.bypasses:
            arguments.append("--auto")
        arguments += assignment.model_option()
        env = _WHILE_STARTING | {"OPENHARNESS_OPENCODE": json.dumps(plugin_options)}
        if is_version_1(assignment.env):
            arguments += ["--dir", str(assignment.directory)]
            added: dict[str, list[Any]] = {"plugin": [(_PLUGIN / "index.js").as_uri()]}
        else:
            arguments.append("--standalone")  # The background service would lack our variables.
            tools = (*_NEVER_OFFERED, *hidden)
            denials = [{"action": tool, "resource": "*", "effect": "deny"} for tool in tools]
            added = {"plugins": [_PLUGIN.as_uri()], "permissions": denials}
        env[_SETTINGS] = json.dumps(_settings(assignment, added) | {"default_agent": agent})
        return Command(arguments, assignment.prompt, env)


def _settings(assignment: Assignment, added: dict[str, list[Any]]) -> dict[str, Any]:
    """Settings that outrank every file. What the user has in the same variable is kept."""
    try:
        users: dict[str, Any] = pyjson5.decode(assignment.env.get(_SETTINGS) or "{}")
        return users | {name: users.get(name, []) + items for name, items in added.items()}
    except (pyjson5.Json5Exception, AttributeError, TypeError):
        raise Unsupported(f"{_SETTINGS} does not hold OpenCode's settings as JSON") from None


LAUNCHER = OpenCodeLauncher()
