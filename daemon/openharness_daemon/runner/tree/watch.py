"""Records the tree around a wave, and tells the user what happened to it meanwhile."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from openharness_daemon.git import trees, writer
from openharness_daemon.git.snapshot import check_merged, snapshot
from openharness_daemon.runner.job.ledger import JobLedger
from openharness_daemon.runner.tree import guard, held, in_place, integration, user_work, workplace
from openharness_daemon.runner.tree.records import TreeStep

MOST_REFS_NAMED = 50


@contextmanager
def watching(ledger: JobLedger, names: list[str], *, any_in_place: bool) -> Iterator[str | None]:
    """Yield the snapshot that worktrees start from, or None outside git."""
    job = ledger.job
    if not job.repository:
        yield None
        return
    ledger.location.check_unchanged()
    check_merged(ledger.repo)
    base, shared = workplace.take_base(ledger), guard.SharedState(ledger.repo)
    if any_in_place and job.held:
        integration.begin(ledger, TreeStep(kind="in-place", before=base))
    elif any_in_place:
        in_place.open_step(ledger, base)
    yield base
    repo, step = ledger.repo, _close_step(ledger) if any_in_place else None
    shared.restore_reflogs(repo)
    meanwhile = f"while {', '.join(names)} ran; if that was not you,"
    if changed := shared.changes(repo):
        named = trees.name_some(changed, MOST_REFS_NAMED)
        ledger.warn(f"{named} changed {meanwhile} check `git status` and `git reflog`")
    after = step.after if step and step.after else snapshot(repo, [base])
    if lost := user_work.discarded(repo, base, after) - set(step.paths if step else ()):
        ledger.warn(
            f"uncommitted changes in {job.name_some(lost)} were discarded {meanwhile} "
            f"they are in {job.ref('bases', base)}"
        )
    ledger.check_stop()
    ledger.location.check_unchanged()


def _close_step(ledger: JobLedger) -> TreeStep:
    return held.close_step(ledger) if ledger.job.held else in_place.close_step(ledger)


def close_unfinished(ledger: JobLedger, step: TreeStep) -> None:
    """Close the last step, which an error or a crash has left open."""
    if ledger.location.is_gone():
        step.after, step.done = step.before, True
    elif step.kind == "in-place":
        _close_step(ledger)
    else:
        # Where the user has edited a file since, the next try merges the rest anew.
        with suppress(writer.MovedError, writer.BlockedError):
            integration.finish(ledger, step)
