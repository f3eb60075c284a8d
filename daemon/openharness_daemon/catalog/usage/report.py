"""Puts prices to the totals of tokens."""

import collections
from collections.abc import Callable, Sequence
from typing import NamedTuple

from openharness_agents.contract.reading.model_calls import Tokens, parts_of, total
from openharness_client.results import Grouping, Spending, UsageRow, UsageSummary
from openharness_daemon.catalog.usage import prices
from openharness_daemon.catalog.usage.totals import PERIODS, Totals

NOTE = "Cost is an estimate at API prices; a subscription is billed otherwise."


class _Priced(NamedTuple):
    sku: str
    tokens: Tokens
    cost: float | None


def report(totals: Totals, by: Grouping, cancelled: Callable[[], bool]) -> UsageSummary:
    """Make the rows: periods oldest first, and other rows dearest first. It may run a worker."""
    prices.learn((sku for _, sku, _, _ in totals), cancelled)
    parts: dict[str, list[_Priced]] = collections.defaultdict(list)
    for (key, sku, day, size), tokens in totals.items():
        parts[key].append(_Priced(sku, tokens, prices.cost(sku, day, size, tokens)))
    rows: list[UsageRow] = [
        {"key": _as_utf8(key), **_spending(parts[key])} for key in sorted(parts)
    ]
    if by not in PERIODS:
        rows.sort(key=lambda row: -(row["costUsd"] or 0))
    whole = _spending([part for some in parts.values() for part in some])
    return {"rows": rows, "total": whole, "note": NOTE}


def _spending(parts: Sequence[_Priced]) -> Spending:
    given, output, read, written, _ = total(part.tokens for part in parts)
    costs = [part.cost for part in parts if part.cost is not None]
    return {
        "inputTokens": given,
        "outputTokens": output,
        "cacheReadTokens": read,
        "cacheWriteTokens": written,
        "costUsd": round(sum(costs), 8) if costs or not parts else None,
        "unpricedModels": sorted({_label(part.sku) for part in parts if part.cost is None}),
    }


def _label(sku: str) -> str:
    model, _, speed = parts_of(sku)
    return _as_utf8(f"{model} ({speed})" if speed else model)


def _as_utf8(name: str) -> str:
    return name.encode(errors="replace").decode()
