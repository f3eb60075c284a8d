"""`uninstall --purge`: deleting our data, but never the only copy of a teammate's work."""

import os
import shutil
from pathlib import Path

from openharness_client.setup import files
from openharness_client.setup.findings import Finding
from openharness_client.setup.record import BACKUPS_NAME, LOCK_NAME
from openharness_client.setup.service import launchd
from openharness_client.wire import paths
from openharness_client.wire.paths import RECORD_NAME

# OPENHARNESS_HOME may name a folder that holds other things too, so only these names are deleted.
_OURS = (
    *(paths.SOCKET_NAME, paths.LOCK_NAME, f"{paths.LOG_NAME}*", launchd.LOG_NAME),
    *("catalog.db*", "state.db*", RECORD_NAME, LOCK_NAME, BACKUPS_NAME, f"{paths.HOSTS_NAME}*"),
    paths.CODE_NAME,
    *("held", "jobs", "kept", "scratch", "stores", "trash"),
)
# Each of these folders may hold the only copy of some work. It maps to what that is, and the fix.
_UNSAVED_WORK = {
    "jobs": (
        "the work of a job that did not end properly",
        "run `ohctl jobs list`, which holds it for you, or delete it",
    ),
    "held": (
        "the mark of a held job, whose result would be lost",
        "run `ohctl jobs apply` or `ohctl jobs discard` with this folder's name",
    ),
    "kept": ("a teammate's work that git could not store", "take what you need and delete it"),
}


def purge(state_dir: Path, *, dry_run: bool) -> list[Finding]:
    if work := _unsaved_work(state_dir):
        return [*work, Finding("data", "note", "nothing of it was deleted", state_dir)]
    ours = [path for pattern in _OURS for path in state_dir.glob(pattern)]
    if dry_run:
        return [Finding("data", "planned", "deleted", state_dir)] if ours else []
    for path in ours:
        _delete(path)
    files.remove_if_empty([str(state_dir)])
    others = state_dir.is_dir() and any(state_dir.iterdir())
    message = "deleted, but for files that are not ours" if others else "deleted"
    return [Finding("data", "changed", message, state_dir)]


def _unsaved_work(state_dir: Path) -> list[Finding]:
    return [
        Finding("data", "error", f"holds {what}", path, f"{fix}; then run this again")
        for folder, (what, fix) in _UNSAVED_WORK.items()
        for path in sorted(state_dir.glob(f"{folder}/*/"))
    ]


def _delete(path: Path) -> None:
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    # A teammate's build may leave read-only folders, as Go's module cache does.
    for parent, names, _ in os.walk(path):
        for folder in (Path(parent, name) for name in names):
            if not folder.is_symlink():
                folder.chmod(0o700)
    shutil.rmtree(path)
