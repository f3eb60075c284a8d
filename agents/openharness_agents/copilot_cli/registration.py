"""Copilot CLI's settings. Our tools need no permission: it runs those marked read-only unasked."""

import json
from collections.abc import Iterator
from dataclasses import replace

from openharness_agents.contract.registration import (
    ADDS_HOOKS,
    ALLOWS_READING,
    SERVER,
    Obstacle,
    Offer,
    Parse,
    Registration,
    SettingsFile,
    WholeFile,
    hooks_switched_off,
)
from openharness_agents.copilot_cli import hooks
from openharness_agents.copilot_cli.notes import NOTES


class CopilotRegistration(Registration):
    def server_file(self, offer: Offer) -> SettingsFile:
        return SettingsFile(
            offer.project / ".github/mcp.json" if offer.project else offer.home / "mcp-config.json",
            "jsonc",
            "registers the MCP server",
            ("mcpServers", SERVER),
            {"type": "local", **offer.entry(), "tools": ["*"]},
            limits=("tools",),
        )

    def other_files(self, offer: Offer) -> Iterator[WholeFile]:
        # The hook names our Python by its full path, so it cannot travel with a project.
        if offer.allowed and not offer.project:
            path = offer.home / f"hooks/{SERVER}.json"
            yield WholeFile(path, hooks.granting(offer.allowed), ALLOWS_READING)
        if offer.hook:
            events = {event: [entry] for event, entry in NOTES.entries(offer.hook).items()}
            text = json.dumps({"version": 1, "hooks": events}, indent=2) + "\n"
            yield WholeFile(offer.home / f"hooks/{SERVER}-notes.json", text, ADDS_HOOKS)

    def obstacles(self, offer: Offer, parse: Parse) -> Iterator[Obstacle]:
        settings = SettingsFile(offer.home / "settings.json", "jsonc", "")
        own = parse(settings)
        if SERVER in (own.get(("disabledMcpServers",), list) or ()):
            fix = f"run `copilot mcp enable {SERVER}`"
            yield Obstacle(settings.path, "the server is switched off", fix)
        if offer.allowed and own.get(("disableAllHooks",)) is True:
            message = "hooks are switched off, so Copilot CLI asks before `ohctl brief`"
            yield Obstacle(settings.path, message, "delete `disableAllHooks`")
        if offer.hook and own.get(("disableAllHooks",)) is True:
            yield hooks_switched_off(settings.path, "delete `disableAllHooks`")
        if offer.project:
            state = parse(replace(settings, path=offer.home / "config.json"))
            trusted = state.get(("trustedFolders",), list) or ()
            if not any(str(one) in trusted for one in (offer.project, *offer.project.parents)):
                message = "Copilot CLI reads this file only in a folder that you trust"
                fix = "start `copilot` there once and answer its question"
                yield Obstacle(self.server_file(offer).path, message, fix)


REGISTRATION = CopilotRegistration()
