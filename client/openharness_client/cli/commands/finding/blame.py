from __future__ import annotations

import argparse
import os
from typing import TYPE_CHECKING

from openharness_agents import shell
from openharness_client.cli import arguments
from openharness_client.cli.command_client import CommandClient
from openharness_client.cli.output import note, print_json, sanitized, say, styled
from openharness_client.wire.paths import absolute

if TYPE_CHECKING:
    from openharness_client.results import Blame, BlamedLines, Session

SUMMARY = "Show the commit and the session behind each line of a file"
EXAMPLE = """ohctl blame src/login.py
ohctl blame src/login.py:42"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("place", metavar="FILE[:LINE]", help="a file in a git repository")
    arguments.add_json(parser)


def run(args: argparse.Namespace) -> None:
    name, _, number = args.place.rpartition(":")
    has_line = name and number.isdecimal() and not os.path.lexists(args.place)
    blame = CommandClient().sessions.blame(
        absolute(name if has_line else args.place),
        line=int(number) if has_line else None,
        display=not args.json,
    )
    if args.json:
        print_json(blame)
    else:
        _print(blame)


def _print(blame: Blame) -> None:
    sessions = {session["sessionId"]: session for session in blame["sessions"]}
    with open(blame["file"], encoding="utf-8-sig", errors="replace", newline="\n") as file:
        texts = file.readlines()
    labels = [_label(lines, sessions) for lines in blame["runs"]]
    width, digits, out = max(map(len, labels), default=0), len(str(len(texts))), []
    for lines, label, above in zip(blame["runs"], labels, ["", *labels], strict=False):
        shown = "" if label == above else label
        margin = styled(shown.ljust(width), "cyan" if lines["sessions"] else "dim")
        first = lines["line"]
        for number, text in enumerate(texts[first - 1 : first - 1 + lines["count"]], first):
            out.append(f"{margin} {number:>{digits}}  {sanitized(text.rstrip().expandtabs())}\n")
            margin = " " * width
    print("".join(out), end="", flush=True)
    if blame["shallow"]:
        note("This clone is shallow, so its oldest commit has no session: `git fetch --unshallow`.")
    if not (turns := _turns(blame["runs"])):
        note("No session is known to have written this.")
        return
    print()
    for name, at in sorted(turns.items(), key=lambda item: item[1]):
        say(f"ohctl show {shell.quote(sessions[name]['shortId'])} --at {at}")


def _turns(runs: list[BlamedLines]) -> dict[str, str]:
    """For each session, the time at which it wrote the most of these lines."""
    counts: dict[tuple[str, str], int] = {}
    for lines in runs:
        for rank, author in enumerate(lines["sessions"]):
            # A later session that only committed the lines did not write them.
            if rank == 0 or author["evidence"] == "edited":
                turn = author["at"], author["sessionId"]
                counts[turn] = counts.get(turn, 0) + lines["count"]
    return {name: at for at, name in sorted(counts, key=lambda turn: (counts[turn], turn))}


def _label(lines: BlamedLines, sessions: dict[str, Session]) -> str:
    commit, who = lines["commit"], ""
    what = (
        f"{commit[:8]} {(lines['authoredAt'] or '')[:10]} {(lines['author'] or '')[:12]:12}"
        if commit
        else "not committed"
    )
    if authors := lines["sessions"]:
        session, more = sessions[authors[0]["sessionId"]], len(authors) - 1
        who = f"{session['agent']} {session['shortId']} {authors[0]['evidence']}"
        who += f" +{more}" if more else ""
    return sanitized(f"{what:32} {who}".rstrip())
