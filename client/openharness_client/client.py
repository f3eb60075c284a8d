"""The typed Python client: one method for each method of the socket."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING

from openharness_client.wire.caller import Caller

if TYPE_CHECKING:
    from openharness_client.api.daemon import Daemon
    from openharness_client.api.harness import Harness
    from openharness_client.api.inbox import Inbox
    from openharness_client.api.jobs import Jobs
    from openharness_client.api.notes import Notes
    from openharness_client.api.projects import Projects
    from openharness_client.api.rpc import Rpc
    from openharness_client.api.sessions import Sessions
    from openharness_client.api.threads import Threads
    from openharness_client.api.usage import Usage


class Client(Caller):
    """A blocking client that starts the daemon when it is not running.

    `client.sessions.list(project=".", limit=5)` calls `sessions.list`. Parameters are in
    snake_case, and paths may be relative. A namespace is imported when it is first used.
    """

    sessions: Sessions
    projects: Projects
    usage: Usage
    inbox: Inbox
    threads: Threads
    notes: Notes
    harness: Harness
    jobs: Jobs
    daemon: Daemon
    rpc: Rpc

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *Client.__annotations__]

    # A type checker that saw `__getattr__` would accept any name as a namespace.
    if not TYPE_CHECKING:

        def __getattr__(self, name):
            if name not in Client.__annotations__:
                raise AttributeError(f"a Client has no attribute {name!r}")
            module = importlib.import_module(f"openharness_client.api.{name}")
            return getattr(module, name.title())(self)
