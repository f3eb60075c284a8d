"""A job's changes as a patch."""

from collections.abc import Iterable

from openharness_daemon.errors import NotFound, OpenHarnessError
from openharness_daemon.git import trees
from openharness_daemon.git.repo import Repo
from openharness_daemon.runner.job.changes import Change
from openharness_daemon.runner.job.records import Job


def check_recorded(job: Job, verb: str) -> None:
    if not job.repository or job.expired:
        cause = "has expired" if job.repository else "ran outside git"
        raise OpenHarnessError(f"job {job.id} {cause}, so its changes cannot be {verb}")


def of_teammate(job: Job, name: str) -> list[Change]:
    """Its latest work, where that is not in the job's result; or else all of its parts of that."""
    found = [teammate for teammate in job.teammates if name in (teammate.name, teammate.key)]
    if not found:
        names = ", ".join(teammate.name for teammate in job.teammates)
        raise NotFound(f"job {job.id} has no teammate {name!r}; it has {names}")
    return [c for mate in found for c in ([mate.unmerged] if mate.unmerged else mate.changes)]


def patch(store: Repo, changes: Iterable[Change]) -> bytes:
    """Changes in a row become one, without what lay between them, wherever that is possible."""
    spans: list[tuple[str, str]] = []
    for change in changes:
        before, after = (
            change.before,
            trees.restrict(store, change.before, change.after, change.paths),
        )
        try:
            if spans:
                spans[-1] = spans[-1][0], trees.merge(store, before, spans[-1][1], after)
                continue
        except trees.ConflictError:
            pass
        spans.append((before, after))
    return b"".join(trees.patch(store, *span) for span in spans)
