"""Flags that several commands share."""

import argparse
from typing import Any

from openharness_client.errors import InvalidParams
from openharness_client.wire.paths import absolute


def add_json(parser: argparse.ArgumentParser, default: object = False) -> None:
    """With the default `argparse.SUPPRESS`, a `--json` before the action counts too."""
    parser.add_argument("--json", action="store_true", default=default, help="print JSON")


def add_max_bytes(parser: argparse.ArgumentParser, default: int) -> None:
    about = f"its greatest size (default: {default})"
    parser.add_argument("--max-bytes", metavar="N", type=int, default=default, help=about)


def check_max_bytes(args: argparse.Namespace) -> None:
    if args.max_bytes < 1:
        raise InvalidParams("--max-bytes must be at least 1")


def add_all_hosts(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--all-hosts", action="store_true", help="also ask the machines of `ohctl hosts`"
    )


def add_project(parser: argparse.ArgumentParser, *, default: str | None = ".") -> None:
    """`args.project` is absolute, or None where the default is every project."""
    otherwise = "the current directory" if default else "every project"
    parser.add_argument(
        "--project",
        metavar="P",
        type=absolute,
        default=default,
        help=f"the project's directory (default: {otherwise})",
    )


def add_agent(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--agent", metavar="A", help="only this agent, such as claude or codex")


def add_period(parser: argparse.ArgumentParser, *, project: str | None) -> None:
    """The flags that choose a project, an agent and a time; `period` reads them back."""
    add_project(parser, default=project)
    add_agent(parser)
    parser.add_argument(
        "--scope",
        metavar="S",
        help="exact: launched in that directory; tree: or below it; "
        "repo: anywhere in its repository and worktrees (default)",
    )
    parser.add_argument("--since", metavar="WHEN", help="from an age (2d) or date (2026-03-17) on")
    parser.add_argument("--until", metavar="WHEN", help="up to an age, or to the end of a date")


def add_filters(parser: argparse.ArgumentParser, *, project: str | None) -> None:
    """The flags that choose sessions; `filters` reads them back."""
    add_period(parser, project=project)
    parser.add_argument(
        "--branch", metavar="B", help="only those that worked on this git branch at any time"
    )
    parser.add_argument(
        "--state", metavar="S", help="working, waiting, finished, interrupted, limited or failed"
    )
    parser.add_argument("--subagents", action="store_true", help="include subagents")


def period(args: argparse.Namespace) -> dict[str, Any]:
    return {name: getattr(args, name) for name in ("project", "agent", "scope", "since", "until")}


def filters(args: argparse.Namespace) -> dict[str, Any]:
    return {**period(args), "branch": args.branch, "state": args.state, "subagents": args.subagents}


def add_paging(parser: argparse.ArgumentParser, default: int = 20) -> None:
    parser.add_argument(
        "--limit",
        metavar="N",
        type=int,
        default=default,
        help=f"at most N; 0 for all (default: {default})",
    )
    parser.add_argument("--offset", metavar="N", type=int, help="skip the first N")


def limit_to_ask_for(args: argparse.Namespace) -> int:
    """Ask for one row more than a table shows, to learn whether there are more."""
    limit: int = args.limit
    return limit + 1 if limit > 0 and not args.json else limit
