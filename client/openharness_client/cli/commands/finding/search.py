from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from openharness_client.cli import arguments
from openharness_client.cli.command_client import CommandClient
from openharness_client.cli.output import (
    fitted,
    note,
    print_json,
    relative_time,
    sanitized,
    styled,
    tilde,
)

if TYPE_CHECKING:
    from openharness_client.results import SearchHit, TextMatch

SUMMARY = "Find the sessions that mention a text, and where"
EXAMPLE = """ohctl search 'rate limit' --project .
ohctl search token refresh --in prompts
ohctl search --json -- --force-with-lease"""

MARGIN = 9
ROOM_AFTER = 32


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "text",
        metavar="TEXT",
        nargs="+",
        help="a literal, in any letter case; of several, a session must hold all",
    )
    parser.add_argument("--in", metavar="PART", help="only in prompts, answers or tools")
    arguments.add_filters(parser, project=None)
    parser.add_argument(
        "--max-matches", metavar="N", type=int, help="for each session (default: 5)"
    )
    arguments.add_paging(parser)
    arguments.add_all_hosts(parser)
    arguments.add_json(parser)


def run(args: argparse.Namespace) -> None:
    client = CommandClient(all_hosts=args.all_hosts)
    hits = client.sessions.search(
        args.text[0] if len(args.text) == 1 else None,
        words=args.text if len(args.text) > 1 else None,
        in_=getattr(args, "in"),
        **arguments.filters(args),
        max_matches=args.max_matches,
        limit=arguments.limit_to_ask_for(args),
        offset=args.offset,
        display=not args.json,
    )
    if args.json:
        print_json(hits)
        return
    if not hits:
        advice = "The text must match literally: try a shorter one, --subagents, or fewer flags."
        client.explain_nothing(f"session mentions {' and '.join(map(repr, args.text))}", advice)
    for hit in hits[: args.limit or None]:
        _print_hit(hit)
    if 0 < args.limit < len(hits):
        note("More sessions match; --limit 0 shows all.")


def _print_hit(hit: SearchHit) -> None:
    from openharness_client.cli.tables import AGENT_STYLES, caption, short_name

    name, agent = sanitized(short_name(hit)), hit["agent"]
    about = caption(hit)
    details = (relative_time(hit["updatedAt"]), tilde(hit["cwd"] or "(unknown)"), about)
    rest = fitted(sanitized("  ".join(filter(None, details))), len(name + agent) + 4)
    print(styled(name, "bold"), styled(agent, AGENT_STYLES.get(agent)), rest, sep="  ")
    files: dict[str, dict[int, TextMatch]] = {"": {}}
    for match in hit["matches"]:
        files.setdefault(match.get("inFile", ""), {}).setdefault(match["line"], match)
    for file, lines in files.items():
        if file:
            print(styled(f"    In {sanitized(tilde(file))}:", "dim"))
        for line, match in lines.items():
            print(styled(f"{line:>7}", "dim"), _snippet(hit, match), sep="  ")
    if hit["moreMatches"]:
        print(styled("         and more; see --max-matches", "dim"))


def _snippet(hit: SearchHit, match: TextMatch) -> str:
    from rich.cells import cell_len

    from openharness_client.cli.snippets import match_in_context

    if hit.get("host"):  # Its file is on another machine.
        return styled("see `ohctl show --line`", "dim")
    before, found, after = map(sanitized, match_in_context(hit, match))
    taken = MARGIN + cell_len(found)
    before = fitted(before, taken + min(cell_len(after), ROOM_AFTER), keep_end=True)
    return before + styled(found, "bold red") + fitted(after, taken + cell_len(before))
