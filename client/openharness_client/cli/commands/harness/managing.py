"""The actions on teams that exist."""

from __future__ import annotations

import argparse
import json
import os
import shlex

from openharness_client.cli.commands.harness.session import Session, as_text, confirm, has_terminal
from openharness_client.cli.output import harmless, print_fields, print_table, relative_time
from openharness_client.errors import InvalidParams, OpenHarnessError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from openharness_client.harness_results import Outcome, TeamStatus, Validation

_STYLES = {"active": "green", "changed": "yellow", "inactive": "yellow", "invalid": "red"}
_NEXT = {"inactive": "activate", "changed": "activate", "invalid": "edit"}


def list_teams(session: Session, args: argparse.Namespace) -> int:
    teams = session.harness.list(args.project, env=session.env)
    if session.reported_json(teams):
        return 0
    if not teams:
        session.say("This project has no team. Create one with: ohctl harness build")
        return 0
    rows = [
        [team["slug"], team["state"], len(team["teammates"]), _last_job(team), team["name"] or "-"]
        for team in teams
    ]
    print_table(
        ["TEAM", "STATE", "TEAMMATES", "LAST JOB", "NAME"], rows, shrink=["NAME"], styles=_STYLES
    )
    return 0


def status(session: Session, args: argparse.Namespace) -> int:
    team = session.harness.status(args.project, env=session.env, team=args.team)
    if session.reported_json(team):
        return 0
    step = _NEXT.get(team["state"])
    print_fields(
        {
            "Team": f"{team['name']} ({team['slug']})" if team["name"] else team["slug"],
            "State": team["state"],
            "Manifest": team["manifest"],
            "Isolation": team["isolation"],
            "Last job": _last_job(team),
            "Next": step and f"ohctl harness {step} {team['slug']}",
        }
    )
    for detail in team["details"]:
        session.say(f"  {harmless(detail)}")
    rows = [
        [
            m["phase"] + " (parallel)" * m["parallel"],
            m["name"],
            m["agent"],
            m["model"],
            m["mode"],
            m["role"],
        ]
        for m in team["teammates"]
    ]
    if rows:
        session.say()
        print_table(["PHASE", "TEAMMATE", "AGENT", "MODEL", "MODE", "ROLE"], rows, shrink=["ROLE"])
    return 0


def validate(session: Session, args: argparse.Namespace) -> int:
    result = session.harness.validate(args.project, env=session.env, team=args.team)
    if not session.reported_json(result):
        _say_problems(session, result)
        session.say(f"{result['slug']} is {'valid' if result['valid'] else 'not valid'}.")
    return 0 if result["valid"] else 1


def edit(session: Session, args: argparse.Namespace) -> int:
    edits = {name: getattr(args, name) for name in ("add", "role", "phase", "drop", "set", "unset")}
    edits["set"] = args.set and [as_text(pair) for pair in args.set]
    team = session.harness.status(args.project, env=session.env, team=args.team)
    if not args.sync and all(value is None for value in edits.values()):
        _edit_by_hand(session, team)
    outcome = session.harness.edit(
        args.project, env=session.env, team=team["manifest"], force=args.force, **edits
    )
    _report(session, outcome)
    team = session.harness.status(args.project, env=session.env, team=team["manifest"])
    if not session.as_json and team["state"] != "active":
        session.say(f"Before it runs, approve it with: ohctl harness activate {outcome['slug']}")
    return 0


def remove(session: Session, args: argparse.Namespace) -> int:
    outcome = session.harness.remove(args.project, args.team, env=session.env, force=args.force)
    _report(session, outcome)
    return 0


def schema(session: Session, args: argparse.Namespace) -> int:
    print(json.dumps(session.harness.schema(), indent=2))
    return 0


def _edit_by_hand(session: Session, team: TeamStatus) -> None:
    import subprocess

    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or ("vi" * has_terminal())
    if not editor:
        raise InvalidParams("there is no terminal and no $EDITOR; use --set, --add or --drop")
    path = os.path.join(team["project"], team["manifest"])
    if not os.path.realpath(path).startswith(os.path.join(team["project"], "")):
        raise OpenHarnessError(f"{team['manifest']} is a symlink out of the project")
    while True:
        # As with git, the variable is a shell command, and may hold arguments.
        if code := subprocess.call(f"{editor} {shlex.quote(path)}", shell=True):
            raise OpenHarnessError(f"{editor} ended with status {code}, so nothing more was done")
        result = session.harness.validate(team["project"], env=session.env, team=team["manifest"])
        errors = [error for error in result["errors"] if error["file"] == team["manifest"]]
        if not errors:
            return
        _say_problems(session, {**result, "errors": errors, "warnings": []})
        if not (has_terminal() and confirm("Edit it again?")):
            raise OpenHarnessError(f"{team['manifest']} is not valid; your edit is still in it")


def _say_problems(session: Session, result: Validation) -> None:
    for label, problems in (("error", result["errors"]), ("warning", result["warnings"])):
        for problem in problems:
            parts = (label, problem["file"], problem["place"], problem["message"])
            session.say(harmless(": ".join(filter(None, parts))))


def _report(session: Session, outcome: Outcome) -> None:
    if not session.reported_json(outcome):
        lines = [f"Wrote {path}" for path in outcome["written"]]
        lines += [f"Removed {path}" for path in outcome["removed"]]
        session.say("\n".join(lines) or "No file needed a change.")
    session.warn(outcome["warnings"])


def _last_job(team: TeamStatus) -> str:
    job = team["lastJob"]
    return f"{job['id']} {job['state']}, {relative_time(job['createdAt'])}" if job else "none"
