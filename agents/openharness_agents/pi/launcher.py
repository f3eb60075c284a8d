"""Pi as a teammate. It has no permissions of its own, so our hook judges each call."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from openharness_agents.contract.launching.launcher import Assignment, Command, Launcher
from openharness_agents.contract.launching.permissions import Permissions, ToolTable
from openharness_agents.pi.progress import PiProgress

EXTENSION = Path(__file__).with_name("hook.js")
_READING: ToolTable = {"read": ("Read",), "grep": ("Grep",), "find": ("Glob",), "ls": ("Glob",)}
_JUDGED: ToolTable = {"bash": ("Bash",), "edit": ("Edit",), "write": ("Write",)}


class PiLauncher(Launcher):
    progress = PiProgress
    login_hint = "run `pi` and log in"
    own_models = re.compile(r"^[\w.-]+/")  # PROVIDER/MODEL
    child_env_vars = re.compile(
        r"PI_(CODING_AGENT|SESSION_(ID|FILE)|PROVIDER|MODEL|REASONING_LEVEL)|OPENHARNESS_PI_HOOK"
    )

    def command(self, assignment: Assignment) -> Command:
        permissions = _with_pi_names(assignment.permissions)
        # A project's extensions are programs that no approval covers, and a teammate can add one.
        arguments = ["--print", "--mode", "json", "--no-approve", "--extension", str(EXTENSION)]
        arguments += ["--no-skills", "--no-prompt-templates"]
        harmless, judged = permissions.granted(_READING), permissions.granted(_JUDGED)
        allowed = _patterns(permissions.allowed_mcp_tools())
        denied = _patterns(permissions.denied_mcp_tools())
        if allowed:
            harmless.append("tool_search")  # It loads the MCP tools that are not offered at once.
        if permissions.gets_every_tool:
            denied += sorted({*_READING, *_JUDGED}.difference(harmless, judged))
        else:
            offered = ",".join([*harmless, *judged, *allowed])
            arguments += ["--tools", offered] if offered else ["--no-tools"]
            if not allowed:
                arguments.append("--no-mcp")
        if denied:
            arguments += ["--exclude-tools", ",".join(denied)]
        arguments += assignment.model_option()
        hook = replace(assignment, permissions=permissions).hook_command("|".join(harmless))
        return Command(arguments, assignment.prompt, {"OPENHARNESS_PI_HOOK": hook})


def _with_pi_names(permissions: Permissions) -> Permissions:
    """In the name of an MCP tool, Pi turns all but letters and digits into `_`."""

    def spelled(tools: Sequence[str]) -> list[str]:
        return [
            re.sub(r"[^A-Za-z0-9*]", "_", tool) if tool.startswith("mcp__") else tool
            for tool in tools
        ]

    tools = None if permissions.tools is None else spelled(permissions.tools)
    return replace(permissions, tools=tools, disallowed=spelled(permissions.disallowed))


def _patterns(mcp_names: list[str]) -> list[str]:
    return [name if name.count("__") > 1 else f"{name}__*" for name in mcp_names]


LAUNCHER = PiLauncher()
