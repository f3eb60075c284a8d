from pathlib import Path

from openharness_agents import ROOT_VARIABLES
from openharness_client.setup import installation
from openharness_client.setup.agents.base import Agent
from openharness_client.setup.findings import Finding
from openharness_client.setup.installation import SERVER
from openharness_client.setup.settings import Settings

_KEYS = ("mcp_servers", SERVER)
_ALWAYS_PASSED = ("HOME", "LOGNAME", "PATH", "SHELL", "USER", "LANG", "LC_ALL", "TERM", "TMPDIR")
# The shim needs these to find the daemon, its service manager and the agents' files.
_ASKED_FOR = ("OPENHARNESS_HOME", "XDG_STATE_HOME", "XDG_RUNTIME_DIR", *ROOT_VARIABLES)


class Codex(Agent):
    """Needs no permissions: it runs tools marked read-only unasked, and may read any file."""

    name = "codex"
    aliases = ("codex-cli",)
    title = "Codex CLI"
    command = "codex"
    session_folders = ("sessions", "archived_sessions")
    grant_terms = "its sandbox already lets it read them"

    def registration(self, project: Path | None) -> Settings:
        return Settings(
            (project / ".codex" if project else self.root) / "config.toml",
            "toml",
            "registers the MCP server",
            _KEYS,
            {**installation.launch_entry(project), "env_vars": list(_ASKED_FOR)},
        )

    def obstacles(self, project: Path | None) -> list[Finding]:
        found = []
        registration = self.registration(project)
        if registration.document().get((*_KEYS, "enabled")) is False:
            message, fix = "the server is switched off", "delete its `enabled = false`"
            found.append(Finding(self.name, "warning", message, registration.path, fix))
        if project and not self._trusts(project):
            message = "Codex reads this file only in a project that you trust"
            fix = "start `codex` there once and answer its question"
            found.append(Finding(self.name, "warning", message, registration.path, fix))
        return found

    def server_environment(self, entry: dict[str, object], env: dict[str, str]) -> dict[str, str]:
        asked_for = entry.get("env_vars")
        names = [*_ALWAYS_PASSED, *(asked_for if isinstance(asked_for, list) else ())]
        return {name: value for name, value in env.items() if name in names}

    def _trusts(self, project: Path) -> bool:
        settings = self.registration(None).document()
        return any(
            settings.get(("projects", str(folder), "trust_level")) == "trusted"
            for folder in (project, *project.parents)
        )
