"""A copy of the user's tree in the state directory, for a whole job or for one teammate."""

import contextlib
import json
import os
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path

import pathspec
from pydantic import BaseModel

from openharness_daemon.git import GitError, clone, disk, listing, store, trees, writer
from openharness_daemon.git.repo import Repo
from openharness_daemon.git.trees import SYMLINK, FileChange
from openharness_daemon.runner.workspace import files, toolchains
from openharness_daemon.runner.workspace.user_tree import UserTree

_CONVERTING = ("text", "eol", "crlf")


class _State(BaseModel):
    """It lies beside the copy, so that the next daemon can still take the work out."""

    name: str
    settings: dict[str, str]
    # What stays out of the result even if a teammate changes .gitignore, with a fingerprint each.
    ignored: dict[str, str]
    left_out: list[str]
    is_watched: bool = False  # whether those fingerprints are to be compared


class PrivateCopy:
    def __init__(self, folder: Path, snapshots: Repo) -> None:
        self.folder = folder
        self._state = _State(**json.loads((folder / "state.json").read_text(encoding="utf-8")))
        self.top = folder / self._state.name
        settings = self._state.settings | {"core.excludesFile": str(folder / "excludes")}
        self.view = store.view(snapshots, self.top, folder / "index", settings)

    @classmethod
    def create(
        cls,
        folder: Path,
        users: UserTree,
        source: "UserTree | PrivateCopy",
        wanted: pathspec.GitIgnoreSpec,
        check_stop: Callable[[], None],
    ) -> "tuple[PrivateCopy, str, dict[str, str]]":
        """Return it, its first snapshot, and what it lacks with the reasons.

        `wanted` are the ignored files that it gets whatever their size.
        """
        top, repos = folder / users.top.name, list(listing.with_submodules(users.repo))
        if isinstance(source, PrivateCopy):
            recorded, ignored = source.files(), source.ignored()
        else:
            recorded = listing.files(users.repo)
            ignored = [prefix + path for prefix, repo in repos for path in listing.ignored(repo)]
        links = [path for path in recorded if _leads_out(source.top, path)]
        left_out = files.choose_left_out(source.top, [*ignored, *links], wanted)
        skipped = {*left_out, *(f"{prefix}.git" for prefix, _ in repos)}
        extra = _wanted_within(source.top, left_out, wanted)
        copied = _copy(source.top, top, ["", *extra], skipped, check_stop)
        for prefix, repo in repos:
            clone.attach(repo, top / prefix)
        (folder / "excludes").write_bytes(_excludes(users.repo))
        left_out |= copied.left_out
        unrecorded = dict.fromkeys([*ignored, *copied.changed_links, *left_out], "")
        state = _State(
            name=top.name, settings=users.settings, ignored=unrecorded, left_out=[*left_out]
        )
        _save(folder, state)
        copy = cls(folder, users.view)
        base = store.snapshot(copy.view, set(recorded) - unrecorded.keys())
        if others := unrecorded.keys() & recorded:  # The snapshot is to equal the source's.
            as_they_are = store.snapshot_of(copy.view, source.top, others)
            base = trees.build(copy.view, trees.entries(copy.view, as_they_are), base)
        return copy, base, {path: reason for path, reason in left_out.items() if reason}

    def first_commit(self) -> str | None:
        """It is the user's HEAD if nothing was uncommitted."""
        return clone.own_repo(self.view, self.top).resolve(clone.START_REF)

    def files(self) -> list[str]:
        """Those that a snapshot would have."""
        new = [path for path in self._untracked() if not path.endswith("/")]
        listing.check_size(self.top, new)
        return [*self.view.fields("ls-files", "-z"), *new]

    def ignored(self) -> list[str]:
        found = {*listing.ignored(self.view), *self._state.ignored}
        return sorted(path for path in found if found.isdisjoint(disk.folders_above(path)))

    def snapshot(self, also: Iterable[str] = ()) -> str:
        return store.snapshot(self.view, [*self.files(), *also])

    def reset(
        self, current: str, wanted: str, permissions: Mapping[str, int] | None = None
    ) -> list[str]:
        """Bring the files from one snapshot to another, and return those that changed."""
        writes = writer.prepare(self.view, current, wanted, permissions)
        paths = [write.path for write in writes]
        if writes:
            writer.apply(self.view, writes, durable=False)
            self.snapshot(paths)  # From now on they count, whatever .gitignore says.
        return paths

    def watch_ignored(self) -> None:
        """Call it before a teammate starts, so that its changes to ignored files can be told."""
        if not self._state.is_watched:
            self._state.ignored = {p: files.fingerprint(self.top, p) for p in self.ignored()}
            self._state.is_watched = True
            _save(self.folder, self._state)

    def end_watch(self) -> list[str]:
        """Return the ignored files and folders that were written, added or removed since then."""
        if not self._state.is_watched:
            return []
        known = self._state.ignored
        changed = [
            path
            for path in self.ignored()
            if os.path.basename(path) not in files.CACHES
            and known.get(path, files.NO_FILES) != files.fingerprint(self.top, path)
        ]
        self._state.is_watched = False
        _save(self.folder, self._state)
        return changed

    def copy_again(self, source: Path, paths: list[str], check_stop: Callable[[], None]) -> None:
        """Make these ignored files and folders as the user has them."""
        for path in paths:
            self._remove(path)
        _copy(source, self.top, [p for p in paths if p not in self._state.left_out], (), check_stop)

    def clear_caches(self) -> None:
        """Python would take old bytecode for a file that changed within a second, at equal size."""
        for path in self.ignored():
            if os.path.basename(path) in files.CACHES:
                self._remove(path)

    def _remove(self, path: str) -> None:
        if any((self.top / folder).is_symlink() for folder in disk.folders_above(path)):
            return
        if disk.file_status(self.top, path):
            (self.top / path).unlink()
        else:
            disk.delete(self.top / path)

    def new_repositories(self) -> list[str]:
        return [path for path in self._untracked() if path.endswith("/")]

    def changes_since(self, before: str) -> tuple[str, list[FileChange]]:
        """Return a snapshot, and those of its changes that are meant."""
        after = self.snapshot()
        changes = trees.changes(self.view, before, after)
        # A teammate may have broken its repository, and that must not cost its work.
        with contextlib.suppress(GitError):
            if self._restore_crlf(changes):
                after = self.snapshot()
                changes = trees.changes(self.view, before, after)
            changes = self._without_sparse_changes(changes)
        return after, changes

    def _restore_crlf(self, changes: list[FileChange]) -> bool:
        """An agent writes LF into a CRLF file. Where git converts, that is no change of intent."""
        edited = {c.path: c.old.id for c in changes if c.old and c.new and c.new.mode != SYMLINK}
        was_crlf = [
            path
            for path, old in zip(edited, self.view.blobs([*edited.values()]), strict=True)
            if b"\0" not in old and old.count(b"\r\n") * 2 > old.count(b"\n")
        ]
        own = clone.own_repo(self.view, self.top)
        found = own.for_paths("check-attr", "--stdin", *_CONVERTING, paths=was_crlf)
        ruled = {p for p, v in zip(found[::3], found[2::3], strict=True) if not v.startswith("uns")}
        if was_crlf and own.setting("core.autocrlf", "bool-or-str") not in ("", "false"):
            ruled = set(was_crlf)
        for file in (self.top / path for path in ruled):
            file.write_bytes(file.read_bytes().replace(b"\r\n", b"\n").replace(b"\n", b"\r\n"))
        return bool(ruled)

    def _without_sparse_changes(self, changes: list[FileChange]) -> list[FileChange]:
        """A wider or narrower sparse checkout shows or hides files, and changes none."""
        if not (self.top / ".git/info/sparse-checkout").exists():
            return changes
        own = clone.own_repo(self.view, self.top)
        hidden = {line[2:] for line in own.fields("ls-files", "-t", "-z") if line[0] == "S"}
        committed = trees.entries(own, clone.START_REF)
        return [
            change
            for change in changes
            if not (change.path in hidden and not change.new)
            and not (not change.old and change.new == committed.get(change.path))
        ]

    def _untracked(self) -> list[str]:
        ignored, paths = self._state.ignored.keys(), listing.untracked(self.view)
        return [path for path in paths if ignored.isdisjoint([path, *disk.folders_above(path)])]


def _copy(
    source: Path,
    top: Path,
    starts: list[str],
    skipped: Collection[str],
    check_stop: Callable[[], None],
) -> files.Copied:
    copied = files.copy_tree(source, top, starts, skipped, check_stop)
    for venv in copied.venvs:
        toolchains.relocate(source / venv, top / venv, source, top)
    return copied


def _save(folder: Path, state: _State) -> None:
    (folder / "state.new").write_text(json.dumps(vars(state)), encoding="utf-8")
    (folder / "state.new").replace(folder / "state.json")


def _leads_out(top: Path, path: str) -> bool:
    link = f"{top}/{path}"
    return os.path.islink(link) and not Path(os.path.realpath(link)).is_relative_to(top)


def _wanted_within(top: Path, left_out: Iterable[str], wanted: pathspec.GitIgnoreSpec) -> list[str]:
    folders = (path for path in left_out if wanted.patterns and (top / path).is_dir())
    return [
        file for path in folders for file in disk.files_under(top, path) if wanted.match_file(file)
    ]


def _excludes(repo: Repo) -> bytes:
    """The ignore rules that lie outside the tree, weakest first."""
    config = repo.env.get("XDG_CONFIG_HOME") or f"{repo.env.get('HOME', '')}/.config"
    users = repo.top / (repo.setting("core.excludesFile") or f"{config}/git/ignore")
    sources = (users, repo.common_dir / "info" / "exclude")
    return b"\n".join(source.read_bytes() for source in sources if source.is_file())
