"""Working with a daemon from before an upgrade, which stays for as long as it has a job.

`jobs wait` and `jobs cancel` must work then. They use only a job's id and state here, since its
other fields differ between versions.
"""

import argparse

from openharness_client import Client, InvalidParams
from openharness_client.cli.output import print_json, say
from openharness_client.wire import paths


def is_running() -> bool:
    from openharness_client.wire import launch

    state_dir = paths.state_dir()
    return bool(paths.other_version(state_dir)) and launch.is_running(state_dir)


def is_serving() -> bool:
    """Whether such a daemon is still there after connecting, which replaces an idle one."""
    Client().connect().close()
    return bool(paths.other_version(paths.state_dir()))


def wait_or_cancel(action: str, args: argparse.Namespace) -> int:
    if not args.job_id:
        raise InvalidParams("a daemon of another version is running, so name the job")
    params = {"jobId": args.job_id, "timeout": getattr(args, "timeout", None)}
    job = Client().call(f"jobs.{action}", params)
    if args.json:
        print_json(job)
    else:
        say(f"Job {job['id']}: {job['state']}. `ohctl jobs show {job['id']}` tells more.")
    return int(action == "wait" and job["state"] != "succeeded")
