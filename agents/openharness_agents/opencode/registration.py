"""OpenCode's settings, which are not in the folder of its sessions."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyjson5

from openharness_agents.contract.launching.registration import (
    ALLOWS_READING,
    REGISTERS_SERVER,
    SERVER,
    Keys,
    Obstacle,
    Parse,
    Registration,
    SettingsFile,
    SetupOptions,
    WholeFile,
    hook_script,
    purpose,
)

# These keys match the shell tool of version 1 and of version 2. The last matching rule counts.
# Under keys of their own our rules come last, and the user's `"bash": "ask"` holds for the rest.
SHELL_KEYS = ("bash*", "shell*")


class OpenCodeRegistration(Registration):
    def server_file(self, options: SetupOptions) -> SettingsFile:
        files = [
            (options.project or _settings_folder()) / f"opencode.{end}" for end in ("json", "jsonc")
        ]
        entry: dict[str, Any] = {"type": "local", "command": [options.server]}
        path, rules = next(filter(os.path.exists, files), files[0]), shell_rules(options.allowed)
        file = SettingsFile(
            path,
            "jsonc-trailing-commas",
            purpose(REGISTERS_SERVER, rules and ALLOWS_READING),
            ("mcp", SERVER),
            entry | ({"environment": options.env} if options.env else {}),
        )
        if rules and _has_list_of_rules(path):
            listed = ({"action": "shell", "resource": one, "effect": rules[one]} for one in rules)
            return replace(file, items=[(("permissions",), rule) for rule in listed])
        grants: dict[Keys, object] = {
            ("permission", key, pattern): rules[pattern] for key in SHELL_KEYS for pattern in rules
        }
        return replace(file, values=grants)

    def other_files(self, options: SetupOptions) -> Iterator[WholeFile]:
        if options.hook:
            path = _settings_folder() / f"plugins/{SERVER}-notes.js"
            yield hook_script(path, options, Path(__file__).with_name("notes.js"))

    def obstacles(self, options: SetupOptions, parse: Parse) -> Iterator[Obstacle]:
        file = self.server_file(options)
        settings = parse(file)
        if settings.get((*file.server_keys, "enabled")) is False:
            yield Obstacle(file.path, "`enabled` is off for the server", "set it to true")
        if settings.get(("mcp", "servers", SERVER, "disabled")) is True:
            yield Obstacle(file.path, "`disabled` is on for the server", "set it to false")

    def server_environment(self, entry: dict[str, Any], env: dict[str, str]) -> dict[str, str]:
        return {**env, **entry.get("environment", {})}


def _settings_folder() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "opencode")


def shell_rules(commands: Sequence[str]) -> dict[str, str]:
    """The last rule that matches counts. `*` would also cover a redirection into a file."""
    endings = {"*": "allow", "*>*": "ask", "* 2>&1": "allow", "*>*>*": "ask"}
    return {f"{command} {end}": action for command in commands for end, action in endings.items()}


def _has_list_of_rules(path: Path) -> bool:
    """Whether the file has version 2's `permissions` list, which outranks `permission`."""
    try:
        return path.is_file() and "permissions" in pyjson5.decode(path.read_text("utf-8-sig"))
    except (OSError, ValueError, TypeError, pyjson5.Json5Exception):
        return False


REGISTRATION = OpenCodeRegistration()
