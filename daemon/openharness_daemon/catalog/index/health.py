"""How the catalog is doing, for `status` and `doctor`."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from openharness_client.results import FileProblem, RootStatus
from openharness_daemon.catalog.changes.nodes import Root
from openharness_daemon.catalog.changes.upkeep import Upkeep
from openharness_daemon.catalog.index.index import Index, RootNames


class Health(NamedTuple):
    sessions: int
    pending_files: int
    unreadable: int
    roots: list[RootStatus]
    problems: list[str]


def health(index: Index, upkeep: Upkeep, further: RootNames) -> Health:
    further = list(further)
    roots = index.roots(further)
    # An agent's first root is its home.
    homes = {home for names in (index.own, further) for home in dict(names[::-1]).items()}
    shown = [
        one for one in roots if os.path.lexists(one.path) or (one.agent.name, one.path) in homes
    ]
    index.notice_changes(roots)
    return Health(
        sum(count for _, count, _ in index.store.totals_by_place(roots)),
        index.indexer.pending,
        len(file_problems(index, roots)),
        [_root_status(root, upkeep.watch_problem(root)) for root in shown],
        [index.store.problem] if index.store.problem else [],
    )


def file_problems(index: Index, roots: Sequence[Root]) -> list[FileProblem]:
    problems: list[FileProblem] = []
    for root in roots:
        unopened = [(path, "unreadable", reason) for path, reason in root.problems.items()]
        problems += [
            {
                "agent": root.agent.name,
                "path": os.fsencode(path).decode(errors="backslashreplace"),
                "kind": "unreadable" if kind == "unreadable" else "unknown-format",
                "reason": reason,
            }
            for path, kind, reason in sorted(unopened + index.store.problems(root))
        ]
    return problems


def _root_status(root: Root, problem: str | None) -> RootStatus:
    return {
        "agent": root.agent.name,
        "path": root.path,
        "exists": os.path.isdir(root.path),
        "watching": bool(root.top.folders) and not problem,
        "watchProblem": problem,
    }
