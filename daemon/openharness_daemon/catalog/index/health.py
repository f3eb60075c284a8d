"""How the catalog is doing, for `status` and `doctor`."""

import contextlib
import os
import time
from collections.abc import Sequence
from typing import NamedTuple

from openharness_agents import AGENTS
from openharness_client.results import FileProblem, RootStatus
from openharness_daemon.catalog.changes.nodes import Root
from openharness_daemon.catalog.index.index import Index, RootNames
from openharness_daemon.catalog.index.maintenance import Maintenance
from openharness_daemon.process import programs

# An older file that is not understood is no sign of a change, and only `doctor` names it.
RECENT_SECONDS = 7 * 86400


class Health(NamedTuple):
    sessions: int
    pending_files: int
    unreadable: int
    skipped_records: int
    roots: list[RootStatus]
    problems: list[str]


def health(index: Index, maintenance: Maintenance, further: RootNames) -> Health:
    further = list(further)
    roots = index.roots(further)
    # An agent's first root is its home, which is shown even if it does not exist.
    # The names are reversed because `dict` keeps the last path of each agent.
    homes = {home for names in (index.own, further) for home in dict(names[::-1]).items()}
    shown = [
        one for one in roots if os.path.lexists(one.path) or (one.agent.name, one.path) in homes
    ]
    index.notice_changes(roots)
    return Health(
        sum(count for _, count, _ in index.store.totals_by_workdir(roots)),
        index.indexer.pending,
        len(file_problems(index, roots)),
        index.store.skipped_records(roots),
        [_root_status(root, maintenance.watch_problem(root)) for root in shown],
        [index.store.problem] if index.store.problem else [],
    )


def file_problems(index: Index, roots: Sequence[Root]) -> list[FileProblem]:
    problems: list[FileProblem] = []
    for root in roots:
        problems += [
            {
                "agent": root.agent.name,
                "path": os.fsencode(path).decode(errors="backslashreplace"),
                "kind": "unreadable" if kind == "unreadable" else "unknown-format",
                "reason": reason,
            }
            for path, kind, reason in sorted(_problems(index, root))
        ]
    return problems


def format_warnings(index: Index, further: RootNames, search_path: str, wait: bool) -> list[str]:
    """A line for each agent whose sessions may be missing, because the agent has changed."""

    def look() -> tuple[list[Root], list[tuple[str, str]]]:
        roots = index.roots(further)
        problems = ((root.agent.name, one) for root in roots for one in _problems(index, root))
        return roots, [(name, path) for name, (path, kind, _) in problems if kind != "unreadable"]

    roots, unknown = index.locked(look)
    # A listing does not ask for the version of an agent that was never used here.
    in_use = {root.agent for root in roots if wait or os.path.exists(root.path)}
    versions, warnings = programs.untested(in_use, search_path, wait), []
    for name, agent in AGENTS.items():
        if version := versions.get(name):
            cause = f"{agent.label} {version} is newer than the tested {agent.tested_version}"
        elif any(_is_recent(path) for owner, path in unknown if owner == name):
            cause = f"{agent.label} has new records that are not understood (see `ohctl doctor`)"
        else:
            continue
        warnings.append(f"{cause}, so its sessions may be missing or wrong; upgrade OpenHarness")
    return warnings


def _problems(index: Index, root: Root) -> list[tuple[str, str, str]]:
    """The path, the kind and the reason of each problem."""
    unopened = [(path, "unreadable", reason) for path, reason in root.problems.items()]
    odd_name = "it is named like a session, but its extension is unknown"
    unknown = root.unknown_formats | dict.fromkeys(
        index.tree.unknown_files.paths_in(root), odd_name
    )
    unread = [(path, "unknown-format", reason) for path, reason in unknown.items()]
    return unopened + unread + index.store.problems(root)


def _is_recent(path: str) -> bool:
    """A session in a database is as recent as that database, or as its write-ahead log."""
    database = path.rpartition("#")[0] or path
    for file in {path, database, f"{database}-wal"}:
        with contextlib.suppress(OSError):
            if os.stat(file).st_mtime > time.time() - RECENT_SECONDS:
                return True
    return False


def _root_status(root: Root, problem: str | None) -> RootStatus:
    return {
        "agent": root.agent.name,
        "path": root.path,
        "exists": os.path.isdir(root.path),
        "watching": bool(root.top.folders) and not problem,
        "watchProblem": problem,
    }
