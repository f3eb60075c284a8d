"""`init`: bring every chosen agent, and the login service, to the state that we need."""

import shutil
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from openharness_agents.contract.agent import Agent
from openharness_agents.contract.registration import SERVER, SettingsFile
from openharness_client.setup import history, targets
from openharness_client.setup.editing import own_files, settings
from openharness_client.setup.findings import Finding, attempt, has
from openharness_client.setup.record import Ledger, Scope
from openharness_client.setup.recovery import recover
from openharness_client.setup.service import lifecycle


@dataclass(frozen=True)
class Choices:
    agents: Sequence[Agent]
    project: Path | None
    readers: Collection[Agent]
    """The agents that may run the commands that read sessions unasked."""
    keep_history: bool | None
    hooks: bool | None
    service: bool


def scope_of(agent: Agent, project: Path | None) -> Scope:
    return Scope(agent=agent.name, project=str(project) if project else None)


def install(ledger: Ledger, choices: Choices) -> list[Finding]:
    findings = []
    recover(ledger, choices.agents)
    for agent in choices.agents:
        findings += set_up(
            ledger,
            agent,
            choices.project,
            agent in choices.readers,
            choices.keep_history,
            choices.hooks,
        )
    if not choices.agents:
        fix = "install one and run this again, or name it with --agent"
        message = (
            "none of " + ", ".join(agent.label for agent in targets.REGISTRABLE) + " is installed"
        )
        findings.append(Finding("agents", "warning", message, fix=fix))
    if choices.project and not shutil.which(SERVER):
        message = f"a project's files name `{SERVER}` without a path, and it is not on your PATH"
        fix = "add its folder to PATH, or run `openharness init` without --project"
        findings.append(Finding("agents", "warning", message, fix=fix))
    return findings + (lifecycle.install(ledger) if choices.service else [])


def set_up(
    ledger: Ledger,
    agent: Agent,
    project: Path | None,
    may_read: bool,
    keep_history: bool | None = None,
    hooks: bool | None = None,
) -> list[Finding]:
    """Without a wish about history or hooks, they stay as they are."""
    scope = scope_of(agent, project)
    keep = history.to_keep(ledger, agent, keep_history)
    hooked = ledger.record.hooked_agents
    if hooks is not None and hooks != (agent.name in hooked):
        (hooked.append if hooks else hooked.remove)(agent.name)
    offer = targets.offer_to(
        agent, project, may_read=may_read, keep_history=keep, hooks=agent.name in hooked
    )
    findings = [] if may_read else _record_grant(ledger, scope, may_read=False)
    plan = targets.files_for(agent, offer)
    for wanted in plan:
        if isinstance(wanted, SettingsFile):
            step = partial(settings.put_in, ledger, scope, wanted)
        else:
            step = partial(own_files.put_in, ledger, scope, wanted)
        findings += attempt(agent.name, wanted.path, step)
        if wanted is plan[0] and has(findings, "error"):
            return findings  # the rest is of no use without the registration
    findings += _drop_unwanted_files(ledger, agent, project, {wanted.path for wanted in plan})
    if has(findings, "error"):
        return findings
    if may_read:
        findings += _record_grant(ledger, scope, may_read=True)

    def look_for_obstacles() -> list[Finding]:
        found = agent.registration.obstacles(offer, settings.parse)
        return [Finding(agent.name, "warning", message, path, fix) for path, message, fix in found]

    return findings + attempt(agent.name, None, look_for_obstacles)


def _drop_unwanted_files(
    ledger: Ledger, agent: Agent, project: Path | None, wanted: set[Path]
) -> list[Finding]:
    """Such as the policy that came with a grant. Another home of the same agent keeps its own."""
    findings, scope = [], scope_of(agent, project)
    offer = targets.offer_to(agent, project, may_read=True, hooks=True)
    known = [Path(name) for name, file in ledger.record.own_files.items() if file.scope == scope]
    at_home = [path for path in known if path.is_relative_to(offer.home)]
    for path in at_home + [file.path for file in targets.files_for(agent, offer)]:
        if path not in wanted and str(path) in ledger.record.own_files:
            findings += attempt(agent.name, path, partial(own_files.take_out, ledger, path))
        elif path not in wanted and str(path) in ledger.record.settings:
            findings += attempt(agent.name, path, partial(settings.take_out, ledger, path))
    return findings


def _record_grant(ledger: Ledger, scope: Scope, *, may_read: bool) -> list[Finding]:
    grants = ledger.record.read_grants
    if may_read == (scope in grants):
        return []
    if may_read:
        grants.append(scope)
    else:
        grants.remove(scope)
    ledger.save()
    message = "may search every project's sessions" if may_read else "may no longer read sessions"
    return [Finding(scope.agent, "planned" if ledger.dry_run else "changed", message)]
