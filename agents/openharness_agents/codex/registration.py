"""Codex CLI's settings.

It needs no permissions: it runs tools marked read-only unasked, and any command in its sandbox.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from openharness_agents import ROOT_VARIABLES
from openharness_agents.codex.notes import NOTES
from openharness_agents.codex.trust import event_key, trusted_hash
from openharness_agents.contract.registration import (
    ADDS_HOOKS,
    REGISTERS_SERVER,
    SERVER,
    Obstacle,
    Offer,
    Parse,
    Parsed,
    Registration,
    SettingsFile,
    former_hooks,
    hook_items,
    hooks_switched_off,
    project_not_trusted,
    server_switched_off,
)

_KEYS = ("mcp_servers", SERVER)
_ALWAYS_PASSED = ("HOME", "LOGNAME", "PATH", "SHELL", "USER", "LANG", "LC_ALL", "TERM", "TMPDIR")
# The server needs these variables to find the daemon, its service manager and the agents' files.
_ASKED_FOR = ("OPENHARNESS_HOME", "XDG_STATE_HOME", "XDG_RUNTIME_DIR", *ROOT_VARIABLES)


class CodexRegistration(Registration):
    def server_file(self, offer: Offer) -> SettingsFile:
        path = offer.folder(".codex") / "config.toml"
        server = {**offer.entry(), "env_vars": list(_ASKED_FOR)}
        return SettingsFile(path, "toml", REGISTERS_SERVER, _KEYS, server)

    def other_files(self, offer: Offer) -> Iterator[SettingsFile]:
        if offer.hook:
            yield _hooks_file(offer)

    def obstacles(self, offer: Offer, parse: Parse) -> Iterator[Obstacle]:
        file = self.server_file(offer)
        if parse(file).get((*_KEYS, "enabled")) is False:
            yield server_switched_off(file.path, "delete its `enabled = false`")
        if offer.hook and parse(file).get(("features", "hooks")) is False:
            yield hooks_switched_off(file.path, "delete `hooks = false` under `[features]`")
        elif offer.hook and not _are_trusted(offer, parse(file), parse(_hooks_file(offer))):
            message = "Codex skips these hooks until you trust them"
            fix = 'start `codex` and answer "Hooks need review", or type /hooks there'
            yield Obstacle(_hooks_file(offer).path, message, fix)
        if offer.project:
            users = parse(self.server_file(replace(offer, project=None)))
            keys = (("projects", folder, "trust_level") for folder in offer.project_and_parents())
            if "trusted" not in map(users.get, keys):
                yield project_not_trusted(file.path, "Codex", "codex")

    def server_environment(self, entry: dict[str, Any], env: dict[str, str]) -> dict[str, str]:
        names = [*_ALWAYS_PASSED, *entry.get("env_vars", ())]
        return super().server_environment(entry, {k: v for k, v in env.items() if k in names})


def _hooks_file(offer: Offer) -> SettingsFile:
    items, former = hook_items(NOTES, offer), former_hooks(NOTES)
    return SettingsFile(offer.home / "hooks.json", "json", ADDS_HOOKS, items=items, former=former)


def _are_trusted(offer: Offer, settings: Parsed, hooks: Parsed) -> bool:
    """Codex keeps the user's answer under the hook's file and its place there."""
    for event, entry in NOTES.entries(offer.hook).items():
        if entry not in (listed := hooks.get(("hooks", event), list) or []):
            return False
        place = f"hooks.json:{event_key(event)}:{listed.index(entry)}:0"
        keys = (
            ("hooks", "state", f"{home}/{place}") for home in (offer.home, offer.home.resolve())
        )
        state: dict[str, Any] = next(filter(None, (settings.get(one, dict) for one in keys)), {})
        if state.get("trusted_hash") != trusted_hash(event, entry) or state.get("enabled") is False:
            return False
    return True


REGISTRATION = CodexRegistration()
