"""Qwen Code as a teammate.

Its own rules only add to the user's, so our hook judges each call. No flag gives it a hook: it
gets one as it would from an administrator, in settings that outrank the user's and the project's.
"""

import contextlib
import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyjson5

from openharness_agents import home_of
from openharness_agents.contract.agent import Unsupported
from openharness_agents.contract.launching.launcher import Assignment, Command, Launcher
from openharness_agents.contract.launching.permissions import SHELL_TOOL, ToolTable
from openharness_agents.mentions import as_explained_text
from openharness_agents.qwen_code.progress import QwenProgress
from openharness_agents.qwen_code.reader import SHELL

_MANAGED = "QWEN_CODE_SYSTEM_SETTINGS_PATH"
_MANAGED_DEFAULTS = "QWEN_CODE_SYSTEM_DEFAULTS_PATH"
_MANAGED_FOLDER = (
    "/Library/Application Support/QwenCode" if sys.platform == "darwin" else "/etc/qwen-code"
)
# These tools neither run a command nor edit.
_TOOLS: ToolTable = {
    "todo_write": (),
    "read_file": ("Read",),
    "zoom_image": ("Read",),
    "grep_search": ("Read", "Grep"),
    "glob": ("Read", "Glob"),
    "list_directory": ("Read", "Glob"),
    "web_fetch": ("WebFetch",),
    "web_search": ("WebSearch",),
    "task_stop": (SHELL_TOOL,),
}
# The hook would refuse these tools anyway. They are hidden so that the model does not try them.
_WITHHELD = ("agent", "skill", "monitor", "notebook_edit", "enter_worktree", "cron_create")
_SETTINGS: dict[str, dict[str, object]] = {
    # Qwen Code's helpers for memories and skills write files, and push them, on their own.
    "memory": dict.fromkeys(
        ("enableManagedAutoMemory", "enableManagedAutoDream", "enableAutoSkill"), False
    ),
    "tools": {"toolSearch": {"enabled": False}, "codeModeOnly": False},
}
# These variables are set to 0, so that no `.env` file can set them. The first two turn hooks off.
_TURNED_OFF = (
    "QWEN_CODE_SAFE_MODE",
    "QWEN_CODE_SIMPLE",
    "QWEN_CODE_MEMORY_TEAM",
    "QWEN_CODE_MEMORY_TEAM_SYNC",
    "QWEN_CODE_UNATTENDED_RETRY",
    "QWEN_SANDBOX",
)
_SANDBOX_SETTING = re.compile(rb'"(executionSandbox|sandbox)"\s*:\s*[^\sf]')


class QwenLauncher(Launcher):
    progress = QwenProgress
    login_hint = "run `qwen` and log in"
    own_models = re.compile(r"qwen|qwq|^coder-model$", re.IGNORECASE)
    child_env_vars = re.compile(
        r"QWEN_CODE(_(SESSION_ID|PROMPT_ID|AGENT_ID|PROJECT_DIR|CLI|MODEL(_IDENTITY)?|LAUNCHER_PID"
        r"|STARTUP_VERSION|(IDE|PRIVATE|MESSAGING|MANAGED_NPM)_.*))?"
    )

    def command(self, assignment: Assignment) -> Command:
        managed = Path(assignment.env.get(_MANAGED) or f"{_MANAGED_FOLDER}/settings.json")
        defaults = assignment.env.get(_MANAGED_DEFAULTS) or managed.parent / "system-defaults.json"
        _refuse_sandbox(assignment, managed, Path(defaults))
        permissions, ours = assignment.permissions, assignment.scratch / "qwen-settings.json"
        ours.write_text(json.dumps(_settings(managed, assignment)), encoding="utf-8")
        tools = "|".join(permissions.granted(_TOOLS))
        if permissions.gets_every_tool and not permissions.disallowed:
            tools = ".*"
        hook = assignment.hook_command(tools)
        mode = "yolo" if permissions.bypasses else "default"
        arguments = ["--output-format", "stream-json", "--approval-mode", mode]
        arguments += assignment.model_option()
        env = {_MANAGED: str(ours), _MANAGED_DEFAULTS: str(defaults), "OPENHARNESS_HOOK": hook}
        env |= dict.fromkeys(_TURNED_OFF, "0")
        return Command(arguments, as_explained_text(assignment.prompt), env)


def _settings(managed: Path, assignment: Assignment) -> dict[str, Any]:
    """The administrator's settings with ours added, since our file takes the place of theirs."""
    permissions = assignment.permissions
    # The command is in a variable, since Qwen Code would replace any `$word` of it here.
    hook = {"type": "command", "command": "$OPENHARNESS_HOOK", "timeout": 900}
    # What passes the hook must not be asked about. The user's `deny` and `ask` still count.
    allowed = [SHELL, "edit", "write_file", *permissions.granted(_TOOLS)]
    allowed += permissions.allowed_mcp_tools()
    try:
        settings: dict[str, Any] = json.loads(managed.read_bytes()) if managed.exists() else {}
        if settings.setdefault("disableAllHooks", False):
            raise ValueError("they turn hooks off")
        settings.setdefault("hooks", {}).setdefault("PreToolUse", []).append({"hooks": [hook]})
        rules = settings.setdefault("permissions", {})
        rules.setdefault("allow", []).extend(allowed)
        rules.setdefault("deny", []).extend(() if permissions.bypasses else _WITHHELD)
        rules["deny"] += assignment.rules_for_the_copy(_users_refusals(assignment))
        for section, values in _SETTINGS.items():
            settings.setdefault(section, {}).update(values)
    except (OSError, ValueError, AttributeError) as error:
        raise Unsupported(f"Qwen Code cannot be given a hook beside {managed}: {error}") from None
    return settings


def _users_files(assignment: Assignment) -> list[Path]:
    """The user's settings file and the project's, if they exist."""
    folders = (Path(home_of("qwen-code", assignment.env)), assignment.directory / ".qwen")
    return [file for folder in folders if (file := folder / "settings.json").is_file()]


def _users_refusals(assignment: Assignment) -> Iterator[str]:
    """The rules in those files that deny or ask."""
    for file in _users_files(assignment):
        with contextlib.suppress(
            OSError, ValueError, AttributeError, TypeError, pyjson5.Json5Exception
        ):
            rules = pyjson5.decode(file.read_text("utf-8-sig")).get("permissions", {})
            yield from map(str, [*rules.get("deny", ()), *rules.get("ask", ())])


def _refuse_sandbox(assignment: Assignment, *managed: Path) -> None:
    """The hook cannot run in Qwen Code's sandboxes, and only the user may turn a sandbox off."""
    files = [*managed, *_users_files(assignment)]
    causes = [str(f) for f in files if f.is_file() and _SANDBOX_SETTING.search(f.read_bytes())]
    if assignment.env.get("QWEN_SANDBOX", "").lower() not in ("", "0", "false"):
        causes.append("QWEN_SANDBOX")
    if causes:
        raise Unsupported(
            f"Qwen Code cannot be held to a teammate's permissions in the sandbox that {causes[0]} "
            "turns on; turn that off, or choose another agent"
        )


LAUNCHER = QwenLauncher()
