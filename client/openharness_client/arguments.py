"""Flags that several commands share."""

from __future__ import annotations

from openharness_client.paths import absolute

TYPE_CHECKING = False
if TYPE_CHECKING:
    import argparse


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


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
    parser.add_argument("--agent", metavar="A", help="only claude-code, codex or gemini-cli")


def add_scope(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--scope",
        metavar="S",
        help="exact: launched in that directory; tree: or below it; "
        "repo: anywhere in its repository and worktrees (default)",
    )


def add_paging(parser: argparse.ArgumentParser, default: int) -> None:
    parser.add_argument(
        "--limit", metavar="N", type=int, help=f"at most N (default: {default}; 0 for all)"
    )
    parser.add_argument("--offset", metavar="N", type=int, help="skip the first N")
