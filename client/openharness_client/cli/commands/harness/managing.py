"""The actions on teams that exist."""

import argparse
import json
import os
import shlex
from functools import partial
from operator import itemgetter

from openharness_client.cli.asking import as_text, confirm
from openharness_client.cli.commands.harness.console import Console
from openharness_client.cli.output import (
    has_terminal,
    print_fields,
    print_table,
    relative_time,
    sanitized,
)
from openharness_client.errors import InvalidParams, OpenHarnessError
from openharness_client.harness_results import Outcome, TeamStatus, Validation

_STYLES = {"active": "green", "changed": "yellow", "inactive": "yellow", "invalid": "red"}
_NEXT = {"inactive": "activate", "changed": "activate", "invalid": "edit"}


def list_teams(console: Console, args: argparse.Namespace) -> None:
    teams = console.harness.list(args.project, env=console.env)
    if console.reported_json(teams):
        return
    if not teams:
        console.say("This project has no team. Create one with: ohctl harness build")
        return
    rows = [
        [team["slug"], team["state"], len(team["teammates"]), _last_job(team), team["name"] or "-"]
        for team in teams
    ]
    print_table(
        ["TEAM", "STATE", "TEAMMATES", "LAST JOB", "NAME"], rows, shrink=["NAME"], styles=_STYLES
    )


def status(console: Console, args: argparse.Namespace) -> None:
    team = console.harness.status(args.project, env=console.env, team=args.team)
    if console.reported_json(team):
        return
    step = _NEXT.get(team["state"])
    print_fields(
        {
            "Team": f"{team['name']} ({team['slug']})" if team["name"] else team["slug"],
            "State": team["state"],
            "Manifest": team["manifest"],
            "Isolation": team["isolation"],
            "Checks": "; ".join(team["checks"]) or "none",
            "Last job": _last_job(team),
            "Next": step and f"ohctl harness {step} {team['slug']}",
        }
    )
    for detail in team["details"]:
        console.say(f"  {sanitized(detail)}")
    rows = []
    for teammate in team["teammates"]:
        phase = f"{teammate['phase']} (parallel)" if teammate["parallel"] else teammate["phase"]
        rows.append([phase, *itemgetter("name", "agent", "model", "mode", "role")(teammate)])
    if rows:
        console.say()
        print_table(["PHASE", "TEAMMATE", "AGENT", "MODEL", "MODE", "ROLE"], rows, shrink=["ROLE"])


def validate(console: Console, args: argparse.Namespace) -> int:
    result = console.harness.validate(args.project, env=console.env, team=args.team)
    if not console.reported_json(result):
        _say_problems(console, result)
        console.say(f"{result['slug']} is {'valid' if result['valid'] else 'not valid'}.")
    return 0 if result["valid"] else 1


def edit(console: Console, args: argparse.Namespace) -> None:
    edits = {name: getattr(args, name) for name in ("add", "role", "phase", "drop", "set", "unset")}
    edits["set"] = args.set and [as_text(pair) for pair in args.set]
    status = partial(console.harness.status, args.project, env=console.env)
    team = status(team=args.team)
    if not args.sync and all(value is None for value in edits.values()):
        _edit_by_hand(console, team)
    change = partial(console.harness.edit, args.project, env=console.env, team=team["manifest"])
    outcome = change(force=args.force, **edits)
    if args.sync and outcome["offer"] and _accepts(console, outcome["offer"], args.yes):
        earlier, outcome = outcome, change(set=outcome["offer"])
        outcome["written"] = list(dict.fromkeys(earlier["written"] + outcome["written"]))
        outcome["removed"] += earlier["removed"]
    _report(console, outcome)
    if not console.as_json and status(team=team["manifest"])["state"] != "active":
        console.say(f"Before it runs, approve it with: ohctl harness activate {outcome['slug']}")


def remove(console: Console, args: argparse.Namespace) -> None:
    outcome = console.harness.remove(args.project, args.team, env=console.env, force=args.force)
    _report(console, outcome)


def schema(console: Console, args: argparse.Namespace) -> None:
    print(json.dumps(console.harness.schema(), indent=2))


def _accepts(console: Console, offer: dict[str, object], yes: bool) -> bool:
    console.say("This team has no checks, so its jobs cannot prove their work. It could have:")
    for field, value in offer.items():
        console.say(f"  {field}: {json.dumps(value, ensure_ascii=False)}")
    if yes or (has_terminal() and confirm("Add these?")):
        return True
    console.say("Add them with --sync --yes, or decline for good with --set checks=[]")
    return False


def _edit_by_hand(console: Console, team: TeamStatus) -> None:
    import subprocess

    default = "vi" if has_terminal() else None
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or default
    if not editor:
        raise InvalidParams("there is no terminal and no $EDITOR; use --set, --add or --drop")
    path = os.path.join(team["project"], team["manifest"])
    if not os.path.realpath(path).startswith(os.path.join(team["project"], "")):
        raise OpenHarnessError(f"{team['manifest']} is a symlink out of the project")
    while True:
        # As with git, the variable is a shell command, and may hold arguments.
        if code := subprocess.call(f"{editor} {shlex.quote(path)}", shell=True):
            raise OpenHarnessError(f"{editor} ended with status {code}, so nothing more was done")
        result = console.harness.validate(team["project"], env=console.env, team=team["manifest"])
        errors = [error for error in result["errors"] if error["file"] == team["manifest"]]
        if not errors:
            return
        _say_problems(console, {**result, "errors": errors, "warnings": []})
        if not (has_terminal() and confirm("Edit it again?")):
            raise OpenHarnessError(f"{team['manifest']} is not valid; your edit is still in it")


def _say_problems(console: Console, result: Validation) -> None:
    for label, problems in (("error", result["errors"]), ("warning", result["warnings"])):
        for problem in problems:
            parts = (label, problem["file"], problem["place"], problem["message"])
            console.say(sanitized(": ".join(filter(None, parts))))


def _report(console: Console, outcome: Outcome) -> None:
    if not console.reported_json(outcome):
        lines = [f"Wrote {path}" for path in outcome["written"]]
        lines += [f"Removed {path}" for path in outcome["removed"]]
        console.say("\n".join(lines) or "No file needed a change.")
    console.warn(outcome["warnings"])


def _last_job(team: TeamStatus) -> str:
    job = team["lastJob"]
    return f"{job['id']} {job['state']}, {relative_time(job['createdAt'])}" if job else "none"
