"""Claude Code as a teammate. Our hook judges its edits and commands, ahead of its own rules.

Those rules know no pattern of ours for edits. They permit none, unless every file may be edited.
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
from openharness_agents.contract import globs
from openharness_agents.contract.launcher import Assignment, Command, Launcher, repository_of
from openharness_agents.contract.permissions import (
    EDIT_TOOLS,
    SHELL_TOOL,
    Loophole,
    Permissions,
    tool_name,
)

# The others start subagents, load skills, schedule work or change the mode. A subagent's or a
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
    nesting_marks = re.compile(
        r"CLAUDECODE|AI_AGENT|CLAUDE_(PID|EFFORT|PROJECT_DIR|ENV_FILE)"
        r"|CLAUDE_CODE_(ENTRYPOINT|EXECPATH|SSE_PORT|(SESSION|CHILD|MESSAGING|STARTER|PERSONS)_.*)"
    )
    project_files = (
        "CLAUDE.md",
        "CLAUDE.local.md",
        ".mcp.json",
        ".claude/CLAUDE.md",
        ".claude/settings.json",
        ".claude/settings.local.json",
        ".claude/hooks",
        ".claude/rules",
        ".claude/skills",
    )

    def command(self, assignment: Assignment) -> Command:
        permissions = assignment.permissions
        rules, mode = _rules(permissions), permissions.mode
        if mode == "acceptEdits" and not (permissions.edits_freely and permissions.has_whole_shell):
            mode = "default"  # acceptEdits also runs `rm`, `mv` and `sed -i` unasked
        for base, own in _own_permissions(assignment):
            rules["deny"] += _refusals(own, base)
            for folder in _texts(own, "additionalDirectories") if mode == "acceptEdits" else ():
                # That mode would edit there too. No rule can shut a folder around the project.
                home = assignment.env.get("HOME", "~")
                named = home + folder[1:] if folder.startswith("~") else folder
                real = (assignment.directory / named).resolve()
                if assignment.directory.is_relative_to(real):
                    mode = "default"
                elif not real.is_relative_to(assignment.directory):
                    rules["deny"].append(f"Edit(/{real}/**)")
        if mode == "acceptEdits":  # it runs `rm` and `cp` unasked, and checks the paths of `mv` too
            rules["allow"].append("Bash(mv *)")
        rules["deny"] += [twin for rule in rules["deny"] for twin in _in_the_copy(rule, assignment)]
        settings: dict[str, Any] = {
            "permissions": rules,
            "sandbox": {"autoAllowBashIfSandboxed": False},
        }
        settings |= _hook_settings(assignment)
        path = assignment.scratch / "settings.json"
        path.write_text(json.dumps(settings), encoding="utf-8")
        arguments = ["-p", "--output-format", "stream-json", "--verbose"]
        arguments += ["--permission-mode", mode, "--settings", str(path)]
        # --settings only adds to the user's rules. This replaces them, unless an administrator's
        # settings take its place.
        only_these = {"permissions": rules, "allowManagedPermissionRulesOnly": True}
        arguments += ["--managed-settings", json.dumps(only_these)]
        if assignment.model:
            arguments += ["--model", assignment.model]
        if (tools := _tools(permissions)) is not None:
            arguments.append("--tools=" + ",".join(tools))
        return Command(arguments, assignment.prompt)

    def loopholes(self, permissions: Permissions) -> list[Loophole]:
        offered = set(permissions.other_patterns()).intersection(permissions.tools or ())
        return [Loophole.PATTERNS] if set(map(tool_name, offered)) - {"WebFetch"} else []


def _tools(permissions: Permissions) -> list[str] | None:
    if permissions.bypasses:
        return None if permissions.tools is None else sorted(set(map(tool_name, permissions.tools)))
    return [tool for tool in _SAFE_TOOLS if permissions.has_tool(tool)]


def _rules(permissions: Permissions) -> dict[str, list[str]]:
    called, _ = permissions.mcp_tools()
    allow = [*called, *filter(permissions.asks_for, ("WebFetch", "WebSearch"))]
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
    if not called:
        deny.append("mcp__*")
    return {"allow": allow, "deny": deny}


def _withheld(permissions: Permissions) -> Iterator[str]:
    """An agent file's `disallowedTools`, less the patterns that the hook judges."""
    for rule in permissions.disallowed:
        name, _, pattern = rule.removesuffix(")").partition("(")
        if name == "Read" and pattern:
            yield from (f"Read({glob})" for glob in globs.choices(pattern))
        elif not (name in EDIT_TOOLS and pattern):
            yield rule


def _in_the_copy(rule: str, assignment: Assignment) -> list[str]:
    """A rule for a path in the user's project, made to hold in the teammate's copy of it."""
    found = re.fullmatch(r"(Read|Edit)\((.+)\)", rule)
    if not found or assignment.directory == assignment.project:
        return []
    return [f"{found[1]}(./{glob})" for glob in assignment.globs_inside(found[2])]


def _hook_settings(assignment: Assignment) -> dict[str, Any]:
    judge = assignment.hook_command("", cli_limits_commands=True, is_backed=True)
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


def _own_permissions(assignment: Assignment) -> Iterator[tuple[Path, dict[str, Any]]]:
    """What the user's and the project's settings say, and where each one's `/path` starts."""
    home, project = Path(home_of("claude-code", assignment.env)), assignment.directory
    files = [(home, home / "settings.json"), (project, project / ".claude/settings.json")]
    files += [(at, at / ".claude/settings.local.json") for at in {project, repository_of(project)}]
    for base, path in files:
        # Claude Code too goes on without a file that it cannot read.
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
            if path.is_file():
                yield base, dict(json.loads(path.read_bytes())["permissions"])


def _texts(own: dict[str, Any], *keys: str) -> list[str]:
    lists = (own[key] for key in keys if isinstance(own.get(key), list))
    return [item for items in lists for item in items if isinstance(item, str)]


def _refusals(own: dict[str, Any], base: Path) -> list[str]:
    """Their rules that refuse or ask, which must outlive the replacement of those that allow."""
    from_base = re.compile(r"^(Read|Edit)\((?=/[^/])")
    return [from_base.sub(lambda m: f"{m[0]}/{base}", rule) for rule in _texts(own, "deny", "ask")]


LAUNCHER = ClaudeLauncher()
