"""Takes a job's changes out of the tree again, and keeps the user's."""

from openharness_daemon.errors import OpenHarnessError
from openharness_daemon.git import disk, trees, writer
from openharness_daemon.git.repo import Repo
from openharness_daemon.runner.job.ledger import JobLedger
from openharness_daemon.runner.tree import changes, integration, user_work
from openharness_daemon.runner.tree.records import TreeStep


def undo(ledger: JobLedger, *, everything: bool, this_branch: bool) -> None:
    job = ledger.job
    changes.check_recorded(job, "undone")
    if job.held or not job.in_tree:
        way_out = "; `ohctl jobs discard` drops its result" if job.held else ""
        raise OpenHarnessError(f"job {job.id} was not applied to your tree{way_out}")
    if job.undo and (job.undo.everything or not everything):
        raise OpenHarnessError(f"job {job.id} is already undone")
    repo, steps = ledger.repo, job.work_steps()
    spared = _rewritten_since(repo, steps) if everything else set()
    spans = []
    for step in reversed(steps):
        others = set(step.others) - spared if everything else user_work.moved_into_edits(repo, step)
        spans.append(changes.span(repo, step, [*others, *([] if job.undo else step.paths)]))
    wrote = job.files_changed or job.other_changes
    if wrote and not this_branch and not job.began_on(repo.checkout()):
        raise OpenHarnessError(
            f"nothing was undone: the job ran on {job.branch or 'a detached HEAD'}, and now "
            f"{repo.checkout()} is checked out; switch back, or add --this-branch"
        )

    def draft(current: str) -> TreeStep:
        target = current
        for span in spans:
            target = trees.merge(repo, span.after, target, span.before)
        return TreeStep(kind="undo", before=current, after=target, everything=everything)

    try:
        since = [commit for span in spans for commit in span]
        integration.write(ledger, since, draft, _originals(repo, steps))
    except trees.ConflictError as conflict:
        paths = job.shown(conflict.paths)
        shell = not everything and not set(job.other_changes).isdisjoint(paths)
        way_out = "--all takes out what else changed meanwhile" if shell else "take them out first"
        raise OpenHarnessError(
            "nothing was undone: later edits overlap the job's changes in "
            f"{trees.name_some(paths)}; {way_out}"
        ) from None
    except writer.BlockedError as error:
        raise OpenHarnessError(f"job {job.id} cannot be undone: {error}") from None


def _rewritten_since(repo: Repo, steps: list[TreeStep]) -> set[str]:
    """An ignored file that every test run writes anew, as .coverage, must not stop an undo."""
    last: dict[str, trees.TreeEntry | None] = {}
    for step in steps:
        if step.after and step.overwritten:
            files = trees.entries(repo, step.after)
            last |= {path: files.get(path) for path in step.overwritten}
    found = disk.as_snapshot(repo, disk.store(repo, last))
    return {path for path, entry in last.items() if found.get(path) != entry}


def _originals(repo: Repo, steps: list[TreeStep]) -> writer.Originals:
    """The user's exact bytes, for each content that a path may return to. The oldest wins."""
    found = {}
    for step in reversed(steps):
        assert step.after
        exact = trees.entries(repo, step.exact) if step.exact else {}
        exact |= {write.path: write.old for write in step.writes if write.old}
        permissions = step.permissions | {write.path: write.permissions for write in step.writes}
        for path, old, _ in trees.changes(repo, step.before, step.after):
            if old:
                blob = exact[path].id if path in exact else None
                found[path, old.id] = writer.Original(blob, permissions.get(path))
    return found
