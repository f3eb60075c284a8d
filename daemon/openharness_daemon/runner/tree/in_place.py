"""Teammates in the project directory write there themselves, so it is recorded around them."""

import contextlib
import json
import os
import shutil
import stat
from pathlib import Path
from typing import NamedTuple

from openharness_daemon.git import disk, trees
from openharness_daemon.git.repo import Repo
from openharness_daemon.git.snapshot import snapshot
from openharness_daemon.runner.job.ledger import Ledger
from openharness_daemon.runner.tree import workplace
from openharness_daemon.runner.tree.records import Step

# Ignored files are in no snapshot. Loose ones of this size are settings such as .env, which
# nothing can make again; larger ones and whole ignored folders are mostly built or downloaded.
LARGEST_BACKUP = 1024**2
MOST_BACKUPS = 1000


def open_step(ledger: Ledger, before: str) -> None:
    repo, job = ledger.repo, ledger.job
    files = trees.entries(repo, before)
    exact = disk.store(repo, disk.converted(repo, list(files)))
    ignored = _back_up_ignored(repo, _backup_folder(ledger))
    step = Step(
        kind="in-place",
        before=before,
        exact=trees.build(repo, exact) if exact else None,
        permissions=_unusual_permissions(repo, [*files, *ignored]),
    )
    refs = {"before": before, "exact": step.exact}
    repo.set_refs({job.ref("steps", len(job.steps), name): to for name, to in refs.items()})
    job.steps.append(step)
    ledger.save()


def close_step(ledger: Ledger, step: Step) -> None:
    """Tell what the teammates' edit tools changed from what else changed meanwhile."""
    repo, job = ledger.repo, ledger.job
    edited = {path for paths in step.edited.values() for path in paths}
    after = snapshot(repo, since=[step.before]).commit
    before, after, exact, beyond_undo, overwritten = _with_ignored(ledger, step, after, edited)
    changed = {c.path for c in trees.changes(repo, before, after) if not c.is_submodule}
    refs = {"before": before, "after": after, "exact": exact}
    repo.set_refs({job.ref("steps", len(job.steps) - 1, name): to for name, to in refs.items()})
    # Another job may be at work in another folder of this repository.
    foreign = tuple(f"{project}/" for project in ledger.neighbours())
    others = [path for path in changed - edited if not f"{repo.top}/{path}".startswith(foreign)]
    with ledger.lock:
        step.before, step.after, step.exact, step.done = before, after, exact, True
        step.overwritten = sorted(overwritten.intersection(others))
        step.paths, step.others = sorted(changed & edited), sorted(others)
        step.beyond_undo = beyond_undo
        step.permissions = {p: bits for p, bits in step.permissions.items() if p in changed}
        for key, paths in step.edited.items():
            written = changed.union(beyond_undo).intersection(paths)
            workplace.note_files(ledger, job.member(key), sorted(written))
        ledger.save()
    if beyond_undo:
        names = trees.name_some(job.shown(beyond_undo))
        ledger.warn(f"git does not track {names}, so undo cannot take back the edits there")
    workplace.delete(_backup_folder(ledger))


def _backup_folder(ledger: Ledger) -> Path:
    return ledger.folder / "ignored"


def _back_up_ignored(repo: Repo, folder: Path) -> list[str]:
    listed = repo.fields("ls-files", "-o", "-i", "--exclude-standard", "--directory", "-z")
    sizes = {
        path: status.st_size for path in listed if (status := disk.file_status(repo.top, path))
    }
    small = [path for path, size in sizes.items() if size <= LARGEST_BACKUP]
    small.sort(key=lambda path: (path.count("/"), sizes[path]))
    (folder / "files").mkdir(parents=True, exist_ok=True)
    copied = []
    for path in small[:MOST_BACKUPS]:
        (folder / "files" / path).parent.mkdir(parents=True, exist_ok=True)
        try:
            shutil.copy2(repo.top / path, folder / "files" / path, follow_symlinks=False)
        except (FileNotFoundError, PermissionError):
            continue
        copied.append(path)
    # Git also lists a folder that merely has nothing but ignored files, followed by those.
    holders = {f"{at}/" for path in listed for at in disk.folders_above(path.removesuffix("/"))}
    (folder / "listed.json").write_text(json.dumps([*set(listed) - holders]), encoding="utf-8")
    return copied


class _Completed(NamedTuple):
    before: str
    after: str
    exact: str | None
    unknown: list[str]  # edited, and their old content was not saved
    overwritten: set[str]  # by something other than an edit tool


def _with_ignored(ledger: Ledger, step: Step, after: str, edited: set[str]) -> _Completed:
    """Add the ignored files that changed to both snapshots. Only these enter the object store."""
    repo, folder, before, exact = ledger.repo, _backup_folder(ledger), step.before, step.exact
    listed = {path.removesuffix("/") for path in json.loads((folder / "listed.json").read_bytes())}
    saved = set(disk.files_under(folder / "files", ""))
    old_files, new_files = trees.entries(repo, before), trees.entries(repo, after)

    def was_unseen(path: str) -> bool:
        above = disk.folders_above(path)
        in_another_repository = any(os.path.lexists(repo.top / at / ".git") for at in above)
        foreign = in_another_repository or path.startswith(".git/")
        return foreign or not listed.isdisjoint([path, *above])

    # A file that merely stopped being ignored is not new, and undo must not delete it.
    revealed = {path for path in new_files.keys() - old_files.keys() if was_unseen(path)}
    unseen = {path for path in edited - old_files.keys() if was_unseen(path)}
    deleted = {path for path in saved if not os.path.lexists(repo.top / path)}
    overwritten = {p for p in saved - edited if _is_overwritten(folder / "files", repo.top, p)}
    old = disk.store(repo, (saved & unseen) | deleted | overwritten, folder / "files")
    unknown = unseen - saved
    new = disk.store(repo, (edited | overwritten) - old_files.keys() - new_files.keys() - unknown)
    if old:
        before = trees.build(repo, disk.as_snapshot(repo, old), before)
        exact = trees.build(repo, old, exact)
    if overlay := {**dict.fromkeys(revealed - old.keys()), **disk.as_snapshot(repo, new)}:
        after = trees.build(repo, overlay, after)
    return _Completed(before, after, exact, sorted(unknown), overwritten)


def _is_overwritten(backup: Path, top: Path, path: str) -> bool:
    """A file that only grew, as a log does, has lost nothing."""
    statuses = (disk.file_status(folder, path) for folder in (backup, top))
    if not all(status and stat.S_ISREG(status.st_mode) for status in statuses):
        return False
    old = (backup / path).read_bytes()
    with contextlib.suppress(FileNotFoundError, PermissionError), open(top / path, "rb") as file:
        return file.read(len(old)) != old
    return False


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
