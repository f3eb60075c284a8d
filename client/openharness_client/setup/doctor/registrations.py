"""Checks each registration by starting its command as the agent would."""

import os
import shlex
from functools import partial
from pathlib import Path
from typing import Any

from openharness_agents.contract.agent import Agent
from openharness_agents.contract.launching.registration import TOOLS
from openharness_client.setup import install, targets
from openharness_client.setup.doctor.probe import ProbeError, list_tools
from openharness_client.setup.editing import settings
from openharness_client.setup.findings import Finding, SetupError, Status, attempt, has
from openharness_client.setup.record import Setup


def check_registrations(setup: Setup) -> list[Finding]:
    """A project's command is run only where `init` registered it: a clone could name any."""
    scopes = setup.record.scopes()
    findings = []
    installed = targets.installed_agents()
    for agent in targets.REGISTRABLE:
        recorded = [scope.project for scope in scopes if scope.agent == agent.name]
        projects = [Path(name) if name else None for name in recorded]
        for project in projects or ([None] if agent in installed else []):
            step = partial(_check, setup, agent, project)
            findings += attempt(agent.name, targets.server_file(agent, project).path, step)
    if not findings:
        fix = "install one, then run `openharness init`"
        return [Finding("agents", "warning", "no agent is installed", fix=fix)]
    if not has(findings, "ok", "error"):
        message = "no agent has the MCP server"
        findings.append(Finding("agents", "error", message, fix="run `openharness init`"))
    return findings


def _check(setup: Setup, agent: Agent, project: Path | None) -> list[Finding]:
    registration, scope = targets.server_file(agent, project), install.scope_of(agent, project)
    path = registration.path
    flags = f"--agent {agent.name}" + (f" --project {shlex.quote(str(project))}" if project else "")
    fix = f"run `openharness init {flags}`"
    if project and not project.is_dir():
        fix = f"run `ohctl uninstall {flags}`"
        return [Finding(agent.name, "note", "the project is gone", project, fix)]
    entry = settings.registered_server(registration)
    if not entry:
        status: Status = "error" if str(path) in setup.record.settings else "warning"
        return [Finding(agent.name, status, "the MCP server is not registered", path, fix)]
    settings.refuse_another_server(entry)
    count = _probe(agent, entry, project or Path.home(), fix)
    findings = [Finding(agent.name, "ok", f"the server starts and lists {count} tools", path)]
    may_read = scope in setup.record.read_grants
    for finding in install.set_up(setup, agent, project, may_read=may_read):
        if finding.status == "planned":
            message = f"differs from what `init` writes ({finding.message})"
            findings.append(Finding(agent.name, "warning", message, finding.path, fix))
        elif finding.status in ("warning", "error"):
            findings.append(finding)
    if not project and agent.name in setup.record.hooked_agents and len(findings) == 1:
        findings.append(Finding(agent.name, "ok", "the hooks for notes are in place"))
    if not (may_read or agent.reads_anywhere):
        fix = f"run `openharness init --allow-read {flags}`"
        findings.append(Finding(agent.name, "note", "has to ask before `ohctl brief`", fix=fix))
    return findings


def _probe(agent: Agent, entry: dict[str, Any], cwd: Path, fix: str) -> int:
    command, *args = settings.command_line(entry)
    try:
        env = agent.registration.server_environment(entry, dict(os.environ))
        tools = list_tools([command, *args], {k: str(v) for k, v in env.items()}, cwd)
    except TypeError:
        raise SetupError("the variables in the registration are not usable", fix) from None
    except ProbeError as error:
        raise SetupError(f"`{command}` {error}", fix) from None
    if missing := [tool for tool in TOOLS if tool not in tools]:
        raise SetupError(f"`{command}` does not list {', '.join(missing)}", fix)
    return len(tools)
