import os

from openharness_client.results import FileProblem, Status
from openharness_client.version import VERSION
from openharness_daemon.errors import OpenHarnessError
from openharness_daemon.rpc.filters import WithRoots
from openharness_daemon.rpc.params import Params, Result
from openharness_daemon.rpc.registry import Call, method

# This goes up only if a release breaks the previous release's clients, and not for additions.
PROTOCOL = 1


@method("daemon.status")
def status(call: Call, params: WithRoots) -> Status:
    """The daemon's state. It answers at once, also while the first index is built."""
    daemon = call.daemon
    health = daemon.catalog.health(params.root_names)
    return {
        "version": VERSION,
        "protocol": PROTOCOL,
        "pid": os.getpid(),
        "socket": daemon.endpoint.address,
        "stateDir": str(daemon.state_dir),
        "sessions": health.sessions,
        "indexing": health.pending_files > 0,
        "pendingFiles": health.pending_files,
        "unreadable": health.unreadable,
        # A daemon of 0.2.1 that is still busy after an upgrade runs this file on its old catalog.
        "skippedRecords": getattr(health, "skipped_records", 0),
        "roots": health.roots,
        "runningJobs": daemon.jobs.running_jobs(),
        "problems": health.problems + daemon.userdata.problems(),
    }


@method("daemon.diagnose")
def diagnose(call: Call, params: WithRoots) -> list[FileProblem]:
    """The files that cannot be read or are in an unknown format."""
    return call.daemon.catalog.diagnose(params.root_names, call.cancelled)


class WarningParams(WithRoots):
    search_path: str = ""
    """The `PATH` on which to find the agents' programs. Default: the daemon's own."""
    wait: bool = False
    """Ask every installed agent for its version, and wait for those that are slow to tell it."""


@method("daemon.warnings")
def warnings(call: Call, params: WarningParams) -> list[str]:
    """A line for each agent that has changed so that its sessions may be missing or wrong."""
    search_path = params.search_path or os.environ.get("PATH", "")
    return call.daemon.catalog.warnings(params.root_names, search_path, params.wait)


class StopParams(Params):
    force: bool = False
    """Stop even while a job runs, which leaves that job `interrupted`."""


class Stopping(Result):
    """The answer to `daemon.stop`."""

    pid: int


@method("daemon.stop")
def stop(call: Call, params: StopParams) -> Stopping:
    """Stop the daemon, right after this answer."""
    if not params.force and (jobs := call.daemon.jobs.running_jobs()):
        raise OpenHarnessError(
            f"job {', '.join(jobs)} is running; wait for it, cancel it, or stop with --force"
        )
    call.after_reply(call.stop_daemon)  # Otherwise the process could end before it answers.
    return Stopping(pid=os.getpid())
