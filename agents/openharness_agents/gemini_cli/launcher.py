"""Gemini CLI as a teammate."""

import os
import re
from pathlib import Path

import tomlkit

from openharness_agents.contract.agent import Unsupported
from openharness_agents.contract.launcher import Assignment, Command, Launcher
from openharness_agents.contract.permissions import EDIT_TOOLS, SHELL_TOOL, Permissions
from openharness_agents.gemini_cli.progress import EDITING, GeminiProgress

_MODES = {"default": "default", "acceptEdits": "auto_edit", "bypassPermissions": "yolo"}
_SHELL = "run_shell_command"
# Each of Gemini's tools, and the tools of an agent file that grant it. Any may list and search.
_GRANTED_BY = {
    **dict.fromkeys(EDITING, tuple(EDIT_TOOLS)),
    _SHELL: (SHELL_TOOL,),
    "web_fetch": ("WebFetch",),
    "google_web_search": ("WebSearch",),
    "invoke_agent": ("Agent", "Task"),
}


class GeminiLauncher(Launcher):
    progress = GeminiProgress
    login_hint = "run `gemini` and log in"
    own_models = re.compile(r"gemini|gemma|^(auto|pro|flash|flash-lite)$", re.IGNORECASE)
    nesting_marks = re.compile(
        r"GEMINI_CLI(_(IN_SHELL|NESTED_SESSION|ACTIVE_APPROVAL_MODE|NO_RELAUNCH|IDE_.*))?"
    )
    project_files = ("GEMINI.md", ".geminiignore", ".gemini/settings.json")

    def command(self, assignment: Assignment) -> Command:
        policy = assignment.scratch / "policy.toml"
        policy.write_text(tomlkit.dumps({"rule": _rules(assignment.permissions)}), encoding="utf-8")
        arguments = ["--output-format", "stream-json", "--skip-trust", *_policy_flag(policy)]
        # --policy takes the place of the user's own policies, unless they are named too.
        home = assignment.env.get("GEMINI_CLI_HOME") or assignment.env.get("HOME")
        own_policies = Path(home or os.path.expanduser("~"), ".gemini", "policies")
        if own_policies.is_dir():
            arguments += _policy_flag(own_policies)
        mode = "default" if assignment.permissions.only_edits else assignment.permissions.mode
        arguments += ["--approval-mode", _MODES[mode]]
        if assignment.model:
            arguments += ["--model", assignment.model]
        return Command(arguments, _escape(assignment.prompt))


def _policy_flag(path: Path) -> list[str]:
    if "," in str(path):  # it would be split there, and the rules silently lost
        raise Unsupported(f"Gemini CLI cannot load rules from a path with a comma: {path}")
    return ["--policy", str(path)]


def _rules(permissions: Permissions) -> list[dict[str, object]]:
    rules: list[dict[str, object]] = []
    if withheld := [tool for tool, by in _GRANTED_BY.items() if not permissions.has_tool(*by)]:
        rules.append({"toolName": withheld, "decision": "deny", "priority": 999})
    for commands, decision, priority in (
        (list(permissions.forbid), "deny", 998),
        (permissions.allowed_commands(), "allow", 0),  # below any rule of the user's
    ):
        if commands:
            rule = {"toolName": _SHELL, "commandPrefix": commands}
            rules.append({**rule, "decision": decision, "priority": priority})
    for glob in permissions.only_edits:
        rule = {"toolName": list(EDITING), "argsPattern": _path_pattern(glob)}
        rules.append({**rule, "decision": "allow", "priority": 0})
    return rules


def _path_pattern(glob: str) -> str:
    """Match a call's arguments, as JSON. The path may be absolute, so any folder may lead it."""
    wildcards = {"**/": "", "**": '[^"]*', "*": '[^"/]*'}
    parts = re.split(r"(\*\*/|\*\*|\*)", glob)
    path = "".join(wildcards.get(part, re.escape(part)) for part in parts)
    # Not `([^"]*/)?`: the CLI drops a rule in which it sees one quantifier inside another.
    return rf'\x00"file_path":("|"[^"]*/){path}"'


def _escape(prompt: str) -> str:
    """Keep the CLI from replacing `@word` with a file. It leaves the backslash in."""
    escaped = re.sub(r"(?<!\\)@", r"\\@", prompt)
    if escaped == prompt:
        return prompt
    return f"{escaped}\nIn this message, a backslash before an at sign is not part of the text.\n"


LAUNCHER = GeminiLauncher()
