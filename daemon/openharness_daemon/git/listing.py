"""Lists the files of a working tree, by the rules of its repository. Nothing here writes."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from openharness_daemon.git import GitError, disk
from openharness_daemon.git.repo import Repo
from openharness_daemon.git.trees import SUBMODULE, short_list

# Untracked files go into every snapshot and every copy. A source tree stays far below these
# limits, but a data set or a dependency folder that is missing from .gitignore does not.
MAX_UNTRACKED_BYTES = 2 * 1024**3
MAX_UNTRACKED_FILES = 200_000


class Listing(NamedTuple):
    """The paths of one repository that git does not ignore."""

    tracked: list[str]
    untracked: list[str]  # An untracked repository is one entry, which ends with a slash.
    submodules: list[str]
    unmerged: set[str]


def read(repo: Repo) -> Listing:
    found = Listing([], [], [], set())
    for line in repo.fields("ls-files", "-t", "--stage", "-o", "--exclude-standard", "-z"):
        if line.startswith("?"):
            found.untracked.append(line[2:])
            continue
        header, _, path = line.partition("\t")
        _, mode, _, stage = header.split()
        found.tracked.append(path)
        if mode == SUBMODULE:
            found.submodules.append(path)
        if stage != "0":
            found.unmerged.add(path)
    return found


def with_submodules(repo: Repo, prefix: str = "") -> Iterator[tuple[str, Repo, Listing]]:
    """Yield each repository, inner ones first, with its folder from the top, as in `lib/`."""
    listed = read(repo)
    for path in listed.submodules:
        if inner := repo.inner(path):
            yield from with_submodules(inner, f"{prefix}{path}/")
    yield prefix, repo, listed


def files(repo: Repo) -> list[str]:
    """The files that are tracked, or untracked and not ignored, also in submodules."""
    return [
        prefix + path
        for prefix, inner, listed in with_submodules(repo)
        for path in own_files(inner, listed)
    ]


def own_files(repo: Repo, listed: Listing) -> list[str]:
    new = [path for path in listed.untracked if not path.endswith("/")]
    check_size(repo.top, new)
    return listed.tracked + new


def ignored(repo: Repo, listed: Listing | None = None) -> list[str]:
    """A folder stands for all that is in it. An untracked repository counts as ignored."""
    found = repo.fields("ls-files", "-o", "-i", "--exclude-standard", "--directory", "-z")
    found += [path for path in (listed or read(repo)).untracked if path.endswith("/")]
    paths = {path.removesuffix("/") for path in found}
    # Git also lists a folder that is not ignored itself, if all of its files are.
    return sorted(paths - {above for path in paths for above in disk.folders_above(path)})


def check_ready(repo: Repo) -> None:
    """Refuse a tree that a job cannot start from."""
    listed = read(repo)
    _refuse_unmerged(listed.unmerged)
    check_size(repo.top, listed.untracked)


def check_merged(repo: Repo) -> None:
    _refuse_unmerged({line.partition("\t")[2] for line in repo.fields("ls-files", "-u", "-z")})


def _refuse_unmerged(paths: set[str]) -> None:
    if paths:
        raise GitError(f"a merge is unresolved in {short_list(paths)}: finish or abort it first")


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
