"""A copy of the user's tree in the state directory, for a whole job or for one teammate."""

import contextlib
import json
import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel

from openharness_daemon.git import GitError, clone, disk, listing, store, trees, writer
from openharness_daemon.git.repo import Repo
from openharness_daemon.git.trees import FileChange
from openharness_daemon.runner import trash
from openharness_daemon.runner.copies import corrections, files, links, sparse, toolchains
from openharness_daemon.runner.job.changes import TreeChange

T = TypeVar("T")


class CopyState(BaseModel):
    """This is saved beside the copy, so that after a crash its work can still be collected."""

    name: str
    settings: dict[str, str]
    submodules: list[str]
    ignored: list[str]  # These stay out of the result, even if a teammate changes .gitignore.
    left_out: list[str]
    links: dict[str, links.Link]
    fingerprints: dict[str, str] | None = None  # Ignored paths have one while teammates work.


class PrivateCopy:
    """Two repositories see the copy's files.

    `view` is the job's store, which takes the snapshots. `own_repo` is the `.git` in the copy,
    which teammates use and may break. Without `new_state`, an existing copy is opened.
    """

    def __init__(self, folder: Path, snapshots: Repo, new_state: CopyState | None = None) -> None:
        self.folder, self._file = folder, folder / "state.json"
        self._state = new_state or CopyState(**json.loads(self._file.read_bytes()))
        self.top = folder / self._state.name
        settings = self._state.settings | {"core.excludesFile": str(folder / "excludes")}
        self.view = store.view(snapshots, self.top, folder / "index", settings)
        self.own_repo = clone.own_repo(self.view, self.top)
        self._pins = folder / "pins"  # `links.pin` keeps its hard links here.
        if new_state:
            for path, link in new_state.links.items():
                new_state.links[path] = links.pin(self.top, path, link, self._pins)
            self._save()

    def first_commit(self) -> str | None:
        """The commit that the copy began with. It is the user's HEAD if nothing was uncommitted."""
        return self.own_repo.resolve(clone.START_REF)

    def files(self) -> list[str]:
        """The files that a snapshot would read."""
        return self._files(listing.read(self.view))

    def _files(self, listed: listing.Listing, added: Iterable[str] = ()) -> list[str]:
        ignored, new = set(self._state.ignored), []
        for path in (*listed.untracked, *added):
            if not ignored.isdisjoint([path, *disk.folders_above(path)]):
                continue
            if not path.endswith("/"):
                new.append(path)
            elif inner := self._repository_at(path):  # A new repository's files are work too.
                new += [path + file for file in listing.files(inner)]
        listing.check_size(self.top, new)
        changed_links = self._state.links.keys() - self.untouched_links().keys()
        return [*listed.tracked, *new, *changed_links]

    def untouched_links(self) -> dict[str, links.Link]:
        """The links that no teammate has removed or changed."""
        known = self._state.links.items()
        return {path: link for path, link in known if links.form_of(self.top / path) == link.form}

    def hidden(self) -> set[str]:
        """The files that lay outside the user's sparse checkout when the copy was made."""
        file = self.folder / "hidden"
        return set(os.fsdecode(file.read_bytes()).split("\0")) if file.exists() else set()

    def ignored(self) -> list[str]:
        found = {*listing.ignored(self.view), *self._state.ignored}
        found -= self._state.links.keys() - self.untouched_links().keys()
        return sorted(path for path in found if found.isdisjoint(disk.folders_above(path)))

    def snapshot(self, also: Iterable[str] = ()) -> str:
        listed = self._list_and_follow_links()
        return self.record([*self._files(listed), *also], listed.tracked)

    def record(self, paths: Iterable[str], indexed: Iterable[str]) -> str:
        """A snapshot of these files, with the links as the user has them."""
        originals = {path: link.original for path, link in self.untouched_links().items()}
        others = store.snapshot(self.view, {*paths} - {*originals}, indexed)
        return trees.build(self.view, originals, others)

    def work_since(self, before: str) -> tuple[str, list[FileChange]]:
        """Return a snapshot, and the changes in it that are the teammates' work."""
        listed = self._list_and_follow_links()
        after = self.record(self._files(listed, self._added_with_git()), listed.tracked)
        changes = trees.changes(self.view, before, after)
        # A teammate may have broken its repository, and that must not cost its work.
        with contextlib.suppress(GitError):
            has_links = corrections.make_links_relative(self.top, changes)
            if corrections.restore_crlf(self.view, changes) or has_links:
                after = self.snapshot()
                changes = trees.changes(self.view, before, after)
            if sparse.is_sparse(self.own_repo):
                changes = sparse.real_changes(self.own_repo, changes)
        return after, changes

    def reset(
        self, current: str, wanted: str, permissions: Mapping[str, int] | None = None
    ) -> list[str]:
        """Bring the files from one snapshot to another, and return those that changed."""
        changes = trees.changes(self.view, current, wanted)
        paths = [change.path for change in changes]
        if self._clear_changed_links(changes):
            current = self.snapshot()
        if writes := writer.prepare(self.view, current, wanted, permissions):
            writer.apply(self.view, writes, durable=False)
            self.snapshot(paths)  # This puts them in the index, even if .gitignore hides them.
        return paths

    def merge(self, change: TreeChange, current: str) -> TreeChange:
        """Merge a change into the copy, whose snapshot is `current`. Return what that changed."""
        current = self.reveal(change, current)
        after = trees.merge(self.view, change.before, current, change.after)
        paths = self.reset(current, after, change.permissions)
        return TreeChange(
            before=current,
            after=after,
            paths=paths,
            permissions=change.permissions,
            revealed=change.revealed,
        )

    def reveal(self, change: TreeChange, current: str) -> str:
        """Check out the hidden files that a change needs, and return the snapshot after that."""
        paths = sparse.needed(self.own_repo, self.view, [change])
        sparse.reveal(self.own_repo, paths)
        return self.snapshot(paths) if paths else current

    def folders_without_files(self) -> set[str]:
        """List the untracked folders. A snapshot lacks empty ones, and a check may need them."""
        listed = self.view.fields("ls-files", "-o", "--exclude-standard", "--directory", "-z")
        unignored = (at for at in listed if at[-1] == "/" and at[:-1] not in self._state.ignored)
        return {folder for at in unignored for folder, _, _ in os.walk(self.top / at)}

    def watch_ignored(self) -> None:
        """Fingerprint the ignored files before a teammate starts, so that its changes show."""
        if self._state.fingerprints is None:
            self._state.ignored = ignored = self.ignored()
            self._state.fingerprints = {path: files.fingerprint(self.top, path) for path in ignored}
            self._save()

    def end_watch(self) -> list[str]:
        """Return the ignored files and folders that were written, added or removed since then."""
        if (known := self._state.fingerprints) is None:
            return []
        changed = [
            path
            for path in self.ignored()
            if os.path.basename(path) not in files.CACHES
            and known.get(path, files.NO_FILES) != files.fingerprint(self.top, path)
        ]
        self._state.fingerprints = None
        self._save()
        return changed

    def copy_again(self, source: Path, paths: list[str], check_stop: Callable[[], None]) -> None:
        """Replace these ignored files and folders with new copies of the user's."""
        skipped = set(self._state.left_out)
        starts = [path for path in paths if self._remove(path) and path not in skipped]
        copied = files.copy_tree(source, self.top, starts, skipped, check_stop, ignored=starts)
        for venv in copied.venvs:
            toolchains.relocate(source / venv, self.top / venv, source, self.top)

    def clear_caches(self) -> None:
        """Python would take old bytecode for a file that changed within a second, at equal size."""
        for path in self.ignored():
            if os.path.basename(path) in files.CACHES:
                self._remove(path)

    def _list_and_follow_links(self) -> listing.Listing:
        """List the copy's files, and note the new place of each stand-in that was moved."""
        state, listed = self._state, listing.read(self.view)
        paths = [*listed.untracked, *listed.tracked]
        if moves := links.find_moved(self.top, state.links, paths, self._pins):
            state.links = _renamed(state.links, moves)
            state.ignored = [moves.get(path, path) for path in state.ignored]
            if state.fingerprints:
                state.fingerprints = _renamed(state.fingerprints, moves)
            self._save()
        return listed

    def _clear_changed_links(self, changes: list[FileChange]) -> bool:
        """Carry out the changes that move or remove a link, and return whether there was one.

        `writer` would refuse them, since the disk has a stand-in where the snapshot has a symlink.
        """
        untouched = self.untouched_links()
        changed = [change for change in changes if change.path in untouched]
        added = {change.new: self.top / change.path for change in changes if not change.old}
        for path, old, _ in changed:
            target = added.pop(old, None)
            if target and untouched[path].inode and not os.path.lexists(target):
                target.parent.mkdir(parents=True, exist_ok=True)
                (self.top / path).rename(target)
            else:
                self._remove(path)
                del self._state.links[path]
                self._state.ignored = [other for other in self._state.ignored if other != path]
                self._save()
        return bool(changed)

    def _added_with_git(self) -> list[str]:
        """List the files that `git add -f` named, and the new files in submodules."""
        found = []
        for prefix in ("", *self._state.submodules):
            own = clone.own_repo(self.view, self.top / prefix)
            options = ("--cached", "--name-only", "--no-renames", "--diff-filter=A", "-z")
            with contextlib.suppress(GitError):
                paths = own.fields("diff-index", *options, clone.START_REF)
                if prefix:
                    paths += listing.read(own).untracked
                found += [prefix + path for path in paths]
        return found

    def _repository_at(self, folder: str) -> Repo | None:
        with contextlib.suppress(GitError):
            return self.own_repo.inner(folder)
        return None

    def _remove(self, path: str) -> bool:
        """Delete a path. Return False, and do nothing, if a parent is now a file or a link."""
        if disk.statuses(self.top, disk.folders_above(path)):
            return False
        if disk.file_status(self.top, path):
            (self.top / path).unlink()
        else:
            trash.delete(self.top / path)
        return True

    def _save(self) -> None:
        self._file.with_suffix(".new").write_text(json.dumps(vars(self._state)), encoding="utf-8")
        self._file.with_suffix(".new").replace(self._file)


def _renamed(table: Mapping[str, T], moves: Mapping[str, str]) -> dict[str, T]:
    kept = {path: value for path, value in table.items() if path not in moves}
    return kept | {new: table[old] for old, new in moves.items() if old in table}
