from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from openharness_client import Client
from openharness_client.cli import arguments
from openharness_client.cli.output import note, print_fields, print_json, print_table, tilde

if TYPE_CHECKING:
    from openharness_client.results import RootStatus

SUMMARY = "Show the daemon's state and the directories that it reads"
EXAMPLE = "ohctl status --no-start --json"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--no-start", action="store_true", help="exit 1 if the daemon is not running"
    )
    arguments.add_json(parser)


def run(args: argparse.Namespace) -> None:
    status = Client(start=not args.no_start).daemon.status()
    if args.json:
        print_json(status)
        return
    pending, unreadable = status["pendingFiles"], status["unreadable"]
    print_fields(
        {
            "Daemon": f"{status['version']}, pid {status['pid']}",
            "State": tilde(status["stateDir"]),
            "Socket": tilde(status["socket"]),
            "Sessions": f"{status['sessions']:,}",
            "Indexing": f"{pending:,} files to go" if pending else None,
            "Unreadable": f"{unreadable:,} files; see `ohctl doctor`" if unreadable else None,
            "Running jobs": ", ".join(status["runningJobs"]),
        }
    )
    if roots := [root for root in status["roots"] if root["exists"]]:
        print()
        rows = [(root["agent"], tilde(root["path"]), _state(root)) for root in roots]
        print_table(("AGENT", "ROOT", "STATE"), rows, shrink=("ROOT",))
    for problem in status["problems"]:
        note(f"Problem: {problem}")


def _state(root: RootStatus) -> str:
    return "watching" if root["watching"] else root["watchProblem"] or "no sessions yet"
