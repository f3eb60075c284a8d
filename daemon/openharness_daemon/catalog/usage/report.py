"""Puts prices to a tally of tokens."""

import collections
from collections.abc import Callable, Sequence
from typing import NamedTuple

from openharness_agents.contract.calls import separated
from openharness_client.results import Grouping, Spending, UsageRow, UsageSummary
from openharness_daemon.catalog.usage import prices
from openharness_daemon.catalog.usage.tally import PERIODS, Tally

NOTE = "Cost is an estimate at API prices; a subscription is billed otherwise."


class _Priced(NamedTuple):
    model: str
    tokens: int
    cost: float | None


def report(tally: Tally, by: Grouping, cancelled: Callable[[], bool]) -> UsageSummary:
    """Periods come oldest first, and other rows dearest first. It may run a worker."""
    prices.learn((model for _, model, _, _ in tally), cancelled)
    parts: dict[str, list[_Priced]] = collections.defaultdict(list)
    for (key, model, day, size), tokens in tally.items():
        parts[key].append(_Priced(model, tokens, prices.cost(model, day, size, separated(tokens))))
    rows: list[UsageRow] = [{"key": _text(key), **_spending(parts[key])} for key in sorted(parts)]
    if by not in PERIODS:
        rows.sort(key=lambda row: -(row["costUsd"] or 0))
    total = _spending([part for some in parts.values() for part in some])
    return {"rows": rows, "total": total, "note": NOTE}


def _spending(parts: Sequence[_Priced]) -> Spending:
    given, output, read, written, _ = separated(sum(part.tokens for part in parts))
    costs = [part.cost for part in parts if part.cost is not None]
    return {
        "inputTokens": given,
        "outputTokens": output,
        "cacheReadTokens": read,
        "cacheWriteTokens": written,
        "costUsd": round(sum(costs), 8) if costs or not parts else None,
        "unpricedModels": sorted({_text(part.model) for part in parts if part.cost is None}),
    }


def _text(name: str) -> str:
    return name.encode(errors="replace").decode()
