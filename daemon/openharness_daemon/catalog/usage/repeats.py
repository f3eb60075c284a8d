"""Finds the model calls that a fork or a copy repeats, so that each call counts only once.

A call counts for the oldest file that holds it. Once that file is deleted, it counts for the next.
"""

import collections
from collections.abc import Sequence

from openharness_agents.contract.reading.model_calls import KEY_BYTES
from openharness_daemon.catalog.index.schema import SessionUsage
from openharness_daemon.catalog.index.store import Store


def repeated_calls(store: Store, usages: list[SessionUsage]) -> dict[int, set[int]]:
    """Return the keys of the calls that an older file holds too, by the id of the later file."""

    def age(usage: SessionUsage) -> tuple[float, ...]:
        row = store.row_of(usage)
        return row.copied_calls, row.started or 0, len(usage.keys), usage.id

    seen: set[int] = set()
    repeated = {}
    for usage in sorted(_with_shared_calls(usages), key=age):
        repeated[usage.id] = seen.intersection(call_keys(usage.keys))
        seen.update(call_keys(usage.keys))
    return repeated


def call_keys(packed: bytes) -> Sequence[int]:
    return memoryview(packed).cast("q")


def _with_shared_calls(usages: list[SessionUsage]) -> list[SessionUsage]:
    """Return the files that share a call with another file.

    A fork or a copy begins with a call of its original, so only first calls are looked for.
    A set of all calls would take ten times the memory.
    """
    firsts = collections.Counter(call_keys(b"".join([one.keys[:KEY_BYTES] for one in usages])))
    others = call_keys(b"".join([one.keys[KEY_BYTES:] for one in usages]))
    shared = set(firsts).intersection(others)
    shared.update(key for key, count in firsts.items() if count > 1)
    if not shared:
        return []
    return [one for one in usages if not shared.isdisjoint(call_keys(one.keys))]
