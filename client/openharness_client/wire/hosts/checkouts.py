"""Finding a project again on another machine, where its repository may be at another path."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from openharness_client.results import Repository

Ask = Callable[[str, dict[str, Any]], Any]
"""Calls a method of one machine's daemon."""
PATH_PARAMETERS = ("project", "file", "confineTo")


def is_same(one: Repository, other: Repository) -> bool:
    """Whether two checkouts are one repository, by a shared remote or else the first commit.

    Forks share the first commit too, but their remotes differ in `owner/name`.
    """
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
    path = next((params[name] for name in PATH_PARAMETERS if params.get(name)), None)
    found: Repository | None = path and here("projects.repository", {"project": path})
    return found


def params_for_clones(
    there: Ask, repository: Repository | None, params: Mapping[str, Any]
) -> list[dict[str, Any]]:
    """Return the parameters with the paths of each clone on the host, the likeliest first.

    If the host has no clone, the paths stay as they are.
    """
    if not repository:
        return [dict(params)]
    given = {name: params[name] for name in PATH_PARAMETERS if params.get(name)}
    requests = []
    for clone in there("projects.repositories", {"project": repository["path"]}):
        if is_same(repository, clone):
            paths = {
                name: path_in_clone(os.path.realpath(path), repository, clone) or path
                for name, path in given.items()
            }
            requests.append({**params, **paths})
    return requests or [dict(params)]


def path_in_clone(path: str, source: Repository, target: Repository) -> str | None:
    """Return the same path in another checkout, or None if it lies outside `source`."""
    below = os.path.relpath(os.path.join("/", path), os.path.join("/", source["path"]))
    return None if below.split("/")[0] == ".." else os.path.normpath(f"{target['path']}/{below}")
