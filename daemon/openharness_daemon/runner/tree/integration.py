"""Writes into the tree: each write is a step, recorded first and finished after a crash."""

import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from openharness_daemon.git import disk, trees, writer
from openharness_daemon.git.snapshot import check_merged, snapshot
from openharness_daemon.runner.job.ledger import REF_LIFETIME_SECONDS, JobLedger
from openharness_daemon.runner.job.records import Member, Undo
from openharness_daemon.runner.tree.records import TreeStep

_WRITING = threading.Lock()  # jobs in two folders of a repository may write the same file
TRIES = 5  # a file may be saved, or another job's result land, between the snapshot and the write


def integrate(ledger: JobLedger, member: Member) -> None:
    """Merge a teammate's outcome into the tree. Raises ConflictError or BlockedError."""
    outcome = member.outcome
    assert outcome
    ledger.location.check_unchanged()
    check_merged(ledger.repo)

    def draft(current: str) -> TreeStep:
        after = trees.merge(ledger.repo, outcome.base, current, outcome.commit)
        return TreeStep(kind="merge", before=current, after=after, member=member.key)

    write(ledger, [outcome.base], draft)


def write(
    ledger: JobLedger,
    since: Sequence[str],
    draft: Callable[[str], TreeStep],
    originals: writer.Originals | None = None,
) -> None:
    """Take a snapshot, have `draft` say what it should become, and make the tree so."""
    repo, job = ledger.repo, ledger.job
    for tries_left in reversed(range(TRIES)):
        step = draft(snapshot(repo, since))
        assert step.after
        try:
            step.writes = writer.prepare(repo, step.before, step.after, originals)
            step.exact = writer.pin(repo, step.writes)
            replaced = {write.path: write.old for write in step.writes if write.old}
            if cut := disk.cut_by_filter(repo, step.before, replaced):
                ledger.warn(
                    f"what a git filter hides in {job.name_some(cut)} is gone from your tree; "
                    f"the earlier bytes are under {job.ref('steps', len(job.steps), 'exact')}:old/"
                )
            begin(ledger, step)
            finish(ledger, step)
            return
        except writer.MovedError as path:
            if not tries_left:
                raise writer.BlockedError(f"{path} keeps changing") from None


def begin(ledger: JobLedger, step: TreeStep) -> None:
    step.in_copy = bool(ledger.job.hold.worktree)
    pin(ledger, len(ledger.job.steps), step)
    ledger.job.steps.append(step)
    try:
        ledger.save()
    except Exception:
        ledger.job.steps.pop()  # nothing of it has happened, and nothing will
        raise


def pin(ledger: JobLedger, number: int, step: TreeStep) -> None:
    """Keep a step's commits safe from `git gc`, until the job expires."""
    commits = {"before": step.before, "after": step.after, "exact": step.exact}
    ledger.repo.set_refs({ledger.job.ref("steps", number, n): to for n, to in commits.items()})


def finish(ledger: JobLedger, step: TreeStep) -> None:
    """Carry out a step. If that stops halfway, the step comes to stand for the part written."""
    repo = ledger.repo
    try:
        with _WRITING:
            writer.apply(repo, step.writes)
    except Exception:
        step.paths, step.done = writer.written(repo.top, step.writes), True
        raise
    step.paths = [write.path for write in step.writes]
    if step.member:
        _mark_integrated(ledger, ledger.job.member(step.member), step)
    elif step.kind == "apply":
        step.done = True
        end_hold(ledger, f"applied {ledger.job.name_some(step.paths) or 'nothing new'}")
    else:
        _mark_undone(ledger, step)


def held_marker(ledger: JobLedger) -> Path:
    """It tells `ohctl uninstall --purge`, which asks no daemon, that a result is waiting."""
    return ledger.state_dir / "held" / ledger.job.id


def end_hold(ledger: JobLedger, outcome: str) -> None:
    job = ledger.job
    disk.delete(held_marker(ledger))
    job.held, job.expires_at = False, time.time() + REF_LIFETIME_SECONDS
    ledger.save()
    ledger.log(outcome)
    if not ledger.location.is_gone():
        ledger.repo.set_refs({job.ref("held"): None})


def _mark_integrated(ledger: JobLedger, member: Member, step: TreeStep) -> None:
    job, outcome = ledger.job, member.outcome
    assert outcome
    kept, outcome.ref = outcome.ref, job.ref("steps", len(job.steps) - 1, "result")
    ledger.repo.set_refs({outcome.ref: outcome.commit})
    with ledger.changing():
        step.done, member.awaits_merge, member.conflicts = True, False, []
        member.move("succeeded")
        member.kept_refs = [ref for ref in member.kept_refs if ref != kept]
    if kept != outcome.ref:
        ledger.repo.set_refs({kept: None})
    ledger.log(f"integrated {job.name_some(step.paths) or 'nothing new'}", member)


def _mark_undone(ledger: JobLedger, step: TreeStep) -> None:
    job, left = ledger.job, set[str]()
    for done in job.work_steps():
        left.update(set(done.overwritten if step.everything else done.others) - set(step.paths))
        left.update(done.beyond_undo)
    job.undo = Undo(
        saved_ref=job.ref("steps", len(job.steps) - 1, "before"),
        reverted=job.shown(step.paths),
        left=job.shown(left),
        earlier_refs=[
            job.ref("steps", n, "before")
            for n, one in enumerate(job.steps)
            if left.intersection(one.others)
        ],
        everything=step.everything,
    )
    step.done = True
    ledger.move("undone")
