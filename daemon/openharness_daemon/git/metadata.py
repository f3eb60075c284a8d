"""Reads git's small text files, such as a worktree's `.git`, without running git."""

import os

from openharness_agents.parsing.records import Unreadable, open_regular

LONGEST_FILE = 1 << 20


def read_metadata(path: str) -> str:
    """Return the file's stripped text, or "" if it is no regular file that can be read."""
    try:
        with open_regular(path) as file:
            return os.fsdecode(file.read(LONGEST_FILE)).replace("\0", "").strip()
    except (OSError, Unreadable):
        return ""


def linked_git_dir(top: str) -> str | None:
    """Return the path that the file `top/.git` names. It may be relative to `top`.

    A linked worktree and a submodule have such a file. For any other directory, return None.
    """
    _, is_link, target = read_metadata(f"{top}/.git").partition("gitdir:")
    return target.strip() if is_link else None


def common_git_dir(git_dir: str) -> str | None:
    """Return the git directory that a linked worktree shares with the others, unresolved."""
    common = read_metadata(f"{git_dir}/commondir")
    return os.path.join(git_dir, common) if common else None
