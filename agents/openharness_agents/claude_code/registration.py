"""Claude Code's settings."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from openharness_agents.claude_code import harness_command
from openharness_agents.claude_code.notes import NOTES
from openharness_agents.contract.launching.registration import (
    ADDS_HOOKS,
    ALLOWS_READING,
    KEEPS_HISTORY,
    REGISTERS_SERVER,
    SERVER,
    TOOLS,
    Item,
    Obstacle,
    Parse,
    Registration,
    SettingsFile,
    SetupOptions,
    WholeFile,
    hook_items,
    hook_patterns,
    hooks_switched_off,
    purpose,
)

_ALLOW = ("permissions", "allow")
_CLEANUP = ("cleanupPeriodDays",)
_USUAL_DAYS = 30
_FOR_EVER = 36500  # The setting has no value for "never".


class ClaudeRegistration(Registration):
    ages_by_file_time = True

    def server_file(self, options: SetupOptions) -> SettingsFile:
        return SettingsFile(
            options.project / ".mcp.json" if options.project else _user_file(options.home),
            "json",
            REGISTERS_SERVER,
            ("mcpServers", SERVER),
            {"type": "stdio", **options.entry()},
            locked=not options.project,
        )

    def other_files(self, options: SetupOptions) -> Iterator[SettingsFile | WholeFile]:
        yield (permissions := _permissions(options))
        command = permissions.path.parent / "commands" / "harness.md"
        yield WholeFile(command, harness_command.render(options.ohctl), "defines /harness")

    def days_kept(self, options: SetupOptions, parse: Parse) -> float | None:
        days = parse(_permissions(options)).get(_CLEANUP)
        days = days if isinstance(days, int | float) else _USUAL_DAYS
        return days if days < _FOR_EVER else None

    def obstacles(self, options: SetupOptions, parse: Parse) -> Iterator[Obstacle]:
        if parse(permissions := _permissions(options)).has_comments():
            message = "Claude Code ignores this whole file while it holds comments"
            yield Obstacle(permissions.path, message, "take them out")
        if options.hook and parse(permissions).get(("disableAllHooks",)) is True:
            yield hooks_switched_off(permissions.path)


def _user_file(home: Path) -> Path:
    if (legacy := home / ".config.json").exists():
        return legacy
    return (home if os.getenv("CLAUDE_CONFIG_DIR") else Path.home()) / ".claude.json"


def _permissions(options: SetupOptions) -> SettingsFile:
    items: list[Item] = [(_ALLOW, f"mcp__{SERVER}__{tool}") for tool in TOOLS]
    items += [(_ALLOW, rule) for rule in shell_rules(options.allowed)]
    path = options.home / "settings.json"
    if options.project:
        # What one person allows stays out of the settings that a project shares.
        path = options.project / ".claude/settings.local.json"
        items.append((("enabledMcpjsonServers",), SERVER))
    return SettingsFile(
        path,
        "jsonc",
        purpose(
            "allows our tools",
            options.allowed and ALLOWS_READING,
            options.keep_history and KEEPS_HISTORY,
            options.hook and ADDS_HOOKS,
        ),
        items=items + hook_items(NOTES, options),
        values={_CLEANUP: _FOR_EVER} if options.keep_history else {},
        item_patterns={
            # The first release allowed reading the agents' session folders.
            _ALLOW: r"Read\(//.*/(projects|sessions|archived_sessions|tmp/\*/chats)/\*\*\)",
            **hook_patterns(NOTES),
        },
    )


def shell_rules(commands: Iterable[str]) -> list[str]:
    escaped = (re.sub(r"[()\\]", r"\\\g<0>", command) for command in commands)
    return [f"Bash({command} *)" for command in escaped]


REGISTRATION = ClaudeRegistration()
