"""Pi as a teammate. It has no permissions of its own, so our hook judges each call."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from openharness_agents.contract.launcher import Assignment, Command, Launcher
from openharness_agents.contract.permissions import Permissions
from openharness_agents.pi.progress import PiProgress

EXTENSION = Path(__file__).with_name("hook.js")
# Each of its tools, and what an agent file calls it.
_READING_TOOLS = {"read": "Read", "grep": "Grep", "find": "Glob", "ls": "Glob"}
_JUDGED_TOOLS = {"bash": "Bash", "edit": "Edit", "write": "Write"}


class PiLauncher(Launcher):
    progress = PiProgress
    login_hint = "run `pi` and log in"
    own_models = re.compile(r"^[\w.-]+/")  # PROVIDER/MODEL
    nesting_marks = re.compile(
        r"PI_(CODING_AGENT|SESSION_(ID|FILE)|PROVIDER|MODEL|REASONING_LEVEL)|OPENHARNESS_PI_HOOK"
    )
    project_files = ("AGENTS.md", "AGENTS.override.md", "CLAUDE.md")

    def command(self, assignment: Assignment) -> Command:
        permissions = _in_its_spelling(assignment.permissions)
        # A project's extensions are programs that no approval covers, and a teammate can add one.
        arguments = ["--print", "--mode", "json", "--no-approve", "--extension", str(EXTENSION)]
        arguments += ["--no-skills", "--no-prompt-templates"]
        harmless = [tool for tool, name in _READING_TOOLS.items() if permissions.has_tool(name)]
        judged = [tool for tool, name in _JUDGED_TOOLS.items() if permissions.has_tool(name)]
        called, excepted = map(_patterns, permissions.mcp_tools())
        if called:
            harmless.append("tool_search")  # loads the MCP tools that are not offered at once
        if permissions.bypasses and permissions.tools is None:
            known = {*_READING_TOOLS, *_JUDGED_TOOLS}
            excepted += sorted(known.difference(harmless, judged))
        else:
            offered = ",".join([*harmless, *judged, *called])
            arguments += ["--tools", offered] if offered else ["--no-tools"]
            arguments += [] if called else ["--no-mcp"]
        if excepted:
            arguments += ["--exclude-tools", ",".join(excepted)]
        if assignment.model:
            arguments += ["--model", assignment.model]
        hook = replace(assignment, permissions=permissions).hook_command("|".join(harmless))
        return Command(arguments, assignment.prompt, {"OPENHARNESS_PI_HOOK": hook})


def _in_its_spelling(permissions: Permissions) -> Permissions:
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
