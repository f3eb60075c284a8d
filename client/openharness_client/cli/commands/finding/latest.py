import argparse
import sys

from openharness_client.cli import arguments
from openharness_client.cli.command_client import CommandClient
from openharness_client.cli.output import print_json, say, tilde

SUMMARY = (
    "Print the path of the project's latest session; "
    "an archived one or a teammate's only if there is no other"
)
EXAMPLE = 'tail -n 20 "$(ohctl latest --agent claude)"'


def configure(parser: argparse.ArgumentParser) -> None:
    arguments.add_filters(parser, project=".")
    arguments.add_all_hosts(parser)
    arguments.add_json(parser)


def run(args: argparse.Namespace) -> int:
    client = CommandClient(all_hosts=args.all_hosts)
    session = client.sessions.latest(**arguments.filters(args))
    if args.json:
        print_json(session)
    elif session and (host := session.get("host")):
        say(f"{host}:{session['path']}")
    elif session and sys.stdout.isatty() and not session["path"].isprintable():
        from openharness_agents import shell

        print(shell.quote(session["path"]))
    elif session:
        print(session["path"])
    else:
        advice = "`ohctl projects` lists the projects that have sessions."
        client.explain_nothing(f"session for {tilde(args.project)}", advice)
    return 0 if session else 1
