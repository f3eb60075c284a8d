"""Collects teammates' work from the tree that they worked in, as a change in the store."""

import os
from collections.abc import Mapping
from pathlib import Path

from openharness_daemon.git import GitError, disk, store, trees
from openharness_daemon.git.trees import TreeEntry
from openharness_daemon.runner.copies import sparse
from openharness_daemon.runner.copies.private_copy import PrivateCopy
from openharness_daemon.runner.copies.user_tree import UserTree
from openharness_daemon.runner.job.changes import Step, TreeChange
from openharness_daemon.runner.job.recorder import Recorder
from openharness_daemon.runner.job.records import Teammate
from openharness_daemon.runner.job.snapshots import Snapshots
from openharness_daemon.runner.job.stopping import EXPECTED_ERRORS, explain


class Collector:
    """A copy whose work cannot be stored is moved into `kept_folder`."""

    def __init__(self, recorder: Recorder, snapshots: Snapshots, kept_folder: Path) -> None:
        self._recorder, self._job = recorder, recorder.job
        self._snapshots, self._store, self._kept_folder = snapshots, snapshots.store, kept_folder

    def from_user_tree(self, tree: UserTree, step: Step) -> TreeChange:
        ignored = set(step.ignored)
        after = tree.snapshot(trees.entries(self._store, step.before))
        # A file that merely stopped being ignored is not new, and undo must not delete it.
        paths = [
            path
            for path, old, _ in trees.changes(self._store, step.before, after)
            if old or ignored.isdisjoint([path, *disk.folders_above(path)])
        ]
        after = trees.restrict(self._store, step.before, after, paths)
        self._snapshots.keep(after)
        named = {path for edited in step.edited.values() for path in edited}
        return TreeChange(
            before=step.before,
            after=after,
            paths=paths,
            unnamed=[path for path in paths if path not in named],
            permissions={path: step.permissions[path] for path in step.permissions.keys() & paths},
        )

    def from_copy(
        self,
        copy: PrivateCopy,
        before: str,
        teammates: list[Teammate],
        edited: Mapping[str, list[str]],
    ) -> TreeChange | None:
        """Return None if the work cannot be stored. The copy's files are then kept."""
        try:
            if not copy.top.is_dir():
                raise GitError(f"{copy.top} was deleted")
            self._remove_check_outputs(copy, before, edited)
            after, changes = copy.work_since(before)
            paths = [change.path for change in changes]
            if originals := self._hidden_originals(copy, paths):
                before = trees.build(self._store, originals, before)
                self._snapshots.keep(before)
                paths = sorted({*paths, *originals})
            after = trees.restrict(self._store, before, after, paths)
            self._snapshots.keep(after)
            for teammate in teammates:
                self._keep_ignored(copy, after, teammate, edited.get(teammate.key, []))
        except EXPECTED_ERRORS as error:
            self._keep_files(copy, teammates, explain(error))
            return None
        private = disk.private_permissions(copy.top, (c.path for c in changes if not c.old))
        return TreeChange(
            before=before, after=after, paths=paths, permissions=private, revealed=list(originals)
        )

    def _hidden_originals(self, copy: PrivateCopy, changed: list[str]) -> dict[str, TreeEntry]:
        """The committed version of each file outside the sparse checkout that the team changed."""
        if not (hidden := copy.hidden()):
            return {}
        for change in self._job.not_landed():  # An earlier step may have added some.
            hidden -= trees.entries(self._store, change.before).keys()
        try:
            touched = hidden.intersection([*changed, *sparse.deleted(copy.own_repo)])
            return sparse.originals(copy.own_repo, self._store, touched) if touched else {}
        except GitError as error:  # A partial clone may lack the files.
            self._recorder.warn(
                "outside your sparse checkout, edited files show as new and deleted ones stay: "
                f"{error}"
            )
            return {}

    def _remove_check_outputs(
        self, copy: PrivateCopy, before: str, edited: Mapping[str, list[str]]
    ) -> None:
        """A teammate that runs a check makes the check's files too, and those must not land."""
        found = disk.statuses(copy.top, self._job.check_outputs)
        known = trees.entries(self._store, before) if found else {}
        for path in found.keys() - known.keys() - {p for paths in edited.values() for p in paths}:
            (copy.top / path).unlink()

    def _keep_ignored(
        self, copy: PrivateCopy, recorded: str, teammate: Teammate, edited: list[str]
    ) -> None:
        """Keep the ignored files that an edit tool wrote, which the snapshot lacks."""
        repo = self._store
        paths = set(edited).difference(trees.entries(repo, recorded) if edited else ())
        if files := disk.statuses(copy.top, paths):
            name = f"{teammate.phase}-{teammate.name}-{teammate.attempts}-ignored"
            commit = repo.commit(store.snapshot_of(repo, copy.top, files))
            ref = self._snapshots.keep(commit, "kept", name)
            teammate.add_kept_ref(ref)
            names = self._job.short_list(files)
            self._recorder.warn(
                f"{teammate.name} wrote {names}, which git ignores; it is kept as {ref}"
            )

    def _keep_files(self, copy: PrivateCopy, teammates: list[Teammate], cause: str) -> None:
        recorder = self._recorder
        kept = self._kept_folder / f"{self._job.id}-{copy.folder.name}-{os.urandom(2).hex()}"
        if copy.top.exists():
            kept.parent.mkdir(exist_ok=True)
            copy.top.rename(kept)
        cause = recorder.redact(f"its work could not be stored ({cause})")
        recorder.warn(f"the files of a copy are kept in {kept}" if kept.exists() else cause)
        for teammate in teammates:
            if teammate.state != "pending":
                state = "failed" if teammate.state == "succeeded" else teammate.state
                error = f"{teammate.error}; {cause}" if teammate.error else cause
                teammate.move(state, error, teammate.failure)
                teammate.kept_path = str(kept) if kept.exists() else None
                recorder.log(cause, teammate)
