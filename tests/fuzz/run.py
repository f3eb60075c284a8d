"""Fuzzes a reader or the socket's framing with atheris (`pip install atheris`).

.venv/bin/python -m tests.fuzz.run claude-code|codex|gemini-cli|socket -max_total_time=600
"""

import json
import random
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["openharness_agents", "openharness_daemon"]):
    from tests.fuzz import targets

STRANGE_VALUES = (
    None,
    True,
    0,
    -1,
    2**70,
    1e999,
    "",
    "\ud83d",
    "\0",
    "/",
    "..",
    [],
    {},
    [[]],
    [{}],
)


def mutate(data, most, seed):
    """Byte mutations seldom leave valid JSON, so half of the time a value is swapped instead."""
    chance, lines = random.Random(seed), data.split(b"\n")
    number = chance.randrange(len(lines))
    try:
        holder = record = json.loads(lines[number])
        while True:
            key = chance.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
            if not (isinstance(holder[key], dict | list) and holder[key] and chance.random() < 0.7):
                break
            holder = holder[key]
        holder[key] = chance.choice(STRANGE_VALUES)
        lines[number] = json.dumps(record).encode()
    except (ValueError, TypeError, IndexError, RecursionError):
        return atheris.Mutate(data, most)
    return b"\n".join(lines)[:most] if seed % 2 else atheris.Mutate(data, most)


def main():
    name, *options = sys.argv[1:]
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        seeds = Path(scratch, "seeds")
        seeds.mkdir()
        for number, seed in enumerate(targets.seeds(name, Path(scratch))):
            (seeds / str(number)).write_bytes(seed)
        target = targets.make(name, Path(scratch))
        argv = [sys.argv[0], str(seeds), "-max_len=8192", "-timeout=20", *options]
        atheris.Setup(argv, target, custom_mutator=mutate)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
