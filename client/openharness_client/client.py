"""The typed Python client: one method for each method of the socket."""

from __future__ import annotations

import os

from openharness_client.caller import Caller
from openharness_client.paths import absolute

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Generator, Mapping
    from typing import Any, Unpack

    from openharness_client import options, results
    from openharness_client.options import PathLike

PATH_PARAMETERS = ("project", "file", "old", "new", "confine_to")


def as_params(arguments: Mapping[str, Any]) -> dict[str, object]:
    """Python's keyword arguments as the socket's parameters: camelCase, with absolute paths."""
    params = {}
    for name, value in arguments.items():
        first, *rest = name.split("_")
        is_path = name in PATH_PARAMETERS and isinstance(value, str | os.PathLike)
        params[first + "".join(map(str.title, rest))] = absolute(value) if is_path else value
    return params


class Namespace:
    """The methods `NAME.*`. Keyword arguments are their parameters, in snake_case."""

    name: str

    def __init__(self, caller: Caller) -> None:
        self._caller = caller

    def _call(self, method: str, /, **arguments: Any) -> Any:
        return self._caller.call(f"{self.name}.{method}", as_params(arguments))


class Sessions(Namespace):
    name = "sessions"

    def search(self, query: str, **given: Unpack[options.Search]) -> list[results.SearchHit]:
        hits: list[results.SearchHit] = self._call("search", query=query, **given)
        return hits

    def list(self, **given: Unpack[options.Listing]) -> list[results.Session]:
        sessions: list[results.Session] = self._call("list", **given)
        return sessions

    def latest(self, **given: Unpack[options.Filter]) -> results.Session | None:
        session: results.Session | None = self._call("latest", **given)
        return session

    def get(self, session_id: str, **given: Unpack[options.Get]) -> results.OutlinedSession:
        session: results.OutlinedSession = self._call("get", session_id=session_id, **given)
        return session

    def outline(self, session_id: str, **given: Unpack[options.Outline]) -> results.Outline:
        outline: results.Outline = self._call("outline", session_id=session_id, **given)
        return outline

    def resume_command(
        self, session_id: str, **given: Unpack[options.OneSession]
    ) -> results.Resumption:
        command: results.Resumption = self._call("resumeCommand", session_id=session_id, **given)
        return command

    def subscribe(self, **given: Unpack[options.Filter]) -> Generator[results.Change, None, None]:
        """Each change after this call returns. Close the generator to unsubscribe."""
        return self._caller.notifications("sessions.subscribe", as_params(given))


class Projects(Namespace):
    name = "projects"

    def list(self, **given: Unpack[options.Projects]) -> list[results.Project]:
        projects: list[results.Project] = self._call("list", **given)
        return projects

    def link(self, old: PathLike, new: PathLike) -> results.Link:
        link: results.Link = self._call("link", old=old, new=new)
        return link

    def unlink(self, old: PathLike) -> results.Link:
        link: results.Link = self._call("unlink", old=old)
        return link


class Daemon(Namespace):
    name = "daemon"

    def status(self, **given: Unpack[options.WithRoots]) -> results.Status:
        status: results.Status = self._call("status", **given)
        return status

    def diagnose(self, **given: Unpack[options.WithRoots]) -> list[results.FileProblem]:
        problems: list[results.FileProblem] = self._call("diagnose", **given)
        return problems

    def stop(self, *, force: bool = False) -> bool:
        """Return once the daemon is gone, with whether there was one."""
        from openharness_client import launch

        return launch.stop(self._caller.state_dir, force=force)


class Rpc(Namespace):
    name = "rpc"

    def discover(self) -> dict[str, Any]:
        document: dict[str, Any] = self._call("discover")
        return document


class Client(Caller):
    """A blocking client that starts the daemon when it is not running.

    with Client() as client:
        client.sessions.list(project=".", limit=5)
    """

    @property
    def sessions(self) -> Sessions:
        return Sessions(self)

    @property
    def projects(self) -> Projects:
        return Projects(self)

    @property
    def daemon(self) -> Daemon:
        return Daemon(self)

    @property
    def rpc(self) -> Rpc:
        return Rpc(self)
