"""Lengths of time as people type them."""

import re

_SECONDS = {"h": 3600, "m": 60, "s": 1}
_PART = r"(\d{1,9}(?:\.\d+)?)\s*([hms])\s*"


def seconds(text: str) -> float:
    """Read `90`, `45m` or `1h30m`. Raises `ValueError`."""
    spelled = text.strip().lower()
    if re.fullmatch(r"[\d.]+", spelled):
        spelled += "s"
    if not re.fullmatch(f"(?:{_PART})+", spelled):
        raise ValueError(f"{text[:80]!r} is no time such as 90, 45m or 1h30m")
    return sum(float(amount) * _SECONDS[unit] for amount, unit in re.findall(_PART, spelled))
