"""Codex CLI as a teammate."""

import re

from openharness_agents.codex.progress import CodexProgress
from openharness_agents.contract.launcher import Assignment, Command, Launcher
from openharness_agents.contract.permissions import EDIT_TOOLS, SHELL_TOOL, Permissions

_MODES = {
    "default": ["--sandbox", "read-only"],
    "acceptEdits": ["--sandbox", "workspace-write"],
    "bypassPermissions": ["--dangerously-bypass-approvals-and-sandbox"],
}


class CodexLauncher(Launcher):
    progress = CodexProgress
    login_hint = "run `codex login`"
    own_models = re.compile(r"^(gpt|o\d)|codex", re.IGNORECASE)
    nesting_marks = re.compile(r"CODEX_(THREAD_ID|SESSION_ID|TOOL_CALL_ID|CI|SANDBOX.*)")
    session_variable = "CODEX_THREAD_ID"
    project_files = ("AGENTS.md", "AGENTS.override.md", ".codex/config.toml")

    def command(self, assignment: Assignment) -> Command:
        permissions = assignment.permissions
        arguments = ["exec", "--json", "--skip-git-repo-check"]
        arguments += _MODES["default" if _only_reads(permissions) else permissions.mode]
        if assignment.model:
            arguments += ["--model", assignment.model]
        return Command([*arguments, "-"], assignment.prompt)

    def unenforced(self, permissions: Permissions) -> list[str]:
        notes = []
        if permissions.tools is not None:
            sandbox = "; its sandbox is read-only" if _only_reads(permissions) else ""
            notes.append(f"Codex CLI cannot enforce `tools`{sandbox}")
        if permissions.allow:
            notes.append("Codex CLI cannot enforce `allow`: it runs any command in its sandbox")
        if permissions.only_edits:
            notes.append("Codex CLI cannot enforce `writes`")
        return notes


def _only_reads(permissions: Permissions) -> bool:
    # A test run writes caches, so a reviewer that may run commands needs a writable sandbox.
    runs_commands = permissions.allow and permissions.has_tool(SHELL_TOOL)
    return not permissions.has_tool(*EDIT_TOOLS) and not runs_commands


LAUNCHER = CodexLauncher()
