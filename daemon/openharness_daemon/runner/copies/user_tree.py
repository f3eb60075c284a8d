"""The user's working tree, seen through the store."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from openharness_daemon.git import listing, store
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

    def prepare_for(self, changes: Iterable[TreeChange]) -> None:
        """Refuse an unresolved merge, and check out the hidden files that the changes need."""
        listing.check_merged(self.repo)
        sparse.reveal(self.repo, self.view, changes)
