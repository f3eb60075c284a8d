"""Gemini CLI as a teammate.

It takes a hook for one launch only from a file that root owns. So a policy in its own format limits
the teammate, with the regular expressions that our hook would have used.
"""

import contextlib
import json
import os
import re
import unicodedata
from collections.abc import Iterator, Mapping
from pathlib import Path

import tomlkit
from tomlkit.exceptions import TOMLKitError

from openharness_agents import home_of
from openharness_agents.contract.agent import Unsupported
from openharness_agents.contract.launching.commands import prefix_pattern
from openharness_agents.contract.launching.launcher import Assignment, Command, Launcher
from openharness_agents.contract.launching.permissions import (
    SHELL_TOOL,
    Permissions,
    ToolTable,
    server_and_tool,
)
from openharness_agents.gemini_cli.calls import EDIT_TOOLS
from openharness_agents.gemini_cli.progress import GeminiProgress
from openharness_agents.mentions import as_explained_text

Rule = dict[str, object]

_SHELL = "run_shell_command"
_TOOLS: ToolTable = {
    "read_file": ("Read",),
    "grep_search": ("Read", "Grep"),
    "glob": ("Read", "Glob"),
    "list_directory": ("Read", "Glob"),
    "list_background_processes": (SHELL_TOOL,),
    "read_background_output": (SHELL_TOOL,),
    "web_fetch": ("WebFetch",),
    "google_web_search": ("WebSearch",),
    "update_topic": (),
    "write_todos": (),
}
_WHY = "Not approved for this teammate. Run an allowed command alone, with no pipe or redirection."
# The highest priority wins. What the user's settings allow is at 300 and below, and what they
# exclude is at 400 and above.
_DENY_THE_REST = {"decision": "deny", "priority": 310, "denyMessage": _WHY}
_ALLOW = {"decision": "allow", "priority": 350}
_ABSOLUTE_WHY = (
    "Not approved for this teammate. Name a file that you may edit by its absolute path."
)
_DENY_ABSOLUTE = {"decision": "deny", "priority": 360, "denyMessage": _ABSOLUTE_WHY}
_ALLOW_INSIDE = {"decision": "allow", "priority": 370}
_DENY = {"decision": "deny", "priority": 999}
_FILE = r'\x00"file_path":"'
# Such a path may not lead where it seems to: Gemini CLI decodes %41, and drops NUL and a first @.
_MISLEADING_PATH = r'(\.\./|[~@]|file:|[^"]*(//|/\./|/\.\./|%[0-9a-fA-F]{2}|\\))[^"]*'
# These pieces of a path's regular expression may need another spelling in a policy.
_PIECE = re.compile(r"\\.|\[\^|\[\]?[^\]]*\]|\)\?|\.")
_IN_JSON = {".": '[^"]', "[^": '[^"', ")?": "|)"}
# Gemini CLI silently drops a rule of some 2,000 characters.
LONGEST_RULE = 1500


class GeminiLauncher(Launcher):
    progress = GeminiProgress
    login_hint = "run `gemini` and log in"
    own_models = re.compile(r"gemini|gemma|^(auto|pro|flash|flash-lite)$", re.IGNORECASE)
    child_env_vars = re.compile(
        r"GEMINI_CLI(_(IN_SHELL|NESTED_SESSION|ACTIVE_APPROVAL_MODE|NO_RELAUNCH|IDE_.*))?"
    )

    def command(self, assignment: Assignment) -> Command:
        permissions, policy = assignment.permissions, assignment.scratch / "policy.toml"
        if "," in str(policy):  # The path would be split there, and the rules silently lost.
            raise Unsupported(f"Gemini CLI cannot load rules from a path with a comma: {policy}")
        rules = [*_tool_rules(permissions), *_edit_rules(assignment), *_read_rules(assignment)]
        for rule in _users_refusals(assignment):
            rules += [rule, *_for_the_copy(rule, assignment)]
        policy.write_text(tomlkit.dumps({"rule": rules}), encoding="utf-8")
        # With auto_edit, an allowed command's output may be redirected into a file.
        mode = "auto_edit" if permissions.edits_freely else "default"
        arguments = ["--output-format", "stream-json", "--skip-trust", "--policy", str(policy)]
        arguments += ["--approval-mode", "yolo" if permissions.bypasses else mode]
        arguments += assignment.model_option()
        is_limited = permissions.editable() and not permissions.edits_freely
        advice = "\nGive the tool `replace` each file's absolute path.\n" if is_limited else ""
        return Command(arguments, as_explained_text(assignment.prompt + advice))


def _tool_rules(permissions: Permissions) -> Iterator[Rule]:
    """Every tool is denied unless granted: leaving plan mode, for one, turns all approvals off."""
    granted = dict.fromkeys(_TOOLS, False) | dict.fromkeys(permissions.granted(_TOOLS), True)
    if permissions.bypasses:
        granted[_SHELL] = permissions.has_whole_shell
        granted["invoke_agent"] = permissions.has_tool("Agent", "Task")
    if not permissions.gets_every_tool:
        yield {"toolName": "*", **_DENY_THE_REST}
    allow_all_uses = _ALLOW | {"allowRedirection": True, "allowCommandSubstitution": True}
    for tool, is_granted in granted.items():
        yield {"toolName": tool, **(allow_all_uses if is_granted else _DENY_THE_REST)}
    if prefixes := permissions.allowed_prefixes():
        yield {"toolName": _SHELL, "commandPrefix": prefixes, **_ALLOW}
    for prefix in permissions.forbidden_prefixes():
        yield {"toolName": _SHELL, "commandRegex": prefix_pattern(prefix), **_DENY}
    for server, tool in map(server_and_tool, permissions.allowed_mcp_tools()):
        yield {"mcpName": server, "toolName": tool or "*", **_ALLOW}
    for server, tool in map(server_and_tool, permissions.denied_mcp_tools()):
        yield {"mcpName": server, "toolName": tool or "*", **_DENY}


def _edit_rules(assignment: Assignment) -> Iterator[Rule]:
    """A rule matches a call's arguments as JSON, where a path may be absolute or relative."""
    permissions, directory = assignment.permissions, _as_json(str(assignment.directory))
    yield {"toolName": list(EDIT_TOOLS), **_DENY_THE_REST}
    for path in map(_in_json, assignment.editable()):
        yield _path_rule(rf"(|\./){path}", _ALLOW)
        yield _path_rule(f"{directory}/{path}", _ALLOW_INSIDE)
    if not permissions.edits_freely:
        # Given a relative path that is not there, `replace` looks for it in every folder.
        yield _path_rule('[^"]*', _DENY_ABSOLUTE, "replace")
    if not (permissions.bypasses and permissions.edits_freely):
        yield _path_rule('/[^"]*', _DENY_ABSOLUTE)
    yield _path_rule(_MISLEADING_PATH, _DENY | {"denyMessage": _ABSOLUTE_WHY})
    links = (f"{re.escape(link)}(|/.*)" for link in _unsafe_links(assignment))
    for regex in (*assignment.protected(), *links):
        for path in _spellings(regex):
            yield _path_rule(rf"(?i:(|\./){path})", _DENY_ABSOLUTE)
            if not regex.startswith("/"):
                yield _path_rule(f"(?i:{directory}/{path})", _DENY)


def _read_rules(assignment: Assignment) -> Iterator[Rule]:
    directory = _as_json(str(assignment.directory))
    for regex in assignment.unreadable():
        for path in _spellings(regex):
            yield _path_rule(rf"(?i:(|\./|{directory}/){path})", _DENY, "read_file")


def _spellings(regex: str) -> set[str]:
    """A path's expression for a policy, in both of Unicode's forms."""
    return {_in_json(unicodedata.normalize(form, regex)) for form in ("NFC", "NFD")}


def _path_rule(path: str, decision: Mapping[str, object], tool: str | None = None) -> Rule:
    """A rule for the calls of one tool, or of both edit tools, whose file matches `path`."""
    if len(path) > LONGEST_RULE:
        raise Unsupported(f"Gemini CLI cannot load a rule for so long a path: {path[:200]}…")
    return {"toolName": tool or list(EDIT_TOOLS), "argsPattern": f'{_FILE}{path}"', **decision}


def _in_json(regex: str) -> str:
    """Respells a path's expression to stop at the closing quote, and to do without `)?`.

    Gemini CLI drops a rule that has `)?` in it.
    """
    return _PIECE.sub(lambda piece: _IN_JSON.get(piece[0], piece[0]), regex)


def _unsafe_links(assignment: Assignment) -> Iterator[str]:
    """A policy judges a file by its name, so these symlinks must not be edited through."""
    directory, permissions = assignment.directory.resolve(), assignment.permissions
    if not permissions.editable():
        return
    for parent, folders, files in os.walk(directory):
        for path in (os.path.join(parent, name) for name in (*folders, *files)):
            if not os.path.islink(path):
                continue
            stays_inside = os.path.realpath(path).startswith(f"{directory}/")
            if not (permissions.edits_freely and stays_inside):
                yield os.path.relpath(path, directory)
        folders[:] = set(folders) - {".git", "node_modules"}


def _as_json(path: str) -> str:
    return re.escape(json.dumps(path, ensure_ascii=False)[1:-1])


def _users_refusals(assignment: Assignment) -> Iterator[Rule]:
    """The user's rules that deny or ask, which must stay when --policy replaces the user's."""
    for path in sorted(Path(home_of("gemini-cli", assignment.env), "policies").glob("*.toml")):
        # Gemini CLI too goes on without a file that it cannot read.
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError, TOMLKitError):
            for rule in tomlkit.loads(path.read_text(encoding="utf-8-sig")).unwrap()["rule"]:
                if rule["decision"] in ("deny", "ask_user") and "toolName" in rule:
                    yield rule | _DENY


def _for_the_copy(rule: Rule, assignment: Assignment) -> Iterator[Rule]:
    """A rule of the user's that names the project's path, rewritten to name the copy."""
    pattern, directory = str(rule.get("argsPattern", "")), _as_json(str(assignment.directory))
    # The rule is a regular expression, so any character of the path may be escaped in it.
    project = "".join(rf"\\?{re.escape(character)}" for character in str(assignment.project))
    in_copy = re.sub(rf"{project}(?![\w-])", lambda _: directory, pattern)
    if assignment.directory != assignment.project and in_copy != pattern:
        yield rule | {"argsPattern": in_copy}


LAUNCHER = GeminiLauncher()
