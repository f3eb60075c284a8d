"""Files that are named and placed like sessions, but have an extension that nothing reads."""

import os
import re

from openharness_agents.contract.source import Kind
from openharness_daemon.catalog.changes.nodes import Folder, Root

# A name with any other middle part, such as `ID.meta.json`, is a note about a session.
_NAME = re.compile(r"([^.]+)(?:\.jsonl)?\.(?!(?:lock|tmp|temp|bak|pid)$)[a-z][a-z0-9]{1,8}")
_ID = re.compile(r"[0-9a-f]{8}")


class UnknownFiles:
    def __init__(self) -> None:
        self._stems: dict[tuple[Folder, str], str] = {}

    def consider(self, folder: Folder, name: str) -> None:
        """Take an entry that is no session file."""

        def would_be_session(stem: str) -> bool:
            return folder.root.source.kind_of((*folder.parts, f"{stem}.jsonl")) is Kind.SESSION_FILE

        if not ((named := _NAME.fullmatch(name)) and would_be_session(named[1])):
            return
        # Where any name would do for a session, only an id tells one from somebody's notes.
        is_session_like = _ID.search(named[1]) or not would_be_session("notes")
        if is_session_like and not _lies_beside_session(folder, named[1]):
            self._stems[folder, name] = named[1]

    def paths_in(self, root: Root) -> list[str]:
        for (folder, name), stem in list(self._stems.items()):
            if folder.root is root:
                is_there = folder.is_attached() and os.path.isfile(folder.path_of(name))
                if not is_there or _lies_beside_session(folder, stem):
                    del self._stems[folder, name]
        return [folder.path_of(name) for folder, name in self._stems if folder.root is root]


def _lies_beside_session(folder: Folder, stem: str) -> bool:
    return any(
        f"{stem}.{extension}" in folder.files for extension in ("jsonl", "jsonl.zst", "json")
    )
