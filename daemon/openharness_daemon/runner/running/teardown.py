"""Leaves nothing of a job running or half done, whether it ended by itself or in a crash."""

import contextlib
import logging
from collections.abc import Iterator

from openharness_daemon.errors import OpenHarnessError
from openharness_daemon.git import GitError, disk
from openharness_daemon.runner.job.ledger import JobLedger, explain
from openharness_daemon.runner.job.records import Member, now
from openharness_daemon.runner.running import processes, transcripts
from openharness_daemon.runner.tree import held, watch, workplace

log = logging.getLogger(__name__)


def settle(ledger: JobLedger) -> None:
    """Never raises: whatever goes wrong becomes a warning, and the rest is still done."""
    job = ledger.job
    for member in job.teammates:
        with _reported(ledger, f"clearing up after {member.name}"):
            close_attempt(ledger, member)
    for step in job.steps:
        if not step.done:
            with _reported(ledger, "recording the job's last changes"):
                watch.close_unfinished(ledger, step)
    if job.hold.worktree and all(step.done for step in job.steps):
        with _reported(ledger, "keeping the held result"):
            held.close_copy(ledger)
    # Until all is recorded, the folder may hold the only copy of something.
    if ledger.folder.exists() and job.is_settled():
        with _reported(ledger, "removing the job's folder"):
            ledger.save()
            disk.throw_away(ledger.folder, ledger.trash)


def close_attempt(ledger: JobLedger, member: Member) -> None:
    """Keep the work of an attempt that has ended. After a crash this may run a second time."""
    if not (attempt := member.attempt):
        return
    if member.state == "running":
        member.move("interrupted")
        member.ended_at = now()
    transcripts.consult(ledger, member, attempt)
    workplace.clear_up(ledger, member, attempt)
    with ledger.changing():
        member.record_attempt()
        member.attempt = None


def ensure_settled(ledger: JobLedger) -> None:
    """Catch up on what could not be recorded when the job ended, as on a full disk."""
    if not ledger.job.is_settled():
        settle(ledger)
        ledger.save()
    if not ledger.job.is_settled():
        raise OpenHarnessError(ledger.job.warnings[-1])


def recover(ledger: JobLedger) -> None:
    """Settle a job that a daemon before this one left behind."""
    job = ledger.job
    for attempt in filter(None, (member.attempt for member in job.teammates)):
        attempt.unwatched = True
    alive = [pid for pid, born in job.processes.items() if processes.is_same_process(pid, born)]
    processes.end_processes(job.id, alive)
    job.processes = {}
    settle(ledger)


def expire(ledger: JobLedger) -> None:
    """Drop the refs that only undo and diff need. Snapshots hold the user's untracked files."""
    job = ledger.job
    if job.held:  # its time starts anew when it is applied or discarded
        job.expires_at = None
        return
    if job.repository:
        try:
            refs = ledger.repo.refs(job.ref())
            kept = f"{job.ref('kept')}/"
            ledger.repo.set_refs({ref: None for ref in refs if not ref.startswith(kept)})
        except GitError as error:
            log.warning("the refs of job %s were not removed: %s", job.id, error)
    for step in job.steps:
        step.writes, step.permissions = [], {}
    job.expired, job.expires_at = True, None
    ledger.save()


@contextlib.contextmanager
def _reported(ledger: JobLedger, activity: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        ledger.warn(f"{activity} failed: {explain(error)}")
