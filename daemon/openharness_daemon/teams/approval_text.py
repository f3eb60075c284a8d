"""The approval text, which a person reads before approving a team. In JSON it is named `gate`."""

from collections.abc import Iterator

from openharness_agents.contract.launching.permissions import ANY_FILE, Permissions
from openharness_daemon.teams.manifest import Teammate
from openharness_daemon.teams.team import WORKTREE_INCLUDE, Team

IN_PLACE_RISK = (
    "the team works in your own directory: it can overwrite what you type meanwhile, delete "
    "ignored files for good and move your branches, and a failed job leaves its changes there"
)
_GENERAL_NOTES = (
    "Commands that only read, or only change files that it may edit, can run unasked too.",
    "An allowed command may take any arguments and its usual other spellings, such as",
    "`uv run pytest` for `pytest`, and it can do whatever you can.",
    "Your agents' permission rules can only take from this. Your hooks, and settings that an",
    "administrator manages, still apply and may add to it.",
)


def describe(team: Team) -> str:
    """Everything that the approval covers, with every mode and command verbatim."""
    return "\n".join(map(one_line, _lines(team)))


def copy_command(team: Team) -> str:
    """The command that makes a team work in a private copy."""
    return f"`ohctl harness edit {team.slug} --set worktree_isolation=L1_optional`"


def one_line(text: str) -> str:
    """Escapes whatever could hide or fake a line on a terminal."""
    return "".join(c if c.isprintable() or c == "\u3000" else ascii(c)[1:-1] for c in text)


def _lines(team: Team) -> Iterator[str]:
    manifest = team.manifest
    yield f"Team: {manifest.name} ({team.slug})"
    yield f"Manifest: {team.manifest_path}"
    yield f"Isolation: {manifest.worktree_isolation}"
    if manifest.worktree_isolation == "none":
        yield f"  WARNING: {IN_PLACE_RISK}"
    if manifest.setup:
        yield f"Setup, run in each new copy of the project: {manifest.setup}"
    yield from (f"Check, run before and after the team's work: {c}" for c in manifest.checks)
    if manifest.protected:
        yield f"Protected, as the existing tests are: {', '.join(manifest.protected)}"
    yield f"Fix rounds: {manifest.fix_rounds}"
    for phase in team.phases():
        yield ""
        yield f"Phase {phase.name}" + (f": {phase.description}" if phase.description else "")
        for teammate in phase.teammates:
            yield from _teammate_lines(team, teammate)
        if not phase.teammates:
            yield "  nobody"
    yield ""
    yield from _GENERAL_NOTES
    if team.worktree_include is not None:
        yield ""
        yield f"Ignored files that a copy gets whatever their size ({WORKTREE_INCLUDE}):"
        yield from (f"  {line}" for line in team.worktree_include.split("\n") if line.strip())
    if team.settings:
        yield ""
        yield "The project's own agent settings, which a teammate loads unasked:"
        yield from (f"  {s.path} {s.key}: {s.shown}" for s in team.settings)


def _teammate_lines(team: Team, teammate: Teammate) -> Iterator[str]:
    file, source = team.agent_file(teammate), team.agent_files.get(teammate.name)
    facts = [teammate.agent, f"model {teammate.model}", f"mode {teammate.mode}"]
    if teammate.isolation:
        facts.append(f"parallel ({teammate.isolation})")
    yield f"  {teammate.name}: {teammate.role}"
    yield "    " + ", ".join(facts)
    if teammate.mode == "bypassPermissions":
        yield "    WARNING: it may run any command unasked; a job also needs --allow-bypass"
    if source:
        yield f"    prompt: {source.path}"
    else:
        yield "    prompt: " + ("built in" if file else "its role alone")
    if file and file.tools is not None:
        yield "    tools: " + (", ".join(file.tools) or "none")
    if file and file.disallowed_tools:
        yield "    never: " + ", ".join(file.disallowed_tools)
    if teammate.writes is not None:
        yield "    writes: " + (", ".join(teammate.writes) or "nothing")
    if teammate.depends_on:
        yield "    after: " + ", ".join(teammate.depends_on)
    if teammate.fallback:
        yield "    at a usage limit, taken over by: " + ", ".join(teammate.fallback)
    for name in team.skill_names(teammate):
        skill = team.skills.get(name)
        yield f"    skill: {name} ({skill.path if skill else 'not installed'})"
    yield from (f"    allow: {command}" for command in teammate.allow)
    if teammate.mode != "bypassPermissions":
        yield f"    so it may {_in_effect(team.permissions(teammate))}"
    yield from (f"    NOTE: {caveat}" for caveat in team.caveats(teammate))


def _in_effect(permissions: Permissions) -> str:
    editable, protected = permissions.editable(), permissions.protected()
    files = "any file in its working directory" if ANY_FILE in editable else ", ".join(editable)
    if editable and protected:
        files += f" but {', '.join(protected)}"
    commands = ", ".join(f"`{command}`" for command in permissions.allowed_commands())
    return f"edit {files or 'no file'}, and run {commands or 'no program'}"
