"""Copilot CLI's settings. Our tools need no permission: it runs those marked read-only unasked."""

import json
from collections.abc import Iterator
from dataclasses import replace

from openharness_agents.contract.registration import (
    ADDS_HOOKS,
    ALLOWS_READING,
    REGISTERS_SERVER,
    SERVER,
    Obstacle,
    Offer,
    Parse,
    Registration,
    SettingsFile,
    WholeFile,
    hooks_switched_off,
    project_not_trusted,
    server_switched_off,
)
from openharness_agents.copilot_cli import hooks
from openharness_agents.copilot_cli.notes import NOTES


class CopilotRegistration(Registration):
    def server_file(self, offer: Offer) -> SettingsFile:
        return SettingsFile(
            offer.project / ".github/mcp.json" if offer.project else offer.home / "mcp-config.json",
            "jsonc",
            REGISTERS_SERVER,
            ("mcpServers", SERVER),
            {"type": "local", **offer.entry(), "tools": ["*"]},
            limits=("tools",),
        )

    def other_files(self, offer: Offer) -> Iterator[WholeFile]:
        # The hook names our Python by its full path, so it cannot be shared in a project.
        if offer.allowed and not offer.project:
            path = offer.home / f"hooks/{SERVER}.json"
            yield WholeFile(path, hooks.granting(offer.allowed), ALLOWS_READING)
        if offer.hook:
            events = {event: [entry] for event, entry in NOTES.entries(offer.hook).items()}
            text = json.dumps({"version": 1, "hooks": events}, indent=2) + "\n"
            yield WholeFile(offer.home / f"hooks/{SERVER}-notes.json", text, ADDS_HOOKS)

    def obstacles(self, offer: Offer, parse: Parse) -> Iterator[Obstacle]:
        settings = SettingsFile(offer.home / "settings.json", "jsonc", "")
        users = parse(settings)
        if SERVER in (users.get(("disabledMcpServers",), list) or ()):
            yield server_switched_off(settings.path, f"run `copilot mcp enable {SERVER}`")
        if offer.allowed and users.get(("disableAllHooks",)) is True:
            message = "hooks are switched off, so Copilot CLI asks before `ohctl brief`"
            yield Obstacle(settings.path, message, "delete `disableAllHooks`")
        if offer.hook and users.get(("disableAllHooks",)) is True:
            yield hooks_switched_off(settings.path)
        if offer.project:
            state = parse(replace(settings, path=offer.home / "config.json"))
            trusted = state.get(("trustedFolders",), list) or ()
            if not any(folder in trusted for folder in offer.project_and_parents()):
                yield project_not_trusted(self.server_file(offer).path, "Copilot CLI", "copilot")


REGISTRATION = CopilotRegistration()
