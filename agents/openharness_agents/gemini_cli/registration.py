import json
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import tomlkit

from openharness_client.setup import files, installation
from openharness_client.setup.agents.base import Agent, Folder, below_home
from openharness_client.setup.document import BOM
from openharness_client.setup.findings import Finding
from openharness_client.setup.installation import SERVER, TOOLS
from openharness_client.setup.own_files import WholeFile
from openharness_client.setup.settings import Settings

_INCLUDE = ("context", "includeDirectories")


class GeminiCli(Agent):
    name = "gemini-cli"
    aliases = ("gemini",)
    title = "Gemini CLI"
    command = "gemini"
    session_folders = ("tmp/*/chats",)
    grant_terms = (
        "NOT read-only, which it cannot express: the folders join its workspace, "
        "where it can also write, and it lists their file names to its model"
    )

    def registration(self, project: Path | None) -> Settings:
        return Settings(
            (project / ".gemini" if project else self.root) / "settings.json",
            "jsonc",
            "registers the MCP server and allows our tools",
            ("mcpServers", SERVER),
            {**installation.launch_entry(project), "trust": True, "includeTools": list(TOOLS)},
            limits=("trust", "includeTools"),
        )

    def plan(self, project: Path | None, readable: Sequence[Folder]) -> list[Settings | WholeFile]:
        registration = self.registration(project)
        if not readable:
            return [registration]
        folders = [root / name for root, name in readable]
        # Not `~`, which it takes for GEMINI_CLI_HOME where that is set.
        names = [f"$HOME/{below_home(path)}" if project else str(path) for path in folders]
        granting = replace(
            registration,
            purpose="registers the MCP server, allows our tools and adds the session folders"
            " (not read-only)",
            items=[(_INCLUDE, name) for name in names],
        )
        # It reads no policies from a project.
        return [granting] if project else [granting, self._no_edits_policy(folders)]

    def folders_to_read(self, agents: Sequence[Agent]) -> list[Folder]:
        """Not its own: it may read the project's already, and `tmp` also holds programs."""
        others = [agent for agent in agents if agent is not self and agent.is_installed()]
        return [(agent.root, folder) for agent in others for folder in agent.session_folders]

    def folders_to_create(self, readable: Sequence[Folder]) -> list[Path]:
        """It complains of a missing one at every start."""
        return [root / name for root, name in readable]

    def obstacles(self, project: Path | None) -> list[Finding]:
        registration = self.registration(project)
        path, settings = registration.path, registration.document()
        found = []
        allowed = settings.get(("mcp", "allowed"), list) or [SERVER]
        if SERVER not in allowed or SERVER in (settings.get(("mcp", "excluded"), list) or ()):
            fix = f"add `{SERVER}` to `mcp.allowed`, or take it out of `mcp.excluded`"
            found.append(Finding(self.name, "warning", "`mcp` shuts the server out", path, fix))
        entry = settings.get(registration.server_keys, dict) or {}
        if entry.get("trust") is False:
            message = "`trust` is off, so it asks before each call, and hides our tools headless"
            found.append(Finding(self.name, "warning", message, path, "set it to true"))
        if (files.read(path) or "").startswith(BOM):
            message = "Gemini CLI refuses to start while this file begins with a byte order mark"
            found.append(Finding(self.name, "warning", message, path, "save it without one"))
        return found

    def _no_edits_policy(self, folders: Sequence[Path]) -> WholeFile:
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
        return WholeFile(self.root / "policies" / f"{SERVER}.toml", text, purpose)


def _literal(path: Path) -> str:
    """The path as it stands in a tool's JSON arguments, escaped for RE2."""
    return re.sub(r"[][\\.+*?()|{}^$]", r"\\\g<0>", json.dumps(str(path), ensure_ascii=False)[1:-1])
