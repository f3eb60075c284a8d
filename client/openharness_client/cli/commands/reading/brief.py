import argparse
import sys

from openharness_client.cli import arguments
from openharness_client.cli.commands.reading import choosing, opening
from openharness_client.cli.output import print_json
from openharness_client.handoff.brief import DEFAULT_BYTES, Brief

SUMMARY = "Print what the next agent needs in order to go on with a session"
EXAMPLE = """ohctl brief
ohctl brief --agent claude --max-bytes 4000"""


def configure(parser: argparse.ArgumentParser) -> None:
    choosing.add_session(parser)
    arguments.add_project(parser)
    arguments.add_agent(parser)
    arguments.add_max_bytes(parser, DEFAULT_BYTES)
    arguments.add_json(parser)


def run(args: argparse.Namespace) -> None:
    arguments.check_max_bytes(args)
    brief = Brief(*opening.open_argument(args.session, args.project, args.agent))
    if args.json:
        print_json(brief.as_json(args.max_bytes))
    else:
        sys.stdout.write(brief.markdown(args.max_bytes))
