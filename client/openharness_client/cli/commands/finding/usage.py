from __future__ import annotations

import argparse
import os
import sys
import time
from typing import TYPE_CHECKING

from openharness_client.cli import arguments
from openharness_client.cli.command_client import CommandClient
from openharness_client.cli.output import on_host, print_json, print_table, say

if TYPE_CHECKING:
    from openharness_client.results import Spending, UsageSummary

SUMMARY = "Add up tokens and their estimated cost"
EXAMPLE = """ohctl usage --since 7d
ohctl usage --by model --project ."""

BAR_WIDTH = 16


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--by",
        metavar="WHAT",
        default="day",
        help="day (default), week, month, project, agent, model, session or branch",
    )
    arguments.add_period(parser, project=None)
    arguments.add_all_hosts(parser)
    arguments.add_json(parser)


def run(args: argparse.Namespace) -> None:
    client = CommandClient(all_hosts=args.all_hosts)
    summary = client.usage.summary(**arguments.period(args), by=args.by, time_zone=_time_zone())
    if args.json:
        print_json(summary)
    elif summary["rows"]:
        _print(summary, args.by.upper())
    else:
        client.explain_nothing("recorded model calls", "Try again with fewer flags.")


def _time_zone() -> str:
    """Return our time zone, by name if possible, since an offset changes with summer time."""
    name = (os.environ.get("TZ") or "/etc/localtime").removeprefix(":")
    path = os.path.realpath(os.path.join("/usr/share/zoneinfo", name))
    _, is_named, below = path.partition("/zoneinfo")
    return below.partition("/")[2] if is_named and os.path.isfile(path) else time.strftime("%z")


def _print(summary: UsageSummary, heading: str) -> None:
    from openharness_client.cli.tables import counts_of, dollars, short_count

    rows, total, on_terminal = summary["rows"], summary["total"], sys.stdout.isatty()
    count = short_count if on_terminal else "{}".format

    def cells(key: str, spending: Spending) -> list[str]:
        return [key, *map(count, counts_of(spending)), dollars(spending)]

    headers = [heading, "INPUT", "OUTPUT", "CACHE READ", "CACHE WRITE", "COST"]
    lines = [
        *(cells(on_host(str(row.get("host") or ""), row["key"]), row) for row in rows),
        cells("Total", total),
    ]
    if on_terminal:
        # Where a model has no price, bars of cost would mislead.
        sizes = [
            sum(counts_of(row)) if total["unpricedModels"] else row["costUsd"] or 0 for row in rows
        ]
        longest = max(sizes) or 1
        bars = ["█" * round(BAR_WIDTH * size / longest) or "▏" for size in sizes]
        headers.append("TOKENS" if total["unpricedModels"] else "")
        lines = [[*line, bar] for line, bar in zip(lines, [*bars, ""], strict=True)]
    styles = {"": "cyan", "TOKENS": "cyan", "Total": "bold"}
    print_table(headers, lines, shrink=(heading,), spare=("CACHE WRITE",), styles=styles)
    print(f"\n{summary['note']}")
    if unpriced := total["unpricedModels"]:
        say(f"It leaves out these models, which have no price: {', '.join(unpriced)}.")
