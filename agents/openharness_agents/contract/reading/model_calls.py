"""A session's requests to a model, packed so that they are cheap to keep, add up and compare."""

import bisect
import collections
import functools
import marshal
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from openharness_agents.contract.reading.fields import LONGEST_NAME

KEY_BYTES = 8
# Every time zone's day begins on a quarter of an hour.
SLOT_SECONDS = 900
# Some models cost more once the input is longer than one of these.
CONTEXT_SIZES = (0, 32_000, 100_000, 128_000, 200_000, 256_000, 272_000, 512_000)

Tokens = Sequence[int]
"""Input, output, cache reads, cache writes, and the part of those that is kept for an hour."""
ModelCall = tuple[float | None, str, int, int, int, int, int]
"""One request to a model: its time, its SKU (see `sku_of`) and its `Tokens`."""
Sum = tuple[int, str, int, tuple[int, ...]]
"""The start of a slot of time, a SKU, an index into `CONTEXT_SIZES`, and the tokens."""

UNRECORDED = "tokens not recorded"
"""In place of a speed, it marks calls whose cost is unknown because the file has no counts."""


class PackedCalls(NamedTuple):
    keys: bytes = b""
    """A hash of each call's id, which is the same in every copy of the call."""
    sums: tuple[Sum, ...] = ()
    details: tuple[bytes, ...] = ()
    """The marshalled calls themselves, for a report in which only some of them count."""

    def extended(self, calls: Mapping[str, ModelCall]) -> "PackedCalls":
        """A copy that also holds these calls, which are given by id. Known ones are left out."""
        from hashlib import blake2s  # It loads OpenSSL, which a brief does not need.

        keyed = {
            blake2s(call_id.encode("utf-8", "replace")).digest()[:KEY_BYTES]: call
            for call_id, call in calls.items()
        }
        if self.keys:
            keyed = {key: call for key, call in keyed.items() if key not in self.keys}
        if not keyed:
            return self
        new = list(keyed.values())
        details = (*self.details, marshal.dumps(new))
        return PackedCalls(self.keys + b"".join(keyed), (*self.sums, *sums_of(new)), details)


def unpacked(details: Iterable[bytes]) -> list[ModelCall]:
    return [call for piece in details for call in marshal.loads(piece)]


def sums_of(calls: Iterable[ModelCall]) -> list[Sum]:
    groups: dict[tuple[float, str, int], list[Tokens]] = collections.defaultdict(list)
    for call in calls:
        at, sku, given, _, read, written, _ = call
        size = bisect.bisect_left(CONTEXT_SIZES, given + read + written, 1) - 1
        groups[(at or 0) // SLOT_SECONDS, sku, size].append(call[2:])
    return [
        (int(slot) * SLOT_SECONDS, sku, size, tokens)
        for (slot, sku, size), counts in groups.items()
        if any(tokens := total(counts)) or sku.endswith(UNRECORDED)
    ]


def total(counts: Iterable[Tokens]) -> tuple[int, ...]:
    return tuple(map(sum, zip(*counts, strict=True))) or (0, 0, 0, 0, 0)


@functools.lru_cache(maxsize=256)
def sku_of(model: str | None, provider: str | None = None, speed: str | None = None) -> str:
    """All that sets a call's price, as one string, which is quick to store and to hash."""
    parts = (model or "unknown", provider or "", speed or "")
    return "\t".join(part[:LONGEST_NAME].replace("\t", " ") for part in parts)


def parts_of(sku: str) -> list[str]:
    """The model, the provider and the speed. The last two may be empty."""
    return sku.split("\t")
