"""Knowing an earlier `init`'s entries again after its record went with the state directory."""

import contextlib
import os
from collections.abc import Iterable
from typing import Any

from openharness_client.setup import files
from openharness_client.setup.agents import AGENTS
from openharness_client.setup.agents.base import Agent
from openharness_client.setup.errors import SetupError
from openharness_client.setup.own_files import WholeFile
from openharness_client.setup.record import Edits, Ledger, OwnFile, Scope, Server
from openharness_client.setup.settings import Settings, is_our_server


def recover(ledger: Ledger, agents: Iterable[Agent]) -> None:
    """Never in a project, whose files someone else's `init` may have written."""
    for agent in agents:
        scope = Scope(agent=agent.name)
        if scope in ledger.record.scopes():
            continue
        # A file that cannot be read is reported by the step that needs it.
        with contextlib.suppress(SetupError, OSError):
            if _is_as_init_writes_it(agent.registration(None)):
                for wanted in agent.plan(None, agent.folders_to_read(AGENTS)):
                    if isinstance(wanted, Settings):
                        _claim_entries(ledger, scope, wanted)
                    else:
                        _claim_file(ledger, scope, wanted)


def _is_as_init_writes_it(registration: Settings) -> bool:
    """For this state directory, by any installation. No agent's `mcp add` writes just that."""
    entry: dict[str, Any] = registration.document().get(registration.server_keys, dict) or {}
    command = str(entry.get("command"))
    expected = (registration.server or {}) | {"command": command}
    return is_our_server(entry) and os.path.isabs(command) and entry == expected


def _claim_entries(ledger: Ledger, scope: Scope, wanted: Settings) -> None:
    document = wanted.document()
    edits = Edits(scope=scope, syntax=wanted.syntax, locked=wanted.locked)
    edits.items = [item for item in wanted.items if item[1] in (document.get(item[0], list) or ())]
    lists = [keys for keys, _ in edits.items]
    if keys := wanted.server_keys:
        edits.server = Server(keys=keys, written=document.get(keys), before=None)
    edits.containers = sorted(
        {path[: depth + 1] for path in (keys[:-1], *lists) for depth in range(len(path))}
    )
    if edits.server or edits.items:
        ledger.record.settings[str(wanted.path)] = edits


def _claim_file(ledger: Ledger, scope: Scope, wanted: WholeFile) -> None:
    if files.read(wanted.path) == wanted.text:
        known = OwnFile(scope=scope, digest=files.digest(wanted.text))
        ledger.record.own_files[str(wanted.path)] = known
