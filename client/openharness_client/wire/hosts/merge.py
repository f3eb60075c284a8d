"""One question to this machine and to several hosts at once, and one answer from theirs."""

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
from openharness_client.wire.caller import for_any_daemon
from openharness_client.wire.hosts import checkouts, ssh
from openharness_client.wire.hosts.checkouts import Ask
from openharness_client.wire.hosts.known import Host
from openharness_client.wire.hosts.relay import Relay

LONGEST_COMMAND = 5000
TURNS = 5
"""As many as `sessions.recall` gives by default."""

Row = dict[str, Any]
Answers = list[tuple[str | None, Any]]
"""Each with the name of its host, or None for this machine."""


def ask_all(
    here: Ask,
    state_dir: str,
    hosts: Sequence[Host],
    method: str,
    given: Mapping[str, object],
    warn: Callable[[str], None],
) -> Any:
    """A host that fails is named through `warn`, and the others' answer stands."""
    params: Row = for_any_daemon(given)
    offset, limit = params.pop("offset", 0), params.get("limit")
    if method not in MERGERS or offset < 0 or (limit or 0) < 0:
        return here(method, dict(given))
    if limit:
        params["limit"] = 0 if method == "projects.list" else offset + limit
    repository = checkouts.repository_of(here, params) if hosts else None
    deadline = time.monotonic() + ssh.patience()

    def ask_host(host: Host) -> tuple[list[Any], str | None]:
        try:
            with contextlib.closing(Relay(state_dir, host, deadline)) as relay:
                requests = checkouts.counterparts(relay.request, repository, params)
                return [_ask(relay.request, method, each) for each in requests], relay.clock_warning
        except OpenHarnessError as error:
            cause = str(error).removeprefix(f"{host.name}: ")[:500]
            return [], f"{host.name} is left out: {cause}"

    with ThreadPoolExecutor(len(hosts) or 1) as pool:
        asked = pool.map(ask_host, hosts)
        answers: Answers = [(None, _ask(here, method, params))]
        for host, (parts, warning) in zip(hosts, asked, strict=True):
            answers += [(host.name, part) for part in parts]
            if warning:
                warn(warning)
    merged = MERGERS[method](answers, params)
    return (
        merged[offset : offset + limit if limit else None] if isinstance(merged, list) else merged
    )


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
    """Several words are ranked, and ranks cannot be compared: each machine's best come first."""
    rows = _sessions(answers, {})
    if len(params.get("words", ())) + bool(params.get("query")) < 2:
        return rows
    ranks = {(host, hit["path"]): n for host, hits in answers for n, hit in enumerate(hits)}
    return sorted(rows, key=lambda row: ranks[row["host"], row["path"]])


def _recalled(answers: Answers, params: Row) -> list[Row]:
    """Scores cannot be compared, so each machine's best come first. The limit counts turns."""
    ranks = {(host, hit["path"]): n for host, hits in answers for n, hit in enumerate(hits)}
    rows = sorted(_sessions(answers, {}), key=lambda row: ranks[row["host"], row["path"]])
    turns = sorted((n, place) for place, row in enumerate(rows) for n in range(len(row["turns"])))
    kept = collections.Counter(place for _, place in turns[: params.get("limit", TURNS) or None])
    return [{**rows[place], "turns": rows[place]["turns"][:n]} for place, n in kept.items()]


def _latest(answers: Answers, params: Row) -> Row | None:
    rows = _sessions([(host, [row]) for host, row in answers if row], {})
    return min(rows, key=lambda row: bool(row["archived"] or row["jobId"]), default=None)


def _projects(answers: Answers, params: Row) -> list[Row]:
    """A repository is one row, with the host and path of its newest checkout."""
    merged: list[Row] = []
    # Only those with the same first commit or remote can be the same.
    candidates: dict[str, list[tuple[Any, Row]]] = collections.defaultdict(list)
    for row in sorted(_rows(answers), key=_updated, reverse=True):
        repository = row.pop("repository")
        marks = (
            [*filter(None, [repository["firstCommit"]]), *repository["remotes"]]
            if repository
            else []
        )
        alike = (pair for mark in marks for pair in candidates[mark])
        project = next((one for other, one in alike if checkouts.is_same(repository, other)), None)
        if not project:
            merged.append(project := {**row, "sessions": collections.Counter(), "checkouts": []})
        project["sessions"].update(row["sessions"])
        project["checkouts"].append({"host": row["host"], "path": row["path"]})
        for mark in marks:
            candidates[mark].append((repository, project))
    return merged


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
    """People paste it here, so each word that the host sent is quoted anew."""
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
