"""Chooses a team's names and its manifest's path, apart from the project's teams and agents."""

import itertools
import os
from pathlib import Path

from openharness_daemon.builder.analysis.model import Analysis
from openharness_daemon.builder.knowledge import SPECIALTIES, WORK
from openharness_daemon.builder.ownership import stamp_at
from openharness_daemon.builder.planning.interview import Interview
from openharness_daemon.builder.planning.lineup import Lineup
from openharness_daemon.teams.agent_file import find_agent_file
from openharness_daemon.teams.discovery import ManifestFile, find_teams
from openharness_daemon.teams.files import HARNESS_DIR, MANIFEST_NAME, agent_path, command_path
from openharness_daemon.teams.manifest import slug_of

_TITLES = {"CLI": "CLI", "HTTP": "HTTP", "FULLSTACK": "Full-stack", "INFRA": "Infrastructure"}


class TeamNames:
    """Building again for the same goal replaces that team; another goal makes a further one."""

    def __init__(
        self, project: Path, analysis: Analysis, lineup: Lineup, interview: Interview
    ) -> None:
        teams, domain = find_teams(project), _domain(lineup)
        by_slug = {team.slug: team for team in teams}
        for number in itertools.count(1):
            spec_id = f"HARNESS-{domain}-{number:03}"
            usual = slug_of(spec_id) if number == 1 else f"{domain.lower()}-{number}-team"
            slug = interview.given.get("slug", usual)
            replaces = by_slug.get(slug)
            if "slug" in interview.given or _goal_of(replaces) == interview.settled["goal"]:
                break
            if not replaces and _is_unclaimed(project, command_path(slug)):
                break
        self.project, self.spec_id, self.slug, self.replaces = project, spec_id, slug, replaces
        title = f"{analysis.name} {_TITLES.get(domain, domain.title())} Team"
        self.name = interview.given.get("name") or title
        self.path = replaces.path if replaces else _free_path(project, slug, is_first=not teams)
        self._replaced_names = replaces.teammate_names if replaces else set()
        own = {agent.path for agent in analysis.agents if agent.generated}
        own |= set(map(agent_path, self._replaced_names))
        others = [team for team in teams if team is not replaces]
        # The names of other teams' teammates and of the user's agents are taken, in any case.
        self._taken = {name.lower() for team in others for name in team.teammate_names}
        self._taken |= {agent.name.lower() for agent in analysis.agents if agent.path not in own}

    def free_name(self, wanted: str) -> str:
        prefixed = f"{self.slug.strip('-')}-{wanted}"
        numbered = (f"{prefixed}-{number}" for number in itertools.count(2))
        return next(filter(self._is_free, itertools.chain([wanted, prefixed], numbered)))

    def _is_free(self, name: str) -> bool:
        if name in self._taken:
            return False
        path = find_agent_file(self.project, name)
        stamp = stamp_at(self.project / path) if path else None
        if stamp:
            return stamp.manifest_path == self.path
        return not path or (name in self._replaced_names and path == agent_path(name))


def _is_unclaimed(project: Path, path: str) -> bool:
    """A team whose manifest cannot be read still owns the files that were written for it."""
    stamp = stamp_at(project / path)
    return not os.path.lexists(project / (stamp.manifest_path if stamp else path))


def _goal_of(team: ManifestFile | None) -> str | None:
    manifest = team.parsed.manifest if team else None
    return manifest.builder.answers.get("goal") if manifest and manifest.builder else None


def _free_path(project: Path, slug: str, is_first: bool) -> str:
    if is_first:
        return f"{HARNESS_DIR}/{MANIFEST_NAME}"
    folders = itertools.chain([slug], (f"{slug}-{number}" for number in itertools.count(2)))
    paths = (f"{HARNESS_DIR}/{folder}/{MANIFEST_NAME}" for folder in folders)
    return next(path for path in paths if not os.path.lexists(project / path))


def _domain(lineup: Lineup) -> str:
    domains = {teammate.specialty.domain for teammate in lineup.implementers}
    if lineup.focus == "security" and lineup.work == "review":
        return SPECIALTIES["security"].domain
    if WORK[lineup.work].domain:
        return WORK[lineup.work].domain
    if {"FRONTEND", "BACKEND"} <= domains:
        return "FULLSTACK"
    focus = SPECIALTIES[lineup.focus].domain
    return focus if focus in domains else lineup.implementers[0].specialty.domain
