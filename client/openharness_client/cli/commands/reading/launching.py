"""Replaces this process with an agent's CLI, or prints the command line for that."""

from __future__ import annotations

import argparse
import os
import shutil
import signal
import sys
from typing import TYPE_CHECKING

from openharness_agents import shell
from openharness_client import Client
from openharness_client.cli.output import note
from openharness_client.errors import OpenHarnessError

if TYPE_CHECKING:
    from openharness_client.results import Resumption


def start(argv: list[str], directory: str, variables: dict[str, str], *, only_print: bool) -> int:
    if only_print:
        settings = (f"{name}={shell.quote(value)} " for name, value in variables.items())
        print(f"cd {shell.quote(directory)} && {''.join(settings)}{shell.join(argv)}")
        return 0
    if not (program := shutil.which(argv[0])):
        raise OpenHarnessError(f"{argv[0]} is not on PATH; install it, or use --print")
    program = os.path.abspath(program)
    os.chdir(directory)
    sys.stdout.flush()
    # Python ignores SIGPIPE, and the agent would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    return os.execve(program, argv, {**os.environ, **variables, "PWD": directory})


def add_print(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--print", action="store_true", help="print the command, and run nothing")


def directory_for(client: Client, resumption: Resumption, way_out: str) -> str:
    """The session's own directory, or its project's if that is gone."""
    cwd = resumption["cwd"]
    if not cwd:
        raise OpenHarnessError(
            "only a hash of the session's directory is known; name the directory with --project"
        )
    if os.path.isdir(cwd):
        return cwd
    if not (project := _project_of(client, resumption["sessionId"])):
        raise OpenHarnessError(
            f"the session's directory {cwd} no longer exists; make it again, "
            f"or run `{way_out}` where the project is now"
        )
    note(f"{cwd} no longer exists, so the agent starts in {project}.")
    return project


def _project_of(client: Client, session_id: str) -> str | None:
    """The project of a session whose directory is gone. Each project is asked if it has it."""
    for path in filter(os.path.isdir, (project["path"] for project in client.projects.list())):
        relation = client.sessions.get(session_id, project=path, outline=False)["relation"]
        is_inside = relation == "subdirectory" and os.path.exists(f"{path}/.git")
        if is_inside or relation in ("worktree", "moved"):
            return path
    return None
