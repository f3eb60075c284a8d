"""A held job works in a private copy of the tree, and its result waits for the user's word.

The copy lasts for one run. The result is made of the job's steps, so it has nothing that `setup`
or a check left between them, and a resumed job gets a new copy with that result in it.
"""

import re
import textwrap
from pathlib import Path

from openharness_daemon.errors import OpenHarnessError
from openharness_daemon.git import GitError, disk, trees, worktrees, writer
from openharness_daemon.git.repo import Repo
from openharness_daemon.git.snapshot import check_merged
from openharness_daemon.runner.job.ledger import JobLedger
from openharness_daemon.runner.job.records import Attempt, Job
from openharness_daemon.runner.tree import integration, workplace
from openharness_daemon.runner.tree.records import TreeStep
from openharness_daemon.teams.team import Team


def open_copy(ledger: JobLedger, team: Team) -> None:
    job = ledger.job
    job.hold.base = job.hold.base or workplace.take_base(ledger)
    job.hold.worktree = str(ledger.folder / "worktrees" / f"{job.id}-held")
    ledger.save()
    workplace.scratch(ledger, _as_attempt(job)).mkdir(parents=True, exist_ok=True)
    workplace.create(ledger, team, _as_attempt(job), job.hold.base)


def restore_work(ledger: JobLedger) -> None:
    repo, job = ledger.repo, ledger.job
    writer.apply(repo, writer.prepare(repo, _base(job), result(repo, job)))


def _as_attempt(job: Job) -> Attempt:
    return Attempt(key="held", worktree=job.hold.worktree)


def close_step(ledger: JobLedger) -> TreeStep:
    """Nobody else writes in the copy, so what shell commands changed is the job's work too."""
    job, step = ledger.job, ledger.job.steps[-1]
    edited = {path for paths in step.edited.values() for path in paths}
    supplied = workplace.supplied(ledger, _as_attempt(job))
    harvest = worktrees.harvest(ledger.repo, step.before, supplied, edited)
    ref = job.ref("kept", f"step-{len(job.steps) - 1}")
    kept = workplace.keep_stranded(ledger, " or ".join(step.edited), harvest, ref)
    step.after, step.paths = harvest.commit, sorted({*harvest.changed} - {*harvest.submodules})
    integration.pin(ledger, len(job.steps) - 1, step)
    with ledger.changing():
        for key, paths in step.edited.items():
            step.edited[key] = [*{*paths} & {*step.paths}] if len(step.edited) > 1 else step.paths
            workplace.note_files(ledger, job.member(key), step.edited[key])
            job.member(key).kept_refs += kept
        step.done = True
    return step


def close_copy(ledger: JobLedger) -> None:
    """Call it once every step is done."""
    job = ledger.job
    assert job.hold.worktree
    copy = Path(job.hold.worktree)
    if ledger.location.is_gone():
        disk.move(copy, kept := ledger.state_dir / "kept" / copy.name)
        ledger.warn(f"the repository is gone, so the job's files are kept in {kept}")
    else:
        repo = ledger.location.users
        worktrees.forget(repo, copy.name)
        if job.files_changed:
            repo.set_refs({job.ref("held"): result(repo, job)})
    if job.files_changed:
        integration.held_marker(ledger).mkdir(parents=True, exist_ok=True)
    job.hold.worktree = None


def result(repo: Repo, job: Job) -> str:
    """The tree as the job found it, with each file that it changed as it last left it."""
    files: dict[str, trees.TreeEntry | None] = {}
    for step in job.steps:
        if step.in_copy and step.after and step.paths:
            after = trees.entries(repo, step.after)
            files |= {path: after.get(path) for path in step.paths}
    return trees.build(repo, files, _base(job))


def apply(ledger: JobLedger) -> None:
    repo, job = ledger.repo, ledger.job
    check_merged(repo)
    wanted, job.branch = result(repo, job), repo.checkout()

    def draft(current: str) -> TreeStep:
        after = trees.merge(repo, _base(job), current, wanted)
        return TreeStep(kind="apply", before=current, after=after)

    way_out = f"the job is still held; `ohctl jobs apply {job.id} --branch NAME` makes it a branch"
    try:
        integration.write(ledger, [_base(job)], draft)
    except trees.ConflictError as conflict:
        cause = f"your tree has changed in the same places of {job.name_some(conflict.paths)}"
        raise OpenHarnessError(f"nothing was written: {cause}; {way_out}") from None
    except writer.BlockedError as error:
        raise OpenHarnessError(f"the result cannot be written: {error}; {way_out}") from None
    if job.verified and trees.changes(repo, _base(job), job.steps[-1].before):
        ledger.warn("your tree changed meanwhile, and the checks have not run on the two together")
        ledger.save()


def make_branch(ledger: JobLedger, name: str) -> None:
    """The commit has the job's changes alone, without what the user had not committed."""
    repo, job = ledger.repo, ledger.job
    if not job.files_changed:
        raise OpenHarnessError(f"job {job.id} changed nothing, so there is nothing to commit")
    try:
        commit = _commit_onto(repo, job, f"{_base(job)}^")
    except trees.ConflictError:
        try:  # the user may have committed that work since
            commit = _commit_onto(repo, job, "HEAD")
        except trees.ConflictError as conflict:
            raise OpenHarnessError(
                f"no branch was made: the job built on your uncommitted changes in "
                f"{job.name_some(conflict.paths)}; commit those first, or apply without --branch"
            ) from None
    repo.call("branch", "--no-track", "--", name, commit)
    job.applied_branch = name
    integration.end_hold(ledger, f"the result is on the branch {name}")


def _commit_onto(repo: Repo, job: Job, revision: str) -> str:
    merged = trees.merge(repo, _base(job), trees.or_empty(repo, revision), result(repo, job))
    subject = textwrap.shorten(re.split("[\n\0]", job.task.strip())[0], 72, placeholder="…")
    message = f"{subject}\n\nMade by {job.team} in the OpenHarness job {job.id}.\n"
    return repo.as_user().commit(f"{merged}^{{tree}}", repo.resolve(revision), message)


def _base(job: Job) -> str:
    if not job.hold.base:
        raise GitError(f"job {job.id} ended before it began its work; resume or discard it")
    return job.hold.base
