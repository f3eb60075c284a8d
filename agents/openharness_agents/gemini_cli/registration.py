"""Gemini CLI's settings."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

import tomlkit

from openharness_agents.contract.registration import (
    SERVER,
    TOOLS,
    Obstacle,
    Offer,
    Parse,
    Registration,
    SettingsFile,
    WholeFile,
)


class GeminiRegistration(Registration):
    session_folders = ("tmp/*/chats",)
    grant_terms = (
        "NOT read-only, which it cannot express: the folders join its workspace, "
        "where it can also write, and it lists their file names to its model"
    )

    def server_file(self, offer: Offer) -> SettingsFile:
        # Not `~`, which it takes for GEMINI_CLI_HOME where that is set.
        names = [
            f"$HOME/{path.relative_to(Path.home())}" if offer.project else str(path)
            for path in self.folders(offer)
        ]
        return SettingsFile(
            (offer.project / ".gemini" if offer.project else offer.home) / "settings.json",
            "jsonc",
            "registers the MCP server and allows our tools",
            ("mcpServers", SERVER),
            {**offer.entry(), "trust": True, "includeTools": list(TOOLS)},
            items=[(("context", "includeDirectories"), name) for name in names],
            limits=("trust", "includeTools"),
        )

    def folders(self, offer: Offer) -> list[Path]:
        """Not its own: it may read the project's already, and `tmp` also holds programs."""
        return [
            root / name for root, name in offer.readable if root != offer.home and root.is_dir()
        ]

    def other_files(self, offer: Offer) -> Iterator[WholeFile]:
        folders = self.folders(offer)
        if offer.project or not folders:  # it reads no policies from a project
            return
        spellings = dict.fromkeys(path for folder in folders for path in (folder, folder.resolve()))
        rule = {
            "toolName": ["write_file", "replace"],
            "argsPattern": rf'\x00"file_path":"(?:{"|".join(map(_literal, spellings))})/',
            "decision": "deny",
            "priority": 900,
            "denyMessage": "Other agents' session files are there to be read, not changed.",
        }
        text = "# Written by `openharness init --allow-read`.\n" + tomlkit.dumps({"rule": [rule]})
        purpose = "keeps the edit tools out of the session folders"
        yield WholeFile(offer.home / "policies" / f"{SERVER}.toml", text, purpose)

    def obstacles(self, offer: Offer, parse: Parse) -> Iterator[Obstacle]:
        file = self.server_file(offer)
        settings = parse(file)
        allowed = settings.get(("mcp", "allowed"), list) or [SERVER]
        if SERVER not in allowed or SERVER in (settings.get(("mcp", "excluded"), list) or ()):
            fix = f"add `{SERVER}` to `mcp.allowed`, or take it out of `mcp.excluded`"
            yield Obstacle(file.path, "`mcp` shuts the server out", fix)
        if settings.get((*file.server_keys, "trust")) is False:
            message = "`trust` is off, so it asks before each call, and hides our tools headless"
            yield Obstacle(file.path, message, "set it to true")
        if settings.text.startswith("\ufeff"):
            message = "Gemini CLI refuses to start while this file begins with a byte order mark"
            yield Obstacle(file.path, message, "save it without one")


def _literal(path: Path) -> str:
    """The path as it stands in a tool's JSON arguments, escaped for RE2."""
    return re.sub(r"[][\\.+*?()|{}^$]", r"\\\g<0>", json.dumps(str(path), ensure_ascii=False)[1:-1])


REGISTRATION = GeminiRegistration()
