"""Finds out which session files appeared, changed or went, without reading them."""

import errno
import os
import stat
from collections.abc import Callable, Iterable, Iterator, Sequence

from openharness_agents.contract.reading.fields import WRONG_SHAPE
from openharness_agents.contract.reading.source import Kind, SideFacts
from openharness_agents.parsing.records import Unreadable
from openharness_daemon.catalog.changes.inotify import Inotify, is_available
from openharness_daemon.catalog.changes.nodes import (
    Database,
    File,
    Folder,
    Listener,
    Root,
    Workdir,
    is_just_written,
    signature,
    signatures,
)
from openharness_daemon.catalog.changes.unknown_files import UnknownFiles

# A smaller project's files are checked with `stat` so quickly that watches would gain nothing.
FEWEST_WORTH_WATCHING = 100
# Checking this many files adds less than half to the time of a command.
MOST_ALWAYS_CHECKED = 3000
FOLDERS = (Kind.FOLDER, Kind.SUBAGENT_FOLDER)
ABSENT = (errno.ENOENT, errno.ENOTDIR)


class Tree:
    """Keeps the roots' folders and files in step with the disk. Use it under the catalog's lock."""

    def __init__(self, listener: Listener) -> None:
        self._listener = listener
        self.inotify = Inotify()
        self._just_written: set[File] = set()
        """Files that must be read once more, because a later write may leave their signature."""
        self._roots: set[Root] = set()
        self.unknown_files = UnknownFiles()
        self.layout_version = 0
        """This goes up when a folder appears or goes that watchdog has to watch separately."""

    def add_root(self, root: Root) -> None:
        self._roots.add(root)
        self._check_polled_entries(root)

    def remove_root(self, root: Root) -> None:
        self._roots.remove(root)
        self._empty(root.top)

    def catch_up(self, roots: Iterable[Root], subagents: bool = True) -> None:
        """Notice every file that came or went, and every write that inotify reports."""
        self.take_events(roots)
        check_all = subagents or is_available()
        for root in roots:
            polled = root.polled_folders
            self._check_folders([one for one in polled if check_all or not one.only_subagents])

    def take_events(self, roots: Iterable[Root]) -> None:
        """Do the part of `catch_up` whose cost does not grow with the number of sessions."""
        just_written, self._just_written = self._just_written, set()
        self.check_files(just_written, forced=True)
        events = self.inotify.drain()
        for node in events.ended:
            self._renew_watch(node)
        if events.overflowed:
            self._renew_watches()
        for folder, name in events.entries:
            if folder.is_attached():
                self._check_entry(folder, name)
        self.check_files(events.files)
        for root in roots:
            self._check_polled_entries(root)

    def sweep(self, root: Root) -> None:
        """List every folder again, in case an event was missed."""
        for folder in _directories(root):
            self._list(folder)

    def check_all_files(self, root: Root) -> None:
        """Notice the writes that `catch_up` misses, such as one through a hard link."""
        self.check_files(root.unwatched_files)

    def watch_all_files(self, root: Root) -> None:
        """Give each file a watch of its own, which spares `check_all_files` a `stat` for it.

        If there are too few watches for that, they are kept for the projects that are asked about.
        """
        if len(root.unwatched_files) <= self.inotify.spare_file_watches:
            watched = [file for file in list(root.unwatched_files) if self._watch_file(file)]
            self.check_files(watched)  # A write may have come just before the watch.

    def check_polled_files(self, roots: Iterable[Root]) -> None:
        folders = (folder for root in roots for folder in root.polled_folders)
        self.check_files([file for folder in folders for file in folder.files.values()])

    def check_undecided_files(
        self, roots: Sequence[Root], renamed: Iterable[Workdir], is_queued: Callable[[File], bool]
    ) -> None:
        """Check the files that a write with no event could bring into any project.

        A session names its launch directory once. After that, only a rewrite in place could move it
        to another project, unless it is in a renamed folder. No agent rewrites a file so, and
        watchdog would report it, so a very large catalog skips the files whose directory is known.
        """
        polled = sum(len(folder.files) for root in roots for folder in root.polled_folders)
        if is_available() or polled <= MOST_ALWAYS_CHECKED:
            self.check_polled_files(roots)
            if not is_available():
                return  # Every file is polled.
        groups = [root.unassigned_files for root in roots] + [one.files for one in renamed]
        # A queued file is read anyway, and during the first scan that is every file.
        self._check_unwatched({file for files in groups for file in files if not is_queued(file)})

    def check_project_files(self, files: set[File]) -> None:
        """Notice every write to a project's files. A large project's files also get watches."""
        if not is_available():
            parents = {file.folder for file in files}
            self._check_folders(
                [one for top in parents for one in top.walk() if one.only_subagents]
            )
        self._check_unwatched(files)

    def _check_unwatched(self, files: set[File]) -> None:
        """Check the files that lack a watch of their own. If they are many, they also get one."""
        unwatched = [file for file in files if not file.watch]
        if len(unwatched) >= FEWEST_WORTH_WATCHING:
            for file in unwatched:
                self._watch_file(file)
        self.check_files(unwatched)

    def unwatch_files(self) -> None:
        for file in self.inotify.watched_files():
            self._unwatch_file(file)

    def check_files(self, files: Iterable[File], forced: bool = False) -> None:
        """Check the files with `stat`. With `forced`, report each as changed in any case."""
        # The sessions in a database are checked through that database.
        suspects = [file for file in files if type(file.folder) is not Database]
        if not forced:
            current = signatures([file.folder.path_of(file.name) for file in suspects])
            pairs = zip(suspects, current, strict=True)
            suspects = [file for file, now in pairs if now != file.signature]
        for file in suspects:
            if file.folder.is_attached():
                self._check_entry(file.folder, file.name, forced)

    def check_below(self, folder: Folder, parts: Iterable[str]) -> None:
        """Check each entry on a path below the folder, as a watcher's hint names it."""
        for name in parts:
            if not folder.is_attached():
                return
            self._check_entry(folder, name)
            if name not in folder.folders:
                return
            folder = folder.folders[name]

    def _check_polled_entries(self, root: Root) -> None:
        # An agent that is not installed costs one `stat`, and its source is never loaded.
        tops = {} if _is_absent(root.path) else root.source.tops(root.path)
        if tops != root.tops:
            self._empty(root.top)
            root.tops = tops
        for name in root.tops:
            self._check_entry(root.top, name)
        for folder, name in list(root.polled_entries):
            if folder.is_attached():
                self._check_entry(folder, name)
            else:
                root.polled_entries.discard((folder, name))

    def _renew_watches(self) -> None:
        """Add every watch again, because the lost events may have included the end of one."""
        self.unwatch_files()
        for root in self._roots:
            for folder in _directories(root):
                self._renew_watch(folder)

    def _renew_watch(self, node: Folder | File) -> None:
        if isinstance(node, File):
            self._unwatch_file(node)
        elif node.is_attached():
            self._unwatch_folder(node)
            self._open(node)
            self.layout_version += 1

    def _check_folders(self, folders: list[Folder]) -> None:
        """List the folders whose times changed. They change when an entry comes or goes."""
        for folder, now in zip(folders, signatures([one.path for one in folders]), strict=True):
            if (now is None or now != folder.stamp) and folder in folder.root.polled_folders:
                self._list(folder)

    def _open(self, folder: Folder) -> None:
        if not self.inotify.watch_folder(folder):
            folder.root.polled_folders.add(folder)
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
            folder.root.polled_folders.add(folder)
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
        """Return the entry's status, following a symlink, or None if it is missing or unusable.

        The root's `problems` and `polled_entries` are brought up to date as well.
        """
        root, path = folder.root, folder.path_of(name)
        status, problem, is_link = None, None, False
        try:
            status = os.lstat(path)
            if is_link := stat.S_ISLNK(status.st_mode):
                status = os.stat(path)
        except OSError as error:
            status = None
            problem = None if error.errno in ABSENT else os.strerror(error.errno or 0)
        if status and kind in FOLDERS:
            status = status if stat.S_ISDIR(status.st_mode) else None
        elif status and not stat.S_ISREG(status.st_mode):
            status, problem = None, "not a regular file"
        if status and not name.isascii() and name != name.encode(errors="replace").decode():
            status, problem = None, "its name is not UTF-8"
        if problem:
            root.problems[path] = problem
        elif root.problems and not (status and (name in folder.folders or name in folder.files)):
            root.problems.pop(path, None)  # A known entry keeps its problem until it is read again.
        if folder.parent and (is_link or problem):
            root.polled_entries.add((folder, name))
        elif root.polled_entries:
            root.polled_entries.discard((folder, name))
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
        if not parent.parent or (parent, name) in parent.root.polled_entries:
            self.layout_version += 1

    def _update_database(self, parent: Folder, name: str, status: os.stat_result | None) -> None:
        from openharness_daemon.catalog.changes import databases  # Few agents keep one.

        if status:
            database = parent.folders.get(name) or Database(parent.root, parent, name)
            assert isinstance(database, Database)
            parent.folders[name] = database
            databases.catch_up(database, status, self._listener)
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
            folder.root.unassigned_files.add(file)
            folder.root.unwatched_files[file] = None
            if kind is Kind.SESSION_FILE:
                self._listener.found(file)
        current, growth = signature(status), status.st_size - file.size
        unchanged = current == file.signature
        file.signature, file.size = current, status.st_size
        if unchanged and not forced:
            return
        self._unwatch_file(file)  # The name may now stand for another inode.
        if is_just_written(status):
            self._just_written.add(file)
        if kind is Kind.SIDE_FILE:
            self._read_side_file(file)
        else:
            was_rewritten = growth <= 0 and not unchanged
            self._listener.changed(file, file.size if was_rewritten else growth)

    def _read_side_file(self, file: File) -> None:
        root, facts = file.folder.root, SideFacts()
        root.problems.pop(file.path, None)
        try:
            facts = root.source.read_side_file(file.path)
        except OSError as error:
            if error.errno not in ABSENT:
                root.problems[file.path] = os.strerror(error.errno or 0)
        except Unreadable as error:
            root.problems[file.path] = str(error)
        except WRONG_SHAPE:
            root.problems[file.path] = "its content is not understood"
        if earlier := root.set_side_facts(file.path, facts):
            self._listener.renamed(root, earlier)

    def _drop_file(self, file: File) -> None:
        root = file.folder.root
        self._just_written.discard(file)
        self._unwatch_file(file)
        root.set_side_facts(file.path, SideFacts())
        self._listener.removed(file)
        root.unassigned_files.discard(file)
        root.unwatched_files.pop(file, None)

    def _drop_folder(self, folder: Folder) -> None:
        assert folder.parent
        del folder.parent.folders[folder.parts[-1]]
        self._unwatch_folder(folder)
        self._empty(folder)

    def _empty(self, folder: Folder) -> None:
        for child in list(folder.folders.values()):
            self._drop_folder(child)
        while folder.files:
            self._drop_file(folder.files.popitem()[1])
        problems = folder.root.problems
        for path in [path for path in problems if f"{path}/".startswith(f"{folder.path}/")]:
            del problems[path]

    def _watch_file(self, file: File) -> bool:
        if is_watched := self.inotify.watch_file(file):
            del file.folder.root.unwatched_files[file]
        return is_watched

    def _unwatch_file(self, file: File) -> None:
        if file.watch:
            self.inotify.unwatch_file(file)
            file.folder.root.unwatched_files[file] = None

    def _unwatch_folder(self, folder: Folder) -> None:
        folder.root.polled_folders.discard(folder)
        self.inotify.unwatch_folder(folder)


def _directories(root: Root) -> Iterator[Folder]:
    """Yield the root's folders that are real directories. One that went meanwhile is skipped."""
    for folder in root.top.walk():
        if folder.parent and folder.is_attached() and not isinstance(folder, Database):
            yield folder


def _is_absent(path: str) -> bool:
    try:
        os.stat(path)
    except OSError as error:
        return error.errno in ABSENT
    return False
