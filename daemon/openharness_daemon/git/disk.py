"""The exact bytes of files, where git's own view has line endings and filters applied."""

import contextlib
import functools
import hashlib
import os
import re
import shutil
import stat
import uuid
from collections.abc import Iterable, Sequence
from pathlib import Path

from openharness_daemon.git.repo import Repo
from openharness_daemon.git.trees import EXECUTABLE, FILE, SYMLINK, TreeEntry

_CONVERTING = {"text", "eol", "crlf", "ident", "filter", "working-tree-encoding"}
# These filters give back the same bytes, and exist to keep those bytes out of the object store.
_TRUSTED_FILTERS = {"lfs", "git-crypt"}


def file_status(top: Path, path: str) -> os.stat_result | None:
    """Return the lstat of a file or symlink. Like git, look through no symlinked folder."""
    target = top / path
    try:
        status = target.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    if not (stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)):
        return None
    return None if any((top / p).is_symlink() for p in folders_above(path)) else status


def spellings(top: Path, paths: Iterable[str]) -> dict[str, str]:
    """Of the paths that exist only since the disk ignores letter case, how it spells them."""

    @functools.cache
    def names_in(folder: str) -> dict[str, str]:
        names = os.listdir(top / folder)
        return {name.casefold(): name for name in names} | {name: name for name in names}

    found = {}
    for path in paths:
        if os.path.lexists(top / path.swapcase()) and file_status(top, path):
            spelled = ""
            for name in path.split("/"):
                names = names_in(spelled)
                spelled = os.path.join(spelled, names.get(name) or names.get(name.casefold(), name))
            if spelled != path:
                found[path] = spelled
    return found


def folders_above(path: str) -> list[str]:
    """Return `a` and `a/b` for `a/b/c`."""
    return [path[:at] for at, character in enumerate(path) if character == "/"]


def files_under(top: Path, folder: str) -> list[str]:
    """List everything but folders and git's own data."""
    found = []
    for parent, folders, files in os.walk(top / folder):
        folders[:] = [name for name in folders if name != ".git"]
        links = [name for name in folders if Path(parent, name).is_symlink()]
        found += [str(Path(parent, n).relative_to(top)) for n in files + links if n != ".git"]
    return found


def mode_of(status: os.stat_result) -> str:
    if stat.S_ISLNK(status.st_mode):
        return SYMLINK
    return EXECUTABLE if status.st_mode & stat.S_IXUSR else FILE


def holds(top: Path, path: str, entry: TreeEntry | None) -> bool:
    """Tell whether the path has exactly this mode and these bytes. None means no file."""
    status = None if spellings(top, [path]) else file_status(top, path)
    if status is None or entry is None:
        return status is None and entry is None
    if mode_of(status) != entry.mode:
        return False
    digest = hashlib.new("sha1" if len(entry.id) == 40 else "sha256", usedforsecurity=False)
    digest.update(b"blob %d\0" % status.st_size)
    if entry.mode == SYMLINK:
        digest.update(os.fsencode(os.readlink(top / path)))
    else:
        with open(top / path, "rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest() == entry.id


def store(repo: Repo, paths: Iterable[str], top: Path | None = None) -> dict[str, TreeEntry]:
    """Put the exact bytes of those paths that are files under `top` into the object store."""
    top = top or repo.top
    modes = {path: mode_of(status) for path in paths if (status := file_status(top, path))}
    regular = [path for path, mode in modes.items() if mode != SYMLINK]
    ids = hash_files(repo, [str(top / path) for path in regular], "-w", "--no-filters")
    found = {path: TreeEntry(modes[path], blob) for path, blob in zip(regular, ids, strict=True)}
    for path in modes.keys() - found.keys():
        target = os.fsencode(os.readlink(top / path))
        found[path] = TreeEntry(SYMLINK, repo.text("hash-object", "-w", "--stdin", stdin=target))
    return found


def hash_files(repo: Repo, paths: Sequence[str], *options: str) -> list[str]:
    """Git reads one path from each line here, so they are quoted as in C."""
    escaped = (re.sub(r'["\\\x00-\x1f]', lambda c: f"\\{ord(c[0]):03o}", path) for path in paths)
    lines = os.fsencode("".join(f'"{path}"\n' for path in escaped))
    return repo.text("hash-object", *options, "--stdin-paths", stdin=lines).split() if paths else []


def converted(repo: Repo, paths: Sequence[str]) -> list[str]:
    """Return the paths whose bytes git may change on their way into a snapshot."""
    fields = repo.for_paths("check-attr", "--all", "--stdin", paths=paths)
    attributes = list(zip(fields[::3], fields[1::3], fields[2::3], strict=True))
    found = {path for path, name, value in attributes if name in _CONVERTING and value != "unset"}
    if repo.text("config", "core.autocrlf", ok=(0, 1)).lower() not in ("", "false"):
        found = set(paths)
    trusted = {p for p, name, value in attributes if name == "filter" and value in _TRUSTED_FILTERS}
    return sorted(found - trusted)


def as_snapshot(repo: Repo, exact: dict[str, TreeEntry]) -> dict[str, TreeEntry]:
    """Return the entries that a snapshot would give to files with these bytes."""
    found = dict(exact)
    for path in converted(repo, [path for path in exact if exact[path].mode != SYMLINK]):
        content = repo.call("cat-file", "blob", exact[path].id).stdout
        blob = repo.text("hash-object", "-w", "--stdin", f"--path={path}", stdin=content)
        found[path] = TreeEntry(exact[path].mode, blob)
    return found


def filtered(repo: Repo, paths: Sequence[str]) -> list[str]:
    fields = repo.for_paths("check-attr", "--stdin", "filter", paths=paths)
    harmless = {"unspecified", "unset", *_TRUSTED_FILTERS}
    return [p for p, name in zip(fields[::3], fields[2::3], strict=True) if name not in harmless]


def cut_by_filter(repo: Repo, commit: str, exact: dict[str, TreeEntry]) -> dict[str, TreeEntry]:
    """Return the files that `commit` cannot give back whole, as a notebook without its outputs."""

    def lines(*what: str) -> list[bytes]:
        return repo.call("cat-file", *what).stdout.splitlines()

    return {
        path: exact[path]
        for path in filtered(repo, [path for path in exact if exact[path].mode != SYMLINK])
        if lines("blob", exact[path].id) != lines("--filters", f"{commit}:{path}")
    }


def move(folder: Path, destination: Path) -> None:
    if folder.exists():
        destination.parent.mkdir(exist_ok=True)
        folder.rename(destination)


def throw_away(folder: Path, trash: Path) -> None:
    """Take a tree out of the way at once. Deleting it can take many seconds."""
    move(folder, trash / uuid.uuid4().hex)


def delete(folder: Path) -> None:
    """Delete a tree, read-only folders included, as Go's module cache has them."""
    shutil.rmtree(folder, ignore_errors=True)
    for parent, folders, _ in os.walk(folder):
        for name in folders:
            if not os.path.islink(path := os.path.join(parent, name)):
                with contextlib.suppress(OSError):
                    os.chmod(path, 0o700)
    shutil.rmtree(folder, ignore_errors=True)
