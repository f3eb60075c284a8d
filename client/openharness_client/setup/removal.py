"""`uninstall`: take out what the record says that `init` put in."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from openharness_agents.contract.agent import Agent
from openharness_agents.contract.registration import SERVER, SettingsFile
from openharness_client.setup import data, history, targets
from openharness_client.setup.editing import files, own_files, settings
from openharness_client.setup.findings import Finding, SetupError, attempt, has
from openharness_client.setup.record import Ledger, Record, Scope, open_ledger
from openharness_client.setup.recovery import recover
from openharness_client.setup.service import lifecycle
from openharness_client.wire import launch, paths


@dataclass(frozen=True)
class Extent:
    agents: Sequence[Agent]
    """None of them means all."""
    project: Path | None

    @property
    def is_everything(self) -> bool:
        return not self.agents and self.project is None

    def covers(self, scope: Scope) -> bool:
        named = not self.agents or any(scope.agent == agent.name for agent in self.agents)
        return named and (self.project is None or scope.project == str(self.project))


def uninstall(extent: Extent, *, purge: bool, force: bool, dry_run: bool) -> list[Finding]:
    state_dir = Path(paths.state_dir())
    has_data = state_dir.exists() or _recovered(Ledger(str(state_dir), dry_run=True), extent)
    with open_ledger(str(state_dir), dry_run=dry_run or not has_data) as ledger:
        _recovered(ledger, extent)
        findings = []
        if extent.is_everything:
            findings += _stop_daemon(ledger, force=force) + lifecycle.uninstall(ledger)
        keeping = [agent for agent in targets.REGISTRABLE if history.days_kept(agent) is None]
        findings += _remove_entries(ledger, extent)
        for agent in keeping:
            if days := history.days_kept(agent):
                message = f"deletes sessions after {days:g} days again, from its next start"
                findings.append(Finding(agent.name, "warning", message, fix="copy what you need"))
        _remove_folders(ledger)
    if not (extent.is_everything and state_dir.exists()):
        return findings
    if purge and not has(findings, "error"):
        step = partial(data.purge, state_dir, dry_run=dry_run)
        return findings + attempt("data", state_dir, step)
    message = "kept until the errors above are mended" if purge else "kept; --purge deletes it"
    return [*findings, Finding("data", "note", message, state_dir)]


def _recovered(ledger: Ledger, extent: Extent) -> bool:
    """Add what the record has lost, and return whether it now holds anything."""
    recover(ledger, extent.agents or targets.REGISTRABLE)
    lifecycle.recover(ledger)
    return ledger.record != Record()


def _remove_entries(ledger: Ledger, extent: Extent) -> list[Finding]:
    record, findings = ledger.record, []
    for name, edits in list(record.settings.items()):
        if extent.covers(edits.scope):
            step = partial(settings.take_out, ledger, Path(name))
            findings += attempt(edits.scope.agent, Path(name), step)
    for name, file in list(record.own_files.items()):
        if extent.covers(file.scope):
            step = partial(own_files.take_out, ledger, Path(name))
            findings += attempt(file.scope.agent, Path(name), step)
    record.read_grants = [scope for scope in record.read_grants if not extent.covers(scope)]
    record.hooked_agents = [
        name for name in record.hooked_agents if not extent.covers(Scope(agent=name))
    ]
    handled = {finding.path for finding in findings}
    for agent in extent.agents or targets.REGISTRABLE:
        registration = targets.server_file(agent, extent.project)
        if registration.path not in handled:
            findings += _left_registered(agent, registration)
    return findings


def _stop_daemon(ledger: Ledger, *, force: bool) -> list[Finding]:
    """Raises while a job runs, so it comes before any other change."""
    state_dir = str(ledger.state_dir)
    if ledger.dry_run:
        return [Finding("daemon", "planned", "stopped")] if launch.is_running(state_dir) else []
    return [Finding("daemon", "changed", "stopped")] if launch.stop(state_dir, force=force) else []


def _remove_folders(ledger: Ledger) -> None:
    record = ledger.record
    if not ledger.dry_run:
        left = files.remove_if_empty(record.folders)
        record.folders = left if record.scopes() or record.service else []


def _left_registered(agent: Agent, registration: SettingsFile) -> list[Finding]:
    # A file that we never changed is not our failure, whatever its state.
    with contextlib.suppress(SetupError, OSError, UnicodeEncodeError):
        if settings.is_our_server(settings.registered_server(registration)):
            message = "left alone: `init` has no record of making this registration"
            fix = f"remove it with `{agent.command} mcp remove {SERVER}`"
            return [Finding(agent.name, "note", message, registration.path, fix)]
    return []
