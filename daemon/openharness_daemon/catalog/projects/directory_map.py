"""A map of all directories in which sessions were launched."""

import hashlib
import os
import time
from collections.abc import Sequence

from openharness_daemon.catalog.changes.nodes import Root, Workdir
from openharness_daemon.catalog.projects.canonical import Canonical

# Up to this many directories, symlinks are resolved again for every query.
ALWAYS_RESOLVED = 128
RESOLUTION_SECONDS = 1.0


def digest_of(directory: str) -> str:
    return hashlib.sha256(os.fsencode(directory)).hexdigest()


class DirectoryMap:
    """The launch directories of some roots. It is valid until a root's `version` changes."""

    def __init__(self, roots: Sequence[Root]) -> None:
        self.key = self.key_of(roots)
        self.workdirs = {
            workdir.id: workdir for root in roots for workdir in root.workdirs.values()
        }
        self.cwd_of: dict[int, str] = {}
        self.by_hash: dict[str, list[Workdir]] = {}
        """The launch directories that are known only by a hash, by that hash."""
        self.renamed: list[Workdir] = []
        """The launch directories whose folder of sessions is named after another directory."""
        self.orphans: list[Workdir] = []
        """The launch directories that were gone when read, but whose sessions name a commit."""
        self._by_cwd: dict[str, list[Workdir]] = {}
        self._resolved: dict[str, list[Workdir]] = {}
        self._resolved_at: float | None = None
        self._locate(roots)

    @staticmethod
    def key_of(roots: Sequence[Root]) -> tuple[tuple[Root, int], ...]:
        return tuple((root, root.version) for root in roots)

    def by_directory(self, canonical: Canonical, fresh: bool = True) -> dict[str, list[Workdir]]:
        """Group the launch directories by canonical path.

        Unless `fresh`, a recent result will do.
        """
        now = time.monotonic()
        is_recent = self._resolved_at is not None and now - self._resolved_at < RESOLUTION_SECONDS
        if (fresh and len(self._by_cwd) <= ALWAYS_RESOLVED) or not is_recent:
            self._resolved, self._resolved_at = {}, now
            for cwd, workdirs in self._by_cwd.items():
                self._resolved.setdefault(canonical(cwd), []).extend(workdirs)
        return self._resolved

    def _locate(self, roots: Sequence[Root]) -> None:
        named = {
            (root, folder): directory
            for root in roots
            # Where two side files name a folder's directory, the one nearer to the folder wins.
            for _, facts in sorted(root.side_facts.items(), key=lambda item: item[0].count("/"))
            for folder, directory in facts.directories.items()
        }
        recorded = {workdir.origin.cwd for workdir in self.workdirs.values() if workdir.origin.cwd}
        by_digest = {digest_of(directory): directory for directory in {*recorded, *named.values()}}
        for workdir in self.workdirs.values():
            cwd, digest, folder, *_ = workdir.origin
            if cwd and folder:
                self.renamed.append(workdir)
            cwd = cwd or by_digest.get(digest or "")
            if not cwd and digest:
                self.by_hash.setdefault(digest, []).append(workdir)
            # A user may edit the side file after a move, so it counts even if the hash differs.
            if cwd := cwd or named.get((workdir.root, folder or "")):
                self.cwd_of[workdir.id] = cwd
                self._by_cwd.setdefault(cwd, []).append(workdir)
                if workdir.origin.head:
                    self.orphans.append(workdir)
            if workdir.origin.relocated:
                self._by_cwd.setdefault(workdir.origin.relocated, []).append(workdir)
