"""Threads, as the catalog tells them and as the files alone do."""

from openharness_agents import threads
from openharness_agents.sources import locate, scan


def neighbours(sandbox, path):
    """The paths before and after a session, found without the daemon."""
    agent, path = locate(str(path), sandbox.env)
    facts = scan.read(agent.source, path).summary
    found = (
        find(agent, path, facts, sandbox.env) for find in (threads.predecessor, threads.successor)
    )
    return tuple(member and member.path for member in found)


def links(sandbox):
    """By session id. The files alone must tell the same, as far as the sessions exist."""
    listed = {one["sessionId"]: one for one in sandbox.call("sessions.list", limit=0)}
    told = {name: (one["continues"], one["continuedBy"]) for name, one in listed.items()}
    for name, pair in told.items():
        paths = tuple(listed[other]["path"] if other in listed else None for other in pair)
        assert neighbours(sandbox, listed[name]["path"]) == paths
    return told
