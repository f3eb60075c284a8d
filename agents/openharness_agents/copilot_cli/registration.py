"""Copilot CLI's settings. Our tools need no permission: it runs those marked read-only unasked."""

import json
from collections.abc import Iterator
from dataclasses import replace

from openharness_agents.contract.launching.registration import (
    ADDS_HOOKS,
    ALLOWS_READING,
    REGISTERS_SERVER,
    SERVER,
    Obstacle,
    Parse,
    Registration,
    SettingsFile,
    SetupOptions,
    WholeFile,
    hooks_switched_off,
    project_not_trusted,
    server_switched_off,
)
from openharness_agents.copilot_cli import hooks
from openharness_agents.copilot_cli.notes import NOTES


class CopilotRegistration(Registration):
    def server_file(self, options: SetupOptions) -> SettingsFile:
        return SettingsFile(
            options.project / ".github/mcp.json"
            if options.project
            else options.home / "mcp-config.json",
            "jsonc",
            REGISTERS_SERVER,
            ("mcpServers", SERVER),
            {"type": "local", **options.entry(), "tools": ["*"]},
            limits=("tools",),
        )

    def other_files(self, options: SetupOptions) -> Iterator[WholeFile]:
        # The hook names our Python by its full path, so it cannot be shared in a project.
        if options.allowed and not options.project:
            path = options.home / f"hooks/{SERVER}.json"
            yield WholeFile(path, hooks.granting(options.allowed), ALLOWS_READING)
        if options.hook:
            events = {event: [entry] for event, entry in NOTES.entries(options.hook).items()}
            text = json.dumps({"version": 1, "hooks": events}, indent=2) + "\n"
            yield WholeFile(options.home / f"hooks/{SERVER}-notes.json", text, ADDS_HOOKS)

    def obstacles(self, options: SetupOptions, parse: Parse) -> Iterator[Obstacle]:
        settings = SettingsFile(options.home / "settings.json", "jsonc", "")
        users = parse(settings)
        if SERVER in (users.get(("disabledMcpServers",), list) or ()):
            yield server_switched_off(settings.path, f"run `copilot mcp enable {SERVER}`")
        if options.allowed and users.get(("disableAllHooks",)) is True:
            message = "hooks are switched off, so Copilot CLI asks before `ohctl brief`"
            yield Obstacle(settings.path, message, "delete `disableAllHooks`")
        if options.hook and users.get(("disableAllHooks",)) is True:
            yield hooks_switched_off(settings.path)
        if options.project:
            state = parse(replace(settings, path=options.home / "config.json"))
            trusted = state.get(("trustedFolders",), list) or ()
            if not any(folder in trusted for folder in options.project_and_parents()):
                yield project_not_trusted(self.server_file(options).path, "Copilot CLI", "copilot")


REGISTRATION = CopilotRegistration()
