"""Writes files, and reads all of a working tree that a job must respect."""

import os
import stat
from pathlib import Path


def write(root, files):
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return root


def script(path, text):
    """Write a shell script that can be run."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


def names_below(folder):
    """Every name in the folder. Unlike `rglob`, this passes over a folder that vanishes."""
    return {name for _, folders, files in os.walk(folder) for name in folders + files}


def files_of(root):
    """Each file's bytes and permissions, and each symlink's target."""
    found = {}
    for parent, folders, names in os.walk(root):
        folders[:] = [name for name in folders if name != ".git"]
        for path in (Path(parent, name) for name in (*names, *folders)):
            if path.is_symlink():
                found[str(path.relative_to(root))] = os.readlink(path)
            elif path.is_file():
                permissions = stat.S_IMODE(path.stat().st_mode)
                found[str(path.relative_to(root))] = (path.read_bytes(), permissions)
    return found


def git_state(sandbox, root):
    """HEAD, the branches, the tags, the stash and the index."""
    git_dir = Path(sandbox.git(root, "rev-parse", "--absolute-git-dir"))
    index = git_dir / "index"
    return (
        (git_dir / "HEAD").read_text(),
        sandbox.git(root, "for-each-ref", "refs/heads", "refs/tags", "refs/stash"),
        sandbox.git(root, "stash", "list"),
        index.exists() and (index.read_bytes(), index.stat().st_mtime_ns),
    )


def numbered(count=40, **replaced):
    """Lines `line 1` to `line N`, where `l5="x"` puts `x` in the place of the fifth."""
    return "".join(replaced.get(f"l{n}", f"line {n}") + "\n" for n in range(1, count + 1))
