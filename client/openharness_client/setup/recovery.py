"""Recognises an earlier `init`'s entries after its record was deleted with the state directory."""

import contextlib
import os
import re
from collections.abc import Iterable
from dataclasses import replace

from openharness_agents.contract.agent import Agent
from openharness_agents.contract.launching.registration import SettingsFile, WholeFile
from openharness_client.setup import files, targets
from openharness_client.setup.editing.settings import (
    command_line,
    is_our_server,
    parse,
    registered_server,
)
from openharness_client.setup.findings import SetupError
from openharness_client.setup.record import Edits, OwnFile, RegisteredServer, Scope, Setup


def recover(setup: Setup, agents: Iterable[Agent]) -> None:
    """Add them to the record. A project's files are skipped: a colleague may have written them."""
    for agent in agents:
        scope = Scope(agent=agent.name)
        if scope in setup.record.scopes():
            continue
        # A file that cannot be read is reported by the step that needs it.
        with contextlib.suppress(SetupError, OSError):
            if _is_as_init_writes_it(agent):
                options = targets.options_for(agent, may_read=True, hooks=True)
                for wanted in targets.files_for(agent, options):
                    if isinstance(wanted, SettingsFile):
                        _recover_entries(setup, scope, wanted)
                    else:
                        _recover_file(setup, scope, wanted)


def _is_as_init_writes_it(agent: Agent) -> bool:
    """Whether the registration is what any install's `init` writes for this state directory.

    No agent's own `mcp add` writes exactly that.
    """
    entry = registered_server(targets.server_file(agent))
    if not (is_our_server(entry) and os.path.isabs(program := command_line(entry)[0])):
        return False
    options = replace(targets.options_for(agent), server=program)
    return entry == agent.registration.server_file(options).server


def _recover_entries(setup: Setup, scope: Scope, wanted: SettingsFile) -> None:
    document = parse(wanted)
    edits = Edits(scope=scope, syntax=wanted.syntax, locked=wanted.locked)
    edits.items = [item for item in wanted.items if item[1] in (document.get(item[0], list) or ())]
    for keys, pattern in wanted.item_patterns.items():
        found = document.get(keys, list) or ()
        ours = [(keys, item) for item in found if re.fullmatch(pattern, str(item))]
        edits.items += [item for item in ours if item not in edits.items]
    lists = [keys for keys, _ in edits.items]
    if keys := wanted.server_keys:
        edits.server = RegisteredServer(keys=keys, written=document.get(keys), before=None)
    edits.containers = sorted(
        {path[: depth + 1] for path in (keys[:-1], *lists) for depth in range(len(path))}
    )
    if edits.has_any():
        setup.record.settings[str(wanted.path)] = edits


def _recover_file(setup: Setup, scope: Scope, wanted: WholeFile) -> None:
    if files.read(wanted.path) == wanted.text:
        known = OwnFile(scope=scope, digest=files.digest(wanted.text))
        setup.record.own_files[str(wanted.path)] = known
