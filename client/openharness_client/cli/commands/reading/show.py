import argparse
import sys

from openharness_client.cli import arguments
from openharness_client.cli.commands.reading import choosing, opening, page
from openharness_client.cli.output import print_json
from openharness_client.errors import InvalidParams
from openharness_client.handoff import transcript
from openharness_client.handoff.masking import masked
from openharness_client.handoff.text import printable

SUMMARY = "Read a session: its prompts, answers and tool calls"
EXAMPLE = """ohctl show
ohctl show 4f1c09ab --turn -1 --full"""


def moment(text: str) -> float:
    from datetime import datetime

    return datetime.fromisoformat(text.upper()).timestamp()


def configure(parser: argparse.ArgumentParser) -> None:
    choosing.add_session(parser)
    arguments.add_project(parser)
    arguments.add_agent(parser)
    place = parser.add_mutually_exclusive_group()
    place.add_argument("--turn", metavar="N", type=int, help="only turn N; -1 is the last")
    place.add_argument(
        "--line", metavar="N", type=int, help="only what is on line N of the file, in full"
    )
    place.add_argument(
        "--at", metavar="TIME", type=moment, help="only the turn that was under way at that time"
    )
    parser.add_argument("--full", action="store_true", help="add the tools' output and diffs")
    parser.add_argument("--unmasked", action="store_true", help="print credentials as they are")
    arguments.add_json(parser)


def run(args: argparse.Namespace) -> None:
    if args.turn == 0 or (args.line is not None and args.line < 1):
        raise InvalidParams("turns and lines count from 1; --turn -1 is the last turn")
    conversation, _ = opening.open_argument(args.session, args.project, args.agent)
    # A brief tells the next agent to run this command, and the output then goes to its vendor.
    clean = printable if args.unmasked else masked
    first_turn: int | None = 1
    if args.at is not None:
        args.turn = transcript.turn_at(conversation, args.at)
    if args.line:
        passages, first_turn = transcript.at_line(conversation, args.line, clean), None
    elif args.turn:
        passages, first_turn = transcript.turn(conversation, args.turn, args.full, clean)
    else:
        passages = transcript.whole(conversation, args.full, clean)
    if args.json:
        print_json([passage.as_json() for passage in passages])
        return
    blocks = page.blocks(passages, conversation.agent.label, first_turn)
    if sys.stdout.isatty():
        page.show_in_pager(blocks)
    else:
        sys.stdout.writelines(page.plain_lines(blocks))
