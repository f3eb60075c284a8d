import argparse
import os
import shlex
import shutil
import signal
import sys

from openharness_agents import variables_for
from openharness_client import Client, NotFound, OpenHarnessError
from openharness_client.cli import arguments
from openharness_client.cli.output import harmless, print_json
from openharness_client.cli.progress import PatientClient
from openharness_client.results import Resumption

SUMMARY = "Go on with a session in its own agent, in the directory where it began"
EXAMPLE = """ohctl resume --agent codex
ohctl resume 4f1c09ab --print"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "id", metavar="ID", nargs="?", help="an id or its prefix (default: the project's latest)"
    )
    arguments.add_project(parser)
    arguments.add_agent(parser)
    parser.add_argument("--print", action="store_true", help="print the command, and run nothing")
    arguments.add_json(parser)


def run(args: argparse.Namespace) -> int:
    client = PatientClient()
    session_id = args.id if args.id is not None else _latest(client, args)
    resumption = client.sessions.resume_command(session_id, project=args.project)
    if args.id is not None and args.agent:
        _check_agent(client, args.agent, resumption)
    cwd, argv = _directory(resumption), resumption["argv"]
    variables = variables_for(resumption["agent"], resumption["root"])
    if args.json:
        print_json(resumption)
    elif args.print:
        settings = "".join(f"{name}={shlex.quote(value)} " for name, value in variables.items())
        line = f"cd {shlex.quote(cwd)} && {settings}{shlex.join(argv)}"
        print(harmless(line) if sys.stdout.isatty() else line)
    else:
        _become(argv, cwd, variables)
    return 0


def _become(argv: list[str], cwd: str, variables: dict[str, str]) -> None:
    program = shutil.which(argv[0])
    if not program:
        raise OpenHarnessError(f"{argv[0]} is not on PATH; install it, or use --print")
    program = os.path.abspath(program)
    os.chdir(cwd)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and exec would pass that on
    os.execve(program, argv, {**os.environ, **variables, "PWD": cwd})


def _latest(client: Client, args: argparse.Namespace) -> str:
    session = client.sessions.latest(project=args.project, agent=args.agent)
    if not session:
        raise NotFound(f"{args.project} has no session to resume; see `ohctl sessions`")
    return session["sessionId"]


def _check_agent(client: Client, agent: str, resumption: Resumption) -> None:
    """Only the daemon knows the agents' names and aliases, so one of its sessions stands for it."""
    newest = client.sessions.list(agent=agent, subagents=True, limit=1)
    if [session["agent"] for session in newest] != [resumption["agent"]]:
        raise NotFound(f"that is a session of {resumption['agent']}, not of {agent}")


def _directory(resumption: Resumption) -> str:
    cwd, command = resumption["cwd"], shlex.join(resumption["argv"])
    if parent := resumption["parentSessionId"]:
        raise OpenHarnessError(f"that is a subagent; resume its parent: ohctl resume {parent}")
    if resumption["sessionId"].startswith("-"):
        raise OpenHarnessError("the session's id begins with '-', so its agent would read a flag")
    if not cwd:
        raise OpenHarnessError(
            "only a hash of the session's directory is known; name the directory with --project"
        )
    if not os.path.isdir(cwd):
        raise OpenHarnessError(
            f"the session's directory {cwd} no longer exists; make it again, "
            f"or run `{command}` where the project is now"
        )
    return cwd
