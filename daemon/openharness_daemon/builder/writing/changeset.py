"""The changes to one team's files, and which of them would overwrite the user's work."""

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
from openharness_daemon.teams.approval_text import one_line
from openharness_daemon.teams.discovery import find_teams
from openharness_daemon.teams.files import (
    COMMANDS_DIR,
    TEAM_AGENTS_DIR,
    agent_path,
    command_path,
    read_text,
)


class Changeset:
    def __init__(self, project: Path, manifest_path: str) -> None:
        self.project, self.manifest_path = project, manifest_path
        self.changes: dict[str, str | None] = {}
        self.user_files: list[str] = []
        """The paths among the changes that a person wrote or changed."""
        self.warnings: list[str] = []

    def put(self, path: str, text: str | None, *, is_ours: bool | None = None) -> None:
        """Plans to write the text, or to remove the file if the text is None.

        Unless `is_ours` is given, the stamp in the present file says who wrote it.
        """
        exists = os.path.lexists(self.project / path)
        if (not exists and text is None) or (text is not None and self._text(path) == text):
            return
        self.changes[path] = text
        if is_ours is None:
            is_ours = self._is_untouched(path)
        if exists and not is_ours:
            self.user_files.append(path)

    def put_manifest(self, data: dict[str, Any], *, is_ours: bool) -> None:
        indent = re.search(r"\n([ \t]+)", self._text(self.manifest_path) or "")
        text = json.dumps(data, indent=indent[1] if indent else 2, ensure_ascii=False) + "\n"
        self.put(self.manifest_path, text, is_ours=is_ours)

    def put_command(self, slug: str) -> None:
        self.put(command_path(slug), team_command(slug, self.manifest_path))

    def remove_others(self, keep: set[str]) -> None:
        """Plans to remove this team's generated files, unless they are kept or shared."""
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
        if self.user_files and not force:
            raise OpenHarnessError(
                f"you wrote or changed {', '.join(self.user_files)}, so nothing was done; "
                "--force overwrites or removes such files",
                {"files": self.user_files},
            )

    def skip_user_files(self) -> None:
        """Drops the changes that would need --force."""
        for path in self.user_files:
            del self.changes[path]
            self.warnings.append(f"{path} was left as it is, since you wrote or changed it")
        self.user_files = []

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
            if text is None:
                verb = "remove"
            else:
                verb = "replace" if os.path.lexists(self.project / path) else "create"
            note = " (yours, so it needs --force)" if path in self.user_files else ""
            lines.append(f"  {verb} {path}{note}")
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
