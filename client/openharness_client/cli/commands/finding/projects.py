from __future__ import annotations

import argparse
import os
import sys
from typing import TYPE_CHECKING

from openharness_client.cli import arguments
from openharness_client.cli.command_client import CommandClient
from openharness_client.cli.output import (
    note,
    on_host,
    print_json,
    print_table,
    relative_time,
    say,
    tilde,
)

if TYPE_CHECKING:
    from openharness_client.results import Project

SUMMARY = "List the projects that have sessions, or link a moved one"
EXAMPLE = """ohctl projects
ohctl projects link ~/old/my-app ~/work/my-app"""


def configure(parser: argparse.ArgumentParser) -> None:
    arguments.add_paging(parser, default=0)
    arguments.add_all_hosts(parser)
    arguments.add_json(parser)
    actions = parser.add_subparsers(dest="action", metavar="ACTION")
    for name, summary, example in (
        ("link", "Count the sessions of OLD for NEW", "~/old/my-app ~/work/my-app"),
        ("unlink", "Remove the link from OLD", "~/old/my-app"),
    ):
        action = actions.add_parser(
            name, help=summary, description=summary, example=f"ohctl projects {name} {example}"
        )
        action.add_argument("old", metavar="OLD", help="where the project used to be")
        if name == "link":
            action.add_argument("new", metavar="NEW", help="where it is now")
        arguments.add_json(action, default=argparse.SUPPRESS)


def run(args: argparse.Namespace) -> None:
    client = CommandClient(all_hosts=args.all_hosts)
    if args.action:
        _change_link(client, args)
        return
    projects = client.projects.list(limit=args.limit, offset=args.offset)
    if args.json:
        print_json(projects)
    elif projects:
        _print_projects(projects)
    else:
        client.explain_nothing("projects", "`ohctl sessions` also lists those of unknown ones.")


def _change_link(client: CommandClient, args: argparse.Namespace) -> None:
    if args.action == "link":
        link, counts = client.projects.link(args.old, args.new), "now count"
        if not os.path.isdir(link["new"]):
            note(f"{link['new']} does not exist; `ohctl projects unlink OLD` undoes a typo.")
    else:
        link, counts = client.projects.unlink(args.old), "no longer count"
    if args.json:
        print_json(link)
    else:
        say(f"The sessions of {tilde(link['old'])} {counts} for {tilde(link['new'])}.")


def _print_projects(projects: list[Project]) -> None:
    agents = sorted({agent for project in projects for agent in project["sessions"]})
    rows = [
        [
            on_host(project.get("host"), project["path"]),
            *(project["sessions"].get(agent, "-") for agent in agents),
            relative_time(project["updatedAt"]),
        ]
        for project in projects
    ]
    headers = ["PROJECT", *map(_heading, agents), "UPDATED"]
    print_table(headers, rows, shrink=("PROJECT",), spare=("UPDATED",), styles={"UPDATED": "dim"})


def _heading(agent: str) -> str:
    """A terminal shows the agent's command, since the full names leave no room for a path."""
    if not sys.stdout.isatty():
        return agent.upper()
    from openharness_agents import AGENTS

    return (AGENTS[agent].command if agent in AGENTS else agent).upper()
