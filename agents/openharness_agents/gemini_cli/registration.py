"""Gemini CLI's settings."""

import re
from collections.abc import Iterator, Sequence

import tomlkit

from openharness_agents.contract.launching.registration import (
    ADDS_HOOKS,
    ALLOWS_READING,
    KEEPS_HISTORY,
    REGISTERS_SERVER,
    SERVER,
    TOOLS,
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
    server_excluded,
)
from openharness_agents.gemini_cli.notes import NOTES

_RETENTION = ("general", "sessionRetention")
_DAYS = {"h": 1 / 24, "d": 1, "w": 7, "m": 30}


class GeminiRegistration(Registration):
    def server_file(self, options: SetupOptions) -> SettingsFile:
        return SettingsFile(
            options.folder(".gemini") / "settings.json",
            "jsonc",
            purpose(
                f"{REGISTERS_SERVER} and allows our tools",
                options.keep_history and KEEPS_HISTORY,
                options.hook and ADDS_HOOKS,
            ),
            ("mcpServers", SERVER),
            {**options.entry(), "trust": True, "includeTools": list(TOOLS)},
            items=hook_items(NOTES, options),
            values={(*_RETENTION, "enabled"): False} if options.keep_history else {},
            item_patterns={
                # The first release allowed reading the agents' session folders.
                ("context", "includeDirectories"): r"/.*/(\.claude/projects|\.codex/\w*sessions)",
                **hook_patterns(NOTES),
            },
            limits=("trust", "includeTools"),
        )

    def other_files(self, options: SetupOptions) -> Iterator[WholeFile]:
        # The setting `tools.allowed` would deny every shell command that it does not name.
        if options.allowed and not options.project:
            text = "# Written by `openharness init --allow-read`.\n" + policy(options.allowed)
            path = options.home / "policies" / f"{SERVER}-read.toml"
            yield WholeFile(path, text, ALLOWS_READING)

    def days_kept(self, options: SetupOptions, parse: Parse) -> float | None:
        retention = parse(self.server_file(options)).get(_RETENTION, dict) or {}
        age = re.fullmatch(r"(\d{1,9})([hdwm])", str(retention.get("maxAge", "30d")))
        return int(age[1]) * _DAYS[age[2]] if age and retention.get("enabled", True) else None

    def obstacles(self, options: SetupOptions, parse: Parse) -> Iterator[Obstacle]:
        file = self.server_file(options)
        settings = parse(file)
        allowed = settings.get(("mcp", "allowed"), list) or [SERVER]
        if SERVER not in allowed or SERVER in (settings.get(("mcp", "excluded"), list) or ()):
            yield server_excluded(file.path)
        if settings.get((*file.server_keys, "trust")) is False:
            message = "`trust` is off, so it asks before each call, and hides our tools headless"
            yield Obstacle(file.path, message, "set it to true")
        if options.allowed and options.project:
            message = "Gemini CLI reads no rules from a project, so it asks before `ohctl brief`"
            fix = "run `openharness init --allow-read` without --project"
            yield Obstacle(file.path, message, fix)
        if options.hook and settings.get(("hooksConfig", "enabled")) is False:
            yield hooks_switched_off(file.path, "set `hooksConfig.enabled` to true")
        if settings.text.startswith("\ufeff"):
            message = "Gemini CLI refuses to start while this file begins with a byte order mark"
            yield Obstacle(file.path, message, "save it without one")


def policy(commands: Sequence[str]) -> str:
    """A policy that allows these commands. Its priority is 0, so the user's rules count first."""
    rule = {"toolName": "run_shell_command", "commandPrefix": list(commands)}
    return tomlkit.dumps({"rule": [{**rule, "decision": "allow", "priority": 0}]})


REGISTRATION = GeminiRegistration()
