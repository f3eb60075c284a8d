"""Keeps track of the symlinks that a copy has in a safer form than the user's tree.

A link that leads out of the project is replaced by a stand-in: a copy of its target. The result
must have the link and never the stand-in's bytes, even after a teammate has moved it.
"""

import contextlib
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from openharness_daemon.git import disk
from openharness_daemon.git.trees import TreeEntry


class Link(NamedTuple):
    """A symlink that git does not ignore."""

    original: TreeEntry
    form: str | None  # This is what `form_of` gives while the link is untouched.
    inode: int | None = None  # A stand-in keeps its inode when it is moved.
    pinned_file: str = ""  # For a folder, this is the hard-linked file in it, as in `/a.csv`.


def form_of(path: Path) -> str | None:
    """Return a symlink's target, an empty text for any other file, and None if there is none."""
    if path.is_symlink():
        return os.readlink(path)
    return "" if path.exists() else None


def pin(top: Path, path: str, link: Link, pins: Path) -> Link:
    """Make a stand-in recognisable, by a hard link in the folder `pins` to a file of it.

    The inode alone would not do, because a new file may get the number of a deleted one.
    """
    paths = disk.files_under(top, path) or [path]
    files = [file for file in disk.statuses(top, paths) if not (top / file).is_symlink()]
    is_stand_in = link.form == ""  # The copy has a file or a folder there, and no symlink.
    if not (is_stand_in and files):
        return Link(link.original, link.form)
    inode = (top / path).stat().st_ino
    pins.mkdir(exist_ok=True)
    os.link(top / files[0], pins / str(inode))
    return Link(link.original, link.form, inode, files[0].removeprefix(path))


def find_moved(
    top: Path, links: Mapping[str, Link], files: Iterable[str], pins: Path
) -> dict[str, str]:
    """Map the old path of each moved stand-in to its new one, which is at or above some file."""

    def is_at(path: str, link: Link) -> bool:
        with contextlib.suppress(OSError):
            if os.lstat(f"{top}/{path}").st_ino == link.inode:
                return os.path.samefile(f"{top}/{path}{link.pinned_file}", pins / str(link.inode))
        return False

    missing = {path: link for path, link in links.items() if link.inode and not is_at(path, link)}
    if not missing:
        return {}
    places = {place.rstrip("/") for file in files for place in (file, *disk.folders_above(file))}
    return {old: new for old, link in missing.items() for new in places if is_at(new, link)}
