"""Calling any method: connecting, starting the daemon, and surviving its restart."""

import os
from collections.abc import Callable, Generator, Mapping
from typing import Any, Self

from openharness_agents import roots_of
from openharness_client.errors import (
    DaemonUnavailable,
    InternalError,
    InvalidParams,
    MethodNotFound,
    OpenHarnessError,
)
from openharness_client.wire import paths
from openharness_client.wire.connection import Connection, open_socket, watchdog

ATTEMPTS = 3


def _only_reads_catalog(method: str) -> bool:
    return method.startswith(("sessions.", "inbox.", "threads.")) or method in (
        "projects.list",
        "projects.repositories",
        "usage.summary",
        "daemon.status",
        "daemon.diagnose",
        "daemon.warnings",
    )


def _in_own_zone(moment: str, end_of_day: bool) -> str:
    """The daemon's time zone may be another. What is no date is left for it to refuse."""
    from openharness_client.times import local_time

    try:
        return local_time(moment, end_of_day).isoformat()
    except (ValueError, OverflowError):
        return moment


def for_any_daemon(params: Mapping[str, object]) -> dict[str, object]:
    sent = {name: value for name, value in params.items() if value is not None}
    for name in ("since", "until", "finishedSince"):
        if isinstance(moment := sent.get(name), str) and not moment[-1:].isalpha():
            sent[name] = _in_own_zone(moment, end_of_day=name == "until")
    return sent


class Caller:
    """Keeps one connection open between calls. Use one instance per thread."""

    on_warning: Callable[[str], None] | None = None
    """If set, it is given a line on each connection to a daemon of another version."""

    def __init__(
        self,
        state_dir: str | os.PathLike[str] | None = None,
        *,
        start: bool = True,
        on_wait: Callable[[], None] | None = None,
        host: str | None = None,
    ) -> None:
        """With `start=False`, a daemon that is not running is an error.

        `on_wait` is called for each second that an answer takes; it may raise to give up.
        With `host`, the daemon is that machine's, reached through `ssh`.
        """
        self.state_dir = paths.absolute(state_dir) if state_dir else paths.state_dir()
        self.host = host
        self._start = start
        self._on_wait = on_wait
        self._connection: Connection | None = None
        self._mismatch: str | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def call(self, method: str, params: Mapping[str, object] | None = None) -> Any:
        """Call a socket method. Parameters that are `None` are left out."""
        attempts_left = ATTEMPTS if _only_reads_catalog(method) else 1
        while True:
            if not (self._connection and self._connection.is_open()):
                self.close()
                self._connection = self.connect()
            on_wait = self._on_wait if self.host else watchdog(self.state_dir, self._on_wait)
            try:
                return self._connection.request(method, self._sent(method, params), on_wait)
            except ConnectionError as error:
                self.close()
                attempts_left -= 1
                if not attempts_left:
                    log = os.path.join(self.state_dir, paths.LOG_NAME)
                    message = f"the daemon went away before it answered; see {log}"
                    raise DaemonUnavailable(message) from error
            except (InvalidParams, MethodNotFound, InternalError) as error:
                if not self._mismatch:
                    raise
                self.close()  # so that the next call tries again to replace it
                hint = "" if self.on_warning else f" ({self._mismatch})"
                raise type(error)(f"{error}{hint}", error.data) from None
            except DaemonUnavailable:
                self.close()
                raise
            except OpenHarnessError:
                raise
            except BaseException:
                self.close()  # which tells the daemon that nobody waits any more
                raise

    def format_warnings(self) -> list[str]:
        """After a listing: a line for each agent whose sessions it may have missed."""
        params = {"searchPath": os.environ.get("PATH")}
        try:
            return [] if self._mismatch else list(self.call("daemon.warnings", params))
        except OpenHarnessError:
            return []  # The listing stands without them.

    def notifications(
        self, method: str, params: Mapping[str, object]
    ) -> Generator[Any, None, None]:
        """Call a method now, on a connection of its own, and give what it sends afterwards."""
        listener = Caller(self.state_dir, start=self._start, on_wait=self._on_wait, host=self.host)
        try:
            listener.call(method, params)
        except BaseException:
            listener.close()
            raise
        return listener._listen()

    def _listen(self) -> Generator[Any, None, None]:
        with self:
            while self._connection:
                try:
                    yield self._connection.notification()
                except ConnectionError as error:
                    raise DaemonUnavailable("the daemon has stopped") from error

    def _sent(self, method: str, params: Mapping[str, object] | None) -> dict[str, object]:
        sent = for_any_daemon(params or {})
        if self.host:
            return self._with_paths_there(sent)
        if _only_reads_catalog(method) and "roots" not in sent:
            # The usual roots are sent too: whoever started the daemon may have had them moved.
            sent["roots"] = [{"agent": name, "path": path} for name, path in roots_of()]
        return sent

    def _with_paths_there(self, params: dict[str, object]) -> dict[str, object]:
        from openharness_client.wire.hosts import checkouts

        assert self._connection
        with Caller(self.state_dir) as here:
            repository = checkouts.repository_of(here.call, params)
        return checkouts.counterparts(self._connection.request, repository, params)[0]

    def connect(self) -> Connection:
        """A new connection, which the caller closes."""
        if self.host is not None:
            from openharness_client.wire.hosts import known, relay

            return relay.Relay(self.state_dir, known.host_named(self.state_dir, self.host))
        try:
            return self._connect_or_start()
        except OSError as error:
            cause = error.strerror or error
            message = f"cannot reach the daemon in {self.state_dir}: {cause}"
            raise DaemonUnavailable(message) from error

    def _connect_or_start(self) -> Connection:
        self._mismatch = mismatch = None
        if self._start and (version := paths.other_version(self.state_dir)):
            from openharness_client.wire.launch import replace_if_older

            mismatch = replace_if_older(self.state_dir, version)
        try:
            connection = open_socket(self.state_dir)
        except (FileNotFoundError, ConnectionRefusedError):
            if not self._start:
                message = "the daemon is not running; start it with `ohctl daemon start`"
                raise DaemonUnavailable(message) from None
            from openharness_client.wire.launch import start_and_connect

            return start_and_connect(self.state_dir)
        self._mismatch = mismatch
        if mismatch and self.on_warning:
            self.on_warning(mismatch)
        return connection
