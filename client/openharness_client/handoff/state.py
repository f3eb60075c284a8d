"""A session's present state, by the same rule as a listing's, but without the catalog."""

import contextlib
import os

from openharness_agents import AGENTS, roots_of
from openharness_agents.contract.reading.state import UNDER_WAY, State
from openharness_agents.contract.reading.summary import Summary
from openharness_agents.parsing.records import Unreadable
from openharness_client.errors import OpenHarnessError
from openharness_client.handoff.conversation import Conversation

# Some file systems keep times in steps of two seconds.
CLOCK_SLACK_SECONDS = 2


def present_state(conversation: Conversation) -> State | None:
    """None if the files do not tell, or if a sandbox hides whether an unfinished turn goes on."""
    facts, agent = conversation.facts, conversation.agent.name
    if facts.state not in UNDER_WAY:
        return facts.state
    from openharness_agents import running  # A finished session does without psutil.

    def candidates_for(launch: running.Launch) -> list[Summary]:
        if not conversation.directory or launch.cwd != os.path.realpath(conversation.directory):
            return []
        return _sessions_in_same_directory(conversation, roots, launch.began)

    roots = [root for name, root in roots_of(conversation.env) if name == agent]
    processes = running.Processes().by_agent()
    sessions = running.open_sessions(agent, processes.get(agent, ()), roots, candidates_for)
    # An agent that runs this command names its own session in the environment.
    # If that agent is not among the processes, a sandbox hides them.
    callers = {name for name, one in AGENTS.items() if conversation.env.get(one.session_variable)}
    are_processes_hidden = bool(callers) and callers.isdisjoint(processes)
    if are_processes_hidden and not running.is_open(facts, sessions):
        return None
    return running.state_of_unfinished(facts, sessions)


def _sessions_in_same_directory(
    conversation: Conversation, roots: list[str], since: float
) -> list[Summary]:
    """The main sessions there that have a message since that time, newest first."""
    from openharness_agents.sources import scan

    source, own = conversation.agent.source, conversation.facts.origin
    found = {conversation.path: conversation.facts}
    for root in roots:
        for _, path in source.written_since(root, since - CLOCK_SLACK_SECONDS):
            with contextlib.suppress(OSError, Unreadable, OpenHarnessError):
                origin = scan.read_origin(source, path)
                if origin and (origin.cwd, origin.digest) == (own.cwd, own.digest):
                    other = Conversation(path, conversation.env)
                    if other.path not in found:
                        found[other.path] = other.facts
    recent = [facts for facts in found.values() if facts.updated >= since and not facts.subagent]
    return sorted(recent, key=lambda facts: facts.updated, reverse=True)
