"""Matches installed skills to teammates."""

import re
from collections.abc import Mapping
from pathlib import Path

from openharness_daemon.builder.analysis.model import Analysis
from openharness_daemon.builder.knowledge import FRAMEWORKS, LANGUAGES, Specialty, mentions
from openharness_daemon.teams.agent_file import parse_agent_file
from openharness_daemon.teams.files import read_text
from openharness_daemon.teams.manifest import MAX_NAME_LENGTH, SKILL_NAME
from openharness_daemon.teams.skills import installed_skills

# A skill's whole text is put before every task, so more would crowd out the work.
MOST_SKILLS = 3
# A word in a skill's name scores this, and one in its description 1. A skill needs this to fit.
NAME_POINTS = 2


def describe_skills(project: Path, env: Mapping[str, str], warnings: list[str]) -> dict[str, str]:
    descriptions = {}
    for name, path in installed_skills(project, env).items():
        try:
            if re.fullmatch(SKILL_NAME, name) and len(name) <= MAX_NAME_LENGTH:
                descriptions[name] = parse_agent_file(read_text(path)).description[:400]
        except (OSError, ValueError) as error:
            warnings.append(f"{path}: this skill was passed over: {error}")
    return descriptions


def choose_skills(
    specialty: Specialty, analysis: Analysis, installed: Mapping[str, str]
) -> dict[str, str]:
    """The skills that fit, each with the words that matched."""
    used = {use.framework.name: use.framework.area for use in analysis.frameworks}
    words = [*specialty.words, *(name for name, area in used.items() if area == specialty.key)]
    if specialty.profile == "implementer" and analysis.language and specialty.key != "docs":
        words += LANGUAGES[analysis.language].words
    # A skill that is named after a language or a framework that the project lacks does not fit.
    foreign = [known.name for known in FRAMEWORKS if known.name not in used]
    for language in LANGUAGES.values():
        if language.name not in analysis.languages:
            foreign += language.words
    scored = []
    for name, description in installed.items():
        title = re.sub(r"[-_]", " ", name)
        in_name, in_text = mentions(title, words), mentions(description, words)
        points = NAME_POINTS * len(in_name) + len(in_text)
        if points >= NAME_POINTS and not (analysis.files and mentions(title, foreign)):
            scored.append((-points, name, ", ".join(w.rstrip("*") for w in in_name | in_text)))
    return {name: matched for _, name, matched in sorted(scored)[:MOST_SKILLS]}
