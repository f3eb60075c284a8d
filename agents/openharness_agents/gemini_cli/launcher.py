"""Gemini CLI as a teammate."""

import contextlib
import json
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path

import tomlkit

from openharness_agents import home_of
from openharness_agents.contract.agent import Unsupported
from openharness_agents.contract.commands import prefix_pattern
from openharness_agents.contract.launcher import Assignment, Command, Launcher
from openharness_agents.contract.permissions import SHELL_TOOL, Permissions, glob_pattern
from openharness_agents.gemini_cli.progress import GeminiProgress
from openharness_agents.gemini_cli.reader import EDIT_TOOLS
from openharness_agents.mentions import as_explained_text

Rule = dict[str, object]

_SHELL = "run_shell_command"
# Each of its tools that only look, and the tools of an agent file that grant it.
_READING = {
    "read_file": ("Read",),
    "grep_search": ("Read", "Grep"),
    "glob": ("Read", "Glob"),
    "list_directory": ("Read", "Glob"),
    "list_background_processes": (SHELL_TOOL,),
    "read_background_output": (SHELL_TOOL,),
}
_WEB = {"web_fetch": "WebFetch", "google_web_search": "WebSearch"}
_NOTES = ("update_topic", "write_todos")
# The highest priority wins. What the user's settings allow is at 300 and below, and what they
# exclude at 400 and above.
_WHY = "Not approved for this teammate. Run an allowed command alone, with no pipe or redirection."
_DENY_THE_REST = {"decision": "deny", "priority": 310, "denyMessage": _WHY}
_ALLOW = {"decision": "allow", "priority": 350}
_DENY_ABSOLUTE = {"decision": "deny", "priority": 360}
_ALLOW_INSIDE = {"decision": "allow", "priority": 370}
_DENY = {"decision": "deny", "priority": 999}
_FILE = r'\x00"file_path":"'
# Paths into git's own files, and those that may lead elsewhere than they read.
_STRAY_PATHS = (r'(|[^"]*/)\.(\.|git)["/]', "([~@]|file:)", r'[^"]*(%2[eEfF]|//|/\./)')


class GeminiLauncher(Launcher):
    progress = GeminiProgress
    login_hint = "run `gemini` and log in"
    own_models = re.compile(r"gemini|gemma|^(auto|pro|flash|flash-lite)$", re.IGNORECASE)
    nesting_marks = re.compile(
        r"GEMINI_CLI(_(IN_SHELL|NESTED_SESSION|ACTIVE_APPROVAL_MODE|NO_RELAUNCH|IDE_.*))?"
    )
    project_files = ("GEMINI.md", ".geminiignore", ".gemini/settings.json")

    def command(self, assignment: Assignment) -> Command:
        permissions, policy = assignment.permissions, assignment.scratch / "policy.toml"
        if "," in str(policy):  # it would be split there, and the rules silently lost
            raise Unsupported(f"Gemini CLI cannot load rules from a path with a comma: {policy}")
        rules = [*_tool_rules(permissions), *_edit_rules(assignment), *_own_refusals(assignment)]
        policy.write_text(tomlkit.dumps({"rule": rules}), encoding="utf-8")
        # With auto_edit, an allowed command's output may be redirected into a file.
        mode = "auto_edit" if permissions.edits_freely else "default"
        arguments = ["--output-format", "stream-json", "--skip-trust", "--policy", str(policy)]
        arguments += ["--approval-mode", "yolo" if permissions.bypasses else mode]
        if assignment.model:
            arguments += ["--model", assignment.model]
        return Command(arguments, as_explained_text(assignment.prompt))


def _tool_rules(permissions: Permissions) -> Iterator[Rule]:
    """All is denied that is not granted: leaving plan mode, for one, turns every approval off."""
    granted = {tool: permissions.has_tool(*by) for tool, by in _READING.items()}
    granted |= {tool: permissions.asks_for(name) for tool, name in _WEB.items()}
    granted |= dict.fromkeys(_NOTES, True)
    if permissions.bypasses:
        granted[_SHELL] = permissions.has_whole_shell
        granted["invoke_agent"] = permissions.has_tool("Agent", "Task")
    if not (permissions.bypasses and permissions.tools is None):
        yield {"toolName": "*", **_DENY_THE_REST}
    for tool, is_granted in granted.items():
        whole = {"allowRedirection": True, "allowCommandSubstitution": True}
        yield {"toolName": tool, **(_ALLOW | whole if is_granted else _DENY_THE_REST)}
    if prefixes := permissions.allowed_prefixes():
        yield {"toolName": _SHELL, "commandPrefix": prefixes, **_ALLOW}
    for prefix in permissions.forbidden_prefixes():
        yield {"toolName": _SHELL, "commandRegex": prefix_pattern(prefix), **_DENY}
    for names, decision in zip(permissions.mcp_tools(), (_ALLOW, _DENY), strict=True):
        for name in names:
            server, _, tool = name.removeprefix("mcp__").partition("__")
            yield {"mcpName": server, "toolName": tool or "*", **decision}


def _edit_rules(assignment: Assignment) -> Iterator[Rule]:
    """A rule matches a call's arguments as JSON, where a path may be absolute or relative."""
    permissions, tools = assignment.permissions, list(EDIT_TOOLS)
    if permissions.bypasses and permissions.edits_freely:
        yield {"toolName": tools, **_ALLOW}
        return
    yield {"toolName": tools, **_DENY_THE_REST}
    directory = _as_json(str(assignment.directory))
    for glob in permissions.editable():
        path = glob_pattern(glob, '"')
        yield {"toolName": tools, "argsPattern": rf'{_FILE}(\./)?{path}"', **_ALLOW}
        yield {"toolName": tools, "argsPattern": f'{_FILE}{directory}/{path}"', **_ALLOW_INSIDE}
    yield {"toolName": tools, "argsPattern": f"{_FILE}/", **_DENY_ABSOLUTE}
    shut = [glob_pattern(glob, '"') for glob in permissions.protected()]
    shut += map(_as_json, assignment.stray_links())
    for pattern in (*_STRAY_PATHS, *(rf'(|{directory}/|\./){path}["/]' for path in shut)):
        yield {"toolName": tools, "argsPattern": _FILE + pattern, **_DENY}


def _as_json(path: str) -> str:
    return re.escape(json.dumps(path, ensure_ascii=False)[1:-1])


def _own_refusals(assignment: Assignment) -> Iterator[Rule]:
    """--policy takes the place of the user's policies. Those that refuse or ask are kept."""
    for path in sorted(Path(home_of("gemini-cli", assignment.env), "policies").glob("*.toml")):
        # Gemini CLI too goes on without a file that it cannot read.
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
            for rule in tomllib.loads(path.read_text(encoding="utf-8-sig"))["rule"]:
                if rule["decision"] in ("deny", "ask_user") and "toolName" in rule:
                    yield rule | _DENY


LAUNCHER = GeminiLauncher()
