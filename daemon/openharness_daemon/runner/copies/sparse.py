"""Handles the files that a sparse checkout hides. They are tracked, but in no snapshot.

When a team edits or deletes one, its committed version is added to the snapshot before the change.
Such a file is then checked out before the change is merged into any tree.
"""

from collections.abc import Collection, Iterable

from openharness_daemon.git import clone, disk, store, trees
from openharness_daemon.git.repo import Repo
from openharness_daemon.git.trees import FileChange, TreeEntry
from openharness_daemon.runner.job.changes import TreeChange


def is_sparse(repo: Repo) -> bool:
    return (repo.git_dir / "info/sparse-checkout").exists()


def hidden(repo: Repo) -> set[str]:
    if not is_sparse(repo):
        return set()
    skipped = {line[2:] for line in repo.fields("ls-files", "-t", "-z") if line[0] == "S"}
    return skipped - disk.statuses(repo.top, skipped).keys()


def real_changes(own_repo: Repo, changes: list[FileChange]) -> list[FileChange]:
    """Drop the files that only came or went because the sparse checkout was changed."""
    now_hidden, committed = hidden(own_repo), trees.entries(own_repo, clone.START_REF)
    return [
        change
        for change in changes
        if change.path not in now_hidden
        and (change.old or change.new != committed.get(change.path))
    ]


def deleted(own_repo: Repo) -> list[str]:
    """The files that a copy's own git sees as deleted, which a merely hidden file is not."""
    options = ("--name-only", "--no-renames", "--diff-filter=D", "-z")
    return own_repo.fields("diff-index", *options, clone.START_REF)


def originals(own_repo: Repo, snapshots: Repo, paths: Collection[str]) -> dict[str, TreeEntry]:
    """Put these files of the copy's first commit into the store."""
    with own_repo.temp_index() as reader:
        reader.call("read-tree", clone.START_REF)
        return from_index(reader, snapshots, paths)


def from_index(repo: Repo, snapshots: Repo, paths: Collection[str]) -> dict[str, TreeEntry]:
    """Put these files into the store as a checkout would write them. `repo` is not changed."""
    with repo.temp_dir() as folder:
        options = ("--ignore-skip-worktree-bits", f"--prefix={folder}/", "--stdin")
        repo.for_paths("checkout-index", *options, paths=paths)
        return trees.entries(snapshots, store.snapshot_of(snapshots, folder, paths))


def needed(repo: Repo, snapshots: Repo, changes: Iterable[TreeChange]) -> list[str]:
    """List the hidden files that these changes edit or delete."""
    if not (candidates := hidden(repo)):
        return []
    files = (file for c in changes for file in trees.changes(snapshots, c.before, c.after))
    return sorted({file.path for file in files if file.old} & candidates)


def reveal(repo: Repo, paths: Collection[str]) -> None:
    """Check out these hidden files."""
    repo.for_paths("checkout-index", "--ignore-skip-worktree-bits", "--stdin", paths=paths)
    repo.for_paths("update-index", "--no-skip-worktree", "--stdin", paths=paths)
