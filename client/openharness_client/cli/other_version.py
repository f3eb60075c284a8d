"""`jobs wait` and `jobs cancel`, where the daemon has to stay at another version for its job.

They rely on nothing of a job but its id and state, since the other fields differ by version.
"""

import argparse

from openharness_client import Client, InvalidParams
from openharness_client.cli.output import print_json, say
from openharness_client.wire import paths


def is_met() -> bool:
    """Connecting first replaces an older daemon that has no job."""
    Client().connect().close()
    return bool(paths.other_version(paths.state_dir()))


def end_job(action: str, args: argparse.Namespace) -> int:
    if not args.job_id:
        raise InvalidParams("a daemon of another version is running, so name the job")
    params = {"jobId": args.job_id, "timeout": getattr(args, "timeout", None)}
    job = Client().call(f"jobs.{action}", params)
    if args.json:
        print_json(job)
    else:
        say(f"Job {job['id']}: {job['state']}. `ohctl jobs show {job['id']}` tells more.")
    return int(action == "wait" and job["state"] != "succeeded")
