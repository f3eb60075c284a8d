"""What a project's own agent settings would make a headless CLI load or run unasked."""

import contextlib
import glob
import hashlib
import json
import os
import re
import shlex
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pyjson5
import tomlkit
from pydantic import BaseModel
from tomlkit.exceptions import ParseError, TOMLKitError

from openharness_agents import AGENTS
from openharness_agents.contract.agent import Agent
from openharness_agents.contract.launching.launcher import repository_of
from openharness_daemon.git.metadata import common_git_dir, linked_git_dir
from openharness_daemon.teams.files import read_text

WHOLE_FILE = "*"
"""The key of a setting that stands for a whole file: a program, or one that cannot be parsed."""

# An approval covers every other key, since many run a command, as `apiKeyHelper` does.
_HARMLESS_KEYS = frozenset(
    {"$schema", "attribution", "cleanupPeriodDays", "effortLevel", "includeCoAuthoredBy"}
    | {"language", "model", "model_reasoning_effort", "outputStyle", "theme", "tui", "ui"}
)
_MAX_NESTING = 200
_SECRET_KEY = re.compile(r"^env$|headers$|token$|secret$|api_?key$|password$", re.IGNORECASE)
_PATH_IN_COMMAND = re.compile(r"(?:\$\{?\w+\}?[\"']?/)?([\w.][\w./-]*)")
_VARIABLE_DIRECTORY = re.compile(r"^\$[^/]*/")
# shlex takes quadratic time over one long word.
_LONGEST_SPLIT = 16 << 10


class Setting(BaseModel):
    """One top-level key. Settings may hold credentials, so only a masked copy is kept."""

    path: str
    key: str
    shown: str
    digest: str
    """Empty for a setting that may change without ending an approval."""
    agent: str | None = None
    """The first agent in the table that reads the file."""
    file_digest: str = ""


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
    """The agent's settings files that exist in the directory."""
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
    top = repository_of(project)
    if os.path.exists(top / ".git"):
        yield top
    if (linked := linked_git_dir(str(top))) and (common := common_git_dir(str(top / linked))):
        main = Path(common).resolve()
        yield main.parent if main.name == ".git" else main


def _settings_in(project: Path, path: str) -> list[Setting]:
    file_digest = _file_digest(project / path)
    try:
        return [
            Setting(
                path=path,
                key=ascii(key)[1:-1],
                shown=json.dumps(_masked(key, value)),
                digest=_digest(project, path, key, value),
                file_digest=file_digest,
            )
            for key, value in sorted(_parse(project / path).items())
            if key not in _HARMLESS_KEYS and value not in ({}, [])
        ]
    except OSError as error:
        cause = f"cannot be read ({error.strerror})"
    except RecursionError:
        cause = "cannot be parsed (it is nested too deeply)"
    except ValueError as error:
        cause = str(error)
    # The agent may read what we cannot, so any change to such a file ends the approval.
    shown = f"{cause}; read it before you approve"
    return [Setting(path=path, key=WHOLE_FILE, shown=shown, digest=file_digest)]


def _parse(file: Path) -> dict[str, Any]:
    """An error names the place, but none of the file's text, which may hold credentials."""
    if file.suffix in (".js", ".ts"):
        raise ValueError("is a program that the agent runs")
    text = read_text(file)
    try:
        if file.suffix == ".toml":
            return tomlkit.loads(text).unwrap()
        data = pyjson5.decode(text.rstrip() or "{}", maxdepth=_MAX_NESTING)
    except ParseError as error:
        cause = f"not valid TOML near line {error.line}"
    except TOMLKitError:
        cause = "not valid TOML: a key is given twice"
    except pyjson5.Json5NestingTooDeep:
        cause = "it is nested too deeply"
    except pyjson5.Json5Exception as error:
        near = re.search(r"near (\d+)", str(error.args[0]))
        line = text.count("\n", 0, int(near[1]) - 1 if near else len(text.rstrip())) + 1
        cause = f"not valid JSON near line {line}"
    else:
        if isinstance(data, dict):
            return data
        cause = "it is not a JSON object"
    raise ValueError(f"cannot be parsed ({cause})")


def _digest(project: Path, path: str, key: str, value: object) -> str:
    """Approvals store this, so it must stay the same from one release to the next."""
    # An agent adds to its local file whenever the user answers "don't ask again".
    if key == "permissions" and ".local." in path:
        return ""
    parts = [json.dumps(value, sort_keys=True, default=str)]
    if key == "hooks":
        parts += map(_file_digest, _scripts_named_in(project, value))
    return hashlib.sha256(" ".join(parts).encode()).hexdigest()


def _masked(key: str, value: object, secret: bool = False) -> object:
    secret = secret or bool(_SECRET_KEY.search(key))
    if isinstance(value, dict):
        return {name: _masked(name, item, secret) for name, item in value.items()}
    if isinstance(value, list):
        return [_masked(key, item, secret) for item in value]
    if secret:
        return "***"
    return value if isinstance(value, int | None) else str(value)


def _scripts_named_in(project: Path, hooks: object) -> list[Path]:
    """The project's files that any text in the hooks names. An approval covers them too."""
    names: set[str] = set()
    for text in _strings(hooks):
        names.update(_PATH_IN_COMMAND.findall(text.replace('"', "")))
        for word in _shell_words(text):
            names.add(_VARIABLE_DIRECTORY.sub("", word).removeprefix(f"{project}/"))
    paths = [project / name for name in sorted(names) if not os.path.isabs(name)]
    return list(filter(os.path.isfile, paths))


def _strings(value: object) -> Iterator[str]:
    """Every string in a parsed value, its keys included."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _strings(item)


def _shell_words(text: str) -> Iterator[str]:
    """The whole text and each of its words, since it may be a command or just one argument."""
    yield text
    words = shlex.shlex(text[:_LONGEST_SPLIT], posix=True, punctuation_chars=True)
    words.whitespace_split = True
    with contextlib.suppress(ValueError):  # A quote may be left open.
        yield from words


def _file_digest(path: Path) -> str:
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return "unreadable"
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
