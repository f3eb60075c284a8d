from __future__ import annotations

import argparse
import contextlib
import sys
import time
from collections.abc import Generator
from typing import TYPE_CHECKING, Any

from openharness_client import Client, DaemonUnavailable
from openharness_client.cli import arguments
from openharness_client.cli.command_client import CommandClient, mask_title
from openharness_client.cli.output import note, print_json, sanitized, tilde

if TYPE_CHECKING:
    from openharness_client.results import Change

SUMMARY = "Print a line for each session that appears, changes or goes"
EXAMPLE = """ohctl watch --project ~/work/my-app --json
ohctl watch --agent claude --state finished"""

RECONNECT_SECONDS = 10.0
RECONNECT_PAUSE_SECONDS = 0.2


def configure(parser: argparse.ArgumentParser) -> None:
    arguments.add_filters(parser, project=".")
    parser.add_argument("--all", action="store_true", help="watch every project")
    arguments.add_json(parser)


def run(args: argparse.Namespace) -> None:
    filters = arguments.filters(args)
    if args.all:
        filters["project"] = None
    changes = CommandClient().sessions.subscribe(**filters)
    if sys.stderr.isatty():
        note(f"Watching {'every project' if args.all else tilde(args.project)}; Ctrl-C ends it.")
    while True:
        with contextlib.suppress(DaemonUnavailable):
            for change in changes:
                _print(change, args.json)
        changes = _after_restart(filters)
        _print({"change": "missed", "session": None}, args.json)


def _after_restart(filters: dict[str, Any]) -> Generator[Change, None, None]:
    """Subscribe again after a restart or an upgrade, but do not undo `ohctl daemon stop`."""
    deadline = time.monotonic() + RECONNECT_SECONDS
    while time.monotonic() < deadline:
        time.sleep(RECONNECT_PAUSE_SECONDS)
        with contextlib.suppress(DaemonUnavailable):
            return Client(start=False).sessions.subscribe(**filters)
    raise DaemonUnavailable("the daemon has stopped; run `ohctl watch` again to start it")


def _print(change: Change, as_json: bool) -> None:
    session = change["session"]
    if session:
        mask_title(session)
    if as_json:
        print_json(change, one_line=True)
        return
    if session:
        about = f"{session['agent']:<11}  {session['sessionId']}  {tilde(session['path'])}"
        # The state comes last, since scripts count the columns.
        what = f"{about}  {session.get('state') or '-'}"
    else:
        what = "some changes; `ohctl sessions` shows the present state"
    print(sanitized(f"{time.strftime('%H:%M:%S')}  {change['change']:<7}  {what}"), flush=True)
