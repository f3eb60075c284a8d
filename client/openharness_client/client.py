"""The typed Python client: one method for each method of the socket."""

from __future__ import annotations

from openharness_client.wire.caller import Caller

TYPE_CHECKING = False
if TYPE_CHECKING:
    from openharness_client.api.daemon import Daemon
    from openharness_client.api.harness import Harness
    from openharness_client.api.jobs import Jobs
    from openharness_client.api.projects import Projects
    from openharness_client.api.rpc import Rpc
    from openharness_client.api.sessions import Sessions
    from openharness_client.api.usage import Usage


class Client(Caller):
    """A blocking client that starts the daemon when it is not running.

    `client.sessions.list(project=".", limit=5)` calls `sessions.list`. Parameters are in
    snake_case, and paths may be relative. A namespace is imported when it is first used.
    """

    @property
    def sessions(self) -> Sessions:
        from openharness_client.api.sessions import Sessions

        return Sessions(self)

    @property
    def projects(self) -> Projects:
        from openharness_client.api.projects import Projects

        return Projects(self)

    @property
    def usage(self) -> Usage:
        from openharness_client.api.usage import Usage

        return Usage(self)

    @property
    def harness(self) -> Harness:
        from openharness_client.api.harness import Harness

        return Harness(self)

    @property
    def jobs(self) -> Jobs:
        from openharness_client.api.jobs import Jobs

        return Jobs(self)

    @property
    def daemon(self) -> Daemon:
        from openharness_client.api.daemon import Daemon

        return Daemon(self)

    @property
    def rpc(self) -> Rpc:
        from openharness_client.api.rpc import Rpc

        return Rpc(self)
