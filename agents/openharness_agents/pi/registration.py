"""Pi's settings. It needs no permissions, since it never asks before a tool or a command."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from openharness_agents.contract.launching.registration import (
    REGISTERS_SERVER,
    SERVER,
    Obstacle,
    Parse,
    Registration,
    SettingsFile,
    SetupOptions,
    WholeFile,
    hook_script,
    project_not_trusted,
    server_switched_off,
)

_KEYS = ("mcpServers", SERVER)


class PiRegistration(Registration):
    def server_file(self, options: SetupOptions) -> SettingsFile:
        # Pi expands variables in these values.
        env = {name: value.replace("$", "$$") for name, value in options.env.items()}
        return SettingsFile(
            options.folder(".pi") / "mcp.json",
            "json",
            REGISTERS_SERVER,
            _KEYS,
            # Otherwise the model sees the tools only from a script that it writes.
            {**replace(options, env=env).entry(), "exposure": "direct"},
            limits=("exposure",),
        )

    def other_files(self, options: SetupOptions) -> Iterator[WholeFile]:
        if options.hook:
            path = options.home / f"extensions/{SERVER}-notes.js"
            yield hook_script(path, options, Path(__file__).with_name("notes.js"))

    def obstacles(self, options: SetupOptions, parse: Parse) -> Iterator[Obstacle]:
        file = self.server_file(options)
        for key, off in (("enabled", False), ("exposure", "hidden")):
            if parse(file).get((*_KEYS, key)) == off:
                yield server_switched_off(file.path, f"delete its `{key}`")
        if options.project and not _is_trusted(options, parse):
            yield project_not_trusted(file.path, "Pi", "pi")

    def server_environment(self, entry: dict[str, Any], env: dict[str, str]) -> dict[str, str]:
        own = entry.get("env", {})
        return env | {name: str(value).replace("$$", "$") for name, value in own.items()}


def _is_trusted(options: SetupOptions, parse: Parse) -> bool:
    """The decision for the nearest folder counts, or else the user's default."""
    decisions = parse(SettingsFile(options.home / "trust.json", "json", ""))
    for folder in options.project_and_parents():
        if (decision := decisions.get((folder,))) is not None:
            return bool(decision)
    settings = parse(SettingsFile(options.home / "settings.json", "json", ""))
    return bool(settings.get(("defaultProjectTrust",)) == "always")


REGISTRATION = PiRegistration()
