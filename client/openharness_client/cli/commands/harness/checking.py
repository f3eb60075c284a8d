"""Runs a team's setup and checks once in a copy, and says what a job would meet."""

from __future__ import annotations

import argparse
import shlex
import textwrap
from typing import TYPE_CHECKING

from openharness_client.cli.commands.harness.console import Console
from openharness_client.cli.commands.jobs.flags import environment

if TYPE_CHECKING:
    from openharness_client.api.shapes import Check, Trial

# These are the shell's codes for "not executable" and "not found".
CANNOT_START = (126, 127)
MOST_LINES = 15


def check(console: Console, args: argparse.Namespace) -> int:
    team = console.harness.status(args.project, env=console.env, team=args.team)
    trial = run_trial(console, team["project"], team["slug"])
    console.reported_json(trial)
    return 0 if passed(trial) else 1


def run_trial(console: Console, project: str, slug: str) -> Trial:
    console.say("Trying the setup and checks in a copy of the project. Ctrl-C stops this.")
    trial = console.harness.check(project, env=environment(), team=slug)
    console.warn(trial["warnings"])
    if trial["error"]:
        console.say(f"  They could not be tried: {trial['error']}")
    for run in _runs(trial):
        _say_run(console, run, "setup" if run is trial["setup"] else "check", slug)
    if passed(trial) and not trial["checks"]:
        console.say("  The team has no checks, so none of its jobs will be verified.")
    return trial


def passed(trial: Trial) -> bool:
    return not trial["error"] and all(run["exitCode"] == 0 for run in _runs(trial))


def stops_jobs(trial: Trial) -> bool:
    return any(_stops_jobs(run, run is trial["setup"]) for run in _runs(trial))


def _runs(trial: Trial) -> list[Check]:
    return [run for run in (trial["setup"], *trial["checks"]) if run]


def _stops_jobs(run: Check, is_setup: bool) -> bool:
    return run["exitCode"] != 0 if is_setup else run["exitCode"] in (None, *CANNOT_START)


def _say_run(console: Console, run: Check, kind: str, slug: str) -> None:
    named = f"  {kind} `{run['command']}`"
    if run["exitCode"] == 0:
        console.say(f"{named} passed in {run['seconds']:.1f} s")
        return
    outcome = "cannot start" if run["exitCode"] in CANNOT_START else "already fails"
    console.say(f"{named} {outcome}: it {run['ending']}")
    if lines := (run["output"] or "").strip().splitlines()[-MOST_LINES:]:
        console.say(textwrap.indent("\n".join(lines), "    | ", lambda _: True))
    if not _stops_jobs(run, kind == "setup"):
        console.say("    A job succeeds only if its team mends this too. If the command is wrong:")
    elif run["exitCode"] in CANNOT_START:
        console.say(
            "    Every job would stop here. Install what is missing, or change the command:"
        )
    else:
        console.say("    Every job would stop here. Mend the cause, or change the command:")
    field = "setup=COMMAND" if kind == "setup" else 'checks=["COMMAND"]'
    console.say(f"      ohctl harness edit {slug} --set {shlex.quote(field)}")
    console.say(f"      ohctl harness activate {slug} && ohctl harness check {slug}")
