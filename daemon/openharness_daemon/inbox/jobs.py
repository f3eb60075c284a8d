"""The inbox's rows for jobs. They come from the stored records, so the Runner stays unloaded."""

from collections.abc import Iterable, Iterator
from datetime import datetime

from openharness_client.results import InboxRow, JobSummary
from openharness_client.times import timestamp
from openharness_daemon.runner.job.states import ACTIVE, awaits_user
from openharness_daemon.runner.job.store import Record

LONGEST_TASK = 1000


def summary(job: Record) -> JobSummary:
    return {
        "id": job["id"],
        "project": job["project"].encode(errors="replace").decode(),
        "task": job["task"][:LONGEST_TASK].encode(errors="replace").decode(),
        "state": job["state"],
        "failure": job.get("failure"),
        "held": bool(job.get("held")),
    }


def job_rows(jobs: Iterable[Record], since: float, ended_since: float) -> Iterator[InboxRow]:
    """Yield a row for each job that needs the user. A held result counts however old it is."""
    for job in jobs:
        at = datetime.fromisoformat(job["ended_at"] or job["created_at"]).timestamp()
        is_open = job.get("held") or (at >= since and awaits_user(job))
        if job["state"] not in ACTIVE and (is_open or at >= ended_since):
            yield {
                "reason": "job" if is_open else "finished",
                "at": timestamp(at),
                "session": None,
                "job": summary(job),
                "files": None,
                "command": _command(job) if is_open else f"ohctl jobs show {job['id']}",
            }


def _command(job: Record) -> str:
    """Return the command to run next. By default that is `show`, which lists the options."""
    if job["state"] == "succeeded":
        return f"ohctl jobs apply {job['id']}"
    only_stopped = job["state"] == "interrupted" or job.get("failure") == "limit"
    return f"ohctl jobs {'resume' if only_stopped else 'show'} {job['id']}"
