import argparse

from openharness_client.cli import arguments
from openharness_client.cli.command_client import CommandClient
from openharness_client.cli.output import note, print_json, say, tilde
from openharness_client.errors import InvalidParams

SUMMARY = "List what needs you, in all projects, the most urgent first"
EXAMPLE = """ohctl inbox
ohctl inbox --follow
ohctl inbox dismiss 4f1c09ab"""


def configure(parser: argparse.ArgumentParser) -> None:
    about = "put a session or a job aside until it changes"
    parser.add_argument("action", metavar="dismiss", nargs="?", help=about)
    parser.add_argument("id", metavar="ID", nargs="?", help="its id, or a unique prefix")
    arguments.add_project(parser, default=None)
    about = "leave out what stopped before this age or date (default: 3d)"
    parser.add_argument("--since", metavar="WHEN", default="3d", help=about)
    about = "go on to print each new row and each turn or job that ends, with a notification"
    parser.add_argument("--follow", action="store_true", help=about)
    arguments.add_all_hosts(parser)
    arguments.add_json(parser)


def run(args: argparse.Namespace) -> None:
    if args.action is not None:
        _dismiss(args)
    elif args.follow:
        from openharness_client.cli.commands.inbox.following import follow

        follow(args)
    else:
        client = CommandClient(all_hosts=args.all_hosts)
        rows = client.inbox.list(project=args.project, since=args.since, display=not args.json)
        if args.json:
            print_json(rows)
        elif rows:
            from openharness_client.cli.commands.inbox.lines import print_rows

            print_rows(rows)
        else:
            place = f" in {tilde(args.project)}" if args.project else ""
            note(
                f"Nothing needs you{place}. A longer --since than {args.since} looks further back."
            )


def _dismiss(args: argparse.Namespace) -> None:
    if args.action != "dismiss" or not args.id:
        raise InvalidParams("the inbox's one action is `ohctl inbox dismiss ID`")
    if args.follow or args.all_hosts:
        raise InvalidParams("dismiss takes no --follow or --all-hosts; a host's id is HOST:ID")
    rows = CommandClient().inbox.dismiss(args.id)
    if args.json:
        print_json(rows)
    else:
        say(f"{args.id} stays out of the inbox until it changes.")
