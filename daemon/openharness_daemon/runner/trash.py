"""Deletes folders. A copy can take many seconds to delete, so that happens in the background."""

import contextlib
import os
import shutil
import threading
from pathlib import Path

_EMPTYING = threading.Lock()


def throw_away(folder: Path, state_dir: Path) -> None:
    """Move a folder into the state directory's trash, and start to empty that."""
    if not folder.exists():
        return
    try:
        (state_dir / "trash").mkdir(exist_ok=True)
        folder.rename(state_dir / "trash" / os.urandom(16).hex())
    except OSError:  # A full disk may have no room even for a name.
        delete(folder)
    else:
        threading.Thread(target=empty, args=[state_dir], name="trash", daemon=True).start()


def empty(state_dir: Path) -> None:
    """Return once all that was thrown away so far is deleted."""
    with _EMPTYING:
        for folder in state_dir.glob("trash/*"):
            delete(folder)


def delete(folder: Path) -> None:
    """Delete a folder now, even if it holds read-only folders, as Go's module cache does."""
    shutil.rmtree(folder, ignore_errors=True)
    if not folder.exists():
        return
    for parent, folders, _ in os.walk(folder):
        for name in folders:
            if not os.path.islink(path := os.path.join(parent, name)):
                with contextlib.suppress(OSError):
                    os.chmod(path, 0o700)
    shutil.rmtree(folder, ignore_errors=True)
