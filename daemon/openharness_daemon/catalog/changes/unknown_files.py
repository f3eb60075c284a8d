"""Finds files that look like sessions by name and folder, but have an unknown extension."""

import os
import re

from openharness_agents.contract.reading.source import Kind
from openharness_daemon.catalog.changes.nodes import Folder, Root

# A name with another middle part, such as `ID.meta.json`, belongs to a file about a session.
_NAME = re.compile(r"([^.]+)(?:\.jsonl)?\.(?!(?:lock|tmp|temp|bak|pid)$)[a-z][a-z0-9]{1,8}")
_ID = re.compile(r"[0-9a-f]{8}")


class UnknownFiles:
    def __init__(self) -> None:
        self._stems: dict[tuple[Folder, str], str] = {}

    def consider(self, folder: Folder, name: str) -> None:
        """Remember an entry that is no session file, if it looks like one."""

        def is_session_name(stem: str) -> bool:
            return folder.root.source.kind_of((*folder.parts, f"{stem}.jsonl")) is Kind.SESSION_FILE

        if not ((named := _NAME.fullmatch(name)) and is_session_name(named[1])):
            return
        # Where a session may have any name, only an id in the name tells it from a user's notes.
        is_session_like = _ID.search(named[1]) or not is_session_name("notes")
        if is_session_like and not _has_session_file(folder, named[1]):
            self._stems[folder, name] = named[1]

    def paths_in(self, root: Root) -> list[str]:
        for (folder, name), stem in list(self._stems.items()):
            if folder.root is root:
                is_there = folder.is_attached() and os.path.isfile(folder.path_of(name))
                if not is_there or _has_session_file(folder, stem):
                    del self._stems[folder, name]
        return [folder.path_of(name) for folder, name in self._stems if folder.root is root]


def _has_session_file(folder: Folder, stem: str) -> bool:
    return any(
        f"{stem}.{extension}" in folder.files for extension in ("jsonl", "jsonl.zst", "json")
    )
