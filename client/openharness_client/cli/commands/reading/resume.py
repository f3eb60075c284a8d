import argparse

from openharness_agents import AGENTS, shell, variables_for
from openharness_agents.contract.agent import Unsupported
from openharness_client.cli import arguments
from openharness_client.cli.command_client import CommandClient
from openharness_client.cli.commands.reading import choosing, launching
from openharness_client.cli.output import print_json
from openharness_client.errors import NotFound, OpenHarnessError

SUMMARY = "Go on with a session in its own agent, which gets the arguments after `--`"
EXAMPLE = """ohctl resume --agent codex
ohctl resume 4f1c09ab --print -- --model opus"""
PASSES_ON_ARGUMENTS = True


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "id",
        metavar="ID",
        nargs="?",
        help="an id, its prefix or a path (default: the project's latest)",
    )
    arguments.add_project(parser)
    arguments.add_agent(parser)
    launching.add_print(parser)
    arguments.add_json(parser)


def run(args: argparse.Namespace) -> int:
    client = CommandClient()
    session_id = choosing.id_of(args.id)
    if session_id is None:
        if not (latest := client.sessions.latest(project=args.project, agent=args.agent)):
            raise NotFound(f"{args.project} has no session to resume; see `ohctl sessions`")
        session_id = latest["sessionId"]
    resumption = client.sessions.resume_command(session_id, project=args.project)
    choosing.check_agent(resumption["agent"], args.agent)
    if parent := resumption["parentSessionId"]:
        raise OpenHarnessError(f"that is a subagent; resume its parent: ohctl resume {parent}")
    if resumption["sessionId"].startswith("-"):
        raise OpenHarnessError("the session's id begins with '-', so its agent would read a flag")
    agent = AGENTS[resumption["agent"]]
    directory = launching.directory_for(client, resumption, shell.join(resumption["argv"]))
    if directory != resumption["cwd"]:
        path = client.sessions.get(resumption["sessionId"], outline=False)["path"]
        try:
            resumption["argv"] = agent.resume_elsewhere_command(resumption["sessionId"], path)
        except Unsupported as error:
            raise OpenHarnessError(str(error)) from None
    resumption["cwd"] = directory
    resumption["argv"] += args.passed_on
    if args.json:
        print_json(resumption)
        return 0
    variables = variables_for(agent.name, resumption["root"])
    return launching.start(resumption["argv"], directory, variables, only_print=args.print)
