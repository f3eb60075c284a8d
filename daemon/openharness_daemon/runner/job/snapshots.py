"""A job's refs in the store. A snapshot that no ref names is pruned in time."""

from openharness_daemon.git.repo import Repo
from openharness_daemon.runner.job.changes import TreeChange
from openharness_daemon.runner.job.records import Job


class Snapshots:
    def __init__(self, store: Repo, job: Job) -> None:
        self.store, self._job = store, job
        self._written: dict[str, str] = {}

    def keep(self, snapshot: str, *name: str) -> str:
        """Keep a snapshot until the job expires, and return its ref."""
        ref = self._job.ref(*name) if name else self._job.ref("snapshots", snapshot)
        if self._written.get(ref) != snapshot:
            self.store.set_refs({ref: snapshot})
            self._written[ref] = snapshot
        return ref

    def keep_change(self, change: TreeChange, *name: str) -> str:
        return self.keep(self.as_commit(change), *name)

    def as_commit(self, change: TreeChange) -> str:
        """Make a commit for which `git show` prints the change."""
        return self.store.commit(change.after, self.store.commit(change.before))
