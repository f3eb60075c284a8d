"""Every directory in which sessions were launched, with the places that stand for it."""

import hashlib
import os
import time
from collections.abc import Sequence

from openharness_daemon.catalog.changes.nodes import Place, Root
from openharness_daemon.catalog.projects.canonical import Canonical

# Up to this many directories, symlinks are resolved again for every query.
ALWAYS_RESOLVED = 128
RESOLUTION_SECONDS = 1.0


def digest_of(directory: str) -> str:
    return hashlib.sha256(os.fsencode(directory)).hexdigest()


class Atlas:
    """A view of some roots, valid until one of them gets a new place or side fact."""

    def __init__(self, roots: Sequence[Root]) -> None:
        self.key = self.key_of(roots)
        self.places = {place.id: place for root in roots for place in root.places.values()}
        self.cwd_of: dict[int, str] = {}
        self.hidden: dict[str, list[Place]] = {}
        """Places known only by the hash of their directory."""
        self.renamed: list[Place] = []
        """Places whose folder is named after another directory than their sessions recorded."""
        self.orphans: list[Place] = []
        """Places whose directory was gone when they were read, but which name a commit."""
        self._by_cwd: dict[str, list[Place]] = {}
        self._resolved: dict[str, list[Place]] = {}
        self._resolved_at: float | None = None
        self._locate(roots)

    @staticmethod
    def key_of(roots: Sequence[Root]) -> tuple[tuple[Root, int], ...]:
        return tuple((root, root.version) for root in roots)

    def by_directory(self, canonical: Canonical, anew: bool = True) -> dict[str, list[Place]]:
        """Without `anew`, what was resolved a moment ago will do."""
        now = time.monotonic()
        is_recent = self._resolved_at is not None and now - self._resolved_at < RESOLUTION_SECONDS
        if (anew and len(self._by_cwd) <= ALWAYS_RESOLVED) or not is_recent:
            self._resolved, self._resolved_at = {}, now
            for cwd, places in self._by_cwd.items():
                self._resolved.setdefault(canonical(cwd), []).extend(places)
        return self._resolved

    def _locate(self, roots: Sequence[Root]) -> None:
        named = {
            (root, folder): directory
            for root in roots
            # The file nearest to the folder has the last word.
            for _, facts in sorted(root.side_facts.items(), key=lambda item: item[0].count("/"))
            for folder, directory in facts.directories.items()
        }
        recorded = {place.origin.cwd for place in self.places.values() if place.origin.cwd}
        by_digest = {digest_of(directory): directory for directory in {*recorded, *named.values()}}
        for place in self.places.values():
            cwd, digest, folder, *_ = place.origin
            if cwd and folder:
                self.renamed.append(place)
            cwd = cwd or by_digest.get(digest or "")
            if not cwd and digest:
                self.hidden.setdefault(digest, []).append(place)
            # A marker that someone edited after a move no longer fits the hash, and still counts.
            if cwd := cwd or named.get((place.root, folder or "")):
                self.cwd_of[place.id] = cwd
                self._by_cwd.setdefault(cwd, []).append(place)
                if place.origin.head:
                    self.orphans.append(place)
            if place.origin.relocated:
                self._by_cwd.setdefault(place.origin.relocated, []).append(place)
