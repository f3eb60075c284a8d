"""A connection to a host's daemon. What comes from there is checked like any other input."""

import contextlib
import json
import math
import subprocess
import time
import types
import typing
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Any

from openharness_client import results
from openharness_client.wire.connection import Connection
from openharness_client.wire.hosts import ssh
from openharness_client.wire.hosts.known import Host

# This holds the rows of about 40,000 sessions.
LARGEST_ANSWER = 32 << 20
# Values are counted too, since a parsed value takes up to 30 times the memory of its text.
MOST_VALUES = 1_500_000
# A query that goes to one host alone may take this long.
QUERY_SECONDS = 60
# A check of a host may have to log in first.
CHECK_SECONDS = 15
DROPPED = "the connection dropped before the answer was complete"
# Our own code uses these methods' results, so their shapes are checked.
_SHAPES: dict[str, Any] = {
    "sessions.list": list[results.Session],
    "sessions.latest": results.Session | None,
    "sessions.get": results.Session,
    "sessions.search": list[results.SearchHit],
    "sessions.recall": list[results.RecalledSession],
    "projects.list": list[results.Project],
    "projects.repository": results.Repository | None,
    "projects.repositories": list[results.Repository],
    "usage.summary": results.UsageSummary,
    "inbox.list": list[results.InboxRow],
    "daemon.status": results.Status,
    "daemon.warnings": list[str],
}


class Relay(Connection):
    def __init__(self, state_dir: str, host: Host, deadline: float = math.inf) -> None:
        """`deadline` holds for all answers. Without one, only the greeting must come in time."""
        greet_by = time.monotonic() + ssh.timeout() if deadline == math.inf else deadline
        self._channel = channel = ssh.Channel(
            state_dir, host, ssh.relay_line(host), subprocess.PIPE
        )
        super().__init__(channel.incoming, channel.outgoing, channel.close)
        self._deadline = deadline
        self._answer_by: float | None = None
        try:
            self.clock_warning = ssh.clock_warning(host, channel.greeting(greet_by))
        except BaseException:
            self.close()
            raise
        self._received += channel.after_greeting

    def request(
        self, method: str, params: object, on_wait: Callable[[], None] | None = None
    ) -> Any:
        seconds = ssh.timeout(QUERY_SECONDS) if method in _SHAPES else math.inf
        self._answer_by = min(self._deadline, time.monotonic() + seconds)
        with self._as_host_errors():
            result = super().request(method, params, on_wait)
            if not _conforms(result, _SHAPES.get(method, Any)):
                raise TypeError("not the shape of this method's result")
        return result

    def notification(self) -> Any:
        with self._as_host_errors():
            return super().notification()

    @contextlib.contextmanager
    def _as_host_errors(self) -> Iterator[None]:
        try:
            yield
        except ConnectionError:
            raise self._channel.failure(DROPPED) from None
        except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
            raise self._error("its answer is not one that this OpenHarness understands") from None
        finally:
            self._answer_by = None

    def _decoded(self, line: bytearray) -> Any:
        if sum(map(line.count, b",[{")) > MOST_VALUES:
            raise self._error("its answer is too large; ask for fewer rows")
        message = json.loads(line.decode(), parse_constant=int)  # `int` refuses NaN.
        if self._answer_by and message["id"] not in (self._last_id, None):
            raise ValueError("not the answer to our request")
        return message

    def _read(self, seconds: float) -> bool:
        if (left := (self._answer_by or math.inf) - time.monotonic()) <= 0:
            raise self._channel.too_slow()
        if len(self._received) > LARGEST_ANSWER:
            raise self._error("its answer is too large; ask for fewer rows")
        return super()._read(min(seconds, left))

    def _error(self, cause: str) -> ssh.HostError:
        return ssh.HostError(self._channel.host, cause)


def check(state_dir: str, host: Host) -> tuple[str, str | None]:
    """Return a summary of the host's daemon, and a warning if the host's clock is off."""
    deadline = time.monotonic() + ssh.timeout(CHECK_SECONDS)
    with contextlib.closing(Relay(state_dir, host, deadline)) as relay:
        status = relay.request("daemon.status", {})
    return f"OpenHarness {status['version'][:40]} answers", relay.clock_warning


def _conforms(value: Any, shape: Any) -> bool:
    """Whether a value has a type. Pydantic could tell, but its import is slower than the query."""
    origin, inner = typing.get_origin(shape), typing.get_args(shape)
    if origin in (typing.Union, types.UnionType, typing.NotRequired):
        return any(_conforms(value, each) for each in inner)
    if origin is list:
        return isinstance(value, list) and all(_conforms(item, inner[0]) for item in value)
    if origin is dict:
        return isinstance(value, dict) and all(_conforms(item, inner[1]) for item in value.values())
    if hasattr(shape, "__required_keys__"):
        if not isinstance(value, dict):
            return False
        times = (
            value[key] for key in ("updatedAt", "at", "resetsAt") if value.get(key) is not None
        )
        if not all(datetime.fromisoformat(moment).tzinfo for moment in times):
            return False
        fields = ((value[key], kind) for key, kind in shape.__annotations__.items() if key in value)
        return shape.__required_keys__ <= value.keys() and all(_conforms(*each) for each in fields)
    if shape in (int, float):
        return isinstance(value, shape | int) and abs(value) < 2**63
    # A newer version may have more values for a Literal.
    return shape is Any or isinstance(value, str if origin is typing.Literal else shape)
