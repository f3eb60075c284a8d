"""A job's changes as a whole: showing them, and taking them out again."""

from collections.abc import Collection
from typing import NamedTuple

from openharness_daemon.errors import NotFound, OpenHarnessError
from openharness_daemon.git import disk, trees, writer
from openharness_daemon.git.repo import Repo
from openharness_daemon.git.writer import Original
from openharness_daemon.runner.job.ledger import Ledger
from openharness_daemon.runner.job.records import Job, Member
from openharness_daemon.runner.job.states import check_transition
from openharness_daemon.runner.running import teardown
from openharness_daemon.runner.tree import integration
from openharness_daemon.runner.tree.records import Step


class Span(NamedTuple):
    before: str
    after: str


def undo(ledger: Ledger, *, everything: bool) -> None:
    job = ledger.job
    check_transition(job.id, job.state, "undone")
    _check_recorded(job, "undone")
    teardown.ensure_settled(ledger)
    if job.undo and (job.undo.everything or not everything):
        raise OpenHarnessError(f"job {job.id} is already undone")
    repo, steps = ledger.repo, job.work_steps()
    spared = _rewritten_since(repo, steps) if everything else set()
    spans = [_span(repo, s, own=not job.undo, others=everything, spared=spared) for s in steps]

    def draft(current: str) -> Step:
        target = current
        for span in reversed(spans):
            target = trees.merge(repo, span.after, target, span.before)
        if job.files_changed and repo.branch() != job.branch:
            _check_present(repo, job, current, target)
        return Step(kind="undo", before=current, after=target, everything=everything)

    try:
        since = [commit for span in spans for commit in span]
        integration.write(ledger, since, draft, _originals(repo, steps))
    except trees.ConflictError as conflict:
        names = trees.name_some(job.shown(conflict.paths))
        shell = not everything and not set(job.other_changes).isdisjoint(job.shown(conflict.paths))
        way_out = "--all takes out what else changed meanwhile" if shell else "take them out first"
        raise OpenHarnessError(
            f"nothing was undone: later edits overlap the job's changes in {names}; {way_out}"
        ) from None
    except writer.BlockedError as error:
        raise OpenHarnessError(f"job {job.id} cannot be undone: {error}") from None


def _check_present(repo: Repo, job: Job, current: str, target: str) -> None:
    if not trees.changes(repo, current, target):
        branch = job.branch or "a detached HEAD"
        raise OpenHarnessError(f"this branch has none of the job's changes; it ran on {branch}")


def _check_recorded(job: Job, verb: str) -> None:
    if not job.repository:
        raise OpenHarnessError(f"job {job.id} ran outside git, so its changes cannot be {verb}")
    if job.expired:
        raise OpenHarnessError(f"job {job.id} has expired, so its changes cannot be {verb}")


def _rewritten_since(repo: Repo, steps: list[Step]) -> set[str]:
    """An ignored file that every test run writes anew, as .coverage, must not stop an undo."""
    last: dict[str, trees.Entry | None] = {}
    for step in steps:
        if step.after and step.overwritten:
            files = trees.entries(repo, step.after)
            last |= {path: files.get(path) for path in step.overwritten}
    found = disk.as_snapshot(repo, disk.store(repo, last))
    return {path for path, entry in last.items() if found.get(path) != entry}


def _span(
    repo: Repo, step: Step, *, own: bool = True, others: bool = False, spared: Collection[str] = ()
) -> Span:
    assert step.after
    paths = [path for path in step.others if others and path not in spared]
    paths += step.paths if own else []
    return Span(step.before, trees.restrict(repo, step.before, step.after, paths))


def _originals(repo: Repo, steps: list[Step]) -> writer.Originals:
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
                found[path, old.id] = Original(blob, permissions.get(path))
    return found


def diff(ledger: Ledger, teammate: str | None, *, everything: bool) -> bytes:
    job = ledger.job
    if teammate:
        spans = [span for member in _named(job, teammate) for span in _spans_of(ledger, member)]
    else:
        _check_recorded(job, "shown")
        steps = job.work_steps()
        spans = _joined(ledger.repo, [_span(ledger.repo, s, others=everything) for s in steps])
    return b"".join(trees.patch(ledger.repo, *span) for span in spans)


def _named(job: Job, name: str) -> list[Member]:
    if found := [member for member in job.teammates if name in (member.name, member.key)]:
        return found
    names = ", ".join(member.name for member in job.teammates)
    raise NotFound(f"job {job.id} has no teammate {name!r}; it has {names}")


def _spans_of(ledger: Ledger, member: Member) -> list[Span]:
    if not (member.outcome and member.outcome.ref in member.kept_refs):
        _check_recorded(ledger.job, "shown")
    if member.outcome:
        return [Span(member.outcome.base, member.outcome.commit)]
    return [
        Span(step.before, trees.restrict(ledger.repo, step.before, step.after, edited))
        for step in ledger.job.work_steps()
        if step.after and (edited := step.edited.get(member.key))
    ]


def _joined(repo: Repo, spans: list[Span]) -> list[Span]:
    """Make one span of many, without the user's edits in between, wherever those allow it."""
    joined = spans[:1]
    for span in spans[1:]:
        try:
            after = trees.merge(repo, span.before, joined[-1].after, span.after)
            joined[-1] = Span(joined[-1].before, after)
        except trees.ConflictError:
            joined.append(span)
    return joined
