"""`ohctl inbox --follow`. It polls, since no event tells when an agent starts or exits."""

import argparse
import sys
import time
from collections.abc import Iterator

from openharness_client.cli.command_client import CommandClient
from openharness_client.cli.commands.inbox import lines
from openharness_client.cli.output import note, print_json, sanitized
from openharness_client.errors import DaemonUnavailable
from openharness_client.handoff.text import one_line
from openharness_client.results import InboxRow

PAUSE_SECONDS = 2
HOSTS_PAUSE_SECONDS = 10
RECONNECT_SECONDS = 10
# A turn that ended this recently is reported. It is an age, since a host's clock may be off.
JUST_ENDED = "10m"
LONGEST_NOTIFICATION = 200


def follow(args: argparse.Namespace) -> None:
    """What already needs the user is printed first, with no notification."""
    answers = _answers(args)
    first = next(answers)
    seen = set(map(_key, first))
    _print([row for row in first if row["reason"] != "finished"], args.json)
    if sys.stderr.isatty():
        note("Following the inbox; Ctrl-C ends it.")
    for rows in answers:
        new = [row for row in rows if _key(row) not in seen]
        # An overlap that ended with a commit is news again if it comes back.
        seen = {key for key in seen if "overlap" not in key} | set(map(_key, rows))
        _print(new, args.json)
        _notify(new)


def _answers(args: argparse.Namespace) -> Iterator[list[InboxRow]]:
    """Poll through a restart or an upgrade, but do not undo `ohctl daemon stop`."""
    client = CommandClient(all_hosts=args.all_hosts)
    asked = {"project": args.project, "since": args.since, "finished_since": JUST_ENDED}
    yield client.inbox.list(**asked, display=not args.json)
    client.close()
    client, lost_at = CommandClient(all_hosts=args.all_hosts, start=False), None
    while True:
        time.sleep(HOSTS_PAUSE_SECONDS if args.all_hosts else PAUSE_SECONDS)
        try:
            rows, lost_at = client.inbox.list(**asked, display=not args.json), None
        except DaemonUnavailable:
            lost_at = lost_at or time.monotonic()
            if time.monotonic() - lost_at > RECONNECT_SECONDS:
                message = "the daemon has stopped; run `ohctl inbox --follow` again to start it"
                raise DaemonUnavailable(message) from None
        else:
            yield rows


def _key(row: InboxRow) -> tuple[object, ...]:
    """Identify a row. An overlap counts as new when its files change, and not with each edit."""
    session, job = row["session"], row["job"]
    name = session["sessionId"] if session else job and job["id"]
    version = frozenset(row["files"] or ()) or (row["at"], session and session["messages"])
    return row.get("host"), name, row["reason"], version


def _print(rows: list[InboxRow], as_json: bool) -> None:
    for row in rows:
        if as_json:
            print_json(row, one_line=True)
        else:
            lines.print_rows([row])


def _notify(rows: list[InboxRow]) -> None:
    """OSC 9 raises a notification, and the bell is for the terminals that do not know it."""
    terminal = next((one for one in (sys.stdout, sys.stderr) if one.isatty()), None)
    if rows and terminal:
        more = f", and {len(rows) - 1} more" if rows[1:] else ""
        text = one_line(
            sanitized(f"{rows[0]['reason']}: {lines.who(rows[0])}"), LONGEST_NOTIFICATION
        )
        print(f"\x1b]9;OpenHarness, {text}{more}\a\a", end="", file=terminal, flush=True)
