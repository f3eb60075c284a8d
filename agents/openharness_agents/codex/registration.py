"""Codex CLI's settings.

It needs no permissions: it runs tools marked read-only unasked, and any command in its sandbox.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from openharness_agents import ROOT_VARIABLES
from openharness_agents.codex.notes import NOTES
from openharness_agents.codex.trust import event_key, trusted_hash
from openharness_agents.contract.launching.registration import (
    ADDS_HOOKS,
    REGISTERS_SERVER,
    SERVER,
    Obstacle,
    Parse,
    Parsed,
    Registration,
    SettingsFile,
    SetupOptions,
    hook_items,
    hook_patterns,
    hooks_switched_off,
    project_not_trusted,
    server_switched_off,
)

_KEYS = ("mcp_servers", SERVER)
_ALWAYS_PASSED = ("HOME", "LOGNAME", "PATH", "SHELL", "USER", "LANG", "LC_ALL", "TERM", "TMPDIR")
# The server needs these variables to find the daemon, its service manager and the agents' files.
_ASKED_FOR = ("OPENHARNESS_HOME", "XDG_STATE_HOME", "XDG_RUNTIME_DIR", *ROOT_VARIABLES)


class CodexRegistration(Registration):
    def server_file(self, options: SetupOptions) -> SettingsFile:
        path = options.folder(".codex") / "config.toml"
        server = {**options.entry(), "env_vars": list(_ASKED_FOR)}
        return SettingsFile(path, "toml", REGISTERS_SERVER, _KEYS, server)

    def other_files(self, options: SetupOptions) -> Iterator[SettingsFile]:
        if options.hook:
            yield _hooks_file(options)

    def obstacles(self, options: SetupOptions, parse: Parse) -> Iterator[Obstacle]:
        file = self.server_file(options)
        if parse(file).get((*_KEYS, "enabled")) is False:
            yield server_switched_off(file.path, "delete its `enabled = false`")
        if options.hook and parse(file).get(("features", "hooks")) is False:
            yield hooks_switched_off(file.path, "delete `hooks = false` under `[features]`")
        elif options.hook and not _are_trusted(options, parse(file), parse(_hooks_file(options))):
            message = "Codex skips these hooks until you trust them"
            fix = 'start `codex` and answer "Hooks need review", or type /hooks there'
            yield Obstacle(_hooks_file(options).path, message, fix)
        if options.project:
            users = parse(self.server_file(replace(options, project=None)))
            keys = (("projects", folder, "trust_level") for folder in options.project_and_parents())
            if "trusted" not in map(users.get, keys):
                yield project_not_trusted(file.path, "Codex", "codex")

    def server_environment(self, entry: dict[str, Any], env: dict[str, str]) -> dict[str, str]:
        names = [*_ALWAYS_PASSED, *entry.get("env_vars", ())]
        return super().server_environment(entry, {k: v for k, v in env.items() if k in names})


def _hooks_file(options: SetupOptions) -> SettingsFile:
    items, item_patterns = hook_items(NOTES, options), hook_patterns(NOTES)
    return SettingsFile(
        options.home / "hooks.json", "json", ADDS_HOOKS, items=items, item_patterns=item_patterns
    )


def _are_trusted(options: SetupOptions, settings: Parsed, hooks: Parsed) -> bool:
    """Codex keeps the user's answer under the hook's file and its place there."""
    for event, entry in NOTES.entries(options.hook).items():
        if entry not in (listed := hooks.get(("hooks", event), list) or []):
            return False
        place = f"hooks.json:{event_key(event)}:{listed.index(entry)}:0"
        keys = (
            ("hooks", "state", f"{home}/{place}") for home in (options.home, options.home.resolve())
        )
        state: dict[str, Any] = next(filter(None, (settings.get(one, dict) for one in keys)), {})
        if state.get("trusted_hash") != trusted_hash(event, entry) or state.get("enabled") is False:
            return False
    return True


REGISTRATION = CodexRegistration()
