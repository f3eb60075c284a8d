"""`uninstall`: take out what the record says that `init` put in."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from openharness_agents import AGENTS
from openharness_agents.contract.agent import Agent
from openharness_agents.contract.launching.registration import SERVER, SettingsFile
from openharness_client.setup import data, files, history, targets
from openharness_client.setup.editing import own_files, settings
from openharness_client.setup.findings import Finding, SetupError, attempt, has
from openharness_client.setup.record import Record, Scope, Setup, open_setup
from openharness_client.setup.recovery import recover
from openharness_client.setup.service import lifecycle
from openharness_client.wire import launch, paths


@dataclass(frozen=True)
class Selection:
    agents: Sequence[Agent]
    """An empty list means every agent."""
    project: Path | None

    @property
    def is_everything(self) -> bool:
        return not self.agents and self.project is None

    def covers(self, scope: Scope) -> bool:
        named = not self.agents or any(scope.agent == agent.name for agent in self.agents)
        return named and (self.project is None or scope.project == str(self.project))


def uninstall(selection: Selection, *, purge: bool, force: bool, dry_run: bool) -> list[Finding]:
    state_dir = Path(paths.state_dir())
    has_data = state_dir.exists() or _recover(Setup(str(state_dir), dry_run=True), selection)
    with open_setup(str(state_dir), dry_run=dry_run or not has_data) as setup:
        _recover(setup, selection)
        findings = []
        if selection.is_everything:
            findings += _stop_daemon(setup, force=force) + lifecycle.uninstall(setup)
        keeping = [agent for agent in targets.REGISTRABLE if history.days_kept(agent) is None]
        findings += _remove_entries(setup, selection)
        for agent in keeping:
            if days := history.days_kept(agent):
                message = f"deletes sessions after {days:g} days again, from its next start"
                findings.append(Finding(agent.name, "warning", message, fix="copy what you need"))
        _remove_folders(setup)
    if not (selection.is_everything and state_dir.exists()):
        return findings
    if purge and not has(findings, "error"):
        step = partial(data.purge, state_dir, dry_run=dry_run)
        return findings + attempt("data", state_dir, step)
    message = "kept until the errors above are mended" if purge else "kept; --purge deletes it"
    return [*findings, Finding("data", "note", message, state_dir)]


def _recover(setup: Setup, selection: Selection) -> bool:
    """Add what the record has lost, and return whether it now holds anything."""
    recover(setup, selection.agents or targets.REGISTRABLE)
    lifecycle.recover(setup)
    return setup.record != Record()


def _remove_entries(setup: Setup, selection: Selection) -> list[Finding]:
    record, findings = setup.record, []
    for name, edits in list(record.settings.items()):
        if selection.covers(edits.scope):
            step = partial(_remove_from_file, setup, Path(name))
            findings += attempt(edits.scope.agent, Path(name), step)
    for name, file in list(record.own_files.items()):
        if selection.covers(file.scope):
            step = partial(own_files.uninstall, setup, Path(name))
            findings += attempt(file.scope.agent, Path(name), step)
    record.read_grants = [scope for scope in record.read_grants if not selection.covers(scope)]
    record.hooked_agents = [
        name for name in record.hooked_agents if not selection.covers(Scope(agent=name))
    ]
    handled = {finding.path for finding in findings}
    for agent in selection.agents or targets.REGISTRABLE:
        registration = targets.server_file(agent, selection.project)
        if registration.path not in handled:
            findings += _unrecorded_registration(agent, registration)
    return findings


def _remove_from_file(setup: Setup, path: Path) -> list[Finding]:
    agent = AGENTS.get(setup.record.settings[str(path)].scope.agent)
    findings = history.leave_if_needed(setup, agent, path) if agent else []
    return findings + settings.remove_entries(setup, path)


def _stop_daemon(setup: Setup, *, force: bool) -> list[Finding]:
    """This raises while a job runs, so it comes before any other change."""
    state_dir = str(setup.state_dir)
    if setup.dry_run:
        return [Finding("daemon", "planned", "stopped")] if launch.is_running(state_dir) else []
    return [Finding("daemon", "changed", "stopped")] if launch.stop(state_dir, force=force) else []


def _remove_folders(setup: Setup) -> None:
    record = setup.record
    if not setup.dry_run:
        left = files.remove_if_empty(record.folders)
        record.folders = left if record.scopes() or record.service else []


def _unrecorded_registration(agent: Agent, registration: SettingsFile) -> list[Finding]:
    # A file that we never changed is not our failure, whatever its state.
    with contextlib.suppress(SetupError, OSError, UnicodeEncodeError):
        if settings.is_our_server(settings.registered_server(registration)):
            message = "left alone: `init` has no record of making this registration"
            fix = f"remove it with `{agent.command} mcp remove {SERVER}`"
            return [Finding(agent.name, "note", message, registration.path, fix)]
    return []
