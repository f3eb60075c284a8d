"""The list of projects: launch directories, gathered under their repositories."""

import collections
import os

from openharness_client import results
from openharness_client.times import timestamp
from openharness_daemon.catalog.changes.nodes import Workdir
from openharness_daemon.catalog.index.index import Index
from openharness_daemon.catalog.projects import repos
from openharness_daemon.catalog.projects.canonical import Canonical
from openharness_daemon.catalog.projects.matching import ProjectMatcher
from openharness_daemon.catalog.query.selection import Selection


def summarise(index: Index, selection: Selection) -> list[results.Project]:
    """List the projects, newest first. Sessions known only by an unexplained hash are left out."""
    roots = selection.presenter.roots
    directory_map = index.directory_map(roots)
    path_of = project_paths(index, selection)
    counts: dict[str, collections.Counter[str]] = collections.defaultdict(collections.Counter)
    newest: dict[str, float] = {}
    for workdir_id, count, updated in index.store.totals_by_workdir(roots):
        workdir = directory_map.workdirs[workdir_id]
        if path := path_of.get(workdir):
            counts[path][workdir.root.agent.name] += count
            newest[path] = max(updated, newest.get(path, updated))
    return [
        {
            "path": os.fsencode(path).decode(errors="replace"),
            "sessions": dict(sorted(counts[path].items())),
            "updatedAt": timestamp(newest[path]),
        }
        for path in sorted(newest, key=newest.__getitem__, reverse=True)
    ]


def project_paths(index: Index, selection: Selection) -> dict[Workdir, str]:
    """Return the path of the project under which each launch directory is listed."""
    canonical, directory_map = Canonical(), index.directory_map(selection.presenter.roots)
    found: dict[Workdir, str] = {}
    top_of: dict[str, str] = {}
    for directory, workdirs in directory_map.by_directory(canonical).items():
        checkout = repos.checkout_around(directory, canonical)
        if checkout and checkout.repository not in top_of:
            top_of[checkout.repository] = repos.main_top(checkout, canonical)
        found |= dict.fromkeys(workdirs, top_of[checkout.repository] if checkout else directory)
    memory, tops = index.history.memory, set(top_of.values())
    tops |= {os.path.dirname(git) for git in memory.repositories if git.endswith("/.git")}
    tops |= {canonical(new) for new in memory.links.values()}
    # Only a project's matcher knows its removed worktrees and its former locations.
    for top in sorted(filter(os.path.isdir, tops)):
        for workdir, match in (
            ProjectMatcher(top, "repo", directory_map, index.history).matches().items()
        ):
            if match.relation in ("worktree", "moved") or workdir not in found:
                found[workdir] = top
    return found
