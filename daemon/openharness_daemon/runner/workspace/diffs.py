"""A job's changes as a patch."""

from collections.abc import Iterable

from openharness_daemon.errors import NotFound, OpenHarnessError
from openharness_daemon.git import trees
from openharness_daemon.git.repo import Repo
from openharness_daemon.runner.job.changes import TreeChange
from openharness_daemon.runner.job.records import Job


def check_recorded(job: Job, verb: str) -> None:
    if not job.repository or job.expired:
        cause = "has expired" if job.repository else "ran outside git"
        raise OpenHarnessError(f"job {job.id} {cause}, so its changes cannot be {verb}")


def of_teammate(job: Job, name: str) -> list[TreeChange]:
    """The teammate's unmerged work, or if it has none, its parts of the job's result."""
    found = [teammate for teammate in job.teammates if name in (teammate.name, teammate.key)]
    if not found:
        names = ", ".join(teammate.name for teammate in job.teammates)
        raise NotFound(f"job {job.id} has no teammate {name!r}; it has {names}")
    changes = []
    for teammate in found:
        changes += [teammate.unmerged] if teammate.unmerged else teammate.changes
    return changes


def patch(store: Repo, changes: Iterable[TreeChange]) -> bytes:
    """Join the changes into one patch, leaving out others' edits between them.

    A change that cannot be merged with those before it starts a further patch.
    """
    spans: list[tuple[str, str]] = []
    for change in changes:
        before = change.before
        after = trees.restrict(store, before, change.after, change.paths)
        try:
            if spans:
                spans[-1] = spans[-1][0], trees.merge(store, before, spans[-1][1], after)
                continue
        except trees.ConflictError:
            pass
        spans.append((before, after))
    return b"".join(trees.patch(store, *span) for span in spans)
