import math
from typing import Annotated

from pydantic import Field

from openharness_client.results import InboxRow
from openharness_daemon.catalog.query.selection import Query
from openharness_daemon.inbox import listing
from openharness_daemon.rpc.filters import Moment, WithRoots, moment_of
from openharness_daemon.rpc.params import AbsolutePath
from openharness_daemon.rpc.registry import Call, method


class ListParams(WithRoots):
    project: AbsolutePath | None = None
    """The project's directory. Without it, every project."""
    since: Moment = "3d"
    """Leave out what stopped before then: an age (`90m`, `2d`), or an ISO 8601 date or time."""
    finished_since: Moment | None = None
    """Add a row with the reason `finished` for each other turn and job that ended since then."""
    display: bool = False
    """Add what a table for people needs, and use short ids in the commands."""


@method("inbox.list")
def list_rows(call: Call, params: ListParams) -> list[InboxRow]:
    """What needs a person, the most urgent first."""
    query = Query(params.root_names, params.project, since=moment_of(params.since), subagents=True)
    ended = moment_of(params.finished_since) if params.finished_since else math.inf
    return listing.rows(call.daemon, query, ended, params.display, call.cancelled)


class DismissParams(WithRoots):
    id: Annotated[str, Field(min_length=1, max_length=200)]
    """A session's or a job's id, or a unique prefix of it."""


@method("inbox.dismiss")
def dismiss(call: Call, params: DismissParams) -> list[InboxRow]:
    """Take a session or a job out of the inbox until it changes, and return its rows."""
    return listing.dismiss(call.daemon, Query(params.root_names), params.id, call.cancelled)
