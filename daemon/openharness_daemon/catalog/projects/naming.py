"""The directory by which people know a session's project."""

import re
from collections.abc import Mapping

from openharness_daemon.catalog.projects import repos
from openharness_daemon.catalog.projects.canonical import Canonical

# People and agents keep worktrees in `.worktrees/NAME` or `.AGENT/worktrees/NAME` of the project.
_WORKTREES = re.compile(r"/\.(?:[\w-]+/)?worktrees/")


def project_around(cwd: str, known: Mapping[str, str], canonical: Canonical) -> str:
    """Return the project's directory. `known` has the repository of each worktree once seen."""

    def former(top: str) -> repos.Checkout | None:
        return repos.Checkout(top, known[top]) if known.get(top) and repos.is_gone(top) else None

    if checkout := repos.checkout_around(canonical(cwd), canonical, former):
        return repos.main_top(checkout, canonical).encode(errors="replace").decode()
    outer = _WORKTREES.split(cwd)[0] or "/"
    return cwd if repos.is_home_or_root(outer, canonical) else outer
