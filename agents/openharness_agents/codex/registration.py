"""Codex CLI's settings.

It needs no permissions: it runs tools marked read-only unasked, and any command in its sandbox.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from openharness_agents import ROOT_VARIABLES
from openharness_agents.contract.registration import (
    SERVER,
    Obstacle,
    Offer,
    Parse,
    Registration,
    SettingsFile,
)

_KEYS = ("mcp_servers", SERVER)
_ALWAYS_PASSED = ("HOME", "LOGNAME", "PATH", "SHELL", "USER", "LANG", "LC_ALL", "TERM", "TMPDIR")
# The server needs these to find the daemon, its service manager and the agents' files.
_ASKED_FOR = ("OPENHARNESS_HOME", "XDG_STATE_HOME", "XDG_RUNTIME_DIR", *ROOT_VARIABLES)


class CodexRegistration(Registration):
    def server_file(self, offer: Offer) -> SettingsFile:
        path = (offer.project / ".codex" if offer.project else offer.home) / "config.toml"
        server = {**offer.entry(), "env_vars": list(_ASKED_FOR)}
        return SettingsFile(path, "toml", "registers the MCP server", _KEYS, server)

    def obstacles(self, offer: Offer, parse: Parse) -> Iterator[Obstacle]:
        file = self.server_file(offer)
        if parse(file).get((*_KEYS, "enabled")) is False:
            yield Obstacle(file.path, "the server is switched off", "delete its `enabled = false`")
        if offer.project:
            own = parse(self.server_file(replace(offer, project=None)))
            folders = map(str, (offer.project, *offer.project.parents))
            if all(own.get(("projects", folder, "trust_level")) != "trusted" for folder in folders):
                message = "Codex reads this file only in a project that you trust"
                fix = "start `codex` there once and answer its question"
                yield Obstacle(file.path, message, fix)

    def server_environment(self, entry: dict[str, Any], env: dict[str, str]) -> dict[str, str]:
        names = [*_ALWAYS_PASSED, *entry.get("env_vars", ())]
        return super().server_environment(entry, {k: v for k, v in env.items() if k in names})


REGISTRATION = CodexRegistration()
