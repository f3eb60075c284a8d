import argparse

from openharness_client.cli import arguments
from openharness_client.wire import paths

SUMMARY = "Register with the installed agents and start the daemon at login"
EXAMPLE = "openharness init\nopenharness init --yes --allow-read --keep-history --hooks"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--dry-run", action="store_true", help="only show what would change")
    parser.add_argument(
        "-y", "--yes", action="store_true", help="ask nothing; this implies no other flag"
    )
    parser.add_argument(
        "--allow-read",
        action=argparse.BooleanOptionalAction,
        help="let agents run `ohctl brief`, `show`, `recall` and `recap` unasked, or undo that",
    )
    parser.add_argument(
        "--keep-history",
        action=argparse.BooleanOptionalAction,
        help="stop the agents from deleting old sessions, or take that back",
    )
    parser.add_argument(
        "--hooks",
        action=argparse.BooleanOptionalAction,
        help="have the agents told of each other's work in a project, or take that back",
    )
    parser.add_argument(
        "--agent",
        metavar="A",
        action="append",
        help="only this agent, even if it does not seem installed; may be repeated",
    )
    parser.add_argument(
        "--project",
        metavar="P",
        type=paths.absolute,
        help="register in this project's files instead of yours",
    )
    parser.add_argument("--no-service", action="store_true", help="install no login service")
    arguments.add_json(parser)


def run(args: argparse.Namespace) -> int:
    from openharness_client.cli.commands.system import init_flow

    return init_flow.run(args)
