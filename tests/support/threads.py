"""Compares the catalog's threads with those that are found from the files alone."""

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
    """Each session's predecessor and successor, by id. The files must give the same answer."""
    listed = {one["sessionId"]: one for one in sandbox.call("sessions.list", limit=0)}
    told = {name: (one["continues"], one["continuedBy"]) for name, one in listed.items()}
    for name, pair in told.items():
        paths = tuple(listed[other]["path"] if other in listed else None for other in pair)
        assert neighbours(sandbox, listed[name]["path"]) == paths
    return told
