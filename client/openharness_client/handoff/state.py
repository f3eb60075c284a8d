"""How a session stands now, which for an unfinished turn depends on its agent's process."""

import os

from openharness_agents import roots_of
from openharness_agents.contract.state import UNDER_WAY, State
from openharness_client.handoff.conversation import Conversation


def present_state(conversation: Conversation) -> State | None:
    """Where a sandbox hides other processes, an unfinished turn counts as interrupted."""
    facts, agent = conversation.facts, conversation.agent.name
    if facts.state not in UNDER_WAY:
        return facts.state
    from openharness_agents.running import Processes, at_work

    roots = [root for name, root in roots_of(conversation.env) if name == agent]
    named, unnamed = at_work(agent, Processes().by_agent().get(agent, ()), roots)
    if facts.session_id in named or facts.parent_id in named:
        return named.get(facts.session_id) or facts.state
    directory = os.path.realpath(conversation.directory) if conversation.directory else None
    is_running = any(cwd == directory and began <= facts.updated for cwd, began in unnamed)
    return facts.state if is_running else "interrupted"
