"""A job's changes as a patch."""

from collections.abc import Collection
from typing import NamedTuple

from openharness_daemon.errors import NotFound, OpenHarnessError
from openharness_daemon.git import trees
from openharness_daemon.git.repo import Repo
from openharness_daemon.runner.job.ledger import JobLedger
from openharness_daemon.runner.job.records import Job, Member
from openharness_daemon.runner.tree import held
from openharness_daemon.runner.tree.records import TreeStep


class Span(NamedTuple):
    before: str
    after: str


def span(repo: Repo, step: TreeStep, paths: Collection[str]) -> Span:
    assert step.after
    return Span(step.before, trees.restrict(repo, step.before, step.after, paths))


def check_recorded(job: Job, verb: str) -> None:
    if not job.repository or job.expired:
        cause = "has expired" if job.repository else "ran outside git"
        raise OpenHarnessError(f"job {job.id} {cause}, so its changes cannot be {verb}")


def diff(ledger: JobLedger, teammate: str | None, *, everything: bool) -> bytes:
    job = ledger.job
    if teammate:
        spans = [found for member in _named(job, teammate) for found in _spans_of(ledger, member)]
    else:
        check_recorded(job, "shown")
        if job.hold.base and (job.held or not job.in_tree):
            return trees.patch(ledger.repo, job.hold.base, held.result(ledger.repo, job))
        paths = [
            (step, step.paths + (step.others if everything else [])) for step in job.work_steps()
        ]
        spans = _joined(ledger.repo, paths)
    return b"".join(trees.patch(ledger.repo, *found) for found in spans)


def _named(job: Job, name: str) -> list[Member]:
    if found := [member for member in job.teammates if name in (member.name, member.key)]:
        return found
    names = ", ".join(member.name for member in job.teammates)
    raise NotFound(f"job {job.id} has no teammate {name!r}; it has {names}")


def _spans_of(ledger: JobLedger, member: Member) -> list[Span]:
    """Its result that is not in the tree; or else all that it brought in, in any round."""
    if member.outcome and member.outcome.ref in member.kept_refs:
        return [Span(member.outcome.base, member.outcome.commit)]
    check_recorded(ledger.job, "shown")
    steps, key = [step for step in ledger.job.steps if step.done], member.key
    own = [(step, step.paths if step.member == key else step.edited.get(key, [])) for step in steps]
    return _joined(ledger.repo, own)


def _joined(repo: Repo, steps: list[tuple[TreeStep, list[str]]]) -> list[Span]:
    """Make one span of many, without the user's edits in between, wherever those allow it."""
    spans = [span(repo, step, paths) for step, paths in steps if paths]
    joined = spans[:1]
    for before, after in spans[1:]:
        try:
            joined[-1] = Span(joined[-1].before, trees.merge(repo, before, joined[-1].after, after))
        except trees.ConflictError:
            joined.append(Span(before, after))
    return joined
