"""A working tree as it is, uncommitted work included, as a commit that no branch points to."""

import os
import shutil
from collections.abc import Collection, Iterable

from openharness_daemon.git import GitError, GitHungError
from openharness_daemon.git.disk import file_status, spellings
from openharness_daemon.git.repo import Repo
from openharness_daemon.git.trees import name_some

# Untracked files are copied into the object store and every worktree. Source trees stay far
# below this; a forgotten data set or dependency folder does not.
MAX_UNTRACKED_BYTES = 2 * 1024**3
MAX_UNTRACKED_FILES = 200_000


def snapshot(repo: Repo, since: Collection[str] = (), without: Collection[str] = ()) -> str:
    """Record the files on disk, but for untracked repositories within the tree.

    Files of the commits in `since` stay in, even if an ignore rule now matches them.
    Paths in `without` stay out, even if none does.
    """
    try:
        return _take(repo, since, without)
    except GitHungError:
        raise
    except GitError:  # git fails on a file that is cut short or removed while it reads it
        return _take(repo, since, without)


def _take(repo: Repo, since: Collection[str], without: Collection[str]) -> str:
    with repo.temp_index() as staging:
        _seed(staging)
        staging.call("add", "-u", "--sparse")
        files = sorted(staging.untracked().difference(without))
        _check_size(repo, files)
        _renormalise(staging)
        _add(staging, files)
        _drop(staging, without)
        for commit in since:
            gone = ("--cached", "--name-only", "--no-renames", "--diff-filter=D", "-z", commit)
            _add(staging, staging.fields("diff-index", *gone))
        _respell(staging)
        return repo.commit(staging.text("write-tree"), repo.resolve("HEAD"))


def check_ready(repo: Repo) -> None:
    """Refuse a tree that a job cannot start from."""
    check_merged(repo)
    _check_size(repo, sorted(repo.untracked()))


def _seed(staging: Repo) -> None:
    """Start from the real index, less the flags that would hide an edit."""
    if not (staging.git_dir / "index").exists():
        return
    # Git compares the index's mtime with the files' to catch edits made within one second.
    shutil.copy2(staging.git_dir / "index", staging.variables["GIT_INDEX_FILE"])
    tagged = staging.fields("ls-files", "-v", "-z")
    assumed = [line[2:] for line in tagged if line[0].islower()]
    skipped = [t[2:] for t in tagged if t[0] in "Ss" and os.path.lexists(staging.top / t[2:])]
    staging.for_paths("update-index", "--no-assume-unchanged", "--stdin", paths=assumed)
    staging.for_paths("update-index", "--no-skip-worktree", "--stdin", paths=skipped)


def _renormalise(staging: Repo) -> None:
    """Git converts a file committed with CRLF under a `text` rule only once it has been touched.

    A mere checkout would then look like a change of every line.
    """
    ruled = (f":(attr:{rule})" for rule in ("text", "eol=lf", "eol=crlf"))
    listed = staging.text("grep", "-lzF", "--no-color", "\r", "--", *ruled, ok=(0, 1))
    paths = [path for path in listed.split("\0")[:-1] if file_status(staging.top, path)]
    _drop(staging, paths)
    _add(staging, paths)


def _respell(staging: Repo) -> None:
    """Where the disk ignores letter case, git does not notice that `a.py` became `A.py`."""
    if staging.text("config", "--type=bool", "core.ignoreCase", ok=(0, 1)) == "true":
        renamed = spellings(staging.top, staging.fields("ls-files", "-z"))
        _drop(staging, renamed)
        _add(staging, renamed.values())


def check_merged(repo: Repo) -> None:
    if unmerged := {line.partition("\t")[2] for line in repo.fields("ls-files", "-u", "-z")}:
        raise GitError(f"a merge is unresolved in {name_some(unmerged)}: finish or abort it first")


def _check_size(repo: Repo, paths: list[str]) -> None:
    if len(paths) > MAX_UNTRACKED_FILES:
        raise GitError(
            f"over {MAX_UNTRACKED_FILES:,} files are untracked, such as {paths[len(paths) // 2]}: "
            "add what is no source to .gitignore"
        )
    sizes = {path: status.st_size for path in paths if (status := file_status(repo.top, path))}
    if sum(sizes.values()) > MAX_UNTRACKED_BYTES:
        raise GitError(
            f"untracked files hold over {MAX_UNTRACKED_BYTES // 1024**3} GiB, the largest being "
            f"{max(sizes, key=sizes.__getitem__)}: add what is no source to .gitignore"
        )


def _drop(staging: Repo, paths: Collection[str]) -> None:
    staging.for_paths("update-index", "--force-remove", "--stdin", paths=paths)


def _add(staging: Repo, paths: Iterable[str]) -> None:
    # --remove lets a file vanish between the listing and this call.
    present = (path for path in paths if file_status(staging.top, path))
    staging.for_paths("update-index", "--add", "--remove", "--replace", "--stdin", paths=present)
