from openharness_client.results import Link, Project
from openharness_daemon.rpc.filters import Paged, WithRoots
from openharness_daemon.rpc.params import AbsolutePath, Count, Params
from openharness_daemon.rpc.registry import Call, method


class ListParams(Paged, WithRoots):
    limit: Count = 0
    """At most this many; 0 for all."""


@method("projects.list")
def list_projects(call: Call, params: ListParams) -> list[Project]:
    """Projects that have sessions, newest first."""
    return call.daemon.catalog.projects(params.root_names, call.cancelled)[params.page]


class UnlinkParams(Params):
    old: AbsolutePath
    """Where the project used to be."""


class LinkParams(UnlinkParams):
    new: AbsolutePath
    """Where it is now."""


@method("projects.link")
def link(call: Call, params: LinkParams) -> Link:
    """Count the sessions launched under `old` for `new`, as `moved`."""
    call.daemon.catalog.history.link(params.old, params.new)
    return {"old": params.old, "new": params.new}


@method("projects.unlink")
def unlink(call: Call, params: UnlinkParams) -> Link:
    """Remove a link, and return it."""
    old, new = call.daemon.catalog.history.unlink(params.old)
    return {"old": old, "new": new}
