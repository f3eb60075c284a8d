from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from openharness_client.cli import arguments
from openharness_client.cli.command_client import CommandClient
from openharness_client.cli.output import note, print_json
from openharness_client.errors import DaemonUnavailable, InvalidParams
from openharness_client.wire.paths import absolute

if TYPE_CHECKING:
    from openharness_client.results import RecalledSession

SUMMARY = "Ask in your own words, and get the turns that answer"
EXAMPLE = """ohctl recall 'why did we drop the retry queue?'
ohctl recall token refresh --all-projects --since 30d"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("question", metavar="QUESTION", nargs="+", help="a question, or keywords")
    arguments.add_filters(parser, project=".")
    parser.add_argument("--all-projects", action="store_true", help="look in every project")
    parser.add_argument("--limit", metavar="N", type=int, help="at most N turns (default: 5)")
    arguments.add_all_hosts(parser)
    arguments.add_json(parser)


def run(args: argparse.Namespace) -> None:
    if args.all_projects:
        if args.project != absolute("."):
            raise InvalidParams("give either --project or --all-projects")
        args.project = None
    client, question = CommandClient(all_hosts=args.all_hosts), " ".join(args.question)

    def ask(excluded: list[str]) -> list[RecalledSession]:
        return client.sessions.recall(
            question,
            **arguments.filters(args),
            limit=args.limit,
            exclude_session_id=excluded,
            display=not args.json,
        )

    try:
        sessions = ask([])
    except DaemonUnavailable as error:
        advice = "an agent can give its `question` to the MCP tool search_sessions"
        raise DaemonUnavailable(f"{error}; {advice}") from None
    # An agent's own session would rank first, since it holds the user's question.
    if any(one["state"] in ("working", "waiting") for one in sessions):
        from openharness_client.cli.commands.reading.choosing import callers_sessions

        if own := callers_sessions(CommandClient()):
            sessions = ask(own)
    if args.json:
        print_json(sessions)
    elif sessions:
        from openharness_client.cli.passages import print_turns

        print_turns(sessions, question)
    else:
        advice = "Try other words, --all-projects, or `ohctl search`, which reads tool output too."
        client.explain_nothing("turn has any of those words", advice)
    if any(one.get("olderLeftOut") for one in sessions):
        note("There is too much text, so only the newest was ranked; --until reaches older text.")
