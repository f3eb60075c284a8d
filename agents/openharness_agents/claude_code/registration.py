import os
import re
from collections.abc import Sequence
from pathlib import Path

from openharness_client.setup import files, harness_command, installation
from openharness_client.setup.agents.base import Agent, Folder, below_home
from openharness_client.setup.findings import Finding
from openharness_client.setup.installation import SERVER, TOOLS
from openharness_client.setup.json_document import CommentedJsonDocument
from openharness_client.setup.own_files import WholeFile
from openharness_client.setup.record import Item
from openharness_client.setup.settings import Settings

_ALLOW = ("permissions", "allow")


class ClaudeCode(Agent):
    name = "claude-code"
    aliases = ("claude",)
    title = "Claude Code"
    command = "claude"
    session_folders = ("projects",)
    grant_terms = "read-only"

    def is_installed(self) -> bool:
        return super().is_installed() or self._user_file().exists()

    def registration(self, project: Path | None) -> Settings:
        return Settings(
            project / ".mcp.json" if project else self._user_file(),
            "json",
            "registers the MCP server",
            ("mcpServers", SERVER),
            {"type": "stdio", **installation.launch_entry(project)},
            locked=not project,
        )

    def plan(self, project: Path | None, readable: Sequence[Folder]) -> list[Settings | WholeFile]:
        items: list[Item] = [(_ALLOW, f"mcp__{SERVER}__{tool}") for tool in TOOLS]
        items += [(_ALLOW, rule) for folder in readable for rule in _read_rules(folder, project)]
        if project:
            items.append((("enabledMcpjsonServers",), SERVER))
        permissions = self._permissions_file(project)
        purpose = "allows our tools" + (" and reading the session folders" if readable else "")
        command = harness_command.render("ohctl" if project else installation.command("ohctl"))
        return [
            self.registration(project),
            Settings(permissions, "jsonc", purpose, items=items),
            WholeFile(permissions.parent / "commands" / "harness.md", command, "defines /harness"),
        ]

    def folders_to_read(self, agents: Sequence[Agent]) -> list[Folder]:
        return [(agent.root, folder) for agent in agents for folder in agent.session_folders]

    def obstacles(self, project: Path | None) -> list[Finding]:
        path = self._permissions_file(project)
        text = files.read(path) or ""
        if CommentedJsonDocument(text).has_comments():
            message = "Claude Code ignores this whole file while it holds comments"
            return [Finding(self.name, "warning", message, path, "take them out")]
        return []

    def _permissions_file(self, project: Path | None) -> Path:
        """What one person allows stays out of the settings that a project shares."""
        return project / ".claude/settings.local.json" if project else self.root / "settings.json"

    def _user_file(self) -> Path:
        if (legacy := self.root / ".config.json").exists():
            return legacy
        return (self.root if os.getenv("CLAUDE_CONFIG_DIR") else Path.home()) / ".claude.json"


def _read_rules(folder: Folder, project: Path | None) -> list[str]:
    """A rule has to match a path both as it is spelled and with its links resolved."""
    root, pattern = folder
    top, slash, rest = pattern.partition("/")
    rules = []
    for path in dict.fromkeys([root / top, root.resolve() / top, (root / top).resolve()]):
        if not project:
            rules.append(f"Read(/{_literal(path)}{slash}{rest}/**)")
        elif relative := below_home(path):
            rules.append(f"Read(~/{_literal(relative)}{slash}{rest}/**)")
    return rules


def _literal(path: Path) -> str:
    """Escaped once as a gitignore pattern, and again for the rule's parentheses."""
    pattern = re.sub(r"[][*?\\]", r"\\\g<0>", str(path))
    return re.sub(r"[()\\]", r"\\\g<0>", pattern)
