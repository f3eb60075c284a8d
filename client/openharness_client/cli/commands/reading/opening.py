"""Opens the session that a command was given, so that its files can be read."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from openharness_agents import variables_for
from openharness_client import Client
from openharness_client.cli.command_client import CommandClient
from openharness_client.cli.commands.reading import choosing
from openharness_client.errors import DaemonUnavailable
from openharness_client.handoff.conversation import Conversation

if TYPE_CHECKING:
    from openharness_client.results import Session


def open_argument(
    session: str | None, project: str, agent: str | None
) -> tuple[Conversation, str | None]:
    """The session, and its directory if the daemon was asked. A path needs no daemon."""
    if choosing.is_path(session):
        conversation, directory = Conversation(str(session)), None
    else:
        client = CommandClient()
        try:
            listed = choosing.find(client, session, project, agent)
        except DaemonUnavailable as error:  # A sandbox may block the socket.
            from openharness_agents.threads import path_of

            if session and (path := path_of(session)):
                return open_argument(path, project, agent)
            way_out = "the session's path or its whole id needs no daemon"
            raise DaemonUnavailable(f"{error}; {way_out}") from None
        conversation, directory = open_listed(client, listed), listed["cwd"]
    choosing.check_agent(conversation.agent.name, agent)
    return conversation, directory


def open_listed(client: Client, session: Session) -> Conversation:
    """Open a listed session, also if it is in a root that only the daemon's environment names."""
    root = client.sessions.resume_command(session["sessionId"])["root"]
    env = {**os.environ, **variables_for(session["agent"], root)}
    conversation = Conversation(session["path"], env)
    conversation.name, conversation.listed = session["sessionId"], session
    return conversation
