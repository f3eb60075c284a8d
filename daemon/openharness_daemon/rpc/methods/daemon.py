import os

from openharness_daemon.errors import OpenHarnessError
from openharness_daemon.rpc.params import Params, Result
from openharness_daemon.rpc.registry import Call, method


class StatusParams(Params):
    roots: list[dict[str, str]] | None = None


@method("daemon.status")
def status(call: Call, params: StatusParams) -> dict[str, int]:
    """The daemon's state."""
    return {"pid": os.getpid()}


class StopParams(Params):
    force: bool = False
    """Stop even while a job runs, which leaves that job `interrupted`."""


class Stopping(Result):
    pid: int


@method("daemon.stop")
def stop(call: Call, params: StopParams) -> Stopping:
    """Stop the daemon, right after this answer."""
    if not params.force and (jobs := call.daemon.running_jobs()):
        raise OpenHarnessError(
            f"job {', '.join(jobs)} is running; wait for it, cancel it, or stop with --force"
        )
    call.after_reply(call.stop_daemon)  # the process may be gone before a later write
    return Stopping(pid=os.getpid())
