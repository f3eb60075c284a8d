"""Finds git repositories and worktrees from the disk. Git runs only to ask about commits."""

import contextlib
import os
import re
import time
from collections.abc import Callable
from typing import NamedTuple

from openharness_agents.remotes import plain_remote
from openharness_daemon.catalog.projects.canonical import Canonical, is_within
from openharness_daemon.git import COPY_OF, OFFLINE, GitError, run_git
from openharness_daemon.git.metadata import common_git_dir, linked_git_dir, read_metadata

# A query waits this long for git.
QUERY_SECONDS = 5

_BARE = re.compile(r"^\s*bare\s*=\s*true", re.MULTILINE | re.IGNORECASE)
_REMOTE_SECTION = re.compile(
    r"^[ \t]*\[remote\b.*(?:\n(?![ \t]*\[).*)*", re.MULTILINE | re.IGNORECASE
)
_REMOTE_URL = re.compile(r'^\s*url\s*=\s*"?(.*?)"?\s*$', re.MULTILINE | re.IGNORECASE)
_SUBMODULE_PATH = re.compile(r'^\s*path\s*=\s*"?(.*?)"?\s*$', re.MULTILINE | re.IGNORECASE)


class Checkout(NamedTuple):
    top: str
    repository: str
    """The git directory that all of its worktrees share."""


class Fingerprint(NamedTuple):
    """Identifies a repository. A move keeps it, and another clone has a different one."""

    inode: str
    created: str | None
    """The mtime of a file that only `git init` writes, since a new clone may reuse an inode."""


def is_home_or_root(directory: str, canonical: Canonical) -> bool:
    """These two directories hold every project, so neither counts as a project's top."""
    return directory in ("/", canonical(os.path.expanduser("~")))


def checkout_around(
    directory: str,
    canonical: Canonical,
    former: Callable[[str], Checkout | None] = lambda top: None,
) -> Checkout | None:
    """Return the nearest checkout at or above the directory, but none at home or at `/`.

    `former` can supply a checkout that has since been removed.
    """
    while not is_home_or_root(directory, canonical):
        if checkout := checkout_at(directory, canonical) or former(directory):
            return checkout
        directory = os.path.dirname(directory)
    return None


def checkout_at(top: str, canonical: Canonical) -> Checkout | None:
    git = f"{top}/.git"
    if not os.path.exists(git):
        return Checkout(top, top) if _is_bare(top) else None
    if os.path.isdir(git):
        repository = canonical(read_metadata(f"{git}/{COPY_OF}") or git)
        return Checkout(top, repository) if os.path.lexists(f"{git}/HEAD") else None
    if (target := linked_git_dir(top)) is None:
        return None
    git = canonical(os.path.join(top, target))
    if common := common_git_dir(git):
        git = canonical(common)
    elif not os.path.exists(git) and os.path.dirname(git).endswith("/worktrees"):
        git = os.path.dirname(os.path.dirname(git))  # It was pruned, or the repository moved.
    return Checkout(top, git)


def is_gone(top: str) -> bool:
    """Tell whether a worktree was removed. An editor may have put a hidden folder back there."""
    try:
        return all(name.startswith(".") and name != ".git" for name in os.listdir(top))
    except OSError:
        return not os.path.exists(top)


def made_at(top: str) -> float:
    """Return when the checkout was made, by a file that git writes only then."""
    for path in (f"{top}/.git/description", f"{top}/.git"):
        with contextlib.suppress(OSError):
            return os.stat(path).st_mtime
    return time.time()


def main_top(checkout: Checkout, canonical: Canonical) -> str:
    """Return the repository's main worktree, or for a bare repository its own directory."""
    parent, name = os.path.split(checkout.repository)
    if name == ".git" or checkout_at(parent, canonical) == (parent, checkout.repository):
        return parent
    return checkout.repository if _is_bare(checkout.repository) else checkout.top


def registered_tops(checkout: Checkout, canonical: Canonical) -> set[str]:
    tops = {checkout.top, main_top(checkout, canonical)}
    with contextlib.suppress(OSError):
        for name in os.listdir(registry := f"{checkout.repository}/worktrees"):
            if pointer := read_metadata(f"{registry}/{name}/gitdir"):
                tops.add(canonical(os.path.dirname(os.path.join(registry, name, pointer))))
    return tops


def is_submodule(inner: Checkout, outer: Checkout) -> bool:
    if is_within(inner.repository, outer.repository):
        return True
    # A repository that was there before `git submodule add` keeps its own git directory.
    paths = _SUBMODULE_PATH.findall(read_metadata(f"{outer.top}/.gitmodules"))
    return any(is_within(inner.top, f"{outer.top}/{path}") for path in paths)


def remotes(repository: str) -> set[str]:
    # A submodule's section has a URL too, so only the remotes' sections are searched.
    sections = _REMOTE_SECTION.findall(read_metadata(f"{repository}/config"))
    return set(map(plain_remote, _REMOTE_URL.findall("\n".join(sections))))


def fingerprint(repository: str) -> Fingerprint | None:
    try:
        inode = os.stat(repository).st_ino
    except OSError:
        return None
    try:
        return Fingerprint(str(inode), str(os.stat(f"{repository}/description").st_mtime_ns))
    except OSError:
        return Fingerprint(str(inode), None)


def first_commit(repository: str) -> str | None:
    roots = _git(repository, "rev-list", "--max-parents=0", "--first-parent", "HEAD", "--")
    return roots.split()[-1] if roots else None


def commits_among(repository: str, commits: list[str]) -> set[str] | None:
    """Return the full ids of the commits that the repository holds, or None if git fails."""
    asked = "\n".join(commits).encode()
    said = _git(repository, "cat-file", "--batch-check", stdin=asked, seconds=QUERY_SECONDS)
    return None if said is None else set(re.findall(r"(\w+) commit ", said))


def _git(repository: str, *arguments: str, stdin: bytes = b"", seconds: float = 60) -> str | None:
    variables = OFFLINE | {"GIT_DIR": repository}
    try:
        done = run_git(*arguments, cwd="/", variables=variables, stdin=stdin, seconds=seconds)
    except GitError:
        return None
    return done.stdout.decode(errors="replace")


def _is_bare(directory: str) -> bool:
    return os.path.exists(f"{directory}/HEAD") and bool(
        _BARE.search(read_metadata(f"{directory}/config"))
    )
