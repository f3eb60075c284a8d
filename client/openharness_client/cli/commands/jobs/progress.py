"""Follows a job until it ends, and shows its progress."""

import argparse
import contextlib
import math
import sys
import time
from collections.abc import Callable, Iterator
from itertools import compress

from openharness_client import Client
from openharness_client.api.shapes import Job, LogEntry
from openharness_client.cli.commands.jobs import report
from openharness_client.cli.commands.jobs.report import ACTIVE
from openharness_client.cli.output import note, print_json, sanitized

REFRESH_SECONDS = 0.5
IDLE_SECONDS = 10  # A job that waits for a usage limit is refreshed less often.
STATUS_SECONDS = 60  # Without a terminal, a status line is printed this often.
_WIDE_TERMINAL = 80
_WIDE_COLUMNS = ("PHASE", "AGENT", "TOKENS")  # A narrower terminal leaves these out.

Show = Callable[[Job, list[LogEntry]], None]


def after_start(client: Client, job: Job, args: argparse.Namespace) -> int:
    if args.wait:
        note(f"Job {job['id']}: Ctrl-C stops the watching, not the job.")
        return wait(client, job["id"], None, as_json=args.json)
    if args.json:
        print_json(job)
    else:
        report.print_started(job)
    return 0


def wait(client: Client, job_id: str, seconds: float | None, *, as_json: bool) -> int:
    job = _watch(client, job_id, seconds)
    if as_json:
        print_json(job)
    else:
        report.print_summary(job)
    return 0 if job["state"] == "succeeded" else 1


def wait_for_all(client: Client, jobs: list[Job], seconds: float | None, *, as_json: bool) -> int:
    deadline = time.monotonic() + (math.inf if seconds is None else seconds)
    for job in jobs:
        if job["state"] in ACTIVE:
            _watch(client, job["id"], deadline - time.monotonic())
    jobs = [client.jobs.get(job["id"]) for job in jobs]
    print_all(jobs, as_json=as_json)
    return 0 if all(job["state"] == "succeeded" for job in jobs) else 1


def print_all(jobs: list[Job], *, as_json: bool) -> None:
    if as_json:
        print_json(jobs)
    elif jobs:
        report.print_list(jobs, with_project=False)
    else:
        note("No unfinished job.")


def _watch(client: Client, job_id: str, seconds: float | None) -> Job:
    try:
        with _terminal() if sys.stderr.isatty() else contextlib.nullcontext(_plain()) as show:
            return follow(client, job_id, show, seconds)
    except KeyboardInterrupt:
        note(f"The job goes on: `ohctl jobs wait {job_id}`, or `ohctl jobs cancel {job_id}`.")
        raise


def follow(client: Client, job_id: str, show: Show, seconds: float | None = None) -> Job:
    """Show the job and its new log entries, until it ends or the time is up."""
    deadline = time.monotonic() + (math.inf if seconds is None else seconds)
    seen, timeout = 0, 0.0
    while True:
        job = client.jobs.wait(job_id, timeout=timeout)
        entries = client.jobs.logs(job["id"], offset=seen)
        seen += len(entries)
        show(job, entries)
        pause = IDLE_SECONDS if job["waitsUntil"] else REFRESH_SECONDS
        timeout = min(pause, deadline - time.monotonic())
        if job["state"] not in ACTIVE or timeout <= 0:
            return job


def _plain() -> Show:
    last_status = time.monotonic()

    def show(job: Job, entries: list[LogEntry]) -> None:
        nonlocal last_status
        starts = [at for at, entry in enumerate(entries) if entry["message"] == "job queued"]
        for entry in entries[max(starts, default=0) :]:  # Skip what came before a resume.
            if _is_milestone(entry):
                note(report.log_line(entry))
        if time.monotonic() > last_status + STATUS_SECONDS and not job["waitsUntil"]:
            last_status = time.monotonic()
            running = [t for t in job["teammates"] if t["state"] == "running"]
            who = "".join(f"; {t['name']} for {report.elapsed(t)}" for t in running)
            note(report.headline(job) + who)

    return show


def _is_milestone(entry: LogEntry) -> bool:
    """Tool calls are left to `jobs logs`, since an agent may be paying to read this."""
    return not entry["message"].startswith(("uses ", "ran `"))


@contextlib.contextmanager
def _terminal() -> Iterator[Show]:
    from rich.console import Console, Group
    from rich.live import Live
    from rich.table import Table
    from rich.text import Text

    latest: dict[str | None, str] = {}

    def show(job: Job, entries: list[LogEntry]) -> None:
        latest.update((entry["teammate"], entry["message"]) for entry in entries)
        table = Table(box=None, pad_edge=False, expand=True)
        hidden = _WIDE_COLUMNS if live.console.width < _WIDE_TERMINAL else ()
        shown = [header not in hidden for header in report.COLUMNS]
        for header in compress(report.COLUMNS, shown):
            table.add_column(header, no_wrap=True)
        table.add_column("NOW", no_wrap=True, ratio=1)
        for teammate in job["teammates"]:
            doing = latest.get(teammate["name"], "") if teammate["state"] == "running" else ""
            cells = (sanitized(cell) for cell in (*compress(report.row(teammate), shown), doing))
            table.add_row(*(Text(cell, report.STYLES.get(cell, "")) for cell in cells))
        waiting = f": {latest.get(None)}" if job["state"] == "queued" else ""
        live.update(Group(Text(sanitized(report.headline(job) + waiting)), table), refresh=True)

    with Live(console=Console(stderr=True), auto_refresh=False, transient=True) as live:
        yield show
