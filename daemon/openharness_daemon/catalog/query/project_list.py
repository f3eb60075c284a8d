"""The list of projects: launch directories, gathered under their repositories."""

import collections
import os

from openharness_client import results
from openharness_client.times import timestamp
from openharness_daemon.catalog.changes.nodes import Place
from openharness_daemon.catalog.index.index import Index
from openharness_daemon.catalog.projects import repos
from openharness_daemon.catalog.projects.canonical import Canonical
from openharness_daemon.catalog.projects.matching import ProjectMatcher
from openharness_daemon.catalog.query.selection import Selection


def summarise(index: Index, selection: Selection) -> list[results.Project]:
    """Newest first. Sessions known only by a hash that no project explains are left out."""
    roots = selection.presenter.roots
    atlas = index.atlas(roots)
    home_of = homes(index, selection)
    counts: dict[str, collections.Counter[str]] = collections.defaultdict(collections.Counter)
    newest: dict[str, float] = {}
    for place_id, count, updated in index.store.totals_by_place(roots):
        place = atlas.places[place_id]
        if home := home_of.get(place):
            counts[home][place.root.agent.name] += count
            newest[home] = max(updated, newest.get(home, updated))
    return [
        {
            "path": os.fsencode(home).decode(errors="replace"),
            "sessions": dict(sorted(counts[home].items())),
            "updatedAt": timestamp(newest[home]),
        }
        for home in sorted(newest, key=newest.__getitem__, reverse=True)
    ]


def homes(index: Index, selection: Selection) -> dict[Place, str]:
    """The project that each place is listed under."""
    canonical, atlas = Canonical(), index.atlas(selection.presenter.roots)
    found: dict[Place, str] = {}
    top_of: dict[str, str] = {}
    for directory, places in atlas.by_directory(canonical).items():
        checkout = repos.checkout_around(directory, canonical)
        if checkout and checkout.repository not in top_of:
            top_of[checkout.repository] = repos.main_top(checkout, canonical)
        found |= dict.fromkeys(places, top_of[checkout.repository] if checkout else directory)
    memory, tops = index.history.memory, set(top_of.values())
    tops |= {os.path.dirname(git) for git in memory.repositories if git.endswith("/.git")}
    tops |= {canonical(new) for new in memory.links.values()}
    # Only the project itself knows its former worktrees and places.
    for top in sorted(filter(os.path.isdir, tops)):
        for place, match in ProjectMatcher(top, "repo", atlas, index.history).matches().items():
            if match.relation in ("worktree", "moved") or place not in found:
                found[place] = top
    return found
