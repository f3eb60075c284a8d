import argparse
import contextlib
import sys

from openharness_client.cli import arguments, snippets
from openharness_client.cli.command_client import CommandClient
from openharness_client.cli.commands.reading import opening
from openharness_client.cli.output import print_json
from openharness_client.errors import DaemonUnavailable, NotFound
from openharness_client.handoff.conversation import Conversation
from openharness_client.handoff.recap import DEFAULT_BYTES, Recap
from openharness_client.results import Session

SUMMARY = "Print what happened in a project: what was asked, decided, committed and left open"
EXAMPLE = """ohctl recap
ohctl recap --since 30d --branch fix-login"""


def configure(parser: argparse.ArgumentParser) -> None:
    arguments.add_project(parser)
    about = "from an age or a date on (default: 7d)"
    parser.add_argument("--since", metavar="WHEN", default="7d", help=about)
    parser.add_argument("--branch", metavar="B", help="only work that was on this git branch")
    arguments.add_max_bytes(parser, DEFAULT_BYTES)
    arguments.add_json(parser)


def run(args: argparse.Namespace) -> None:
    arguments.check_max_bytes(args)
    client = CommandClient()

    def opened(session: Session) -> Conversation:
        with contextlib.suppress(NotFound):
            return Conversation(session["path"])
        return opening.open_listed(client, session)

    def caption(session: Session) -> str:
        prompt = session.get("firstPrompt")
        return session["title"] or (snippets.text_at(session, prompt) if prompt else "")

    try:
        threads = client.threads.list(project=args.project, since=args.since, branch=args.branch)
    except DaemonUnavailable as error:
        way_out = "in a sandbox, use the MCP tool get_agent_sessions and each `briefCommand`"
        raise DaemonUnavailable(f"{error}; {way_out}") from None
    branch = f", branch {args.branch}" if args.branch else ""
    recap = Recap(f"{args.project}{branch}, since {args.since}", threads, opened, caption)
    text = recap.markdown(args.max_bytes)
    if args.json:
        print_json({"recap": text, "threads": recap.shown(), "leftOut": recap.left_out()})
    else:
        sys.stdout.write(text)
