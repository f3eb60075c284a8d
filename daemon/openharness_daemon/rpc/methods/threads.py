from openharness_client.results import Thread
from openharness_daemon.inbox.threads import threads
from openharness_daemon.rpc.filters import Period
from openharness_daemon.rpc.registry import Call, method


class ListParams(Period):
    branch: str | None = None
    """Only threads with a session that was on this git branch."""


@method("threads.list")
def list_threads(call: Call, params: ListParams) -> list[Thread]:
    """Sessions that continue one another, and each job's, gathered. Newest first."""
    query = params.as_query(branch=params.branch, everything=True)
    return threads(call.daemon, query, call.cancelled)
