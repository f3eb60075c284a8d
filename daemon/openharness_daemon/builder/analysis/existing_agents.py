"""The agents that a project already has."""

import os
from pathlib import Path

from openharness_daemon.builder.analysis.model import ExistingAgent
from openharness_daemon.builder.ownership import stamp_of
from openharness_daemon.teams.files import AGENTS_DIR, read_text


def find_agents(root: Path, warnings: list[str]) -> list[ExistingAgent]:
    """Looks past .gitignore, since people often keep .claude/ out of git."""
    paths = sorted(
        os.path.relpath(os.path.join(folder, name), root)
        for folder, _, names in os.walk(root / AGENTS_DIR)
        for name in names
        if name.endswith(".md") and name.isprintable() and name.lower() != "readme.md"
    )
    agents = []
    for path in paths:
        try:
            agents.append(_read(root, path))
        except OSError as error:
            warnings.append(f"{path}: skipped: {error.strerror}")
        except ValueError as error:
            warnings.append(f"{path}: malformed, so it was not counted: {error}")
    return agents


def _read(root: Path, path: str) -> ExistingAgent:
    from openharness_daemon.teams.agent_file import parse_agent_file  # YAML is slow to import

    text = read_text(root / path)
    file = parse_agent_file(text)
    if not file.name:
        raise ValueError("it has no front matter with a `name`")
    return ExistingAgent(file.name, path, file.description, generated=stamp_of(text) is not None)
