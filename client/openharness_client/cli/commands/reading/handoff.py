import argparse
import sys
import time

from openharness_agents import AGENTS, shell, variables_for
from openharness_agents.contract.agent import Unsupported
from openharness_client import Client
from openharness_client.cli import arguments
from openharness_client.cli.commands.reading import choosing, launching
from openharness_client.cli.output import note
from openharness_client.cli.progress import PatientClient
from openharness_client.errors import OpenHarnessError
from openharness_client.results import Session
from openharness_client.setup import grants
from openharness_client.wire import paths

SUMMARY = "Have another agent go on with a session; it gets the arguments after `--`"
EXAMPLE = """ohctl handoff --to codex
ohctl handoff --to gemini --from claude --message "Write the tests first" -- --sandbox"""
PASSES_ON_ARGUMENTS = True

WARNING_SECONDS = 4

PROMPT = """\
Take over from a {agent} session in this project. First run this command, which prints what the \
user asked, what is done, what is open and what failed:

{command}

Then go on with that work from where it stopped."""


def configure(parser: argparse.ArgumentParser) -> None:
    choosing.add_session(parser)
    parser.add_argument("--to", metavar="AGENT", required=True, help="the agent that goes on")
    parser.add_argument(
        "--from", dest="agent", metavar="AGENT", help="take this agent's latest session"
    )
    parser.add_argument("--message", metavar="TEXT", help="what else to tell the next agent")
    arguments.add_project(parser)
    launching.add_print(parser)


def run(args: argparse.Namespace) -> int:
    successor, client = choosing.named_agent(args.to), PatientClient()
    session = choosing.find(client, choosing.id_of(args.session), args.project, args.agent)
    choosing.check_agent(session["agent"], args.agent)
    resumption = client.sessions.resume_command(session["sessionId"], project=args.project)
    ohctl = grants.ohctl_command(successor)
    brief = f"{ohctl} brief {shell.quote(session['path'])}"
    directory = launching.directory_for(client, resumption, brief)
    prompt = PROMPT.format(agent=AGENTS[session["agent"]].label, command=brief)
    if directory != resumption["cwd"]:
        prompt += " Its directory is gone, so check which of its changes are here."
    if args.message:
        prompt += f"\n\n{args.message}"
    allowed = grants.reading_commands(ohctl)
    try:
        argv = successor.handoff_command(prompt, allowed, args.passed_on, paths.state_dir())
    except Unsupported as error:
        raise OpenHarnessError(str(error)) from None
    if _warn_if_running(client, session) and sys.stdout.isatty() and not args.print:
        time.sleep(WARNING_SECONDS)  # the next agent is about to take over the screen
    # Without them, `brief` would not take the path for a session in its agent's store.
    start = launching.Start(argv, directory, variables_for(session["agent"], resumption["root"]))
    if args.print:
        print(start.as_shell_line())
    else:
        start.become()
    return 0


def _warn_if_running(client: Client, session: Session) -> bool:
    running = client.sessions.list(agent=session["agent"], running=True, subagents=True, limit=0)
    if not any(one["sessionId"] == session["sessionId"] for one in running):
        return False
    later = " It may go on by itself when its limit resets." * (session["state"] == "limited")
    note(
        f"Warning: {AGENTS[session['agent']].label} is still running in that session.{later} "
        "Quit it, or two agents may edit the same files."
    )
    return True
