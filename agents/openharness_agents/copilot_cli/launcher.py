"""Copilot CLI as a teammate. Its rules refuse all commands and edits; our hook permits some."""

import re
import uuid

from openharness_agents.contract.launcher import Assignment, Command, Launcher
from openharness_agents.contract.permissions import Permissions
from openharness_agents.copilot_cli import calls, hooks
from openharness_agents.copilot_cli.progress import CopilotProgress

_HARMLESS_TOOLS = ("report_intent", "update_todo", "sql", "task_complete")
_TOOLS_FOR = {
    "Read": ("view",),
    "Grep": ("grep", "rg"),
    "Glob": ("glob",),
    "Bash": ("read_bash", "stop_bash", "list_bash"),
}
_WEB_TOOLS = {"WebFetch": "web_fetch", "WebSearch": "web_search"}


class CopilotLauncher(Launcher):
    progress = CopilotProgress
    login_hint = "run `copilot login`"
    own_models = re.compile("(?!)")  # it offers those of several vendors
    nesting_marks = re.compile(r"COPILOT_(AGENT_SESSION_ID|CLI|CLI_BINARY_VERSION|CLI_RESOLVED_.*)")
    project_files = ("AGENTS.md", ".github/copilot-instructions.md")

    def command(self, assignment: Assignment) -> Command:
        permissions, session_id = assignment.permissions, str(uuid.uuid4())
        called, excepted = map(_servers_and_tools, permissions.mcp_tools())
        tools = _other_tools(permissions)
        judge = assignment.hook_command("|".join(tools))
        plugin = hooks.write_plugin(
            str(assignment.scratch / f"copilot-{assignment.key}"),
            hooks.judging(judge, [server for server, _ in called + excepted]),
        )
        arguments = ["--output-format=json", f"--session-id={session_id}", f"--plugin-dir={plugin}"]
        # A hook's yes outranks these rules. They hold where a project switches hooks off.
        arguments += ["--deny-tool=shell", "--deny-tool=write", "--no-ask-user", "--no-auto-update"]
        if permissions.bypasses:
            arguments.append("--allow-all")
        elif permissions.asks_for("WebFetch"):
            arguments.append("--allow-all-urls")  # less those that the user has denied
        if not (permissions.bypasses and permissions.tools is None):
            offered = [*tools, "bash", *calls.EDITING]
            offered += [f"{server}/{tool}" if tool else server for server, tool in called]
            arguments += [f"--available-tools={name}" for name in offered]
            arguments += [f"--allow-tool={server}" for server, _ in called]
        exact = ((server, tool) for server, tool in excepted if tool)
        arguments += [f"--deny-tool={server}({tool})" for server, tool in exact]
        if assignment.model:
            arguments.append(f"--model={assignment.model}")
        return Command(arguments, assignment.prompt, {"COPILOT_ALLOW_ALL": "false"}, session_id)


def _other_tools(permissions: Permissions) -> list[str]:
    """Those that neither run a command, nor edit, nor belong to an MCP server."""
    own = (tool for name in _TOOLS_FOR if permissions.has_tool(name) for tool in _TOOLS_FOR[name])
    web = (tool for name, tool in _WEB_TOOLS.items() if permissions.asks_for(name))
    return [*_HARMLESS_TOOLS, *own, *web]


def _servers_and_tools(names: list[str]) -> list[tuple[str, str]]:
    """A tool with a wildcard stands for its whole server here, and the hook narrows that."""
    parts = (name.removeprefix("mcp__").partition("__") for name in names)
    return [(server, "" if "*" in tool else tool) for server, _, tool in parts]


LAUNCHER = CopilotLauncher()
