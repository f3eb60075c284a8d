"""Whether a team's files are valid, and whether this machine can run it."""

import shutil
from collections.abc import Iterator, Mapping

from openharness_agents import AGENTS
from openharness_client.harness_results import Problem, Validation
from openharness_daemon.builder.planning.agent_files import model_in_file
from openharness_daemon.teams.agent_file import (
    MalformedAgentFileError,
    find_agent_file,
    parse_agent_file,
)
from openharness_daemon.teams.discovery import ManifestFile, find_teams
from openharness_daemon.teams.files import agent_path, read_text
from openharness_daemon.teams.manifest import Manifest, Teammate
from openharness_daemon.teams.skills import installed_skills


def validate(team: ManifestFile, env: Mapping[str, str]) -> Validation:
    parsed = team.parsed
    errors = [_problem(team.path, found.message, found.place) for found in parsed.errors]
    warnings = [_problem(team.path, found.message, found.place) for found in parsed.warnings]
    for other in find_teams(team.project):
        if other.slug == team.slug and other.path != team.path:
            errors.append(_problem(team.path, f"{other.path} has the same slug", "slug"))
    declared = parsed.manifest.teammates() if parsed.manifest else ()
    teammates = {teammate.name: teammate for teammate in declared}
    installed = installed_skills(team.project, env)
    for name in sorted(team.teammate_names):
        path = find_agent_file(team.project, name)
        try:
            messages = _agent_file_warnings(team, path, teammates.get(name))
            warnings += [_problem(path or agent_path(name), message) for message in messages]
        except MalformedAgentFileError as error:
            errors.append(_problem(str(path), f"malformed: {error}"))
        except OSError as error:
            errors.append(_problem(str(path), f"cannot be read: {error.strerror}"))
    for teammate in teammates.values():
        for skill in teammate.skills:
            if skill not in installed:
                message = f"the skill {skill} of {teammate.name} is not installed"
                warnings.append(_problem(team.path, message))
    return {"slug": team.slug, "valid": not errors, "errors": errors, "warnings": warnings}


def as_line(problem: Problem) -> str:
    return ": ".join(filter(None, (problem["file"], problem["place"], problem["message"])))


def missing_agents(manifest: Manifest, env: Mapping[str, str]) -> list[str]:
    agents = [
        AGENTS[name] for name in sorted({teammate.agent for teammate in manifest.teammates()})
    ]
    return [
        f"`{agent.command}` is not on PATH, and the team needs {agent.label} ({agent.name})"
        for agent in agents
        if not shutil.which(agent.command, path=env.get("PATH"))
    ]


def _problem(file: str, message: str, place: str = "") -> Problem:
    return {"file": file, "place": place, "message": message}


def _agent_file_warnings(
    team: ManifestFile, path: str | None, teammate: Teammate | None
) -> Iterator[str]:
    if path is None:
        yield "missing, so the teammate has only its role; `ohctl harness edit --sync` writes it"
        return
    file = parse_agent_file(read_text(team.project / path))
    if not (file.name and file.description):
        yield "it needs a `name` and a `description` to be loaded as a subagent"
    if not file.prompt:
        yield "it has no prompt"
    if teammate and file.name and file.name != teammate.name:
        yield f"its name is {file.name}, but the teammate's is {teammate.name}"
    if teammate and file.model and file.model not in (teammate.model, model_in_file(teammate)):
        yield f"its model is {file.model}, but a job uses the manifest's {teammate.model}"
