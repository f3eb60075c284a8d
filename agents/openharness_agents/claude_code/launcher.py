"""Claude Code as a teammate."""

import contextlib
import json
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from openharness_agents import home_of
from openharness_agents.claude_code.progress import ClaudeProgress
from openharness_agents.contract.launcher import Assignment, Command, Launcher
from openharness_agents.contract.permissions import EDIT_TOOLS, Loophole, Permissions, tool_name

# The others start subagents, load skills, schedule work or change the mode. A subagent's or a
# skill's file can set a wider mode and hooks of its own, and no approval covers those files.
_SAFE_TOOLS = (
    *("Read", "Grep", "Glob", "LSP", "Bash", "WebFetch", "WebSearch", "TodoWrite", "TaskStop"),
    *("ToolSearch", *sorted(EDIT_TOOLS)),
)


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
        settings = {"permissions": rules, "sandbox": {"autoAllowBashIfSandboxed": False}}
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
    allow += [f"Edit(./{glob})" for glob in permissions.editable()]
    allow += _shell_rules(map(_literal, permissions.allowed_prefixes()))
    forbidden = [_literal(prefix) for prefix in permissions.forbidden_prefixes()]
    after_options = [prefix.replace(" ", " -* ", 1) for prefix in forbidden if " " in prefix]
    deny = [*permissions.disallowed, *_shell_rules([*forbidden, *after_options])]
    deny += [f"Edit(./{glob})" for glob in permissions.protected()]
    # Unlike a missing allow rule, a deny rule also holds against a hook and in any mode.
    if not permissions.editable():
        deny.append("Edit(//**)")
    if not called:
        deny.append("mcp__*")
    return {"allow": allow, "deny": deny}


def _literal(command: str) -> str:
    return re.sub(r"[\\()*]", r"\\\g<0>", command)


def _shell_rules(commands: Iterable[str]) -> list[str]:
    return [f"Bash({command}{rest})" for command in commands for rest in ("", " *")]


def _own_permissions(assignment: Assignment) -> Iterator[tuple[Path, dict[str, Any]]]:
    """What the user's and the project's settings say, and where each one's `/path` starts."""
    home, project = Path(home_of("claude-code", assignment.env)), assignment.directory
    top = next((at for at in (project, *project.parents) if os.path.exists(at / ".git")), project)
    files = [(home, home / "settings.json"), (project, project / ".claude/settings.json")]
    files += [(at, at / ".claude/settings.local.json") for at in {project, top}]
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
