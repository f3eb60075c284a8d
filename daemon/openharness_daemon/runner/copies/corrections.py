"""Takes out of a teammate's changes what is only a side effect of its tools or of the copy."""

import os
from pathlib import Path

from openharness_daemon.git import clone
from openharness_daemon.git.repo import Repo
from openharness_daemon.git.trees import SYMLINK, FileChange


def restore_crlf(copy: Repo, changes: list[FileChange]) -> bool:
    """Restore CRLF in files where an agent wrote LF, and return whether there were any.

    Git's conversion would hide the mixed endings. A change of only the endings is meant, and stays.
    """
    edited = {c.path: c.old.id for c in changes if c.old and c.new and c.new.mode != SYMLINK}
    wanted = {}
    for path, old in zip(edited, copy.blobs([*edited.values()]), strict=True):
        if b"\0" not in old and old.count(b"\r\n") == old.count(b"\n") > 0:
            new = (copy.top / path).read_bytes()
            if (crlf := new.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")) not in (old, new):
                wanted[path] = crlf
    converted = _converted(clone.own_repo(copy, copy.top), [*wanted]) if wanted else []
    for path in converted:
        (copy.top / path).write_bytes(wanted[path])
    return bool(converted)


def _converted(repo: Repo, paths: list[str]) -> list[str]:
    """The paths whose line endings git converts, except those that it checks out with LF."""
    values = repo.for_paths("check-attr", "--stdin", "text", "eol", paths=paths)[2::3]
    is_automatic = repo.setting("core.autocrlf", "bool-or-str") == "true"
    return [
        path
        for path, text, eol in zip(paths, values[::2], values[1::2], strict=True)
        if text != "unset" and eol != "lf" and (is_automatic or {text, eol} != {"unspecified"})
    ]


def make_links_relative(top: Path, changes: list[FileChange]) -> bool:
    """Rewrite links that name the copy, since they would dangle. Return whether there were any."""
    links = (top / c.path for c in changes if c.new and (top / c.path).is_symlink())
    absolute = {link: link.readlink() for link in links if link.readlink().is_relative_to(top)}
    for link, target in absolute.items():
        link.unlink()
        link.symlink_to(os.path.relpath(target, link.parent))
    return bool(absolute)
