"""Finds out which session files appeared, changed or went. It reads none of them."""

import contextlib
import errno
import itertools
import os
import stat
from collections.abc import Iterable, Sequence

from openharness_agents.contract.fields import WRONG_SHAPE
from openharness_agents.contract.source import Kind, SideFacts
from openharness_agents.sources.records import Unreadable
from openharness_daemon.catalog.changes.journal import Journal, is_available
from openharness_daemon.catalog.changes.nodes import (
    Database,
    File,
    Folder,
    Place,
    Root,
    is_just_written,
    signature,
    signatures,
)
from openharness_daemon.catalog.changes.unknown_files import UnknownFiles
from openharness_daemon.catalog.index.indexer import Indexer

FEWEST_WORTH_FOLLOWING = 100
# Watches are shared with the user's editor, and old kernels allow only 8,192.
MOST_FOLLOWED_FILES = 2048
# Checking this many files adds less than half to the time of a command.
MOST_ALWAYS_CHECKED = 3000
FOLDERS = (Kind.FOLDER, Kind.SUBAGENT_FOLDER)
ABSENT = (errno.ENOENT, errno.ENOTDIR)


class Tree:
    def __init__(self, indexer: Indexer) -> None:
        self._indexer = indexer
        self.journal: Journal[Folder | File] = Journal()
        self._followed: dict[File, int] = {}
        self._just_written: set[File] = set()
        self._roots: set[Root] = set()
        self.unknown_files = UnknownFiles()
        self.shape = 0
        """Goes up when a folder that needs a watch of its own appears or goes."""

    def add_root(self, root: Root) -> None:
        self._roots.add(root)
        self._check_uncovered_entries(root)

    def remove_root(self, root: Root) -> None:
        self._roots.remove(root)
        self._empty(root.top)

    def catch_up(self, roots: Iterable[Root], subagents: bool = True) -> None:
        """Notice every file that came or went, and every write that the journal covers."""
        self.take_events(roots)
        every = subagents or is_available()
        for root in roots:
            self._check_folders([one for one in root.unfollowed if every or not one.only_subagents])

    def take_events(self, roots: Iterable[Root]) -> None:
        """The cheap part of `catch_up`, whose cost does not grow with the number of sessions."""
        just_written, self._just_written = self._just_written, set()
        self.check_files(just_written, forced=True)
        drained = self.journal.drain()
        for node in drained.ended:
            self._reopen(node)
        if drained.overflowed:
            self._follow_again()
        for node, name in drained.changed:
            if isinstance(node, File):
                self.check_files([node])
            elif name and node.is_attached():
                self._check_entry(node, name)
        for root in roots:
            self._check_uncovered_entries(root)

    def sweep(self, root: Root) -> None:
        """List every folder again, trusting nothing."""
        for folder in root.top.walk():
            if folder.parent and folder.is_attached() and not isinstance(folder, Database):
                self._list(folder)

    def check_all_files(self, root: Root) -> None:
        self.check_files([file for folder in root.top.walk() for file in folder.files.values()])

    def check_unfollowed_files(self, roots: Iterable[Root]) -> None:
        folders = (folder for root in roots for folder in root.unfollowed)
        self.check_files([file for folder in folders for file in folder.files.values()])

    def check_undecided_files(self, roots: Sequence[Root], renamed: Iterable[Place]) -> None:
        """Check the files that a write could bring into any project, where no journal tells.

        A session names its launch directory once, so a file that has shown it stays where it is,
        unless it also gets another folder. Only a rewrite in place could undo that. No agent does
        so and the watcher would report it, so a very large catalog leaves those files out.
        """
        unfollowed = sum(len(folder.files) for root in roots for folder in root.unfollowed)
        if is_available() or unfollowed <= MOST_ALWAYS_CHECKED:
            self.check_unfollowed_files(roots)
            return
        self.check_files([file for root in roots for file in root.placeless])
        self.check_files([file for place in renamed for file in place.files])

    def check_project_files(self, files: set[File]) -> None:
        """A large project's files are followed one by one, which spares the next query a `stat`."""
        if not is_available():
            parents = {file.folder for file in files}
            self._check_folders(
                [one for top in parents for one in top.walk() if one.only_subagents]
            )
        if len(files) < FEWEST_WORTH_FOLLOWING or not is_available():
            self.check_files(files)
            return
        unfollowed = files.difference(self._followed)
        for file in itertools.islice(unfollowed, MOST_FOLLOWED_FILES - len(self._followed)):
            if file.folder.handle and (handle := self.journal.follow_file(file.path, file)):
                self._followed[file] = handle
        self.check_files(unfollowed)

    def release_files(self) -> None:
        for file in list(self._followed):
            self._unfollow_file(file)

    def check_files(self, files: Iterable[File], forced: bool = False) -> None:
        """Also catches what no event reports, such as a write through a hard link."""
        # A database is checked as a whole.
        suspects = [file for file in files if type(file.folder) is not Database]
        if not forced:
            now = signatures([file.folder.path_of(file.name) for file in suspects])
            suspects = [one for one, its in zip(suspects, now, strict=True) if its != one.signature]
        for file in suspects:
            if file.folder.is_attached():
                self._check_entry(file.folder, file.name, forced)

    def check_below(self, folder: Folder, parts: Iterable[str]) -> None:
        """Follow up a watcher's hint."""
        for name in parts:
            if not folder.is_attached():
                return
            self._check_entry(folder, name)
            if name not in folder.folders:
                return
            folder = folder.folders[name]

    def _check_uncovered_entries(self, root: Root) -> None:
        # An agent that is not installed costs this one look, and its source is never loaded.
        tops = {} if _is_absent(root.path) else root.source.tops(root.path)
        if tops != root.tops:
            self._empty(root.top)
            root.tops = tops
        for name in root.tops:
            self._check_entry(root.top, name)
        for folder, name in list(root.doubtful):
            if folder.is_attached():
                self._check_entry(folder, name)
            else:
                root.doubtful.discard((folder, name))

    def _follow_again(self) -> None:
        """Lost events may include the end of a watch, so each one is made anew."""
        self.release_files()
        for root in self._roots:
            for folder in root.top.walk():
                if folder.parent and folder.is_attached() and not isinstance(folder, Database):
                    self._reopen(folder)

    def _reopen(self, node: Folder | File) -> None:
        if isinstance(node, File):
            self._unfollow_file(node)
        elif node.is_attached():
            self._unfollow(node)
            self._open(node)
            self.shape += 1

    def _check_folders(self, folders: list[Folder]) -> None:
        """A folder's own times change when a name in it comes or goes, but not with a write."""
        for folder, now in zip(folders, signatures([one.path for one in folders]), strict=True):
            if (now is None or now != folder.stamp) and folder in folder.root.unfollowed:
                self._list(folder)

    def _open(self, folder: Folder) -> None:
        folder.handle = self.journal.follow(folder.path, folder.inode[0], folder)
        if folder.handle is None:
            folder.root.unfollowed.add(folder)
        self._list(folder)

    def _list(self, folder: Folder) -> None:
        problems = folder.root.problems
        problems.pop(folder.path, None)
        try:
            status = os.stat(folder.path)
            names = os.listdir(folder.path)
            folder.stamp = None if is_just_written(status) else signature(status)
        except OSError as error:
            names, folder.stamp = [], None
            folder.root.unfollowed.add(folder)
            if error.errno not in ABSENT:
                problems[folder.path] = os.strerror(error.errno or 0)
        for name in {*names, *folder.files, *folder.folders}:
            self._check_entry(folder, name)

    def _check_entry(self, folder: Folder, name: str, forced: bool = False) -> None:
        kind = folder.root.source.kind_of((*folder.parts, name))
        if kind is None or kind in FOLDERS:
            self.unknown_files.consider(folder, name)
        if kind is None:
            return
        status = self._status(folder, name, kind)
        if kind in FOLDERS:
            self._update_folder(folder, name, kind, status)
        elif kind is Kind.DATABASE:
            self._update_database(folder, name, status)
        else:
            self._update_file(folder, name, kind, status, forced)

    def _status(self, folder: Folder, name: str, kind: Kind) -> os.stat_result | None:
        """The entry's status, through a symlink; None if it is not there or not of its kind."""
        root, path = folder.root, folder.path_of(name)
        status, problem, is_link = None, None, False
        try:
            status = os.lstat(path)
            if is_link := stat.S_ISLNK(status.st_mode):
                status = os.stat(path)
        except OSError as error:
            status = None
            problem = None if error.errno in ABSENT else os.strerror(error.errno or 0)
        if status and not (stat.S_ISDIR if kind in FOLDERS else stat.S_ISREG)(status.st_mode):
            status, problem = None, None if kind in FOLDERS else "not a regular file"
        if status and not name.isascii() and name != name.encode(errors="replace").decode():
            status, problem = None, "its name is not UTF-8"
        if problem:
            root.problems[path] = problem
        elif root.problems and not (status and name in folder.folders):
            root.problems.pop(path, None)
        if folder.parent and (is_link or problem):
            root.doubtful.add((folder, name))
        elif root.doubtful:
            root.doubtful.discard((folder, name))
        return status

    def _update_folder(
        self, parent: Folder, name: str, kind: Kind, status: os.stat_result | None
    ) -> None:
        known = parent.folders.get(name)
        inode = (status.st_dev, status.st_ino) if status else None
        if (known.inode if known else None) == inode:
            return
        if known:
            self._drop_folder(known)
        if inode:
            folder = parent.folders[name] = Folder(parent.root, parent, name)
            folder.inode, folder.only_subagents = inode, kind is Kind.SUBAGENT_FOLDER
            self._open(folder)
        if not parent.parent or (parent, name) in parent.root.doubtful:
            self.shape += 1

    def _update_database(self, parent: Folder, name: str, status: os.stat_result | None) -> None:
        from openharness_daemon.catalog.changes import databases  # few agents keep one

        if status:
            database = parent.folders.get(name) or Database(parent.root, parent, name)
            assert isinstance(database, Database)
            parent.folders[name] = database
            databases.catch_up(database, status, self._indexer)
        elif name in parent.folders:
            self._drop_folder(parent.folders[name])

    def _update_file(
        self, folder: Folder, name: str, kind: Kind, status: os.stat_result | None, forced: bool
    ) -> None:
        file = folder.files.get(name)
        if not status:
            if file:
                self._drop_file(folder.files.pop(name))
            return
        if not file:
            file = folder.files[name] = File(folder, name)
            folder.root.placeless.add(file)
            if kind is Kind.SESSION_FILE:
                self._indexer.found(file)
        current, growth = signature(status), status.st_size - file.size
        unchanged = current == file.signature
        file.signature, file.size = current, status.st_size
        if unchanged and not forced:
            return
        self._unfollow_file(file)  # the name may now stand for another inode
        if is_just_written(status):
            self._just_written.add(file)
        if kind is Kind.SIDE_FILE:
            self._read_side_file(file)
        else:
            self._indexer.changed(file, growth if growth > 0 or unchanged else file.size)

    def _read_side_file(self, file: File) -> None:
        root, facts = file.folder.root, SideFacts()
        with contextlib.suppress(OSError, Unreadable, *WRONG_SHAPE):
            facts = root.source.read_side_file(file.path)
        if earlier := root.set_side_facts(file.path, facts):
            self._indexer.renamed(root, earlier)

    def _drop_file(self, file: File) -> None:
        root = file.folder.root
        self._just_written.discard(file)
        self._unfollow_file(file)
        root.set_side_facts(file.path, SideFacts())
        self._indexer.removed(file)
        root.placeless.discard(file)

    def _drop_folder(self, folder: Folder) -> None:
        assert folder.parent
        del folder.parent.folders[folder.parts[-1]]
        self._unfollow(folder)
        self._empty(folder)

    def _empty(self, folder: Folder) -> None:
        for child in list(folder.folders.values()):
            self._drop_folder(child)
        while folder.files:
            self._drop_file(folder.files.popitem()[1])
        problems = folder.root.problems
        for path in [path for path in problems if f"{path}/".startswith(f"{folder.path}/")]:
            del problems[path]

    def _unfollow_file(self, file: File) -> None:
        if handle := self._followed.pop(file, None):
            self.journal.unfollow(handle, file)

    def _unfollow(self, folder: Folder) -> None:
        folder.root.unfollowed.discard(folder)
        if folder.handle is not None:
            self.journal.unfollow(folder.handle, folder)


def _is_absent(path: str) -> bool:
    try:
        os.stat(path)
    except OSError as error:
        return error.errno in ABSENT
    return False
