"""The agent file of each teammate."""

import re

from openharness_daemon.builder.analysis.model import Analysis
from openharness_daemon.builder.front_matter import markdown_file
from openharness_daemon.builder.knowledge import PROFILES, SPECIALTIES, Specialty, mentions
from openharness_daemon.builder.ownership import stamped
from openharness_daemon.builder.planning.interview import with_answers
from openharness_daemon.builder.planning.prompt import ProfiledTeammate, Prompt
from openharness_daemon.teams.files import agent_path
from openharness_daemon.teams.manifest import DEFAULT_AGENT, INHERIT, Manifest, Teammate

_EDIT_TOOLS = ["Edit", "Write"]
# The word must be the role's verb, since a teammate that "owns product reviews" writes code.
_REVIEWING = re.compile(
    r"^(?:review|audit)|(?:レビュー|監査)(?:する|担当|を行う)?。?$", re.IGNORECASE
)


def agent_files(manifest: Manifest, manifest_path: str, analysis: Analysis) -> dict[str, str]:
    """The text of each file, by its path. It follows from the manifest and the project alone."""
    answers = manifest.builder.answers if manifest.builder else {}
    analysis = with_answers(analysis, answers)
    team = [
        ProfiledTeammate(teammate, _specialty(manifest, teammate), phase.name)
        for phase in manifest.ordered_phases()
        for teammate in phase.teammates
    ]
    files: dict[str, str] = {}
    for teammate in team:
        spec = teammate.spec
        role = " ".join(spec.role.split()).rstrip(".")
        fields: dict[str, str | list[str]] = {
            "name": spec.name,
            "description": f"{role}. Part of the team for {analysis.name}.",
            "tools": ", ".join(_tools(teammate)),
            "model": model_in_file(spec),
            "skills": spec.skills,
        }
        text = markdown_file(fields, Prompt(teammate, team, analysis, answers).text())
        files.setdefault(agent_path(spec.name), stamped(text, manifest_path))
    return files


def model_in_file(teammate: Teammate) -> str:
    """The default agent loads these files as subagents, and cannot run another vendor's model."""
    return teammate.model if teammate.agent == DEFAULT_AGENT else INHERIT


def _tools(teammate: ProfiledTeammate) -> list[str]:
    tools = list(PROFILES[teammate.specialty.profile].tools)
    if teammate.edits:
        tools += _EDIT_TOOLS
    if teammate.spec.allow:
        tools.append("Bash")
    return [tool for tool in dict.fromkeys(tools) if teammate.edits or tool not in _EDIT_TOOLS]


def _specialty(manifest: Manifest, teammate: Teammate) -> Specialty:
    """The recorded specialty or, for a teammate that a person added, one that its name suggests."""
    recorded = manifest.builder.specialties.get(teammate.name) if manifest.builder else None
    if recorded in SPECIALTIES:
        return SPECIALTIES[recorded]
    for known in SPECIALTIES.values():
        if known.name == teammate.name:
            return known
    name = re.sub(r"[-_]", " ", teammate.name)
    reviews = bool(mentions(name, ["review*", "audit*"]) or _REVIEWING.search(teammate.role))
    # A role that only mentions security or design may still have to write code.
    profiles = ("reviewer",) if reviews else ("tester", "implementer")
    candidates = [s for profile in profiles for s in SPECIALTIES.values() if s.profile == profile]
    for text in (name, teammate.role):
        for known in candidates:
            if mentions(text, known.words):
                return known
    return SPECIALTIES["review" if reviews else "core"]
