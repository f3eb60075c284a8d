"""The user's working tree, seen through the store."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from openharness_daemon.git import listing, store, trees
from openharness_daemon.git.repo import Repo
from openharness_daemon.runner.copies import sparse
from openharness_daemon.runner.job.changes import TreeChange


class UserTree:
    def __init__(self, repo: Repo, snapshots: Repo, index: Path) -> None:
        self.repo, self.top = repo, repo.top
        self.settings = {"core.fileMode": repo.setting("core.fileMode", "bool") or "true"}
        index.parent.mkdir(exist_ok=True)
        self.view = replace(store.view(snapshots, repo.top, index, self.settings), umask=repo.umask)

    def snapshot(self, also: Iterable[str] = ()) -> str:
        """The files in `also` are recorded even if git ignores them."""
        return store.snapshot(self.view, [*listing.files(self.repo), *also])

    def snapshot_for(self, changes: Sequence[TreeChange]) -> str:
        """The snapshot to merge changes into. It has the hidden files that they need."""
        snapshot = self.snapshot(path for change in changes for path in change.paths)
        if hidden := sparse.needed(self.repo, self.view, changes):
            return trees.build(self.view, sparse.from_index(self.repo, self.view, hidden), snapshot)
        return snapshot

    def reveal_for(self, changes: Sequence[TreeChange]) -> None:
        """Check out the hidden files that the changes need, or raise ConflictError."""
        if hidden := sparse.needed(self.repo, self.view, changes):
            # The merge is tried first, because a conflict must leave the tree as it is.
            merged = self.snapshot_for(changes)
            for change in changes:
                merged = trees.merge(self.view, change.before, merged, change.after)
            sparse.reveal(self.repo, hidden)
