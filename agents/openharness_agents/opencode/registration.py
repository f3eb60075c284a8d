"""OpenCode's settings, which are not in the folder of its sessions."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from openharness_agents.contract.registration import (
    SERVER,
    Keys,
    Obstacle,
    Offer,
    Parse,
    Registration,
    SettingsFile,
)

# A pattern for the tool `bash`. Under a key of their own our rules come last, where they count,
# and leave the user's `"bash": "ask"` as it is for all other commands.
SHELL_KEY = "bash*"


class OpenCodeRegistration(Registration):
    def server_file(self, offer: Offer) -> SettingsFile:
        settings = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "opencode")
        files = [(offer.project or settings) / f"opencode.{end}" for end in ("json", "jsonc")]
        entry: dict[str, Any] = {"type": "local", "command": [offer.server]}
        grants: dict[Keys, object] = {
            ("permission", SHELL_KEY, pattern): action
            for pattern, action in shell_rules(offer.allowed).items()
        }
        return SettingsFile(
            next(filter(os.path.exists, files), files[0]),
            "jsonc-trailing-commas",
            "registers the MCP server" + "; allows `ohctl brief` and `ohctl show`" * bool(grants),
            ("mcp", SERVER),
            entry | ({"environment": offer.env} if offer.env else {}),
            values=grants,
        )

    def obstacles(self, offer: Offer, parse: Parse) -> Iterator[Obstacle]:
        file = self.server_file(offer)
        if parse(file).get((*file.server_keys, "enabled")) is False:
            yield Obstacle(file.path, "`enabled` is off for the server", "set it to true")

    def server_environment(self, entry: dict[str, Any], env: dict[str, str]) -> dict[str, str]:
        return {**env, **entry.get("environment", {})}


def shell_rules(commands: Sequence[str]) -> dict[str, str]:
    """The last rule that matches counts. `*` would also cover a redirection into a file."""
    endings = {"*": "allow", "*>*": "ask", "* 2>&1": "allow", "*>*>*": "ask"}
    return {f"{command} {end}": action for command in commands for end, action in endings.items()}


REGISTRATION = OpenCodeRegistration()
