"""Claude Code's settings."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from openharness_agents.claude_code import harness_command
from openharness_agents.contract.registration import (
    SERVER,
    TOOLS,
    Item,
    Obstacle,
    Offer,
    Parse,
    Registration,
    SettingsFile,
    WholeFile,
)

_ALLOW = ("permissions", "allow")


class ClaudeRegistration(Registration):
    session_folders = ("projects",)
    grant_terms = "read-only"

    def server_file(self, offer: Offer) -> SettingsFile:
        return SettingsFile(
            offer.project / ".mcp.json" if offer.project else _user_file(offer.home),
            "json",
            "registers the MCP server",
            ("mcpServers", SERVER),
            {"type": "stdio", **offer.entry()},
            locked=not offer.project,
        )

    def other_files(self, offer: Offer) -> Iterator[SettingsFile | WholeFile]:
        yield (permissions := _permissions(offer))
        command = permissions.path.parent / "commands" / "harness.md"
        yield WholeFile(command, harness_command.render(offer.ohctl), "defines /harness")

    def obstacles(self, offer: Offer, parse: Parse) -> Iterator[Obstacle]:
        if parse(permissions := _permissions(offer)).has_comments():
            message = "Claude Code ignores this whole file while it holds comments"
            yield Obstacle(permissions.path, message, "take them out")


def _user_file(home: Path) -> Path:
    if (legacy := home / ".config.json").exists():
        return legacy
    return (home if os.getenv("CLAUDE_CONFIG_DIR") else Path.home()) / ".claude.json"


def _permissions(offer: Offer) -> SettingsFile:
    items: list[Item] = [(_ALLOW, f"mcp__{SERVER}__{tool}") for tool in TOOLS]
    items += [(_ALLOW, rule) for rule in _read_rules(offer)]
    path = offer.home / "settings.json"
    if offer.project:
        # What one person allows stays out of the settings that a project shares.
        path = offer.project / ".claude/settings.local.json"
        items.append((("enabledMcpjsonServers",), SERVER))
    purpose = "allows our tools" + (" and reading the session folders" if offer.readable else "")
    return SettingsFile(path, "jsonc", purpose, items=items)


def _read_rules(offer: Offer) -> Iterator[str]:
    """A rule has to match a path both as it is spelled and with its links resolved."""
    for root, pattern in offer.readable:
        top, slash, rest = pattern.partition("/")
        for path in dict.fromkeys([root / top, root.resolve() / top, (root / top).resolve()]):
            if not offer.project:
                yield f"Read(/{_literal(path)}{slash}{rest}/**)"
            elif path.is_relative_to(Path.home()):
                yield f"Read(~/{_literal(path.relative_to(Path.home()))}{slash}{rest}/**)"


def _literal(path: Path) -> str:
    """Escaped once as a gitignore pattern, and again for the rule's parentheses."""
    pattern = re.sub(r"[][*?\\]", r"\\\g<0>", str(path))
    return re.sub(r"[()\\]", r"\\\g<0>", pattern)


REGISTRATION = ClaudeRegistration()
