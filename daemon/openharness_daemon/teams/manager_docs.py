"""The built-in teammate that updates the documentation for a team with no sync phase."""

import contextlib
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from openharness_agents import AGENTS
from openharness_agents.contract.launching import globs
from openharness_daemon.teams.agent_file import AgentFile
from openharness_daemon.teams.files import read_text
from openharness_daemon.teams.manifest import INHERIT, Manifest, Phase, Teammate
from openharness_daemon.teams.settings import Setting

NAME = "manager-docs"
ROLE = "Update the documentation to match the job's changes, and nothing else"
WRITES = ["**/*.md", "**/*.mdx", "**/*.rst", "**/*.adoc", "docs/**", "doc/**", "README*", "CHANGE*"]
# A folder of documentation may hold a website's code, and `CHANGE*` also matches `changes.py`.
_PROSE_SUFFIXES = {"", ".md", ".mdx", ".rst", ".adoc", ".txt", ".png", ".jpg", ".gif", ".svg"}
# Agents keep their rules, commands, subagents and skills in hidden folders.
_FOR_AGENTS = ["**/.*/**", "**/SKILL.md"]
_IMPORT = re.compile(r"(?<!\S)@([\w.][\w./-]*\w)")
# The settings under such a key name further files of instructions.
_NAMING_KEY = re.compile("context|instructions|project_doc")
_NAMED_FILE = re.compile(r'"(?:\./)?([\w.*][\w./*-]*\.\w+)"')
# These files stay documentation even if an agent's instructions import them.
_FOR_PEOPLE = re.compile(r"(\*\*|\.)/(README|CHANGE)[^/]*")

AGENT_FILE = AgentFile(
    name=NAME,
    description=ROLE,
    tools=("Read", "Grep", "Glob", "Edit", "Write"),
    model=INHERIT,
    skills=(),
    prompt="""\
You keep this project's documentation true. The other teammates have finished, and their reports
say what changed.

1. Read the changed code itself; do not document from the reports alone.
2. Find what the change made wrong or incomplete in the README, the manual and the changelog,
   and correct it in the voice, language and format of the text around it.
3. Add a page or a changelog only where the project already keeps such files.

Change documentation only: no code, tests or configuration, and no agent instructions, agent
files or skills. If nothing needs to change, change nothing. End with a short report that lists
each file that you changed and why.""",
)


def is_documentation(path: str) -> bool:
    return globs.covers(WRITES, path) and Path(path).suffix.lower() in _PROSE_SUFFIXES


def instruction_files(project: Path, settings: Iterable[Setting]) -> list[str]:
    """Globs of the files that would instruct a later agent, which manager-docs may not edit."""
    usual = {path for agent in AGENTS.values() for path in agent.project_files}
    paths = {path for path in usual if path.endswith(".md")}
    for setting in settings:
        if _NAMING_KEY.match(setting.key):
            paths.update(_NAMED_FILE.findall(setting.shown))
    anywhere = {f"**/{path}" for path in paths if not re.match(r"\.[^/]*/", path)}
    found = anywhere | set(_included(project, paths))
    return [*_FOR_AGENTS, *sorted(glob for glob in found if not _FOR_PEOPLE.fullmatch(glob))]


def _included(project: Path, paths: Iterable[str]) -> Iterator[str]:
    """The project's files that the given ones link to, or import with `@path`."""
    first = {project / path for path in paths}
    waiting, seen = list(first), set()
    while waiting:
        named = waiting.pop()
        file = Path(os.path.realpath(named))
        if file in seen or not file.is_relative_to(project):
            continue
        seen.add(file)
        with contextlib.suppress(OSError):
            waiting += [named.parent / path for path in _IMPORT.findall(read_text(file))]
            if file not in first:
                yield f"./{file.relative_to(project)}"


def phases_to_run(manifest: Manifest) -> list[Phase]:
    """The phases in running order, with the built-in sync phase where none is declared."""
    phases = manifest.ordered_phases()
    if any(phase.name == "sync" for phase in phases):
        return phases
    *_, last = manifest.teammates()
    teammate = Teammate(name=NAME, role=ROLE, agent=last.agent, writes=WRITES)
    return [*phases, Phase(name="sync", description=ROLE, teammates=[teammate])]
