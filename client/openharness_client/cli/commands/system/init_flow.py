"""What `init` asks, does and prints. It is apart from the flags so that `--help` stays quick."""

import argparse
import os
from pathlib import Path

from openharness_agents.contract.agent import Agent
from openharness_client.cli import output
from openharness_client.cli.asking import confirm
from openharness_client.cli.commands.system import setup_output
from openharness_client.errors import InvalidParams
from openharness_client.setup import history, targets
from openharness_client.setup.findings import Finding, attempt, has
from openharness_client.setup.install import Choices, install, scope_of
from openharness_client.setup.record import BACKUPS_NAME, Setup, check_writable, open_setup
from openharness_client.wire import paths

GRANT_TERMS = """\
To go on with another agent's work, an agent runs `ohctl brief`, `show`, `recall` or `recap`. They
print from sessions and change nothing. You can let the agents run these commands unasked, and
search sessions, in all your projects. The commands also reach any host that you add."""


def run(args: argparse.Namespace) -> int:
    def run_install(dry_run: bool) -> list[Finding]:
        with open_setup(paths.state_dir(), dry_run=dry_run) as setup:
            return install(setup, choices)

    asking = output.has_terminal() and not (args.yes or args.dry_run or args.json)
    agents = targets.named_agents(args.agent) or targets.installed_agents()
    project = _project(args.project)
    for flag, choice in (("--keep-history", args.keep_history), ("--hooks", args.hooks)):
        if project and choice is not None:
            raise InvalidParams(f"{flag} changes your own settings, so it goes without --project")
    if failure := attempt("state", None, lambda: check_writable(paths.state_dir())):
        return setup_output.report(failure, as_json=args.json)
    readers = _readers(agents, project, args.allow_read, asking=asking)
    keep = args.keep_history
    if keep is None and asking and not project:
        keep = _ask_about_history(agents)
    choices = Choices(agents, project, readers, keep, args.hooks, service=not args.no_service)
    if asking and has(plan := run_install(dry_run=True), "planned"):
        setup_output.report(plan, as_json=False)
        if not confirm("Go ahead?", default=True):
            output.note("Nothing was changed.")
            return 1
    done = run_install(args.dry_run)
    code = setup_output.report(done, as_json=args.json)
    if not args.json:
        print("\n" + "\n".join(_closing_lines(done, choices, dry_run=args.dry_run)))
    return code


def _project(name: str | None) -> Path | None:
    if name is None:
        return None
    project = Path(paths.as_on_disk(os.path.realpath(name)))
    if not project.is_dir():
        raise InvalidParams(f"--project: {name} is not a directory")
    if project == Path.home().resolve():
        raise InvalidParams("--project: your home holds your own settings; leave the flag out")
    return project


def _readers(
    agents: list[Agent], project: Path | None, allow_read: bool | None, *, asking: bool
) -> list[Agent]:
    """Return the agents that may read sessions. An earlier grant lasts until `--no-allow-read`."""
    if allow_read is not None:
        return agents if allow_read else []
    grants = Setup(paths.state_dir(), dry_run=True).record.read_grants
    others = [agent for agent in agents if scope_of(agent, project) not in grants]
    if asking and others:
        output.note(GRANT_TERMS)
        if confirm("Allow it?"):
            return agents
    return [agent for agent in agents if agent not in others]


def _ask_about_history(agents: list[Agent]) -> bool | None:
    deleting = {agent: days for agent in agents if (days := history.days_kept(agent))}
    for agent, days in deleting.items():
        output.note(f"{agent.label} deletes a session after {days:g} days.")
    if deleting and confirm("Turn that off? OpenHarness keeps no copy."):
        return True
    return None


def _closing_lines(done: list[Finding], choices: Choices, *, dry_run: bool) -> list[str]:
    if dry_run:
        return ["This was a dry run: nothing was changed."]
    lines = [] if has(done, "changed") else ["Nothing was changed."]
    if any(finding.backup for finding in done):
        folder = output.sanitized(output.tilde(f"{paths.state_dir()}/{BACKUPS_NAME}"))
        lines.append(f"The files as they were are in {folder}.")
    failed = {finding.subject for finding in done if finding.status == "error"}
    if failed:
        lines.append(f"Not fully set up: {', '.join(sorted(failed))}. See the errors above.")
    if len(choices.readers) < len(choices.agents):
        lines.append("To let the agents read each other's sessions unasked, add --allow-read.")
    if not (choices.project or Setup(paths.state_dir(), dry_run=True).record.hooked_agents):
        lines.append("To have them told when they work on the same files, add --hooks.")
    if ready := [agent for agent in choices.agents if agent.name not in failed]:
        other = ready[0].label if len(ready) > 1 else "the last session"
        lines.append(
            f'Try it: start `{ready[-1].command}` in a project and say "Review what {other} '
            'just did". An agent that is running needs a restart.'
        )
    return [*lines, "`ohctl sessions` lists your sessions, and `ohctl doctor` checks the set-up."]
