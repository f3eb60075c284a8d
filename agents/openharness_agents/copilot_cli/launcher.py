"""Copilot CLI as a teammate. Its rules refuse all commands and edits; our hook permits some."""

import re
import uuid

from openharness_agents.contract.launching.launcher import Assignment, Command, Launcher
from openharness_agents.contract.launching.permissions import ToolTable, server_and_tool
from openharness_agents.copilot_cli import calls, hooks
from openharness_agents.copilot_cli.progress import CopilotProgress

# These tools neither run a command, nor edit, nor belong to an MCP server.
_TOOLS: ToolTable = {
    **dict.fromkeys(("report_intent", "update_todo", "sql", "task_complete"), ()),
    "view": ("Read",),
    "grep": ("Grep",),
    "rg": ("Grep",),
    "glob": ("Glob",),
    **dict.fromkeys(("read_bash", "stop_bash", "list_bash"), ("Bash",)),
    "web_fetch": ("WebFetch",),
    "web_search": ("WebSearch",),
}


class CopilotLauncher(Launcher):
    progress = CopilotProgress
    login_hint = "run `copilot login`"
    own_models = re.compile("(?!)")  # Copilot CLI offers the models of several vendors.
    child_env_vars = re.compile(
        r"COPILOT_(AGENT_SESSION_ID|CLI|CLI_BINARY_VERSION|CLI_RESOLVED_.*)"
    )

    def command(self, assignment: Assignment) -> Command:
        permissions, session_id = assignment.permissions, str(uuid.uuid4())
        allowed = _servers_and_tools(permissions.allowed_mcp_tools())
        denied = _servers_and_tools(permissions.denied_mcp_tools())
        tools = permissions.granted(_TOOLS)
        judge = assignment.hook_command("|".join(tools))
        plugin = hooks.write_plugin(
            str(assignment.scratch / f"copilot-{assignment.key}"),
            hooks.judging(judge, [server for server, _ in allowed + denied]),
        )
        arguments = ["--output-format=json", f"--session-id={session_id}", f"--plugin-dir={plugin}"]
        # A hook's permission outranks these rules. They hold if a project switches hooks off.
        arguments += ["--deny-tool=shell", "--deny-tool=write", "--no-ask-user", "--no-auto-update"]
        if permissions.bypasses:
            arguments.append("--allow-all")
        elif permissions.grants("WebFetch"):
            arguments.append("--allow-all-urls")  # The user's denied URLs stay denied.
        if not permissions.gets_every_tool:
            offered = [*tools, "bash", *calls.EDITING]
            offered += [f"{server}/{tool}" if tool else server for server, tool in allowed]
            arguments += [f"--available-tools={name}" for name in offered]
            arguments += [f"--allow-tool={server}" for server, _ in allowed]
        arguments += [f"--deny-tool={server}({tool})" for server, tool in denied if tool]
        arguments += assignment.model_option()
        return Command(arguments, assignment.prompt, {"COPILOT_ALLOW_ALL": "false"}, session_id)


def _servers_and_tools(names: list[str]) -> list[tuple[str, str]]:
    """A tool with a wildcard stands for its whole server here, and the hook narrows that."""
    return [(server, "" if "*" in tool else tool) for server, tool in map(server_and_tool, names)]


LAUNCHER = CopilotLauncher()
