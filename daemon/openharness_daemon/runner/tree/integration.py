"""Writes into the user's tree: each write is a step, recorded first and finished after a crash."""

import threading
from collections.abc import Callable, Sequence
from pathlib import Path

from openharness_daemon.git import disk, trees, writer
from openharness_daemon.git.snapshot import check_merged, snapshot
from openharness_daemon.runner.job.ledger import Ledger
from openharness_daemon.runner.job.records import Member, Undo
from openharness_daemon.runner.job.states import Halt
from openharness_daemon.runner.tree.records import Step

TRIES = 5  # a file may be saved between the snapshot and the write

_TREE_LOCKS: dict[Path, threading.RLock] = {}


def check_tree(ledger: Ledger) -> None:
    """Hold the job while the user is on another branch, or in the middle of a merge."""
    check_merged(ledger.repo)
    job, branch = ledger.job, ledger.repo.branch()
    if branch != job.branch:
        old, new = (name or "a detached HEAD" for name in (job.branch, branch))
        raise Halt(
            "failed",
            f"the job began on {old}, and now {new} is checked out; "
            "switch back and resume, or resume with --this-branch",
        )


def integrate(ledger: Ledger, member: Member) -> None:
    """Merge a teammate's outcome into the tree. Raises ConflictError or BlockedError."""
    outcome = member.outcome
    assert outcome
    check_tree(ledger)

    def draft(current: str) -> Step:
        after = trees.merge(ledger.repo, outcome.base, current, outcome.commit)
        return Step(kind="merge", before=current, after=after, member=member.key)

    write(ledger, [outcome.base], draft)


def write(
    ledger: Ledger,
    since: Sequence[str],
    draft: Callable[[str], Step],
    originals: writer.Originals | None = None,
) -> None:
    """Take a snapshot, have `draft` say what it should become, and make the tree so."""
    repo, job = ledger.repo, ledger.job
    with _TREE_LOCKS.setdefault(repo.top, threading.RLock()):
        for tries_left in reversed(range(TRIES)):
            step = draft(snapshot(repo, since).commit)
            assert step.after
            try:
                step.writes = writer.prepare(repo, step.before, step.after, originals)
                exact = writer.pin(repo, step.writes)
                refs = {"before": step.before, "after": step.after, "exact": exact}
                repo.set_refs({job.ref("steps", len(job.steps), n): c for n, c in refs.items()})
                _warn_of_filters(ledger, step, job.ref("steps", len(job.steps), "exact"))
                job.steps.append(step)
                finish(ledger, step)
                return
            except writer.MovedError as path:
                if not tries_left:
                    raise writer.BlockedError(f"{path} keeps changing") from None


def _warn_of_filters(ledger: Ledger, step: Step, exact_ref: str) -> None:
    replaced = {write.path: write.old for write in step.writes if write.old}
    if cut := disk.cut_by_filter(ledger.repo, step.before, replaced):
        ledger.warn(
            f"what a git filter hides in {trees.name_some(ledger.job.shown(set(cut)))} is gone "
            f"from your tree; the earlier bytes are under {exact_ref}:old/"
        )


def finish(ledger: Ledger, step: Step) -> None:
    """Carry out a step. If that stops halfway, the step comes to stand for the part written."""
    repo = ledger.repo
    try:
        ledger.save()
        writer.apply(repo, step.writes)
    except Exception:
        step.paths, step.done = writer.written(repo.top, step.writes), True
        raise
    step.paths = [write.path for write in step.writes]
    if step.member:
        _mark_integrated(ledger, ledger.job.member(step.member), step)
    else:
        _mark_undone(ledger, step)


def _mark_integrated(ledger: Ledger, member: Member, step: Step) -> None:
    job, outcome = ledger.job, member.outcome
    assert outcome
    kept, outcome.ref = outcome.ref, job.ref("steps", len(job.steps) - 1, "result")
    ledger.repo.set_refs({outcome.ref: outcome.commit})
    with ledger.lock:
        step.done, member.awaits_merge = True, False
        member.move("succeeded")
        member.conflicts = []
        member.kept_refs = [ref for ref in member.kept_refs if ref != kept]
        ledger.save()
    if kept != outcome.ref:
        ledger.repo.set_refs({kept: None})
    ledger.log(f"integrated {trees.name_some(job.shown(step.paths)) or 'nothing new'}", member)


def _mark_undone(ledger: Ledger, step: Step) -> None:
    job = ledger.job
    left = {path for done in job.work_steps() for path in done.beyond_undo}
    left |= {path for done in job.work_steps() for path in done.overwritten} - set(step.paths)
    if not step.everything:
        left.update(path for done in job.work_steps() for path in done.others)
    job.undo = Undo(
        saved_ref=job.ref("steps", len(job.steps) - 1, "before"),
        reverted=job.shown(step.paths),
        left=job.shown(left),
        everything=step.everything,
    )
    step.done = True
    ledger.move("undone")
