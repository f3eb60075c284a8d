"""Teammates in the project directory write there themselves, so it is recorded around them."""

import os
import stat

from openharness_daemon.git import disk, trees
from openharness_daemon.git.repo import Repo
from openharness_daemon.git.snapshot import snapshot
from openharness_daemon.runner.job.ledger import JobLedger
from openharness_daemon.runner.tree import ignored, integration, workplace
from openharness_daemon.runner.tree.records import TreeStep


def open_step(ledger: JobLedger, before: str) -> None:
    repo = ledger.repo
    files = list(trees.entries(repo, before))
    exact = disk.store(repo, disk.converted(repo, files))
    files += ignored.back_up(repo, ledger.folder / "ignored")
    step = TreeStep(kind="in-place", before=before, permissions=_unusual_permissions(repo, files))
    step.exact = trees.build(repo, exact) if exact else None
    integration.begin(ledger, step)


def close_step(ledger: JobLedger) -> TreeStep:
    """Tell what the teammates' edit tools changed from what else changed meanwhile."""
    repo, job = ledger.repo, ledger.job
    step = job.steps[-1].model_copy()  # the record stays as it is, if any of this fails
    edited = {path for paths in step.edited.values() for path in paths}
    step.after = snapshot(repo, since=[step.before])
    if not job.began_on(repo.checkout()):
        _leave_out_switch(repo, step, step.after)
    ignored.add_changes(repo, ledger.folder / "ignored", step, edited)
    changed = {c.path for c in trees.changes(repo, step.before, step.after) if not c.is_submodule}
    # Another job may be at work in another folder of this repository.
    foreign = tuple(f"{project}/" for project in ledger.neighbours())
    others = {path for path in changed - edited if not f"{repo.top}/{path}".startswith(foreign)}
    step.paths, step.others, step.done = sorted(changed & edited), sorted(others), True
    step.overwritten = sorted(others.intersection(step.overwritten))
    step.permissions = {path: bits for path, bits in step.permissions.items() if path in changed}
    integration.pin(ledger, len(job.steps) - 1, step)
    with ledger.changing():
        job.steps[-1] = step
        for key, paths in step.edited.items():
            written = changed.union(step.beyond_undo).intersection(paths)
            workplace.note_files(ledger, job.member(key), written)
    if step.beyond_undo:
        names = job.name_some(step.beyond_undo)
        ledger.warn(f"git does not track {names}, so undo cannot take back the edits there")
    disk.delete(ledger.folder / "ignored")
    return step


def _leave_out_switch(repo: Repo, step: TreeStep, after: str) -> None:
    """What a checkout brought is nobody's edit, and undo must not put the old branch's back."""
    changed = {change.path for change in trees.changes(repo, step.before, after)}
    heads = (trees.or_empty(repo, f"{snapshot}^") for snapshot in (step.before, after))
    brought = {path: new for path, _, new in trees.changes(repo, *heads) if path in changed}
    step.before = trees.build(repo, brought, step.before)
    step.exact = step.exact and trees.build(repo, dict.fromkeys(brought), step.exact)


def _unusual_permissions(repo: Repo, paths: list[str]) -> dict[str, int]:
    usual = {0o666 & ~repo.umask, 0o777 & ~repo.umask}
    found = {}
    for path in paths:
        try:
            mode = os.lstat(f"{repo.top}/{path}").st_mode
        except OSError:
            continue
        if stat.S_ISREG(mode) and stat.S_IMODE(mode) not in usual:
            found[path] = stat.S_IMODE(mode)
    return found
