"""The flags that `run` and `jobs resume` share."""

import argparse
import math
import os
import re
import sys
from typing import Any

from openharness_client import durations


def duration(text: str) -> float:
    try:
        return durations.seconds(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def dollars(text: str) -> float:
    amount = float(text.removeprefix("$"))
    if not math.isfinite(amount):
        raise ValueError(text)
    return amount


def text(given: str) -> str:
    """What was typed, or for `-` what is on stdin."""
    typed = sys.stdin.buffer.read() if given == "-" else os.fsencode(given)
    return typed.decode("utf-8-sig", errors="replace").rstrip("\r\n")


def add_run_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--wait", action="store_true", help="show progress, and exit 0 only if the job succeeds")
    add("--yes", action="store_true", help="approve the team without being asked")
    add("--model", metavar="M", help="the model of teammates that say `inherit`")
    add(
        "--timeout",
        metavar="T",
        type=duration,
        help="time for each teammate or check (default: 30m)",
    )
    add(
        "--max-cost",
        metavar="USD",
        type=dollars,
        help="launch nobody once this much is spent; a running teammate can pass it",
    )
    add("--max-parallel", metavar="N", type=int, help="teammates at once (default: 8)")
    add(
        "--on-conflict",
        choices=("retry", "stop"),
        help="whether a teammate whose result conflicts runs once more (default: retry)",
    )
    add("--allow-bypass", action="store_true", help="accept the mode bypassPermissions")
    add(
        "--check",
        metavar="CMD",
        action="append",
        help="a further command that must exit 0; with --agent, it replaces the proposed tests",
    )
    add("--no-checks", action="store_true", help="skip all checks but those given here")
    add(
        "--fallback",
        metavar="AGENT",
        action="append",
        help="an agent that takes over at a usage limit; repeat it to name more",
    )
    add(
        "--on-limit",
        choices=("fail", "wait"),
        help="with no fallback left: fail (the default), or wait until the limit resets",
    )
    add(
        "--may-change",
        metavar="GLOB",
        action="append",
        help="existing tests, or their configuration, that the job may change",
    )


def run_params(args: argparse.Namespace) -> dict[str, Any]:
    umask = os.umask(0o077)  # The only way to read the umask is to set it.
    os.umask(umask)
    return {
        "yes": args.yes,
        "model": args.model,
        "timeout": args.timeout,
        "max_cost": args.max_cost,
        "max_parallel": args.max_parallel,
        "on_conflict": args.on_conflict,
        "allow_bypass": args.allow_bypass or None,
        "check": args.check,
        "no_checks": args.no_checks or None,
        "fallback": args.fallback,
        "on_limit": args.on_limit,
        "may_change": args.may_change,
        "env": environment(),
        "umask": umask,
    }


def environment() -> dict[str, str]:
    """This process's variables, less any that JSON cannot carry because they are not UTF-8."""
    return {k: v for k, v in os.environ.items() if not re.search("[\udc80-\udcff]", k + v)}
