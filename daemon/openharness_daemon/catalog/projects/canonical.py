"""One spelling for each directory, whatever symlinks and Unicode form a path uses."""

import os
import unicodedata

# Linux follows this many symlinks in one path.
MOST_LINKS = 40


class Canonical:
    """A quick `realpath` for many paths that share parents. It caches, so keep it only briefly."""

    def __init__(self) -> None:
        self._known = {"/": "/", "": "/"}
        self._following: set[str] = set()

    def __call__(self, path: str) -> str:
        known = self._known.get(path)
        if known is not None:
            return known
        missing = []
        while path not in self._known:
            missing.append(path)
            path = path.rpartition("/")[0]
        resolved = self._known[path]
        for path in reversed(missing):
            resolved = self._known[path] = self._step(resolved, path.rpartition("/")[2])
        return resolved

    def _step(self, parent: str, name: str) -> str:
        if name in ("", "."):
            return parent
        if name == "..":
            return os.path.dirname(parent)
        path = f"{parent.rstrip('/')}/{name if name.isascii() else _spelling(parent, name)}"
        try:
            target = os.readlink(path)
        except (OSError, ValueError):
            return path
        if path in self._following or len(self._following) >= MOST_LINKS:
            return path  # The links form a loop.
        self._following.add(path)
        resolved = self(target if target.startswith("/") else f"{parent}/{target}")
        self._following.remove(path)
        return resolved


def _spelling(parent: str, name: str) -> str:
    """Return the name in composed Unicode form, unless only another form leads to this entry."""
    composed = unicodedata.normalize("NFC", name)
    decomposed = unicodedata.normalize("NFD", name)
    if composed == decomposed == name:
        return name
    inodes = {form: _inode(f"{parent}/{form}") for form in (composed, name, decomposed)}
    wanted = inodes[name] or inodes[composed] or inodes[decomposed]
    return next(form for form, inode in inodes.items() if inode == wanted)


def _inode(path: str) -> int | None:
    try:
        return os.lstat(path).st_ino
    except (OSError, ValueError):
        return None


def is_within(path: str, directory: str) -> bool:
    """Tell whether the path is the directory or below it. `/a/app-2` is not below `/a/app`."""
    return path.startswith(directory) and (
        len(path) == len(directory) or path[len(directory)] == "/" or directory == "/"
    )


def rebase(path: str, old: str, new: str) -> str:
    """Return the path with its beginning `old` replaced by `new`."""
    return os.path.normpath(os.path.join(new, path[len(old) :].lstrip("/")))
