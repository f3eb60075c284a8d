"""What a project's own agent settings would make a headless CLI load or run unasked."""

import contextlib
import glob
import hashlib
import json
import os
import re
import shlex
import tomllib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pyjson5
from pydantic import BaseModel

from openharness_agents import AGENTS
from openharness_agents.contract.agent import Agent
from openharness_daemon.teams.files import read_text

# Every other key counts, since many besides hooks and servers run a command (`apiKeyHelper`).
_INERT_KEYS = frozenset(
    {"$schema", "attribution", "cleanupPeriodDays", "effortLevel", "includeCoAuthoredBy"}
    | {"language", "model", "model_reasoning_effort", "outputStyle", "theme", "tui", "ui"}
)
_DEEPEST = 200
_SECRET_KEY = re.compile(r"^env$|headers$|token$|secret$|api_?key$|password$", re.IGNORECASE)
_JSON_STRING = re.compile(r'"(?:[^"\\]|\\.)*"')
_PATH_IN_COMMAND = re.compile(r"(?:\$\{?\w+\}?[\"']?/)?([\w.][\w./-]*)")
_VARIABLE_DIRECTORY = re.compile(r"^\$[^/]*/")
_LONGEST_SPLIT = 16 << 10  # shlex takes quadratic time over one long word


class Setting(BaseModel):
    """One top-level key. Settings may hold credentials, so only a masked copy is kept."""

    path: str
    key: str
    shown: str
    digest: str
    agent: str | None = None  # the first of the table that reads the file


def project_settings(project: Path, agents: Iterable[str]) -> list[Setting]:
    readers: dict[str, str] = {}
    for agent in agents:
        for path in _settings_paths(project, AGENTS[agent]):
            readers.setdefault(path, agent)
    return [
        setting.model_copy(update={"agent": agent})
        for path, agent in readers.items()
        if os.path.exists(project / path)
        for setting in _settings_in(project, path)
    ]


def settings_files(directory: Path, agent: Agent) -> list[str]:
    """Those of the agent's project settings that are there."""
    found = (sorted(glob.glob(name, root_dir=directory)) for name in agent.project_settings)
    return [path for paths in found for path in paths]


def _settings_paths(project: Path, agent: Agent) -> list[str]:
    above = [
        at / path
        for at in project.parents
        for name in agent.ancestor_settings
        for path in sorted(glob.glob(name, root_dir=at))
    ]
    above += [top / name for name in agent.repository_settings for top in _repository_tops(project)]
    return [*settings_files(project, agent), *(os.path.relpath(path, project) for path in above)]


def _repository_tops(project: Path) -> Iterator[Path]:
    """The top of the project's checkout and, for a linked worktree, of the main one."""
    if top := next((at for at in (project, *project.parents) if os.path.exists(at / ".git")), None):
        yield top
        with contextlib.suppress(OSError):
            record = top / read_text(top / ".git").removeprefix("gitdir:").strip()
            common = (record / read_text(record / "commondir").strip()).resolve()
            yield common.parent if common.name == ".git" else common


def _settings_in(project: Path, path: str) -> Iterator[Setting]:
    try:
        entries = [
            (key, json.dumps(value, sort_keys=True, default=str), json.dumps(_masked(key, value)))
            for key, value in sorted(_parse(path, read_text(project / path)).items())
            if key not in _INERT_KEYS and value not in ({}, [])
        ]
    except (OSError, ValueError, RecursionError, pyjson5.Json5Exception):
        # The agent may read what we cannot, so any change to such a file counts.
        shown = "cannot be parsed; read it before you approve"
        yield Setting(path=path, key="*", shown=shown, digest=_file_digest(project / path))
        return
    for key, canonical, shown in entries:
        scripts = _script_digests(project, canonical) if key == "hooks" else []
        digest = hashlib.sha256(" ".join([canonical, *scripts]).encode()).hexdigest()
        # An agent adds to its local file whenever the user answers "don't ask again".
        volatile = key == "permissions" and ".local." in path
        yield Setting(
            path=path, key=ascii(key)[1:-1], shown=shown, digest="" if volatile else digest
        )


def _parse(path: str, text: str) -> dict[str, Any]:
    data = (
        tomllib.loads(text)
        if path.endswith(".toml")
        else pyjson5.decode(text.strip() or "{}", maxdepth=_DEEPEST)
    )
    if not isinstance(data, dict):
        raise ValueError("not an object")
    return data


def _masked(key: str, value: object, secret: bool = False) -> object:
    secret = secret or bool(_SECRET_KEY.search(key))
    if isinstance(value, dict):
        return {name: _masked(name, item, secret) for name, item in value.items()}
    if isinstance(value, list):
        return [_masked(key, item, secret) for item in value]
    if secret:
        return "***"
    return value if isinstance(value, int | None) else str(value)


def _script_digests(project: Path, hooks: str) -> list[str]:
    """A hook is also the project's script that it names. `hooks` is JSON."""
    names: set[str] = set()
    for text in map(json.loads, _JSON_STRING.findall(hooks)):
        names.update(_PATH_IN_COMMAND.findall(text.replace('"', "")))
        for word in _shell_words(text):
            names.add(_VARIABLE_DIRECTORY.sub("", word).removeprefix(f"{project}/"))
    paths = [project / name for name in sorted(names) if not os.path.isabs(name)]
    return [_file_digest(path) for path in paths if os.path.isfile(path)]


def _shell_words(text: str) -> Iterator[str]:
    """The text is a command, or one argument of it."""
    yield text
    words = shlex.shlex(text[:_LONGEST_SPLIT], posix=True, punctuation_chars=True)
    words.whitespace_split = True
    with contextlib.suppress(ValueError):  # an open quote
        yield from words


def _file_digest(path: Path) -> str:
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return "unreadable"
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
