"""Claude Code as a teammate. Our hook judges its edits and commands, ahead of its own rules.

Its rules cannot express our patterns for edits, so they permit no edit unless every file may be
edited. The hook then permits the rest, and a teammate whose hook does not run can edit nothing.
"""

import contextlib
import json
import re
import shlex
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from openharness_agents import home_of
from openharness_agents.claude_code.progress import ClaudeProgress
from openharness_agents.contract.launching import globs
from openharness_agents.contract.launching.launcher import (
    Assignment,
    Command,
    Launcher,
    repository_of,
)
from openharness_agents.contract.launching.permissions import (
    EDIT_TOOLS,
    SHELL_TOOL,
    WEB_TOOLS,
    Loophole,
    Permissions,
    tool_name,
)

# Other tools start subagents, load skills, schedule work or change the mode. A subagent's or a
# skill's file can set a wider mode and hooks of its own, and no approval covers those files.
_SAFE_TOOLS = (
    *("Read", "Grep", "Glob", "LSP", "Bash", "WebFetch", "WebSearch", "TodoWrite", "TaskStop"),
    *("ToolSearch", *sorted(EDIT_TOOLS)),
)
_PERMIT = {"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "allow"}}


class ClaudeLauncher(Launcher):
    progress = ClaudeProgress
    login_hint = "run `claude` and log in"
    own_models = re.compile(r"claude|^(sonnet|opus|haiku|fable)", re.IGNORECASE)
    # Other CLAUDE_CODE_ variables are the user's settings, such as the choice of provider.
    child_env_vars = re.compile(
        r"CLAUDECODE|AI_AGENT|CLAUDE_(PID|EFFORT|PROJECT_DIR|ENV_FILE)"
        r"|CLAUDE_CODE_(ENTRYPOINT|EXECPATH|SSE_PORT|(SESSION|CHILD|MESSAGING|STARTER|PERSONS)_.*)"
    )

    def command(self, assignment: Assignment) -> Command:
        permissions = assignment.permissions
        rules, mode = _rules(permissions), _mode(assignment)
        for base, users in _users_permissions(assignment):
            rules["deny"] += _refusals(users, base)
        if mode == "acceptEdits":
            # This mode would also edit in the user's additional directories.
            for folder in _extra_folders(assignment):
                if not folder.is_relative_to(assignment.directory):
                    rules["deny"].append(f"Edit(/{folder}/**)")
            # It runs `rm` and `cp` unasked, and checks the paths of `mv` in the same way.
            rules["allow"].append("Bash(mv *)")
        rules["deny"] += assignment.rules_for_the_copy(rules["deny"])
        settings: dict[str, Any] = {
            "permissions": rules,
            "sandbox": {"autoAllowBashIfSandboxed": False},
        }
        settings |= _hook_settings(assignment)
        path = assignment.scratch / "settings.json"
        path.write_text(json.dumps(settings), encoding="utf-8")
        arguments = ["-p", "--output-format", "stream-json", "--verbose"]
        arguments += ["--permission-mode", mode, "--settings", str(path)]
        # --settings only adds to the user's rules. --managed-settings replaces them, unless an
        # administrator's settings take its place.
        only_these = {"permissions": rules, "allowManagedPermissionRulesOnly": True}
        arguments += ["--managed-settings", json.dumps(only_these)]
        arguments += assignment.model_option()
        if (tools := _tools(permissions)) is not None:
            arguments.append("--tools=" + ",".join(tools))
        return Command(arguments, assignment.prompt)

    def loopholes(self, permissions: Permissions) -> list[Loophole]:
        offered = set(permissions.other_patterns()).intersection(permissions.tools or ())
        return [Loophole.PATTERNS] if set(map(tool_name, offered)) - {"WebFetch"} else []


def _mode(assignment: Assignment) -> str:
    """The teammate's mode, or `default` where acceptEdits would permit too much."""
    permissions = assignment.permissions
    if permissions.mode != "acceptEdits":
        return permissions.mode
    # acceptEdits also runs `rm`, `mv` and `sed -i` unasked.
    is_limited = not (permissions.edits_freely and permissions.has_whole_shell)
    # It also edits in additional directories, and no rule can deny a folder around the project.
    is_surrounded = any(map(assignment.directory.is_relative_to, _extra_folders(assignment)))
    return "default" if is_limited or is_surrounded else "acceptEdits"


def _extra_folders(assignment: Assignment) -> Iterator[Path]:
    """The real paths of the `additionalDirectories` in the user's and the project's settings."""
    home = assignment.env.get("HOME", "~")
    for _, users in _users_permissions(assignment):
        for folder in _texts(users, "additionalDirectories"):
            named = home + folder[1:] if folder.startswith("~") else folder
            yield (assignment.directory / named).resolve()


def _tools(permissions: Permissions) -> list[str] | None:
    if permissions.bypasses:
        return None if permissions.tools is None else sorted(set(map(tool_name, permissions.tools)))
    return [tool for tool in _SAFE_TOOLS if permissions.has_tool(tool)]


def _rules(permissions: Permissions) -> dict[str, list[str]]:
    mcp_tools = permissions.allowed_mcp_tools()
    allow = [*mcp_tools, *filter(permissions.grants, WEB_TOOLS)]
    allow += [tool for tool in permissions.tools or () if tool.startswith("WebFetch(")]
    if permissions.edits_freely:
        allow.append("Edit(./**)")
    allow += _shell_rules(map(_literal, permissions.allowed_prefixes()))
    forbidden = [_literal(prefix) for prefix in permissions.forbidden_prefixes()]
    after_options = [prefix.replace(" ", " -* ", 1) for prefix in forbidden if " " in prefix]
    deny = [*_withheld(permissions), *_shell_rules([*forbidden, *after_options])]
    # Unlike a missing allow rule, a deny rule also holds against a hook and in any mode.
    if not permissions.editable():
        deny.append("Edit(//**)")
    if not mcp_tools:
        deny.append("mcp__*")
    return {"allow": allow, "deny": deny}


def _withheld(permissions: Permissions) -> Iterator[str]:
    """An agent file's `disallowedTools`, without the patterns that the hook judges."""
    for rule in permissions.disallowed:
        name, _, pattern = rule.removesuffix(")").partition("(")
        if name == "Read" and pattern:
            yield from (f"Read({glob})" for glob in globs.choices(pattern))
        elif not (name in EDIT_TOOLS and pattern):
            yield rule


def _hook_settings(assignment: Assignment) -> dict[str, Any]:
    judge = assignment.hook_command("", cli_limits_commands=True, cli_has_rules=True)
    commands = {
        SHELL_TOOL: judge,
        "|".join(sorted(EDIT_TOOLS)): f"{judge}; echo {shlex.quote(json.dumps(_PERMIT))}",
    }
    hooks = [
        {"matcher": tools, "hooks": [{"type": "command", "command": command}]}
        for tools, command in commands.items()
    ]
    return {"hooks": {"PreToolUse": hooks}, "disableAllHooks": False}


def _literal(command: str) -> str:
    return re.sub(r"[\\()*]", r"\\\g<0>", command)


def _shell_rules(commands: Iterable[str]) -> list[str]:
    return [f"Bash({command}{rest})" for command in commands for rest in ("", " *")]


def _users_permissions(assignment: Assignment) -> Iterator[tuple[Path, dict[str, Any]]]:
    """The `permissions` of each settings file, after the folder at which its `/path` starts."""
    home, project = Path(home_of("claude-code", assignment.env)), assignment.directory
    files = [(home, home / "settings.json"), (project, project / ".claude/settings.json")]
    files += [(at, at / ".claude/settings.local.json") for at in {project, repository_of(project)}]
    for base, path in files:
        # Claude Code too goes on without a file that it cannot read.
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
            if path.is_file():
                yield base, dict(json.loads(path.read_bytes())["permissions"])


def _texts(users: dict[str, Any], *keys: str) -> list[str]:
    lists = (users[key] for key in keys if isinstance(users.get(key), list))
    return [item for items in lists for item in items if isinstance(item, str)]


def _refusals(users: dict[str, Any], base: Path) -> list[str]:
    """The user's rules that deny or ask. They must stay when our rules replace the user's."""
    from_base = re.compile(r"^(Read|Edit)\((?=/[^/])")
    rules = _texts(users, "deny", "ask")
    return [from_base.sub(lambda start: f"{start[0]}/{base}", rule) for rule in rules]


LAUNCHER = ClaudeLauncher()
