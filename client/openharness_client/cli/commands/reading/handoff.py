from __future__ import annotations

import argparse
import re
import sys
import time
from typing import TYPE_CHECKING, NamedTuple

from openharness_agents import AGENTS, shell, variables_for
from openharness_agents.contract.agent import Agent, Unsupported
from openharness_agents.contract.reading import takeover
from openharness_client import Client
from openharness_client.cli import arguments, remote
from openharness_client.cli.command_client import CommandClient
from openharness_client.cli.commands.reading import choosing, launching
from openharness_client.cli.commands.system.hook import CONTINUES_VARIABLE
from openharness_client.cli.output import note
from openharness_client.errors import NotFound, OpenHarnessError
from openharness_client.setup import grants
from openharness_client.wire import paths
from openharness_client.wire.hosts.known import Host

if TYPE_CHECKING:
    from openharness_client.results import Session

SUMMARY = "Have another agent go on with a session; it gets the arguments after `--`"
EXAMPLE = """ohctl handoff --to codex
ohctl handoff --to gemini --from claude --message "Write the tests first" -- --sandbox"""
PASSES_ON_ARGUMENTS = True

WARNING_SECONDS = 4

# One of these cautions may end the next agent's first prompt.
GONE = " Its directory is gone, so check which of its changes are here."
ELSEWHERE = """ The session ran on the machine {host}, so the command needs the network: if a \
sandbox blocks it, ask to run it outside. Check which of the session's changes are here."""


def configure(parser: argparse.ArgumentParser) -> None:
    choosing.add_session(parser)
    parser.add_argument("--to", metavar="AGENT", required=True, help="the agent that goes on")
    parser.add_argument(
        "--from", dest="agent", metavar="AGENT", help="take this agent's latest session"
    )
    parser.add_argument("--message", metavar="TEXT", help="what else to tell the next agent")
    arguments.add_project(parser)
    launching.add_print(parser)


class Predecessor(NamedTuple):
    """The session to go on from."""

    client: Client
    session: Session
    address: str
    """The argument with which `brief` finds the session."""
    directory: str
    variables: dict[str, str]
    caution: str


def run(args: argparse.Namespace) -> int:
    successor = choosing.named_agent(args.to)
    ohctl = grants.ohctl_command(successor)
    there = remote.split_session(args.session or "")
    client, session, address, directory, variables, caution = (
        _on_host(*there, args) if there else _here(args, successor)
    )
    command = f"{ohctl} brief {shell.quote(address)}"
    prompt = takeover.prompt(AGENTS[session["agent"]].a_label, command, caution, args.message)
    allowed = grants.reading_commands(ohctl, names=("brief", "show"))
    try:
        argv = successor.handoff_command(prompt, allowed, args.passed_on, paths.state_dir())
    except Unsupported as error:
        raise OpenHarnessError(str(error)) from None
    if _warn_if_running(client, session) and sys.stdout.isatty() and not args.print:
        time.sleep(WARNING_SECONDS)  # The next agent is about to clear the screen.
    if not args.print:  # The new session needs no note about the one that it takes over.
        variables[CONTINUES_VARIABLE] = session["sessionId"]
    return launching.start(argv, directory, variables, only_print=args.print)


def _here(args: argparse.Namespace, successor: Agent) -> Predecessor:
    client, ohctl = CommandClient(), grants.ohctl_command(successor)
    session = choosing.find(client, choosing.id_of(args.session), args.project, args.agent)
    choosing.check_agent(session["agent"], args.agent)
    resumption = client.sessions.resume_command(session["sessionId"], project=args.project)
    way_out = f"{ohctl} brief {shell.quote(session['path'])}"
    directory = launching.directory_for(client, resumption, way_out)
    caution = GONE if directory != resumption["cwd"] else ""
    # `brief` opens only files in an agent's store, and these variables tell it where that is.
    variables = variables_for(session["agent"], resumption["root"])
    address = session["sessionId"] if successor.asks_about_outside_paths else session["path"]
    return Predecessor(client, session, address, directory, variables, caution)


def _on_host(host: Host, name: str, args: argparse.Namespace) -> Predecessor:
    client = Client(host=host.name)
    if choosing.is_path(name):
        listed = client.sessions.list(subagents=True, limit=0)
        session = next((one for one in listed if one["path"] == name), None)
    elif name:
        session = client.sessions.get(name, outline=False)
    else:
        session = client.sessions.latest(project=args.project, agent=args.agent)
    if not session:
        raise NotFound(f"{host.name} has no such session; see `ohctl sessions --all-hosts`")
    # The host's words go into a prompt and a command line, so they must be what they claim to be.
    if session["agent"] not in AGENTS or not re.fullmatch(r"\w[\w-]{0,200}", session["sessionId"]):
        raise OpenHarnessError(f"{host.name} names an agent or an id that this version cannot use")
    choosing.check_agent(session["agent"], args.agent)
    directory = remote.directory_here(host, session["cwd"], args.project)
    address = f"{host.name}:{session['sessionId']}"
    return Predecessor(client, session, address, directory, {}, ELSEWHERE.format(host=host.name))


def _warn_if_running(client: Client, session: Session) -> bool:
    running = client.sessions.list(agent=session["agent"], running=True, subagents=True, limit=0)
    if not any(one["sessionId"] == session["sessionId"] for one in running):
        return False
    is_limited = session.get("state") == "limited"
    later = " It may go on by itself when its limit resets." if is_limited else ""
    note(
        f"Warning: {AGENTS[session['agent']].label} is still running in that session.{later} "
        "Quit it, or two agents may edit the same files."
    )
    return True
