"""Records which teammate changed which files."""

from collections.abc import Iterable
from pathlib import Path

from openharness_agents.contract.launching import globs
from openharness_daemon.runner.job.changes import TreeChange
from openharness_daemon.runner.job.records import Job, Teammate


def attribute(job: Job, teammate: Teammate, change: TreeChange, paths: Iterable[str]) -> None:
    if own := sorted(set(paths).intersection(change.paths)):
        teammate.changes.append(TreeChange(before=change.before, after=change.after, paths=own))
        note_files(job, teammate, own)


def note_files(job: Job, teammate: Teammate, paths: Iterable[str]) -> None:
    teammate.files_changed = sorted({*teammate.files_changed, *job.project_paths(paths)})
    allowed = ["**"] if teammate.writes is None else teammate.writes
    teammate.outside_writes = [p for p in teammate.files_changed if not globs.covers(allowed, p)]


def paths_below(top: Path | str, paths: Iterable[str]) -> list[str]:
    """Pick the absolute paths that lie below `top`, and make them relative to it."""
    return [path.removeprefix(f"{top}/") for path in paths if path.startswith(f"{top}/")]
