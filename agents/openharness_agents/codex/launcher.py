"""Codex CLI as a teammate. Its sandbox bounds commands, and our hook judges each call."""

import ast
import contextlib
import itertools
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import tomlkit

from openharness_agents import home_of
from openharness_agents.codex.progress import CodexProgress
from openharness_agents.codex.trust import trusted_hash
from openharness_agents.contract.launching.launcher import Assignment, Command, Launcher
from openharness_agents.contract.launching.permissions import Loophole, Permissions

_HARMLESS_TOOLS = "update_plan|view_image|wait|write_stdin|tool_search|clock.*|list_mcp_resource.*"
_HOOK_KEY = "/<session-flags>/config.toml:pre_tool_use:0:0"


class CodexLauncher(Launcher):
    progress = CodexProgress
    login_hint = "run `codex login`"
    own_models = re.compile(r"^(gpt|o\d)|codex", re.IGNORECASE)
    child_env_vars = re.compile(r"CODEX_(THREAD_ID|SESSION_ID|TOOL_CALL_ID|CI|SANDBOX.*)")

    def command(self, assignment: Assignment) -> Command:
        permissions = assignment.permissions
        arguments = ["exec", "--json", "--skip-git-repo-check"]
        if permissions.bypasses:
            arguments.append("--dangerously-bypass-approvals-and-sandbox")
        else:
            # A command that a rule allows, or that a reviewing model approves, leaves the sandbox.
            sandbox = "workspace-write" if _writes(permissions) else "read-only"
            arguments += ["--sandbox", sandbox, "--ignore-rules", "-c", 'approval_policy="never"']
        if not permissions.grants("WebSearch"):
            arguments += ["-c", 'web_search="disabled"']
        forbid = [*permissions.forbid, *_users_refusals(assignment)]
        assignment = replace(assignment, permissions=replace(permissions, forbid=forbid))
        hook = assignment.hook_command(_HARMLESS_TOOLS, _runs_any_command(permissions))
        arguments += _hook_flags(hook)
        return Command([*arguments, *assignment.model_option(), "-"], assignment.prompt)

    def loopholes(self, permissions: Permissions) -> list[Loophole]:
        loopholes = super().loopholes(permissions)
        if _runs_any_command(permissions) and not permissions.bypasses:
            loopholes.append(
                Loophole.SANDBOXED_COMMANDS if _writes(permissions) else Loophole.READ_ONLY_COMMANDS
            )
        return loopholes


def _writes(permissions: Permissions) -> bool:
    # A test run writes caches, so a reviewer that may run commands needs a writable sandbox.
    return bool(permissions.editable() or permissions.allowed_commands())


def _runs_any_command(permissions: Permissions) -> bool:
    """Codex does all its work in the shell, so it keeps the shell if the sandbox is enough."""
    return permissions.has_whole_shell and (permissions.edits_freely or not _writes(permissions))


def _users_refusals(assignment: Assignment) -> Iterator[str]:
    """The commands that the user's rules forbid or ask about, which --ignore-rules would drop.

    The rules are written in Starlark, which Python's parser can read.
    """
    folders = (Path(home_of("codex", assignment.env)), assignment.directory / ".codex")
    for path in (path for folder in folders for path in folder.glob("rules/*.rules")):
        with contextlib.suppress(OSError, SyntaxError, ValueError):
            for node in ast.walk(ast.parse(path.read_bytes())):
                with contextlib.suppress(AttributeError, KeyError, TypeError, ValueError):
                    yield from _refused_by(node)


def _refused_by(call: Any) -> list[str]:
    given = {keyword.arg: keyword.value for keyword in call.keywords}
    if ast.literal_eval(given["decision"]) == "allow":
        return []
    words = ([w] if isinstance(w, str) else w for w in ast.literal_eval(given["pattern"]))
    return [" ".join(choice) for choice in itertools.product(*words) if choice]


def _hook_flags(command: str) -> list[str]:
    """A hook runs only if its hash is trusted. These flags add and trust ours for one run."""
    handler = {"type": "command", "command": command, "timeout": 600}
    digest = trusted_hash("PreToolUse", {"matcher": ".*", "hooks": [handler]})
    hooks = f'[{{type="command", command={tomlkit.string(command).as_string()}, timeout=600}}]'
    return [
        *("--enable", "hooks"),
        *("-c", f'hooks.PreToolUse=[{{matcher=".*", hooks={hooks}}}]'),
        *("-c", f'hooks.state={{"{_HOOK_KEY}"={{trusted_hash="{digest}", enabled=true}}}}'),
    ]


LAUNCHER = CodexLauncher()
