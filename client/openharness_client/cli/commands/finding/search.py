from __future__ import annotations

import sys

from openharness_client.cli import arguments
from openharness_client.cli.output import harmless, note, print_json, relative_time, styled, tilde
from openharness_client.cli.progress import PatientClient

TYPE_CHECKING = False
if TYPE_CHECKING:
    import argparse

    from openharness_client.results import SearchHit

SUMMARY = "Find the sessions that mention a text, and where"
EXAMPLE = """ohctl search 'rate limit' --project .
ohctl search --json -- --force-with-lease"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("text", metavar="TEXT", help="a literal; letter case is ignored")
    arguments.add_filters(parser, project=None)
    parser.add_argument(
        "--max-matches", metavar="N", type=int, help="for each session (default: 5)"
    )
    arguments.add_paging(parser)
    arguments.add_json(parser)


def run(args: argparse.Namespace) -> int:
    client = PatientClient()
    hits = client.sessions.search(
        args.text,
        **arguments.filters(args),
        max_matches=args.max_matches,
        limit=arguments.limit_to_ask_for(args),
        offset=args.offset,
        display=not args.json,
    )
    if args.json:
        print_json(hits)
        return 0
    if not hits:
        from openharness_client.cli.tables import explain_nothing

        advice = "The text must match literally: try a shorter one, --subagents, or fewer flags."
        explain_nothing(client, f"session mentions {args.text!r}", advice)
    for hit in hits[: args.limit or None]:
        _print_hit(hit)
    if 0 < args.limit < len(hits):
        note("More sessions match; --limit 0 shows all.")
    return 0


def _print_hit(hit: SearchHit) -> None:
    from openharness_client.cli.snippets import match_in_context
    from openharness_client.cli.tables import AGENT_STYLES, caption

    about = caption(hit, with_prompt=sys.stdout.isatty())
    details = (relative_time(hit["updatedAt"]), tilde(hit["cwd"] or "(unknown)"), about)
    print(
        styled(harmless(hit.get("shortId", hit["sessionId"])), "bold"),
        styled(hit["agent"], AGENT_STYLES.get(hit["agent"], "none")),
        *map(harmless, filter(None, details)),
        sep="  ",
    )
    first_of_each_line = {
        (match.get("inFile"), match["line"]): match for match in reversed(hit["matches"])
    }
    for match in reversed(first_of_each_line.values()):
        before, found, after = map(harmless, match_in_context(hit, match))
        print(
            styled(f"{match['line']:>7}", "dim"),
            before + styled(found, "bold red") + after,
            sep="  ",
        )
    if hit["moreMatches"]:
        print(styled("         and more; see --max-matches", "dim"))
