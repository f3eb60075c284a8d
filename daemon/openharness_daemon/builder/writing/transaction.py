"""Changes several files of a project, all of them or none."""

import codecs
import contextlib
import os
import secrets
import shutil
import stat
from collections.abc import Iterator, Mapping
from pathlib import Path

from openharness_daemon.errors import OpenHarnessError

Changes = Mapping[str, str | None]
"""The new text of each path; None removes the file."""


def refuse_unwritable(project: Path, changes: Changes) -> None:
    """Raises for a file that is read-only, or whose folder lies outside the project.

    A file that is itself a symlink is replaced and never followed, so only its folder counts.
    """
    for path in changes:
        file = project / path
        # A rename would replace even a read-only file.
        if os.path.isfile(file) and not file.lstat().st_mode & stat.S_IWUSR:
            raise OpenHarnessError(f"{path} is read-only, so nothing was done; make it writable")
        folder = Path(os.path.realpath(file.parent))
        if not folder.is_relative_to(project) or folder.is_relative_to(project / ".git"):
            raise OpenHarnessError(
                f"{path} leads through a symlink to {folder}, outside the project's files; "
                "nothing was written"
            )


@contextlib.contextmanager
def applied(project: Path, changes: Changes) -> Iterator[None]:
    """Makes the changes, and takes them back if one of them or the `with` block fails."""
    refuse_unwritable(project, changes)
    suffix = f".{secrets.token_hex(4)}"
    with contextlib.ExitStack() as undo:
        try:
            # Everything that needs room on the disk comes before the first rename.
            for path, text in changes.items():
                if text is not None:
                    _stage(project / path, text, f"{suffix}.new", undo)
            for path, text in changes.items():
                _swap(project / path, suffix, text is not None, undo)
        except OSError as error:
            raise OpenHarnessError(
                f"cannot write {path}: {error.strerror}; nothing was changed"
            ) from error
        yield
        undo.pop_all()
    for path in changes:
        with contextlib.suppress(OSError):
            _beside(project / path, f"{suffix}.old").unlink(missing_ok=True)
            _remove_empty_folders(project, project / path)


def _beside(path: Path, suffix: str) -> Path:
    return path.with_name(f".{path.name}{suffix}")


def _stage(path: Path, text: str, suffix: str, undo: contextlib.ExitStack) -> None:
    """The new file keeps the old one's mode, line ends and byte order mark."""
    for folder in reversed(path.parents):
        if not folder.is_dir():
            folder.mkdir()
            undo.callback(folder.rmdir)
    staged = _beside(path, suffix)
    replaces = path.is_file() and not path.is_symlink()
    first_line = b""
    if replaces:
        with path.open("rb") as old:
            first_line = old.readline()
    encoding = "utf-8-sig" if first_line.startswith(codecs.BOM_UTF8) else "utf-8"
    newline = "\r\n" if first_line.endswith(b"\r\n") else "\n"
    with staged.open("x", encoding=encoding, newline=newline) as file:
        undo.callback(staged.unlink, missing_ok=True)
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    if replaces:
        shutil.copymode(path, staged)


def _swap(path: Path, suffix: str, has_text: bool, undo: contextlib.ExitStack) -> None:
    if path.is_dir() and not path.is_symlink():
        raise IsADirectoryError(0, "it is a directory")
    if os.path.lexists(path):
        kept = path.rename(_beside(path, f"{suffix}.old"))
        undo.callback(kept.replace, path)
    if has_text:
        _beside(path, f"{suffix}.new").rename(path)
        undo.callback(path.unlink)


def _remove_empty_folders(project: Path, path: Path) -> None:
    for folder in path.parents:
        if folder == project:
            return
        folder.rmdir()
