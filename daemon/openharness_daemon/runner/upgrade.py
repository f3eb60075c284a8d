"""Opens the jobs that versions 0.1 and 0.2 stored, which kept snapshots in the user's repository.

`record` converts such a job's record, which is enough to show it. `move_snapshots` moves its refs
into the store, once the repository can be reached.
"""

import contextlib
import os
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from openharness_daemon.git import GitError, disk, store, trees
from openharness_daemon.git.repo import Repo
from openharness_daemon.git.trees import SUBMODULE, TreeEntry
from openharness_daemon.git.writer import Write
from openharness_daemon.runner import trash
from openharness_daemon.runner.job.changes import PendingWrite, Purpose, TreeChange
from openharness_daemon.runner.job.recorder import Recorder
from openharness_daemon.runner.job.records import FORMAT, Job, Teammate
from openharness_daemon.runner.job.snapshots import Snapshots
from openharness_daemon.runner.workspace.attribution import attribute, paths_below

Json = dict[str, Any]


def record(old: Json) -> Json:
    """Convert a stored record. Until the snapshots are moved, each change has only its paths."""
    if old.get("format") == FORMAT:
        return old
    steps, hold = old["steps"], old.get("hold") or {}
    is_held = old["options"].get("hold", False)
    is_applied = any(step["kind"] == "apply" and step["done"] for step in steps)
    in_tree = [step for step in steps if step["done"] and not step.get("in_copy")]
    new = old | {
        "format": FORMAT,
        "in_place": not is_held,
        "discarded": is_held and not (old["held"] or is_applied or old["applied_branch"]),
        "ready": old["state"] == "succeeded",
        "was_dirty": True,
        "landed": [_paths_of(step) for step in in_tree if step["kind"] != "undo"],
        "lasting_refs": [ref for teammate in old["teammates"] for ref in teammate["kept_refs"]],
        "to_import": None,
    }
    if hold.get("base") and not is_applied:
        paths = {path for step in steps if step.get("in_copy") for path in step["paths"]}
        new["result"] = {"before": "", "after": "", "paths": sorted(paths)}
    if old["repository"]:
        teammates = {f"{each['phase']}/{each['name']}": dict(each) for each in old["teammates"]}
        new["to_import"] = {
            "steps": steps,
            "hold": hold,
            "teammates": teammates,
            "undo": old["undo"],
        }
    return new


def _paths_of(step: Json) -> Json:
    paths = sorted({*step["paths"], *step["others"]})
    return {"before": "", "after": "", "paths": paths, "unnamed": step["others"]}


def move_snapshots(recorder: Recorder, user_repo: Repo, snapshots: Snapshots, folder: Path) -> None:
    """Nothing is deleted before the job is saved in its new form, so this can be repeated.

    `folder` is the job's folder in the state directory.
    """
    job = recorder.job
    store.create(snapshots.store, user_repo.object_format())
    if job.to_import:
        draft = job.model_copy(deep=True)  # If the import fails, the job stays as it was.
        _Import(draft, user_repo, snapshots, folder).run()
        draft.identity, draft.head = user_repo.identity(), draft.head or user_repo.resolve("HEAD")
        for field, value in draft:
            setattr(job, field, value)
    job.to_import = {}  # Only the old refs and worktrees are left to delete.
    recorder.save()
    user_repo.set_refs(dict.fromkeys(user_repo.refs(job.ref())))
    for worktree in user_repo.common_dir.glob(f"worktrees/{job.id}-*"):
        trash.delete(worktree)
    job.to_import = None
    recorder.save()


class _Import:
    """The old snapshots went through git's filters, so each changed file is checked out again."""

    def __init__(self, job: Job, user_repo: Repo, snapshots: Snapshots, folder: Path) -> None:
        assert job.to_import
        self._job, self._old, self._folder = job, job.to_import, folder
        self._user_repo, self._snapshots, self._store = user_repo, snapshots, snapshots.store
        self._copied: list[str] = []

    def run(self) -> None:
        self._copy_refs()
        if self._job.expired:
            return
        job, steps, base = self._job, self._old["steps"], self._old["hold"].get("base")
        job.landed, result = [], self._tree(base) if base else None
        for teammate in job.teammates:
            teammate.changes = []
            self._import_attempt(teammate, self._old["teammates"][teammate.key])
        for step in steps:
            if not step["done"] and step["kind"] == "in-place":
                self._close_step(step)
            if step["kind"] == "undo" and step["done"]:
                continue
            change = self._change(step)
            if step.get("in_copy") and result:
                files = {
                    c.path: c.new for c in trees.changes(self._store, change.before, change.after)
                }
                result = trees.build(self._store, files, result) if step["done"] else result
            elif step["done"]:
                job.landed += self._split_by_undo(change)
            else:
                self._resume_write(step, change)
            for key, paths in self._authors(step).items():
                attribute(job, job.teammate(key), change, paths)
        if job.result and result:
            paths = [file.path for file in trees.changes(self._store, self._tree(base), result)]
            before = self._exact(self._tree(base), paths, {})
            job.result = self._kept(
                before, trees.restrict(self._store, before, result, paths), paths
            )
            job.head = self._user_repo.resolve(f"{base}^")
            self._snapshots.keep_change(job.result, "result")

    def _copy_refs(self) -> None:
        """Copy each of the job's commits with its parent's files, and without older history."""
        for ref, commit in self._user_repo.refs(self._job.ref()).items():
            parent = self._user_repo.resolve(f"{commit}^")
            before = self._store.commit(self._tree(parent)) if parent else None
            self._store.set_refs({ref: self._store.commit(self._tree(commit), before)})

    def _tree(self, commit: str) -> str:
        """Copy the tree of one of the user's commits into the store, and return its id."""
        tree = self._user_repo.text("rev-parse", f"{commit}^{{tree}}")
        if tree not in self._copied:
            options = ("-q", "--revs", "--stdout", "--missing=allow-any", "--window=0")
            wanted = "".join([f"{tree}\n", *(f"^{known}\n" for known in self._copied[-1:])])
            pack = self._user_repo.call("pack-objects", *options, stdin=wanted.encode())
            self._store.call("unpack-objects", "-q", stdin=pack.stdout)
            self._copied.append(tree)
        return tree

    def _change(self, step: Json) -> TreeChange:
        writes = _writes(step)
        paths = sorted({*step["paths"], *step["others"]} or {write.path for write in writes})
        exact = trees.entries(self._store, self._tree(step["exact"])) if step["exact"] else {}
        if step["kind"] != "in-place":
            exact = {write.path: write.old for write in writes if write.old}
        before = self._exact(self._tree(step["before"]), paths, exact)
        written = {write.path: write.new for write in writes if write.new}
        after = self._exact(self._tree(step["after"]), paths, written)
        change = self._kept(before, trees.restrict(self._store, before, after, paths), paths)
        change.unnamed = step["others"]
        change.permissions = step["permissions"] | {
            w.path: w.permissions for w in writes if w.permissions
        }
        return change

    def _exact(
        self,
        tree: str,
        paths: Collection[str],
        known: Mapping[str, TreeEntry],
    ) -> str:
        """Return the tree with these paths as they were on disk, before git's filters."""
        entries = trees.entries(self._store, tree)
        wanted = [p for p in paths if p in entries and entries[p].mode != SUBMODULE]
        with self._store.temp_index() as scratch, self._store.temp_dir() as folder:
            reader = self._user_repo.with_variables(
                GIT_INDEX_FILE=scratch.variables["GIT_INDEX_FILE"],
                GIT_ALTERNATE_OBJECT_DIRECTORIES=str(self._store.git_dir / "objects"),
            )
            reader.call("read-tree", tree)
            unknown = [path for path in wanted if path not in known]
            reader.for_paths("checkout-index", f"--prefix={folder}/", "--stdin", paths=unknown)
            self._restore_line_endings(folder, unknown)
            files = trees.entries(self._store, store.snapshot_of(self._store, folder, unknown))
        return trees.build(self._store, files | {p: known[p] for p in wanted if p in known}, tree)

    def _restore_line_endings(self, folder: Path, paths: list[str]) -> None:
        """Put CRLF back into each file that git normalised, if the user's file has CRLF."""
        for path in disk.statuses(folder, paths).keys() & disk.statuses(self._user_repo.top, paths):
            if not ((folder / path).is_symlink() or (self._user_repo.top / path).is_symlink()):
                current = (self._user_repo.top / path).read_bytes()
                stored = (folder / path).read_bytes()
                if current.count(b"\r\n") * 2 > current.count(b"\n") and b"\r" not in stored:
                    (folder / path).write_bytes(stored.replace(b"\n", b"\r\n"))

    def _kept(self, before: str, after: str, paths: Collection[str]) -> TreeChange:
        self._snapshots.keep(before)
        self._snapshots.keep(after)
        return TreeChange(before=before, after=after, paths=sorted(paths))

    def _split_by_undo(self, change: TreeChange) -> list[TreeChange]:
        """Split off what an undo without --all left: the files that no edit tool had written."""
        if not (undo := self._old["undo"]):
            return [change]
        left = [] if undo["everything"] else change.unnamed
        after = trees.restrict(self._store, change.before, change.after, left)
        rest = change.model_copy(update={"after": after, "paths": left, "undone": not left})
        self._snapshots.keep(after)
        done = {"paths": sorted({*change.paths} - {*left}), "unnamed": [], "undone": True}
        return [change.model_copy(update=done), rest]

    def _authors(self, step: Json) -> Mapping[str, list[str]]:
        return {step["member"]: step["paths"]} if step["member"] else step["edited"]

    def _resume_write(self, step: Json, change: TreeChange) -> None:
        purpose: Purpose = "undo" if step["kind"] == "undo" else "land"
        self._job.pending_write = PendingWrite(
            purpose=purpose, checkout=self._job.branch, change=change, writes=_writes(step)
        )

    def _import_attempt(self, teammate: Teammate, old: Json) -> None:
        """Import a teammate's unmerged work, from a ref or from the worktree that a crash left."""
        attempt, outcome = old["attempt"], old["outcome"]
        if attempt and attempt["worktree"] and attempt["base"]:
            after = self._old_style_snapshot(
                attempt["worktree"], attempt["base"], attempt["edited"]
            )
            outcome = {"base": attempt["base"], "commit": after, "ref": None}
            teammate.awaits_merge = teammate.state == "succeeded"
        elif attempt and not attempt["worktree"] and self._old["steps"]:
            top = self._old["hold"].get("worktree") or str(self._user_repo.top)
            self._old["steps"][-1]["edited"][teammate.key] = paths_below(top, attempt["edited"])
        if outcome and outcome["ref"] in (None, *teammate.kept_refs):
            before, after = self._tree(outcome["base"]), self._tree(outcome["commit"])
            paths = [file.path for file in trees.changes(self._store, before, after)]
            before = self._exact(before, paths, {})
            after = trees.restrict(self._store, before, self._exact(after, paths, {}), paths)
            teammate.unmerged = change = self._kept(before, after, paths)
            change.ref = outcome["ref"] or self._job.ref("kept", attempt["key"])
            self._store.set_refs({change.ref: self._snapshots.as_commit(change)})
            teammate.add_kept_ref(change.ref)

    def _close_step(self, step: Json) -> None:
        """Finish a step that was open when the old daemon died."""
        top = self._old["hold"]["worktree"] if step.get("in_copy") else str(self._user_repo.top)
        step["after"], step["done"] = self._old_style_snapshot(top, step["before"], []), True
        changes = trees.changes(self._user_repo, step["before"], step["after"])
        changed, named = {file.path for file in changes}, set().union(*step["edited"].values())
        step["paths"] = sorted(changed if step.get("in_copy") else changed & named)
        step["others"] = sorted(changed.difference(step["paths"]))
        backups = self._folder / "ignored" / "files"
        if lost := [
            p for p in disk.files_under(backups, "") if not _same(backups / p, Path(top, p))
        ]:
            ref = self._snapshots.keep(
                store.snapshot_of(self._store, backups, lost), "kept", "ignored"
            )
            self._job.warnings.append(
                f"{self._job.short_list(lost)} changed; the old bytes are {ref}"
            )

    def _old_style_snapshot(self, top: str, base: str, edited: list[str]) -> str:
        with replace(self._user_repo, top=Path(top)).temp_index() as folder:
            folder.call("read-tree", base)
            with contextlib.suppress(GitError):  # The folder may be gone.
                folder.call("add", "-A", "--ignore-errors", ok=(0, 1))
                folder.for_paths(
                    "update-index",
                    "--add",
                    "--stdin",
                    paths=disk.statuses(Path(top), paths_below(top, edited)),
                )
            return replace(folder, top=self._user_repo.top).text("write-tree")


def _writes(step: Json) -> list[Write]:
    return [
        Write(path, old and TreeEntry(*old), new and TreeEntry(*new), permissions)
        for path, old, new, permissions in step["writes"]
    ]


def _same(one: Path, other: Path) -> bool:
    return os.path.isfile(other) and one.read_bytes() == other.read_bytes()
