"""The SESSION argument that `show`, `brief` and `handoff` share."""

from __future__ import annotations

import argparse
import functools
import os
from typing import TYPE_CHECKING

from openharness_agents import AGENTS, find_agent, home_of
from openharness_agents.contract.agent import Agent
from openharness_client import Client
from openharness_client.errors import InvalidParams, NotFound

if TYPE_CHECKING:
    from openharness_client.results import Session


def add_session(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "session",
        metavar="SESSION",
        nargs="?",
        help="an id, its prefix or a path (default: the project's latest, but never the caller's)",
    )


def named_agent(name: str) -> Agent:
    try:
        return find_agent(name)
    except ValueError as error:
        raise InvalidParams(str(error)) from None


def is_path(session: str | None) -> bool:
    return session is not None and ("/" in session or ("." in session and os.path.exists(session)))


def id_of(session: str | None) -> str | None:
    """Turn a path into its session's id, for a command that asks the daemon in any case."""
    if not is_path(session):
        return session
    from openharness_client.handoff.conversation import Conversation  # The readers load slowly.

    return Conversation(str(session)).facts.session_id


def find(client: Client, session_id: str | None, project: str, agent: str | None) -> Session:
    if session_id is not None:
        return client.sessions.get(session_id, project=project, outline=False)
    own = callers_sessions(client)
    latest = functools.partial(client.sessions.latest, agent=agent, exclude_session_id=own)
    worktree = _worktree_of(project)
    if session := (worktree and latest(project=worktree, scope="tree")) or latest(project=project):
        return session
    what = f"{'other ' if own else ''}session{f' of {agent}' if agent else ''}"
    raise NotFound(f"{project} has no {what}; see `ohctl sessions`")


def check_agent(actual: str, wanted: str | None) -> None:
    if wanted and named_agent(wanted).name != actual:
        raise NotFound(f"that is a session of {actual}, not of {wanted}")


def _worktree_of(directory: str) -> str | None:
    home = os.path.expanduser("~")
    while directory not in ("/", home):
        if os.path.exists(os.path.join(directory, ".git")):
            return directory
        directory = os.path.dirname(directory)
    return None


def callers_sessions(client: Client) -> list[str]:
    """The ids of the sessions from which an agent runs this command.

    Most agents name theirs in the environment. The others are found among our parent processes.
    """
    import psutil

    from openharness_agents.running import Processes, ask_processes

    own = [session for agent in AGENTS.values() if (session := agent.own_session(os.environ, {}))]
    ancestors = psutil.Process().parents()
    for agent, processes in Processes().by_agent().items():
        callers = [process for process in processes if process in ancestors]
        _, launches = ask_processes(agent, callers, [home_of(agent)])
        for launch in launches:
            running = client.sessions.list(
                project=launch.cwd, scope="exact", agent=agent, running=True, limit=1
            )
            own += [session["sessionId"] for session in running]
    return own
