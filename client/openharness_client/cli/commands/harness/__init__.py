import argparse
from collections.abc import Callable
from typing import NamedTuple

from openharness_client import Client
from openharness_client.cli.arguments import add_json, add_project
from openharness_client.cli.commands.harness import building, checking, managing
from openharness_client.cli.commands.harness.console import Console
from openharness_client.wire.paths import absolute

SUMMARY = "Build a team of agents for a project, and manage its teams"
EXAMPLE = 'ohctl harness build --goal "Add billing to the API"'

_ANSWER_HELP = (
    "answer a question beforehand; may be repeated. The keys are work (feature, fix, refactor, "
    "tests, review or docs), focus (an area such as database, api, frontend, security or core), "
    "parallel (yes or no), tests (first or after), schema (yes or no), compatibility (keep or "
    "break), test-command (a command or none), agent (an agent, or mixed), stack, goal, name and "
    "slug"
)
_SYNC_HELP = (
    "open no editor; write the prompts again from the project as it is now, and offer checks to a "
    "team that has none"
)


class Action(NamedTuple):
    run: Callable[[Console, argparse.Namespace], int | None]
    summary: str
    example: str
    flags: tuple[Callable[[argparse.ArgumentParser], None], ...] = ()


def _team(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("team", nargs="?", metavar="TEAM", help="needed if there are several")


def _force(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--force", action="store_true", help="overwrite or remove files that you wrote or changed"
    )


def _approval(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--yes", action="store_true", help="approve without being asked")
    parser.add_argument("--dry-run", action="store_true", help="only show what is to be approved")
    _force(parser)


def _interview(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--goal", metavar="TEXT", help="what the team is for; - reads stdin")
    parser.add_argument("--answer", metavar="KEY=VALUE", action="append", help=_ANSWER_HELP)


def _no_checks(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--no-checks", action="store_true", help="do not try the team's setup and checks at the end"
    )


def _plan_id(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("plan_id", metavar="PLAN_ID", help="from `ohctl harness plan`")


def _named_team(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("team", metavar="TEAM", help="the team's slug")


def _edits(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--add", metavar="NAME", help="add a teammate")
    add("--role", metavar="TEXT", help="the new teammate's role")
    add("--phase", choices=("plan", "run", "sync"), help="the new teammate's phase (default: run)")
    add("--drop", metavar="NAME", action="append", help="drop a teammate")
    add(
        "--set",
        metavar="[NAME.]FIELD=VALUE",
        action="append",
        help="set a field of the team or of a teammate; a list is JSON, or a,b",
    )
    add("--unset", metavar="[NAME.]FIELD", action="append", help="put a field back to its default")
    add("--sync", action="store_true", help=_SYNC_HELP)
    add("--yes", action="store_true", help="with --sync, add the checks that it offers")


_ACTIONS = {
    "build": Action(
        building.build,
        "Interview you, then write, activate and check a team",
        '--goal "Add billing to the API"',
        (_interview, _approval, _no_checks),
    ),
    "analyze": Action(building.analyze, "Show what the project is and what it lacks", "--json"),
    "plan": Action(
        building.plan,
        "Plan a team, writing nothing",
        '--goal "Fix the flaky imports" --answer agent=codex',
        (_interview,),
    ),
    "generate": Action(
        building.generate, "Write a plan's files", "3fa85f64", (_plan_id, _approval)
    ),
    "activate": Action(
        building.activate, "Check and approve a team", "backend-team", (_team, _approval)
    ),
    "check": Action(
        checking.check, "Try a team's setup and checks in a copy", "backend-team", (_team,)
    ),
    "list": Action(managing.list_teams, "List the project's teams", "--json"),
    "status": Action(managing.status, "Show a team and its last job", "backend-team", (_team,)),
    "edit": Action(
        managing.edit,
        "Change a team, in $EDITOR or by flags",
        "backend-team --set reviewer.model=opus",
        (_team, _edits, _force),
    ),
    "validate": Action(managing.validate, "Check a team's files", "backend-team", (_team,)),
    "remove": Action(
        managing.remove, "Remove a team's files", "backend-team", (_named_team, _force)
    ),
    "schema": Action(managing.schema, "Print the manifest's JSON Schema", "> manifest.schema.json"),
}


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)
    for name, (_, summary, example, flags) in _ACTIONS.items():
        action = actions.add_parser(
            name, help=summary, description=summary, example=f"ohctl harness {name} {example}"
        )
        for add_flags in flags:
            add_flags(action)
        if name == "generate":
            action.add_argument(
                "--project", metavar="P", type=absolute, help="refuse a plan for another project"
            )
        else:
            add_project(action)
        add_json(action)


def run(args: argparse.Namespace) -> int | None:
    with Client() as client:
        return _ACTIONS[args.action].run(Console(client, args.json), args)
