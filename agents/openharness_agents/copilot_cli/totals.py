"""Older versions record tokens only at an exit, as totals since the session began."""

from collections.abc import Iterator

from openharness_agents.contract.reading.fields import count
from openharness_agents.parsing.records import Record

COUNTS = ("inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens")

Totals = dict[str, list[int]]
"""For each model, the number of calls and then the `COUNTS`."""


def totals_in(shutdown: Record) -> Totals:
    return {
        model: [count(one["requests"].get("count")), *(count(one["usage"].get(n)) for n in COUNTS)]
        for model, one in (shutdown.get("modelMetrics") or {}).items()
    }


def calls_between(earlier: Totals, later: Totals, replies: int) -> Iterator[Record]:
    """The growth of the totals as calls of equal size. One large call would get a higher price.

    Totals that fell, or grew by fewer calls than the run has `replies`, have started again.
    """
    growth = {
        model: [new - old for new, old in zip(counts, earlier.get(model, [0] * 5), strict=True)]
        for model, counts in later.items()
    }
    has_fallen = any(min(counts) < 0 for counts in growth.values())
    if has_fallen or sum(counts[0] for counts in growth.values()) < replies:
        growth = later
    for model, (made, *tokens) in growth.items():
        pieces = max(1, min(made, replies))
        for piece in range(pieces if any(tokens) else 0):
            shares = ((amount + piece) // pieces for amount in tokens)
            yield {"model": model, **dict(zip(COUNTS, shares, strict=True))}
