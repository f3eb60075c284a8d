"""`openharnessd`: takes the lock, opens the socket, and only then loads the rest."""

import argparse
import os
import sys
import time

from openharness_client.errors import OpenHarnessError
from openharness_client.version import VERSION
from openharness_client.wire import launch, paths
from openharness_daemon.process.endpoint import Endpoint, notify_ready

JOB_POLL_SECONDS = 5.0


def main() -> int:
    args = _parser().parse_args()
    state_dir = paths.state_dir()
    endpoint = Endpoint(state_dir)
    try:
        while not endpoint.claim():
            if not args.replace:
                print(f"openharnessd: already running for {state_dir}", file=sys.stderr)
                return 0  # After a failure, a service manager would try again for ever.
            _stop_running_daemon(state_dir)
        endpoint.listen()
        if args.detach:
            _detach(endpoint)
    except OSError as error:
        print(f"openharnessd: cannot use {state_dir}: {error.strerror or error}", file=sys.stderr)
        return 1
    os.chdir("/")

    from openharness_daemon.service import serve

    return serve(endpoint)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="openharnessd",
        description="The OpenHarness daemon. Any client starts it, so you rarely run it yourself.",
    )
    parser.add_argument("--version", action="version", version=f"openharnessd {VERSION}")
    parser.add_argument("--detach", action="store_true", help="return once the socket listens")
    parser.add_argument(
        "--replace",
        action="store_true",
        help="take over from a running daemon, once it has no running job",
    )
    return parser


def _stop_running_daemon(state_dir: str) -> None:
    try:
        launch.stop(state_dir)
    except OpenHarnessError:
        # The other daemon has a job, which may outlast systemd's time limit for a start.
        notify_ready()
        time.sleep(JOB_POLL_SECONDS)


def _detach(endpoint: Endpoint) -> None:
    """Fork and leave the caller's process tree, so that ending that tree spares the daemon."""
    child = os.fork()
    # Parent and child both record the child's pid, because the caller may read it as soon as the
    # parent ends, and a client as soon as the child answers.
    endpoint.record_owner(child or os.getpid())
    if child:
        os._exit(0)
    os.setsid()
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in range(3):
        os.dup2(nowhere, stream)
    os.close(nowhere)


if __name__ == "__main__":
    sys.exit(main())
