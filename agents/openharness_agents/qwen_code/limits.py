"""When a quota that Qwen Code ran into is lifted."""

import contextlib
import re
from datetime import UTC, datetime, timedelta

_RESET = re.compile(r"reset at (\d\d-\d\d \d\d:\d\d:\d\d) UTC")


def reset_time(message: str, at: float) -> float | None:
    """Alibaba's plans name the day without its year."""
    if found := _RESET.search(message):
        now = datetime.fromtimestamp(at, UTC)
        for year in (now.year, now.year + 1):
            with contextlib.suppress(ValueError):
                moment = datetime.fromisoformat(f"{year}-{found[1]}").replace(tzinfo=UTC)
                if moment > now - timedelta(days=1):
                    return moment.timestamp()
    return None
