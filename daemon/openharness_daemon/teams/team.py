"""A team as one value: what the user is shown and approves, and what a job runs from."""

import hashlib
import json
import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel, model_validator

from openharness_agents import AGENTS
from openharness_agents.contract.launching.launcher import launchers
from openharness_agents.contract.launching.permissions import (
    SHELL_TOOL,
    WITHHELD_TOOLS,
    Permissions,
)
from openharness_daemon.errors import OpenHarnessError
from openharness_daemon.teams import manager_docs
from openharness_daemon.teams.agent_file import (
    AgentFile,
    MalformedAgentFileError,
    find_agent_file,
    parse_agent_file,
)
from openharness_daemon.teams.discovery import ManifestFile
from openharness_daemon.teams.files import read_text
from openharness_daemon.teams.manifest import MODEL_WORDS, Manifest, Phase, Teammate
from openharness_daemon.teams.settings import WHOLE_FILE, Setting, project_settings
from openharness_daemon.teams.skills import installed_skills

WORKTREE_INCLUDE = ".worktreeinclude"
BUILT_IN = "built in"
"""The `manifest_path` of a team that has no file."""


class FileCopy(BaseModel):
    """A file's text. `path` is relative to the project, or absolute for a user's skill."""

    path: str
    text: str


class Team(BaseModel):
    """Approvals and jobs store a team as JSON, so a new field needs a default."""

    project: str
    slug: str
    manifest_path: str
    manifest: Manifest
    agent_files: dict[str, FileCopy]
    skills: dict[str, FileCopy]
    worktree_include: str | None
    settings: list[Setting]
    agents: list[str] = list(AGENTS)[:3]
    """The agents whose settings were looked for. Release 0.1.0 knew only the first three."""
    format: int = 2

    @model_validator(mode="before")
    @classmethod
    def _upgrade(cls, stored: dict[str, Any]) -> dict[str, Any]:
        """Converts a team that release 0.1.0 stored.

        It kept a model's letter case. It also kept `checks`, `fix_rounds` and `fallback` as
        unknown keys, which the user was not shown and so did not approve.
        """
        if "format" not in stored and isinstance(manifest := stored.get("manifest"), dict):
            manifest.pop("checks", None)
            manifest.pop("fix_rounds", None)
            for phase in manifest["phases"]:
                for teammate in phase["teammates"]:
                    teammate.pop("fallback", None)
                    if (model := teammate["model"].lower()) in MODEL_WORDS:
                        teammate["model"] = model
        return stored

    @property
    def is_built_in(self) -> bool:
        return self.manifest_path == BUILT_IN

    def approval_key(self) -> str:
        """A project can have many built-in teams, which all have one slug."""
        if not self.is_built_in:
            return self.slug
        return f"{self.slug}/{hashlib.sha256(self._parts()[BUILT_IN].encode()).hexdigest()}"

    def how_to_approve(self) -> str:
        return "--yes" if self.is_built_in else f"`ohctl harness activate {self.slug}`"

    def phases(self) -> list[Phase]:
        """What a job runs, in order, the built-in manager-docs included."""
        return manager_docs.phases_to_run(self.manifest)

    def agent_file(self, teammate: Teammate) -> AgentFile | None:
        """The result is None for a teammate that has only its `role`."""
        if source := self.agent_files.get(teammate.name):
            return _parsed(source)
        return manager_docs.AGENT_FILE if teammate.name == manager_docs.NAME else None

    def skill_names(self, teammate: Teammate) -> list[str]:
        """The skills that the manifest and the agent file name, whether installed or not."""
        file = self.agent_file(teammate)
        return list(dict.fromkeys([*teammate.skills, *(file.skills if file else ())]))

    def permissions(self, teammate: Teammate) -> Permissions:
        permissions = Permissions(teammate.mode, None, teammate.allow)
        if file := self.agent_file(teammate):
            permissions = replace(permissions, tools=file.tools, disallowed=file.disallowed_tools)
        if file is manager_docs.AGENT_FILE:
            instructions = manager_docs.instruction_files(Path(self.project), self.settings)
            disallowed = [f"Edit({glob})" for glob in instructions]
            return replace(permissions, only_edits=manager_docs.WRITES, disallowed=disallowed)
        return replace(permissions, only_edits=[]) if teammate.writes == [] else permissions

    def fallback_permissions(self, teammate: Teammate, agent: str) -> Permissions:
        """The teammate's permissions on another agent. Raises if they exceed what was approved."""
        permissions, label = self.permissions(teammate), AGENTS[agent].label
        if agent not in launchers():
            raise OpenHarnessError(f"{label} cannot be a teammate, and so no fallback")
        if agent not in self.agents and project_settings(Path(self.project), [agent]):
            raise OpenHarnessError(
                f"the approval is older than the support of {label}, and does not cover the "
                f"project's settings for it; renew it with `ohctl harness activate {self.slug}`"
            )
        shown, launcher = launchers()[teammate.agent].loopholes(permissions), launchers()[agent]
        if set(launcher.loopholes(permissions)).difference(shown):
            permissions = replace(permissions, only_allowed=True)
        wider = [loophole for loophole in launcher.loopholes(permissions) if loophole not in shown]
        if wider and agent not in teammate.fallback:
            raise OpenHarnessError(
                f"{label} would give {teammate.name} more than was approved: it {wider[0].value}. "
                f"To accept that, add {agent} to its `fallback` in {self.manifest_path}"
            )
        return permissions

    def caveats(self, teammate: Teammate) -> list[str]:
        """A note for each limit that is not enforced for the teammate or one of its fallbacks."""
        permissions, file = self.permissions(teammate), self.agent_file(teammate)
        runs = {agent: self.fallback_permissions(teammate, agent) for agent in teammate.fallback}
        notes = [
            f"{AGENTS[agent].label} {loophole.value}"
            for agent, granted in ({teammate.agent: permissions} | runs).items()
            for loophole in launchers()[agent].loopholes(granted)
        ]
        if teammate.writes and file is not manager_docs.AGENT_FILE:
            notes.append("`writes` is not enforced: a change elsewhere is reported, not refused")
        if teammate.allow and not permissions.has_tool(SHELL_TOOL):
            notes.append(f"`allow` is of no use, since its agent file withholds {SHELL_TOOL}")
        if file and file.unused_keys:
            notes.append(f"a job does not use its agent file's {', '.join(file.unused_keys)}")
        named = list(filter(permissions.has_tool, WITHHELD_TOOLS)) if permissions.tools else []
        if named and not permissions.bypasses:
            notes.append(f"it does not get {', '.join(named)}, which could widen its permissions")
        return notes

    def warnings(self) -> list[str]:
        found = []
        for teammate in self.manifest.teammates():
            name = teammate.name
            for skill in self.skill_names(teammate):
                if skill not in self.skills:
                    found.append(
                        f"{name}: the skill {skill} is not installed, so it works without it"
                    )
            for key in teammate.model_extra or ():
                found.append(f"{name}: the unknown key {key!r} has no effect")
        return found

    def bypassing(self) -> list[str]:
        """The teammates for which a job needs --allow-bypass."""
        return [
            teammate.name
            for teammate in self.manifest.teammates()
            if teammate.mode == "bypassPermissions"
        ]

    def digest(self) -> str:
        """A hash of all that an approval covers, which ties the user's yes to what was shown."""
        return hashlib.sha256(json.dumps(self._parts(), sort_keys=True).encode()).hexdigest()

    def changes_since(self, approved: "Team") -> list[str]:
        """Lines such as ".mcp.json (mcpServers) was added"; none if the approval still holds."""
        settings = self._settings_as_covered_by(approved)
        old, new = approved._parts(), self.model_copy(update={"settings": settings})._parts()
        changes = []
        for part in old | new:
            if part not in old:
                changes.append(f"{part} was added")
            elif part not in new:
                changes.append(f"{part} was removed")
            elif old[part] != new[part]:
                changes.append(f"{part} was changed")
        return changes

    def _settings_as_covered_by(self, approved: "Team") -> list[Setting]:
        """An earlier release may have known fewer agents, or have failed to parse a file."""
        whole = {(s.path, s.digest): s for s in approved.settings if s.key == WHOLE_FILE}
        return [
            whole.get((setting.path, setting.file_digest), setting)
            for setting in self.settings
            if setting.agent is None or setting.agent in approved.agents
        ]

    def settings_changes(self, directory: Path) -> list[str]:
        """How the hooks and MCP servers in the project, or a worktree, differ from this copy."""
        settings = project_settings(directory, self.agents)
        return self.model_copy(update={"settings": settings}).changes_since(self)

    def _parts(self) -> dict[str, str]:
        """Each thing that an approval covers, by the name under which a change is reported."""
        manifest = self.manifest.model_dump(exclude_defaults=True, exclude={"builder"})
        parts = {self.manifest_path: json.dumps(manifest, sort_keys=True)}
        for source in [*self.agent_files.values(), *self.skills.values()]:
            parts[source.path] = source.text
        if self.worktree_include is not None:
            parts[WORKTREE_INCLUDE] = self.worktree_include
        return parts | {f"{s.path} ({s.key})": s.digest for s in self.settings if s.digest}


def load_team(
    file: ManifestFile, env: Mapping[str, str], planned: Mapping[str, str] | None = None
) -> Team:
    """The team as it is on disk now. `env` is the user's, and locates the user's skills.

    `planned` holds agent files, by path, that are not written yet.
    """
    project = file.project
    team = bare_team(project, file.slug, file.path, file.manifest)
    team.agent_files = _agent_files(file, planned or {})
    wanted = {name for teammate in team.manifest.teammates() for name in team.skill_names(teammate)}
    for name, path in installed_skills(project, env).items():
        if name in wanted:
            team.skills[name] = _read(project, str(path).removeprefix(f"{project}/"))
    return team


def bare_team(project: Path, slug: str, manifest_path: str, manifest: Manifest) -> Team:
    """A team with the project's settings as they are now, and no agent files or skills."""
    has_include = os.path.lexists(project / WORKTREE_INCLUDE)
    return Team(
        project=str(project),
        slug=slug,
        manifest_path=manifest_path,
        manifest=manifest,
        agent_files={},
        skills={},
        worktree_include=_read(project, WORKTREE_INCLUDE).text if has_include else None,
        settings=project_settings(project, AGENTS),
        agents=list(AGENTS),
    )


def _agent_files(file: ManifestFile, planned: Mapping[str, str]) -> dict[str, FileCopy]:
    copies = {Path(path).stem: FileCopy(path=path, text=text) for path, text in planned.items()}
    for name in sorted(file.teammate_names - copies.keys()):
        if path := find_agent_file(file.project, name):
            copies[name] = _read(file.project, path)
            _parsed(copies[name])
    return copies


def _parsed(source: FileCopy) -> AgentFile:
    try:
        return parse_agent_file(source.text)
    except MalformedAgentFileError as error:
        raise OpenHarnessError(f"{source.path} is malformed: {error}") from error


def _read(project: Path, path: str) -> FileCopy:
    try:
        return FileCopy(path=path, text=read_text(project / path))
    except OSError as error:
        raise OpenHarnessError(f"{path} cannot be read: {error.strerror}") from error
