"""Finding a project again on another machine, where its repository may be at another path."""

import os
from collections.abc import Callable, Mapping
from typing import Any

from openharness_client.results import Repository

Ask = Callable[[str, dict[str, Any]], Any]
"""Calls a method of one machine's daemon."""
PATH_PARAMETERS = ("project", "file", "confineTo")


def is_same(one: Repository, other: Repository) -> bool:
    """By a remote, else by the first commit. Forks share that too, but not the remote's path."""
    if set(one["remotes"]) & set(other["remotes"]):
        return True
    if not one["firstCommit"] or one["firstCommit"] != other["firstCommit"]:
        return False
    # An alias from an ssh config, or a port, spells the part before `owner/name` differently.
    ours, theirs = (
        {tuple(url.split("/")[-2:]) for url in each["remotes"]} for each in (one, other)
    )
    return bool(ours & theirs) or not (ours and theirs)


def repository_of(here: Ask, params: Mapping[str, Any]) -> Repository | None:
    """The repository that a request is about."""
    path = next(filter(None, map(params.get, PATH_PARAMETERS)), None)
    found: Repository | None = path and here("projects.repository", {"project": path})
    return found


def counterparts(
    there: Ask, repository: Repository | None, params: Mapping[str, Any]
) -> list[dict[str, Any]]:
    """The request for each clone there, the likeliest first. Without one, its paths stand."""
    if not repository:
        return [dict(params)]
    given = {name: params[name] for name in PATH_PARAMETERS if params.get(name)}
    requests = []
    for clone in there("projects.repositories", {"project": repository["path"]}):
        if is_same(repository, clone):
            paths = {
                k: moved(os.path.realpath(v), repository, clone) or v for k, v in given.items()
            }
            requests.append({**params, **paths})
    return requests or [dict(params)]


def moved(path: str, source: Repository, target: Repository) -> str | None:
    """The same place in another checkout. None for a path outside the first."""
    below = os.path.relpath(os.path.join("/", path), os.path.join("/", source["path"]))
    return None if below.split("/")[0] == ".." else os.path.normpath(f"{target['path']}/{below}")
