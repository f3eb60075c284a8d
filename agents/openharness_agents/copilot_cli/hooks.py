"""Hooks that Copilot CLI runs before a tool call, with the call as JSON on stdin.

Its own rules know a command only by its first word and a file only by its name. So a hook permits
`ohctl brief` without the rest of `ohctl`, and another holds a teammate to what was approved.
"""

import contextlib
import json
import os
import shlex
import subprocess
import sys
from collections.abc import Sequence
from typing import Any

from openharness_agents.contract.launching.hook import Rules
from openharness_agents.copilot_cli import calls
from openharness_agents.copilot_cli.notes import arguments_of

Json = dict[str, Any]

_ALLOW = {"permissionDecision": "allow"}


def granting(allowed: Sequence[str]) -> str:
    """The text of a hooks file that permits these commands.

    A hook that fails would refuse every command, so this one always succeeds.
    """
    command = shlex.join([sys.executable, "-I", "-m", __name__, "grant", *allowed])
    return _file({"matcher": "bash", "bash": f"{command} || true"})


def judging(judge: str, servers: Sequence[str]) -> str:
    """The text of a teammate's hooks file. `judge` is from `Assignment.hook_command`."""
    # An upgrade may replace the installed package during a job, so this runs the caller's copy.
    top = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
    start = f"import sys; sys.path.insert(0, {top!r}); from {__name__} import main"
    words = [sys.executable, "-I", "-c", f"{start}; main(*sys.argv[1:])", "judge", judge, *servers]
    return _file({"bash": f"{shlex.join(words)} || exit 2"})


def write_plugin(folder: str, hooks: str) -> str:
    """A plugin is the one way to add a hook for one launch. `disableAllHooks` leaves it on."""
    os.makedirs(folder, exist_ok=True)
    manifest = json.dumps({"name": "openharness", "hooks": "hooks.json"})
    for name, text in (("plugin.json", manifest), ("hooks.json", hooks)):
        with open(os.path.join(folder, name), "w", encoding="utf-8") as file:
            file.write(text)
    return folder


def _file(hook: Json) -> str:
    hooks = {"preToolUse": [{"type": "command", **hook, "timeoutSec": 600}]}
    return json.dumps({"version": 1, "hooks": hooks}, indent=2) + "\n"


def _grant(tool: str, given: Any, allowed: list[str]) -> Json:
    return _ALLOW if Rules(allowed=allowed).may_run(calls.command_of(tool, given)) else {}


def _judge(tool: str, given: Any, command: str, servers: Sequence[str]) -> Json:
    """Only this hook permits a command or an edit, so none happens if the CLI skips its hooks."""
    call = json.dumps(_translated(tool, given, servers))
    verdict = subprocess.run(command, shell=True, input=call, capture_output=True, text=True)
    if verdict.returncode:
        return {"permissionDecision": "deny", "permissionDecisionReason": verdict.stderr}
    if tool == "create":  # That tool makes no folders, and a teammate may have no `mkdir`.
        with contextlib.suppress(OSError):
            os.makedirs(os.path.dirname(os.path.realpath(given["path"])), exist_ok=True)
    return _ALLOW if tool in (*calls.SHELLS, *calls.EDITING) else {}


def _translated(tool: str, given: Any, servers: Sequence[str]) -> Json:
    """The call in the form that the shared `hook.py` takes."""
    name, fields = tool, given if isinstance(given, dict) else {}
    if tool in calls.SHELLS:
        name, fields = "Bash", {"command": given["command"]}
    elif tool == "apply_patch":
        if not calls.files_of(tool, given):
            raise ValueError("the patch names no file")
        fields = {"command": calls.patch_in(given)}
    elif tool in calls.EDITING:
        name, fields = "Write" if tool == "create" else "Edit", {"file_path": given["path"]}
    elif server := max((s for s in servers if tool.startswith(f"{s}-")), key=len, default=None):
        name = f"mcp__{server}__{tool.removeprefix(f'{server}-')}"
    return {"tool_name": name, "tool_input": fields}


def main(action: str, *words: str) -> None:
    call = json.load(sys.stdin.buffer)
    tool, given = call["toolName"], arguments_of(call)
    with contextlib.suppress(OSError):  # A plugin's hook starts in the plugin's folder.
        os.chdir(call["cwd"])
    if action == "grant":
        print(json.dumps(_grant(tool, given, list(words))))
    else:
        print(json.dumps(_judge(tool, given, words[0], words[1:])))


if __name__ == "__main__":
    main(*sys.argv[1:])
