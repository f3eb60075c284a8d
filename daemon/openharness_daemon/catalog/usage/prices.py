"""Prices at the providers' API rates, from the data that genai-prices ships. No network is used.

A SKU names a model with its provider and speed. The library takes half a second and 30 MB to load,
so a worker asks it, once for each SKU.
"""

import contextlib
import math
import operator
import re
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime, time
from typing import TYPE_CHECKING

from openharness_agents.contract.reading.model_calls import CONTEXT_SIZES, Tokens, parts_of
from openharness_daemon.process.workers import run_in_worker

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo

Tariff = list[tuple[float, list[Sequence[float]]]]
"""A SKU's prices, newest first.

Each has its start time and the dollars per token, which are indexed by `CONTEXT_SIZES` and then in
the order of `Tokens`.
"""

FREE: Tariff = [(-math.inf, [(0, 0, 0, 0, 0)] * len(CONTEXT_SIZES))]
# OpenRouter resells most models, so its prices stand in for a maker that the library lacks.
RESELLER = "openrouter"
_LOCAL_PROVIDER = re.compile(r"ollama|lm.?studio|llama.?cpp|vllm|mlx|foundry.local|local")
# This matches a model that the user runs, such as `deepseek-r1:14b`, but not a cloud's `name:0`.
_DOWNLOADED = re.compile(r":(?!\d+$)|gguf")

_tariffs: dict[str, Tariff] = {}


def learn(skus: Iterable[str], cancelled: Callable[[], bool]) -> None:
    """Look up the prices that are not known yet. This may run a worker, so hold no lock."""
    if unknown := list(set(skus) - _tariffs.keys()):
        _tariffs.update(run_in_worker(_look_up, unknown, cancelled=cancelled))


def cost(sku: str, at: float, size: int, tokens: Tokens) -> float | None:
    """Return the cost in dollars, or None if there is no price. `learn` must have had the SKU."""
    for start, rates in _tariffs[sku]:
        if start <= at:
            return float(sum(map(operator.mul, rates[size], tokens)))
    return None


def _look_up(skus: list[str]) -> dict[str, Tariff]:
    return {sku: _tariff_of(*parts_of(sku.lower())) for sku in skus}


def _tariff_of(name: str, provider: str, speed: str) -> Tariff:
    is_local = _LOCAL_PROVIDER.fullmatch(provider) and not name.endswith("cloud")
    if is_local or name.endswith((":free", "-free")):
        return FREE
    if not (model := _find(name, provider)):
        return []
    # The library matched only the beginning of the name, so it found the standard model.
    if name.endswith("-fast") and "fast" not in model.id:
        speed = "fast"
    return _tariff(model, speed)


def _find(name: str, provider: str) -> "ModelInfo | None":
    """Find the model in the provider's list, or else in the maker's, or else in the reseller's."""
    from genai_prices.data_snapshot import get_snapshot

    def listed(name: str, provider: str | None) -> "ModelInfo | None":
        with contextlib.suppress(LookupError):
            return get_snapshot().find_provider_model(name, None, provider, None)[1]
        return None

    if provider and (model := listed(name, provider)):
        return model
    if _DOWNLOADED.search(name):
        return None
    # A gateway or a cloud puts its own prefix before the maker's name for a model.
    for start in (0, *(at + 1 for at, character in enumerate(name) if character in "/.")):
        if model := listed(name[start:], None):
            return model
    resold = get_snapshot().find_provider(None, RESELLER, None).models
    return next((one for one in resold if one.id.endswith(f"/{name.rpartition('/')[2]}")), None)


def _tariff(model: "ModelInfo", speed: str) -> Tariff:
    from genai_prices import Usage
    from genai_prices.types import StartDateConstraint

    # The library would give the standard price for a speed that it does not know.
    tier = {"speed": speed, "service_tier": speed} if speed else {}
    variants = [one for one in model.price_variants or () if one.when.items() <= tier.items()]

    def is_offered(moment: datetime) -> bool:
        terms = (variant.constraint for variant in variants)
        return not speed or any(not term or term.active(moment) for term in terms)

    def rates(moment: datetime, context: int) -> Sequence[float]:
        def price(**counts: int) -> float:
            usage = Usage(input_tokens=context, **counts)
            return float(model.get_prices(moment, tier).calc_price(usage)["total_price"])

        plain, written = price(), price(cache_write_tokens=context)
        output = price(output_tokens=context) - plain
        surcharge = price(cache_write_tokens=context, cache_write_1h_tokens=context) - written
        read = price(cache_read_tokens=context)
        return [dollars / context for dollars in (plain, output, read, written, surcharge)]

    changes = [one.constraint for one in model.prices] if isinstance(model.prices, list) else []
    changes += [variant.constraint for variant in variants]
    days = {change.start_date for change in changes if isinstance(change, StartDateConstraint)}
    moments = [datetime.combine(day, time(), UTC) for day in sorted(days, reverse=True)]
    starts = [
        *((one.timestamp(), one) for one in moments),
        (-math.inf, datetime.fromtimestamp(0, UTC)),
    ]
    return [
        (start, [rates(moment, size + 1) for size in CONTEXT_SIZES])
        for start, moment in starts
        if is_offered(moment)
    ]
