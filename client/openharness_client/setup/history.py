"""The old sessions that agents delete by themselves. We keep no copy."""

import contextlib
import os
import time
from collections.abc import Iterator
from datetime import datetime

from openharness_agents.contract.agent import Agent
from openharness_agents.contract.registration import SettingsFile
from openharness_client.results import Session
from openharness_client.setup import targets
from openharness_client.setup.editing import settings
from openharness_client.setup.findings import Finding, SetupError, Status
from openharness_client.setup.record import Ledger

DAY_SECONDS = 86400
WARNING_DAYS = 7


def days_kept(agent: Agent) -> float | None:
    # A file that cannot be read is reported by the step that needs it.
    with contextlib.suppress(SetupError, OSError):
        return agent.registration.days_kept(targets.offer_to(agent), settings.parse)
    return None


def to_keep(ledger: Ledger, agent: Agent, wish: bool | None) -> bool:
    """Whether our setting belongs in the agent's file. Without a wish, things stay as they are."""
    if days_kept(agent) is not None:
        return wish is True
    if wish is False:
        return False
    with contextlib.suppress(SetupError, OSError):
        for file in targets.files_for(agent, targets.offer_to(agent, keep_history=True)):
            if isinstance(file, SettingsFile) and (
                edits := ledger.record.settings.get(str(file.path))
            ):
                document = settings.parse(file)
                if any(document.get(value.keys) == value.written for value in edits.values):
                    return True
    return False


def check(sessions: list[Session]) -> Iterator[Finding]:
    for agent in targets.installed_agents():
        if (days := days_kept(agent)) is None:
            continue
        home = os.path.join(targets.offer_to(agent).home, "")
        cutoff = time.time() - (days - WARNING_DAYS) * DAY_SECONDS
        own = [s for s in sessions if s["agent"] == agent.name and s["path"].startswith(home)]
        going = sum(_last_use(agent, session) < cutoff for session in own)
        message = f"deletes sessions after {days:g} days; {going:,} will go in the next week"
        status: Status = "warning" if going else "note"
        yield Finding(agent.name, status, message, fix="run `openharness init --keep-history`")


def _last_use(agent: Agent, session: Session) -> float:
    if agent.registration.ages_by_file_time:
        with contextlib.suppress(OSError):
            return os.path.getmtime(session["path"])
    return datetime.fromisoformat(session["updatedAt"]).timestamp()
