"""Checks the folders in which the agents keep their sessions, and the watches on them."""

import os
import shlex
import shutil
from pathlib import Path

from openharness_agents import AGENTS, home_of, roots_of
from openharness_client.results import RootStatus
from openharness_client.setup.findings import Finding

# These are the kernel's limits on inotify, each with the value that we advise.
_LIMITS = {"max_user_watches": 524288, "max_user_instances": 1024}


def check_roots(served: list[RootStatus]) -> list[Finding]:
    roots = {path: agent for agent, path in roots_of()}
    roots |= {root["path"]: root["agent"] for root in served}
    return [
        _check_root(agent, path)
        for path, agent in roots.items()
        if agent in AGENTS and (os.path.lexists(path) or _is_home_of_installed(agent, path))
    ]


def _is_home_of_installed(agent: str, path: str) -> bool:
    return path == home_of(agent) and bool(shutil.which(AGENTS[agent].command))


def _check_root(agent: str, path: str) -> Finding:
    if not os.path.lexists(path):
        return Finding("root", "note", f"not there yet; {agent} is picked up when it is", path)
    is_database = os.path.isfile(path) and path in AGENTS[agent].source.tops(path).values()
    if not (is_database or os.path.isdir(path)):
        fix = "check the path, and where its link leads"
        return Finding("root", "error", "does not lead to a folder", path, fix)
    if not os.access(path, os.R_OK if is_database else os.R_OK | os.X_OK):
        return Finding("root", "error", "cannot be read", path, f"chmod u+rx {shlex.quote(path)}")
    return Finding("root", "ok", f"holds the files of {agent}", path)


def check_watches(roots: list[RootStatus]) -> list[Finding]:
    findings = []
    for root in roots:
        if problem := root["watchProblem"]:
            limit = next((name for name in _LIMITS if name in problem), None)
            fix = _how_to_raise(limit) if limit else "run `ohctl daemon restart`"
            message = f"{problem} (answers stay current)"
            findings.append(Finding("watches", "warning", message, root["path"], fix))
    return findings or [Finding("watches", "ok", "no limit is reached")]


def check_watch_limit() -> list[Finding]:
    """Estimate the need for watches when no daemon runs. Linux takes one for each folder."""
    try:
        limit = int(Path("/proc/sys/fs/inotify/max_user_watches").read_text())
    except OSError:
        return []
    tops = [top for name, root in roots_of() for top in AGENTS[name].source.tops(root).values()]
    needed = sum(1 for top in tops for _ in os.walk(top))
    message = f"up to {needed:,} are needed, and the limit is {limit:,}"
    if needed > limit:
        return [Finding("watches", "warning", message, fix=_how_to_raise("max_user_watches"))]
    return [Finding("watches", "ok", message)]


def _how_to_raise(limit: str) -> str:
    return f"sudo sysctl fs.inotify.{limit}={_LIMITS[limit]}, then `ohctl daemon restart`"
