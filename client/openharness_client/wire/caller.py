"""Calls any method of the daemon. It connects, starts the daemon and survives its restart."""

import errno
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
from openharness_client.wire.params import normalized

# A request that changes nothing is sent again if the daemon goes away before it answers.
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


class Caller:
    """Keeps one connection open between calls. Use one instance per thread."""

    on_warning: Callable[[str], None] | None = None
    """If set, it is called with a warning on each connection to a daemon of another version."""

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
                return self._connection.request(
                    method, self._params_to_send(method, params), on_wait
                )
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
                self.close()  # The next call then tries again to replace that daemon.
                hint = "" if self.on_warning else f" ({self._mismatch})"
                raise type(error)(f"{error}{hint}", error.data) from None
            except DaemonUnavailable:
                self.close()
                raise
            except OpenHarnessError:
                raise
            except BaseException:
                self.close()  # This tells the daemon that nobody waits for the answer.
                raise

    def format_warnings(self) -> list[str]:
        """Return a line for each agent whose sessions the last listing may have missed."""
        params = {"searchPath": os.environ.get("PATH")}
        try:
            return [] if self._mismatch else list(self.call("daemon.warnings", params))
        except OpenHarnessError:
            return []  # The listing stands without them.

    def notifications(
        self, method: str, params: Mapping[str, object]
    ) -> Generator[Any, None, None]:
        """Call a method on a connection of its own, and yield the notifications that follow."""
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

    def _params_to_send(
        self, method: str, params: Mapping[str, object] | None
    ) -> dict[str, object]:
        sent = normalized(params or {})
        if self.host:
            return self._with_remote_paths(sent)
        if _only_reads_catalog(method) and "roots" not in sent:
            # The default roots are sent too, since the daemon may have been started with others.
            sent["roots"] = [{"agent": name, "path": path} for name, path in roots_of()]
        return sent

    def _with_remote_paths(self, params: dict[str, object]) -> dict[str, object]:
        from openharness_client.wire.hosts import checkouts

        assert self._connection
        with Caller(self.state_dir) as here:
            repository = checkouts.repository_of(here.call, params)
        return checkouts.params_for_clones(self._connection.request, repository, params)[0]

    def connect(self) -> Connection:
        """A new connection, which the caller closes."""
        if self.host is not None:
            from openharness_client.wire.hosts import known, relay

            return relay.Relay(self.state_dir, known.host_named(self.state_dir, self.host))
        try:
            return self._connect_or_start()
        except OSError as error:
            cause = error.strerror or str(error)
            if error.errno == errno.EPERM:  # A file's permissions would give EACCES.
                cause += ", as when a sandbox forbids connections to sockets"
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
