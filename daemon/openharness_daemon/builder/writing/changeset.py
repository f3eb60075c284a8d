"""The changes to one team's files, and which of them would cost the user a file."""

import json
import os
import re
from pathlib import Path
from typing import Any

from openharness_client.harness_results import Outcome
from openharness_daemon.builder.ownership import stamp_at
from openharness_daemon.builder.writing.team_command import team_command
from openharness_daemon.builder.writing.transaction import refuse_unwritable
from openharness_daemon.errors import OpenHarnessError
from openharness_daemon.teams.discovery import find_teams
from openharness_daemon.teams.files import (
    COMMANDS_DIR,
    TEAM_AGENTS_DIR,
    agent_path,
    command_path,
    read_text,
)
from openharness_daemon.teams.gate import one_line


class Changeset:
    def __init__(self, project: Path, manifest_path: str) -> None:
        self.project, self.manifest_path = project, manifest_path
        self.changes: dict[str, str | None] = {}
        self.users: list[str] = []
        """The paths among the changes that a person wrote or changed."""
        self.warnings: list[str] = []

    def put(self, path: str, text: str | None, *, is_ours: bool | None = None) -> None:
        """Write the text, or remove the file for None. By default its stamp says whose it is."""
        exists = os.path.lexists(self.project / path)
        if (not exists and text is None) or (text is not None and self._text(path) == text):
            return
        self.changes[path] = text
        if exists and not (self._is_untouched(path) if is_ours is None else is_ours):
            self.users.append(path)

    def put_manifest(self, data: dict[str, Any], *, is_ours: bool) -> None:
        indent = re.search(r"\n([ \t]+)", self._text(self.manifest_path) or "")
        text = json.dumps(data, indent=indent[1] if indent else 2, ensure_ascii=False) + "\n"
        self.put(self.manifest_path, text, is_ours=is_ours)

    def put_command(self, slug: str) -> None:
        self.put(command_path(slug), team_command(slug, self.manifest_path))

    def remove_others(self, keep: set[str]) -> None:
        """Remove what was written for this team and is neither kept nor used by another."""
        keep = keep | self.used_by_other_teams()
        for folder in (TEAM_AGENTS_DIR, COMMANDS_DIR):
            for file in sorted((self.project / folder).glob("*.md")):
                stamp, path = stamp_at(file), f"{folder}/{file.name}"
                if stamp and stamp.manifest_path == self.manifest_path and path not in keep:
                    self.put(path, None)

    def used_by_other_teams(self) -> set[str]:
        others = (team for team in find_teams(self.project) if team.path != self.manifest_path)
        return {agent_path(name) for team in others for name in team.teammate_names}

    def check(self, force: bool) -> None:
        refuse_unwritable(self.project, self.changes)
        if self.users and not force:
            raise OpenHarnessError(
                f"you wrote or changed {', '.join(self.users)}, so nothing was done; "
                "--force overwrites or removes such files",
                {"files": self.users},
            )

    def spare_users(self) -> None:
        """Go on without the changes that would need --force."""
        for path in self.users:
            del self.changes[path]
            self.warnings.append(f"{path} was left as it is, since you wrote or changed it")
        self.users = []

    def outcome(self, slug: str) -> Outcome:
        return {
            "project": str(self.project),
            "slug": slug,
            "written": [path for path, text in self.changes.items() if text is not None],
            "removed": [path for path, text in self.changes.items() if text is None],
            "warnings": self.warnings,
        }

    def describe(self) -> str:
        lines = ["", "", f"Files in {self.project}:"] if self.changes else []
        for path, text in self.changes.items():
            exists = os.path.lexists(self.project / path)
            verb = "remove" if text is None else "replace" if exists else "create"
            lines.append(
                f"  {verb} {path}" + " (yours, so it needs --force)" * (path in self.users)
            )
        return "\n".join(map(one_line, lines))

    def _text(self, path: str) -> str | None:
        try:
            return read_text(self.project / path)
        except OSError:
            return None

    def _is_untouched(self, path: str) -> bool:
        stamp = stamp_at(self.project / path)
        if not (stamp and stamp.intact):
            return False
        is_orphan = not os.path.lexists(self.project / stamp.manifest_path)
        return is_orphan or stamp.manifest_path == self.manifest_path
