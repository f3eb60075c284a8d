"""Prices at the providers' API rates, from the data that genai-prices ships. No network is used.

The library takes half a second and 30 MB to load, so a worker asks it, once for each model.
"""

import contextlib
import math
import operator
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime, time
from typing import TYPE_CHECKING

from openharness_agents.contract.calls import CONTEXT_SIZES, Tokens
from openharness_daemon.process.workers import run_in_worker

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo

Tariff = list[tuple[float, list[Sequence[float]]]]
"""Newest first: from when on, and for each of `CONTEXT_SIZES`, the dollars for each of `Tokens`."""

_tariffs: dict[str, Tariff] = {}


def learn(models: Iterable[str], cancelled: Callable[[], bool]) -> None:
    """It may run a worker, so hold no lock."""
    if unknown := list(set(models) - _tariffs.keys()):
        _tariffs.update(run_in_worker(_look_up, unknown, cancelled=cancelled))


def cost(model: str, at: float, size: int, tokens: Tokens) -> float | None:
    """In dollars, for a model that was learnt; None if it has no price."""
    for start, rates in _tariffs[model]:
        if start <= at:
            return float(sum(map(operator.mul, rates[size], tokens)))
    return None


def _look_up(models: list[str]) -> dict[str, Tariff]:
    from genai_prices import Usage, calc_price

    tariffs: dict[str, Tariff] = {model: [] for model in models}
    for model in models:
        # A gateway or a cloud puts its own prefix before the maker's name for a model.
        starts = [0, *(at + 1 for at, character in enumerate(model) if character in "/.")]
        for start in starts:
            with contextlib.suppress(LookupError):
                tariffs[model] = _tariff(calc_price(Usage(), model[start:]).model)
                break
    return tariffs


def _tariff(model: "ModelInfo") -> Tariff:
    from genai_prices import Usage
    from genai_prices.types import StartDateConstraint

    def rates(moment: datetime, context: int) -> Sequence[float]:
        def price(**counts: int) -> float:
            usage = Usage(input_tokens=context, **counts)
            return float(model.get_prices(moment).calc_price(usage)["total_price"])

        plain, written = price(), price(cache_write_tokens=context)
        output = price(output_tokens=context) - plain
        surcharge = price(cache_write_tokens=context, cache_write_1h_tokens=context) - written
        read = price(cache_read_tokens=context)
        return [dollars / context for dollars in (plain, output, read, written, surcharge)]

    changes = [one.constraint for one in model.prices] if isinstance(model.prices, list) else []
    days = [change.start_date for change in changes if isinstance(change, StartDateConstraint)]
    moments = [datetime.combine(day, time(), UTC) for day in sorted(days, reverse=True)]
    starts = [
        *((one.timestamp(), one) for one in moments),
        (-math.inf, datetime.fromtimestamp(0, UTC)),
    ]
    return [
        (start, [rates(moment, size + 1) for size in CONTEXT_SIZES]) for start, moment in starts
    ]
