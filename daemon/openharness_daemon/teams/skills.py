"""Finds the skills that are installed for a project or for the user."""

import os
from collections.abc import Mapping
from pathlib import Path

from openharness_agents import AGENTS, roots_of


def installed_skills(project: Path, env: Mapping[str, str]) -> dict[str, Path]:
    """Each skill's SKILL.md by name. The project's skill hides the user's of the same name.

    A teammate is handed a skill's text, so a skill installed for one agent serves them all.
    """
    folders = [project / folder for agent in AGENTS.values() for folder in agent.project_skills]
    folders += [Path(root, "skills") for _, root in roots_of(env)]
    skills: dict[str, Path] = {}
    for folder in folders:
        for path in sorted(folder.glob("[!.]*/SKILL.md")):
            if os.path.isfile(path) and path.parent.name.isprintable():
                skills.setdefault(path.parent.name, path)
    return skills
