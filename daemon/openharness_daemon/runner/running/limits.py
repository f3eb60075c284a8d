"""Which agents are at their usage limit, and until when. All of the daemon's jobs share this."""

import threading
import time
from collections.abc import Iterable

MARGIN_SECONDS = 5  # The provider's clock may be behind ours.
# Where the time of the reset is not known, the pauses double from the first to the longest.
FIRST_PAUSE_SECONDS = 60
LONGEST_PAUSE_SECONDS = 3600


class UsageLimits:
    def __init__(self) -> None:
        self._until: dict[str, float] = {}
        self._pauses: dict[str, float] = {}
        self._lock = threading.Lock()

    def reached(self, agent: str, resets_at: float | None) -> None:
        """Record that an agent is at its limit. A reset time in the past counts as unknown."""
        with self._lock:
            now = time.time()
            if resets_at and resets_at > now:
                self._until[agent] = resets_at + MARGIN_SECONDS
            elif self._until.get(agent, 0) <= now:  # Several jobs may meet one limit at once.
                pause = self._pauses.get(agent, FIRST_PAUSE_SECONDS)
                self._until[agent] = now + pause
                self._pauses[agent] = min(2 * pause, LONGEST_PAUSE_SECONDS)

    def lifted(self, agent: str) -> None:
        with self._lock:
            self._until.pop(agent, None)
            self._pauses.pop(agent, None)

    def until(self, agents: Iterable[str]) -> float | None:
        """When the first of these agents can work again, or None if one can now."""
        earliest = min(self._until.get(agent, 0) for agent in agents)
        return earliest if earliest > time.time() else None
