"""Seeded conversations for the synthetic corpus, before they are put in an agent's format."""

import functools
import json
import math
import random
import re
import sysconfig
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

Record = dict[str, Any]

# Words only, in a comment or a docstring.
PROSE_LINE = re.compile(r"^[ #]*((?:[\w'(),.`-]+ +){6,}[\w'(),.`-]+)$", re.MULTILINE)
LIBRARY_PACKAGES = ("asyncio", "concurrent/futures", "email", "http", "logging", "unittest")
MOST_CALLS_IN_A_TURN = 30
SYLLABLES = [c + v for c in "bcdfghklmnprstvwz" for v in ("a", "e", "i", "o", "u", "an", "er")]

encode = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False, check_circular=False).encode


def iso(seconds: float) -> str:
    """Format a time as the agents do: UTC with milliseconds."""
    whole = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(int(seconds)))
    return f"{whole}.{int(seconds % 1 * 1000):03d}Z"


@functools.cache
def natural_text() -> tuple[str, str]:
    """Code, and English about that code, from the standard library of the Python that runs."""
    library = Path(sysconfig.get_path("stdlib"))
    folders = (library, *(library / name for name in LIBRARY_PACKAGES))
    files = [file for folder in folders for file in sorted(folder.glob("[a-z]*.py"))]
    code = "".join(file.read_text(errors="replace") for file in files)
    return code, " ".join(PROSE_LINE.findall(code))


class Source:
    """Seeded ids and text. Text is sliced from pools built once, which keeps generation fast."""

    def __init__(self, seed: int) -> None:
        self.rng = rng = random.Random(seed)
        self.names = ["".join(rng.choices(SYLLABLES, k=rng.randint(2, 4))) for _ in range(200)]
        self._code, self._prose = natural_text()
        self.instructions = self.prose(19_000)

    def _slice(self, pool: str, size: int) -> str:
        start = pool.index(" ", int(self.rng.random() * (len(pool) - size - 2_000))) + 1
        return pool[start : pool.index(" ", start + size)]

    def prose(self, size: int) -> str:
        return self._slice(self._prose, size)

    def code(self, size: int) -> str:
        return self._slice(self._code, size)

    def size(self, median: int, limit: int) -> int:
        return max(20, min(limit, int(self.rng.lognormvariate(math.log(median), 0.9))))

    def hex(self, digits: int) -> str:
        return f"{self.rng.getrandbits(digits * 4):0{digits}x}"

    def uuid(self) -> str:
        h = self.hex(30)
        return f"{h[:8]}-{h[8:12]}-4{h[12:15]}-a{h[15:18]}-{h[18:]}"


@dataclass
class Step:
    """One thing that happens in a conversation, before it is put in an agent's format."""

    kind: str  # "user", "assistant", "shell" or "write"
    at: float
    text: str
    target: str = ""  # the command run, or the file written


@dataclass
class Session:
    """One session being written. Writers add to `size`, and `steps` stops at `budget`."""

    source: Source
    id: str
    cwd: str
    needle: str
    start: float
    budget: int
    size: int = 0
    updated: float = 0.0
    lines: list[str] = field(default_factory=list)
    written: set[str] = field(default_factory=set)

    def add(self, record: Record) -> None:
        line = encode(record)
        self.size += len(line) + 1
        self.lines.append(line)

    def steps(self) -> Iterator[Step]:
        """Yield whole turns, each ending in an assistant message, until the budget is spent."""
        source, rng = self.source, self.source.rng
        at = self.start + 1
        suffix = f" {self.needle}"
        output_median = 12_000 if self.budget > 2_000_000 else 2_000
        while True:
            yield Step("user", at, source.prose(source.size(140, 4_000)) + suffix)
            suffix = ""
            for _ in range(rng.randint(0, MOST_CALLS_IN_A_TURN)):
                room = self.budget - self.size
                if room < 2_000:
                    break
                at += rng.uniform(2, 20)
                name = rng.choice(source.names)
                if rng.random() < 0.25:
                    path = f"{self.cwd}/src/{name}.py"
                    self.written.add(path)
                    yield Step("write", at, source.code(source.size(1_200, room // 2)), path)
                else:
                    output = source.code(source.size(output_median, min(room // 2, 200_000)))
                    yield Step("shell", at, output, f"rg -n {name} src")
            self.updated = at = at + rng.uniform(2, 20)
            yield Step("assistant", at, source.prose(source.size(450, 8_000)))
            if self.budget - self.size < 2_000:
                return
            at += rng.uniform(10, 300)

    def jsonl(self) -> str:
        return "\n".join(self.lines) + "\n"
