"""Stops agents from deleting their old sessions, of which we keep no copy."""

import contextlib
import os
import time
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from openharness_agents.contract.agent import Agent
from openharness_agents.contract.launching.registration import Keys, SettingsFile
from openharness_client.results import Session
from openharness_client.setup import offline, targets
from openharness_client.setup.editing import settings
from openharness_client.setup.editing.document import SettingsText
from openharness_client.setup.findings import Finding, SetupError, Status
from openharness_client.setup.record import Setup, Value

DAY_SECONDS = 86400
WARNING_DAYS = 7


def days_kept(agent: Agent) -> float | None:
    # A file that cannot be read is reported by the step that needs it.
    with contextlib.suppress(SetupError, OSError):
        return agent.registration.days_kept(targets.options_for(agent), settings.parse)
    return None


def should_keep(setup: Setup, agent: Agent, choice: bool | None) -> bool:
    """Whether our setting belongs in the agent's file. Without a choice, nothing changes."""
    if days_kept(agent) is not None:
        return choice is True
    if choice is False:
        return False
    with contextlib.suppress(SetupError, OSError):
        for file in targets.files_for(agent, targets.options_for(agent, keep_history=True)):
            edits = setup.record.settings.get(str(file.path))
            if edits and isinstance(file, SettingsFile):
                document = settings.parse(file)
                if any(document.get(value.keys) == value.written for value in edits.values):
                    return True
    return False


def check(sessions: list[Session]) -> Iterator[Finding]:
    for agent in targets.installed_agents():
        if (days := days_kept(agent)) is None:
            continue
        going = _count_older(agent, sessions, days - WARNING_DAYS)
        message = f"deletes sessions after {days:g} days; {going:,} will go in the next week"
        status: Status = "warning" if going else "note"
        yield Finding(agent.name, status, message, fix="run `openharness init --keep-history`")


def leave_if_needed(setup: Setup, agent: Agent, path: Path) -> list[Finding]:
    """Before `uninstall`: hand our setting over to the user if undoing it would delete sessions."""
    edits = setup.record.settings[str(path)]
    ours = [value for value in edits.values if value.keys in _keys_of_setting(agent)]
    if not ours or not path.exists():
        return []
    document = settings.parse(SettingsFile(path, edits.syntax, ""))
    ours = [value for value in ours if document.get(value.keys) == value.written]
    if not ours or not _undoing_deletes_sessions(setup, agent, path, ours):
        return []
    edits.values = [value for value in edits.values if value not in ours]
    edits.original = None  # Restoring the backup would undo the setting after all.
    names = ", ".join(f"`{'.'.join(value.keys)}`" for value in ours)
    message = f"{names} stays, since {agent.label} could otherwise delete your old sessions"
    return [Finding(agent.name, "note", message, path, "to have them deleted, remove it there")]


def _keys_of_setting(agent: Agent) -> set[Keys]:
    """Return the keys of the values that `--keep-history` sets."""
    wanted = targets.files_for(agent, targets.options_for(agent, keep_history=True))
    return {keys for file in wanted if isinstance(file, SettingsFile) for keys in file.values}


def _undoing_deletes_sessions(setup: Setup, agent: Agent, path: Path, ours: list[Value]) -> bool:
    """Whether the agent would delete a session without our setting. In doubt, it would."""

    def parse_undone(file: SettingsFile) -> SettingsText:
        document = settings.parse(file)
        if file.path == path:
            for value in ours:
                settings.restore(document, value)
        return document

    options = targets.options_for(agent)
    if not path.is_relative_to(options.home):
        return True  # `init` ran with another home for the agent, whose sessions we do not see.
    try:
        if (days := agent.registration.days_kept(options, parse_undone)) is None:
            return False
        return _count_older(agent, offline.report(str(setup.state_dir))["sessions"], days) > 0
    except SetupError:
        return True


def _count_older(agent: Agent, sessions: list[Session], days: float) -> int:
    home = os.path.join(targets.options_for(agent).home, "")
    cutoff = time.time() - days * DAY_SECONDS
    own = [one for one in sessions if one["agent"] == agent.name and one["path"].startswith(home)]
    return sum(_last_use(agent, session) < cutoff for session in own)


def _last_use(agent: Agent, session: Session) -> float:
    if agent.registration.ages_by_file_time:
        with contextlib.suppress(OSError):
            return os.path.getmtime(session["path"])
    return datetime.fromisoformat(session["updatedAt"]).timestamp()
