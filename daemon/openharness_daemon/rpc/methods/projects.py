import os

from openharness_client.results import Link, Project, Repository
from openharness_daemon.catalog.projects import repos
from openharness_daemon.catalog.projects.canonical import Canonical
from openharness_daemon.rpc.filters import Paged, WithRoots
from openharness_daemon.rpc.params import AbsolutePath, Count, Params
from openharness_daemon.rpc.registry import Call, method


class ListParams(Paged, WithRoots):
    limit: Count = 0
    """At most this many; 0 for all."""


@method("projects.list")
def list_projects(call: Call, params: ListParams) -> list[Project]:
    """Projects that have sessions, newest first."""
    return call.daemon.catalog.projects(params.root_names, call.cancelled)[params.page]


class RepositoryParams(Params):
    project: AbsolutePath
    """Any path in a checkout."""


@method("projects.repository")
def repository(call: Call, params: RepositoryParams) -> Repository | None:
    """The repository around a path, or null."""
    return next(iter(_repositories(call, [params.project])), None)


class RepositoriesParams(WithRoots):
    project: AbsolutePath | None = None
    """A checkout to include: first if it has sessions, and otherwise last."""


@method("projects.repositories")
def repositories(call: Call, params: RepositoriesParams) -> list[Repository]:
    """Every repository that was seen here, first the one with the newest session."""
    catalog = call.daemon.catalog
    used = [project["path"] for project in catalog.projects(params.root_names, call.cancelled)]
    seen = [git.removesuffix("/.git") for git in catalog.history.memory.repositories]
    paths = [path for path in used + seen if path != params.project]
    paths.insert(0 if params.project in used else len(paths), params.project or "")
    return _repositories(call, list(filter(os.path.isdir, paths)))


def _repositories(call: Call, paths: list[str]) -> list[Repository]:
    history, canonical = call.daemon.catalog.history, Canonical()
    found: dict[str, Repository] = {}
    for path in paths:
        checkout = repos.checkout_around(canonical(path), canonical)
        if checkout and (git := checkout.repository) not in found:
            history.record_checkouts([checkout])
            if git in history.without_first_commit():
                history.learn_first_commit(git)
            seen = history.memory.repositories.get(git)
            found[git] = {
                "path": os.fsencode(checkout.top).decode(errors="replace"),
                "remotes": sorted(url for url in repos.remotes(git) if url[:1].isalnum()),
                "firstCommit": seen.first_commit if seen else None,
            }
    return list(found.values())


class UnlinkParams(Params):
    old: AbsolutePath
    """Where the project used to be."""


class LinkParams(UnlinkParams):
    new: AbsolutePath
    """Where it is now."""


@method("projects.link")
def link(call: Call, params: LinkParams) -> Link:
    """Count the sessions launched under `old` for `new`, as `moved`."""
    call.daemon.catalog.history.link(params.old, params.new)
    return {"old": params.old, "new": params.new}


@method("projects.unlink")
def unlink(call: Call, params: UnlinkParams) -> Link:
    """Remove a link, and return it."""
    old, new = call.daemon.catalog.history.unlink(params.old)
    return {"old": old, "new": new}
