import argparse

from openharness_client.cli import arguments
from openharness_client.cli.command_client import CommandClient
from openharness_client.cli.output import note, print_json, tilde
from openharness_client.errors import InvalidParams
from openharness_client.wire.paths import absolute

SUMMARY = "List sessions, newest first"
EXAMPLE = """ohctl sessions --project .
ohctl sessions --agent codex --since 2d --json
ohctl sessions --file src/login.py"""


def configure(parser: argparse.ArgumentParser) -> None:
    arguments.add_filters(parser, project=None)
    parser.add_argument(
        "--file", metavar="PATH", type=absolute, help="only those that edited this file or folder"
    )
    parser.add_argument(
        "--visited", action="store_true", help="also those that edited it from another directory"
    )
    parser.add_argument(
        "--commit", metavar="REV", help="only those that made this commit or edited its files"
    )
    parser.add_argument("--running", action="store_true", help="only those in use now")
    parser.add_argument(
        "--prompts", action="store_true", help="show first prompts, as is the default"
    )
    arguments.add_paging(parser)
    arguments.add_all_hosts(parser)
    arguments.add_json(parser)


def run(args: argparse.Namespace) -> None:
    if args.commit is not None:
        args.project = args.project or absolute(".")
        if args.all_hosts and args.commit.strip("0123456789abcdef"):
            raise InvalidParams("with --all-hosts, --commit needs a hash: names differ by machine")
    client = CommandClient(all_hosts=args.all_hosts)
    sessions = client.sessions.list(
        **arguments.filters(args),
        file=args.file,
        commit=args.commit,
        visited=args.visited,
        running=args.running,
        limit=arguments.limit_to_ask_for(args),
        offset=args.offset,
        display=not args.json,
    )
    if args.json:
        print_json(sessions)
    elif sessions:
        from openharness_client.cli.tables import print_sessions

        print_sessions(sessions[: args.limit or None])
        if 0 < args.limit < len(sessions):
            note("There are more; --limit 0 shows all.")
    elif args.commit:
        note("No session is known to have made that commit, or to have edited its files.")
    else:
        what = f"sessions for {tilde(args.project)}" if args.project else "sessions"
        client.explain_nothing(what, _advice(args))


def _advice(args: argparse.Namespace) -> str:
    narrowing = ("agent", "scope", "since", "until", "branch", "state", "file", "running", "offset")
    if given := [f"--{name}" for name in narrowing if getattr(args, name)]:
        unseen = "Edits that were made through a shell command are not seen. " if args.file else ""
        return f"{unseen}Try again without {' or '.join(given)}."
    return (
        "`ohctl projects` lists the projects that have sessions. "
        "If this one has moved, run `ohctl projects link OLD NEW`."
    )
