"""The fuzzer's checks, on its seeds and on damaged copies of them."""

import random

import pytest

from tests.fuzz import targets


@pytest.mark.parametrize("name", targets.NAMES)
def test_the_checks_hold_for_damaged_seeds(tmp_path, name):
    target, chance = targets.make(name, tmp_path), random.Random(5)
    seeds = list(filter(None, targets.seeds(name, tmp_path)))
    assert seeds
    for seed in seeds:
        target(seed)
        for _ in range(5):
            cut = chance.randrange(len(seed))
            target(seed[:cut] + chance.randbytes(2) + seed[cut + chance.randrange(20) :])
