"""Sends one request to this machine and several hosts at once, and merges their answers."""

import collections
import contextlib
import shlex
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from typing import Any

from openharness_agents import shell
from openharness_client.errors import OpenHarnessError
from openharness_client.results import REASONS
from openharness_client.wire.hosts import checkouts, ssh
from openharness_client.wire.hosts.checkouts import Ask
from openharness_client.wire.hosts.known import Host
from openharness_client.wire.hosts.relay import Relay
from openharness_client.wire.params import normalized

LONGEST_COMMAND = 5000
MOST_WARNINGS, LONGEST_WARNING = 20, 500
DEFAULT_TURNS = 5
"""The default limit of `sessions.recall`."""

Row = dict[str, Any]
Answers = list[tuple[str | None, Any]]
"""Each answer comes with the name of its host, or None for this machine."""


def ask_all(
    here: Ask,
    state_dir: str,
    hosts: Sequence[Host],
    method: str,
    given: Mapping[str, object],
    warn: Callable[[str], None],
) -> Any:
    """A host that fails is reported through `warn`, and the others' answers are merged."""
    params: Row = normalized(given)
    offset, limit = params.pop("offset", 0), params.get("limit")
    if method not in MERGERS or offset < 0 or (limit or 0) < 0:
        return here(method, dict(given))
    if limit:
        params["limit"] = 0 if method == "projects.list" else offset + limit
    repository = checkouts.repository_of(here, params) if hosts else None
    deadline = time.monotonic() + ssh.timeout()

    def ask_host(host: Host) -> tuple[list[Any], list[str]]:
        """Return an answer for each of the host's clones, and the warnings about it."""
        try:
            with contextlib.closing(Relay(state_dir, host, deadline)) as relay:
                requests = checkouts.params_for_clones(relay.request, repository, params)
                answers = [_ask(relay.request, method, each) for each in requests]
                return answers, _warnings_of(host, relay)
        except OpenHarnessError as error:
            cause = str(error).removeprefix(f"{host.name}: ")[:LONGEST_WARNING]
            return [], [f"{host.name} is left out: {cause}"]

    with ThreadPoolExecutor(len(hosts) or 1) as pool:
        asked = pool.map(ask_host, hosts)
        answers: Answers = [(None, _ask(here, method, params))]
        for host, (parts, warnings) in zip(hosts, asked, strict=True):
            answers += [(host.name, part) for part in parts]
            for warning in warnings:
                warn(warning)
    merged = MERGERS[method](answers, params)
    if not isinstance(merged, list):
        return merged
    return merged[offset : offset + limit] if limit else merged[offset:]


def _warnings_of(host: Host, relay: Relay) -> list[str]:
    """Warn of a wrong clock there, and of each agent whose sessions its answer may lack."""
    warnings = [relay.clock_warning] if relay.clock_warning else []
    with contextlib.suppress(OpenHarnessError):  # The answer stands without these.
        lines = relay.request("daemon.warnings", {"searchPath": host.search_path})
        warnings += [f"{host.name}: {line[:LONGEST_WARNING]}" for line in lines[:MOST_WARNINGS]]
    return warnings


def _ask(machine: Ask, method: str, params: Row) -> Any:
    answer = machine(method, params)
    if method != "projects.list":
        return answer
    repositories = {each["path"]: each for each in machine("projects.repositories", {})}
    return [{**project, "repository": repositories.get(project["path"])} for project in answer]


def _rows(answers: Answers) -> list[Row]:
    return [{**row, "host": host} for host, rows in answers for row in rows]


def _updated(row: Row) -> datetime:
    return datetime.fromisoformat(row["updatedAt"])


def _sessions(answers: Answers, params: Row) -> list[Row]:
    unique = {(row["host"], row["path"], row["sessionId"]): row for row in _rows(answers)}
    rows = sorted(unique.values(), key=_updated, reverse=True)
    if params.get("eachAgent") and 0 < (limit := params.get("limit", 0)) < len(rows):
        newest = list({row["agent"]: row for row in reversed(rows)}.values())
        chosen = sorted(rows, key=lambda row: row not in newest)[:limit]
        return sorted(chosen, key=_updated, reverse=True)
    return rows


def _hits(answers: Answers, params: Row) -> list[Row]:
    """A search for several words is ordered by rank, and any other by time."""
    is_ranked = len(params.get("words", ())) + bool(params.get("query")) > 1
    return _by_rank(answers) if is_ranked else _sessions(answers, {})


def _by_rank(answers: Answers) -> list[Row]:
    """Scores from different machines cannot be compared, so each machine's best come first."""
    ranks = {(host, hit["path"]): n for host, hits in answers for n, hit in enumerate(hits)}
    return sorted(_sessions(answers, {}), key=lambda row: ranks[row["host"], row["path"]])


def _recalled(answers: Answers, params: Row) -> list[Row]:
    """The limit counts turns: every session's best turn comes before any session's second."""
    rows = _by_rank(answers)
    turns = sorted(
        (rank, index) for index, row in enumerate(rows) for rank in range(len(row["turns"]))
    )
    limit = params.get("limit", DEFAULT_TURNS) or None
    kept = collections.Counter(index for _, index in turns[:limit])
    return [{**rows[index], "turns": rows[index]["turns"][:count]} for index, count in kept.items()]


def _latest(answers: Answers, params: Row) -> Row | None:
    rows = _sessions([(host, [row]) for host, row in answers if row], {})
    return min(rows, key=lambda row: bool(row["archived"] or row["jobId"]), default=None)


def _projects(answers: Answers, params: Row) -> list[Row]:
    """A repository is one row, with the host and path of its newest checkout."""
    merged: list[Row] = []
    # Only repositories that share a first commit or a remote need to be compared.
    candidates: dict[str, list[tuple[Any, Row]]] = collections.defaultdict(list)
    for row in sorted(_rows(answers), key=_updated, reverse=True):
        repository = row.pop("repository")
        keys = _identifiers(repository) if repository else []
        alike = (pair for key in keys for pair in candidates[key])
        project = next((one for other, one in alike if checkouts.is_same(repository, other)), None)
        if not project:
            project = {**row, "sessions": collections.Counter(), "checkouts": []}
            merged.append(project)
        project["sessions"].update(row["sessions"])
        project["checkouts"].append({"host": row["host"], "path": row["path"]})
        for key in keys:
            candidates[key].append((repository, project))
    return merged


def _identifiers(repository: Row) -> list[str]:
    return [key for key in (repository["firstCommit"], *repository["remotes"]) if key]


def _usage(answers: Answers, params: Row) -> Row:
    rows = _rows([(host, summary["rows"]) for host, summary in answers])
    if params.get("by", "day") in ("day", "week", "month"):
        rows.sort(key=lambda row: row["key"])
    else:
        rows.sort(key=lambda row: row["costUsd"] or 0, reverse=True)
    own, totals = answers[0][1], [summary["total"] for _, summary in answers]
    costs = [total["costUsd"] for total in totals if total["costUsd"] is not None]
    counts = (name for name in own["total"] if name.endswith("Tokens"))
    total = {
        **{name: sum(total[name] for total in totals) for name in counts},
        "costUsd": sum(costs) if costs else None,
        "unpricedModels": sorted({model for each in totals for model in each["unpricedModels"]}),
    }
    return {**own, "rows": rows, "total": total}


def _inbox(answers: Answers, params: Row) -> list[Row]:
    rows = _rows(answers)
    for row in rows:
        if row["host"]:
            row["command"] = _command_on(row["host"], row["command"])
            row["session"] = row["session"] and {**row["session"], "host": row["host"]}
    rows.sort(key=lambda row: row["at"], reverse=True)
    ranks = {reason: rank for rank, reason in enumerate(REASONS)}
    return sorted(rows, key=lambda row: ranks.get(row["reason"], len(ranks)))


def _command_on(host: str, command: str) -> str:
    """The user pastes this command into a shell, so each word from the host is quoted again."""
    try:
        words = shlex.split(command[:LONGEST_COMMAND])[1:]
    except ValueError:
        words = []
    return shell.join(["ohctl", "--host", host, *(words or ["inbox"])])


MERGERS: dict[str, Callable[[Answers, Row], Any]] = {
    "sessions.list": _sessions,
    "sessions.latest": _latest,
    "sessions.search": _hits,
    "sessions.recall": _recalled,
    "projects.list": _projects,
    "usage.summary": _usage,
    "inbox.list": _inbox,
}
