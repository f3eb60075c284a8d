"""`init`: bring every chosen agent, and the login service, to the state that we need."""

import shutil
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from openharness_agents.contract.agent import Agent
from openharness_agents.contract.launching.registration import SERVER, SettingsFile
from openharness_client.setup import history, targets
from openharness_client.setup.editing import own_files, settings
from openharness_client.setup.findings import Finding, attempt, has
from openharness_client.setup.record import Scope, Setup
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


def install(setup: Setup, choices: Choices) -> list[Finding]:
    findings = []
    recover(setup, choices.agents)
    for agent in choices.agents:
        findings += set_up(
            setup,
            agent,
            choices.project,
            agent in choices.readers,
            choices.keep_history,
            choices.hooks,
        )
    if not choices.agents:
        fix = "install one and run this again, or name it with --agent"
        message = f"none of {', '.join(agent.label for agent in targets.REGISTRABLE)} is installed"
        findings.append(Finding("agents", "warning", message, fix=fix))
    if choices.project and not shutil.which(SERVER):
        message = f"a project's files name `{SERVER}` without a path, and it is not on your PATH"
        fix = "add its folder to PATH, or run `openharness init` without --project"
        findings.append(Finding("agents", "warning", message, fix=fix))
    return findings + (lifecycle.install(setup) if choices.service else [])


def set_up(
    setup: Setup,
    agent: Agent,
    project: Path | None,
    may_read: bool,
    keep_history: bool | None = None,
    hooks: bool | None = None,
) -> list[Finding]:
    """Set up one agent. Where `keep_history` or `hooks` is None, that setting stays as it is."""
    scope = scope_of(agent, project)
    keep = history.should_keep(setup, agent, keep_history)
    hooked = setup.record.hooked_agents
    if hooks and agent.name not in hooked:
        hooked.append(agent.name)
    elif hooks is False and agent.name in hooked:
        hooked.remove(agent.name)
    options = targets.options_for(
        agent, project, may_read=may_read, keep_history=keep, hooks=agent.name in hooked
    )
    findings = [] if may_read else _record_grant(setup, scope, may_read=False)
    plan = targets.files_for(agent, options)
    for wanted in plan:
        if isinstance(wanted, SettingsFile):
            step = partial(settings.add_entries, setup, scope, wanted)
        else:
            step = partial(own_files.install, setup, scope, wanted)
        findings += attempt(agent.name, wanted.path, step)
        if wanted is plan[0] and has(findings, "error"):
            return findings  # The other files are of no use without the registration.
    findings += _drop_unwanted_files(setup, agent, project, {wanted.path for wanted in plan})
    if has(findings, "error"):
        return findings
    if may_read:
        findings += _record_grant(setup, scope, may_read=True)

    def look_for_obstacles() -> list[Finding]:
        found = agent.registration.obstacles(options, settings.parse)
        return [Finding(agent.name, "warning", message, path, fix) for path, message, fix in found]

    return findings + attempt(agent.name, None, look_for_obstacles)


def _drop_unwanted_files(
    setup: Setup, agent: Agent, project: Path | None, wanted: set[Path]
) -> list[Finding]:
    """Remove what an earlier `init` wrote and this one does not, such as a grant's policy file.

    Files in another home of the same agent stay.
    """
    findings, scope = [], scope_of(agent, project)
    options = targets.options_for(agent, project, may_read=True, hooks=True)
    known = [Path(name) for name, file in setup.record.own_files.items() if file.scope == scope]
    at_home = [path for path in known if path.is_relative_to(options.home)]
    for path in at_home + [file.path for file in targets.files_for(agent, options)]:
        if path not in wanted and str(path) in setup.record.own_files:
            findings += attempt(agent.name, path, partial(own_files.uninstall, setup, path))
        elif path not in wanted and str(path) in setup.record.settings:
            findings += attempt(agent.name, path, partial(settings.remove_entries, setup, path))
    return findings


def _record_grant(setup: Setup, scope: Scope, *, may_read: bool) -> list[Finding]:
    grants = setup.record.read_grants
    if may_read == (scope in grants):
        return []
    if may_read:
        grants.append(scope)
    else:
        grants.remove(scope)
    setup.save()
    message = "may search every project's sessions" if may_read else "may no longer read sessions"
    return [Finding(scope.agent, "planned" if setup.dry_run else "changed", message)]
