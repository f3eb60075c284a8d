"""Which files a working tree has, by the rules of its repository. Nothing here writes."""

from collections.abc import Iterator
from pathlib import Path

from openharness_daemon.git import GitError, disk
from openharness_daemon.git.repo import Repo
from openharness_daemon.git.trees import SUBMODULE, name_some

# Untracked files go into every snapshot and every copy. Source trees stay far below this; a
# forgotten data set or dependency folder does not.
MAX_UNTRACKED_BYTES = 2 * 1024**3
MAX_UNTRACKED_FILES = 200_000


def files(repo: Repo) -> list[str]:
    """Those that are tracked, or untracked and not ignored, also in submodules."""
    found = []
    for prefix, inner in with_submodules(repo):
        new = [path for path in untracked(inner) if not path.endswith("/")]
        check_size(inner.top, new)
        found += [prefix + path for path in (*inner.fields("ls-files", "-z"), *new)]
    return found


def untracked(repo: Repo) -> list[str]:
    """Only a repository within the tree is listed as a folder, with a slash at its end."""
    return repo.fields("ls-files", "-o", "--exclude-standard", "-z")


def ignored(repo: Repo) -> list[str]:
    """A folder stands for all that is in it. An untracked repository counts as ignored."""
    listed = repo.fields("ls-files", "-o", "-i", "--exclude-standard", "--directory", "-z")
    listed += [path for path in untracked(repo) if path.endswith("/")]
    paths = {path.removesuffix("/") for path in listed}
    # Git also lists a folder that merely has nothing but ignored files, followed by those.
    return sorted(paths - {above for path in paths for above in disk.folders_above(path)})


def with_submodules(repo: Repo, prefix: str = "") -> Iterator[tuple[str, Repo]]:
    """Each repository with its folder from the top, as in `lib/`; inner ones come first."""
    for line in repo.fields("ls-files", "--stage", "-z"):
        if line.startswith(SUBMODULE) and (inner := repo.inner(path := line.partition("\t")[2])):
            yield from with_submodules(inner, f"{prefix}{path}/")
    yield prefix, repo


def check_ready(repo: Repo) -> None:
    """Refuse a tree that a job cannot start from."""
    check_merged(repo)
    check_size(repo.top, untracked(repo))


def check_merged(repo: Repo) -> None:
    if unmerged := {line.partition("\t")[2] for line in repo.fields("ls-files", "-u", "-z")}:
        raise GitError(f"a merge is unresolved in {name_some(unmerged)}: finish or abort it first")


def check_size(top: Path, paths: list[str]) -> None:
    if len(paths) > MAX_UNTRACKED_FILES:
        raise GitError(
            f"over {MAX_UNTRACKED_FILES:,} files are untracked, such as {paths[len(paths) // 2]}: "
            "add what is no source to .gitignore"
        )
    sizes = {path: status.st_size for path, status in disk.statuses(top, paths).items()}
    if sum(sizes.values()) > MAX_UNTRACKED_BYTES:
        raise GitError(
            f"untracked files hold over {MAX_UNTRACKED_BYTES // 1024**3} GiB, the largest being "
            f"{max(sizes, key=sizes.__getitem__)}: add what is no source to .gitignore"
        )
