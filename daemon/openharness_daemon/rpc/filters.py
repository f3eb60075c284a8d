"""The parameters that choose sessions, shared by the methods that read the catalog."""

import contextlib
import math
import re
import time
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from openharness_agents import find_agent
from openharness_agents.contract.reading.state import State
from openharness_client.results import Scope
from openharness_client.times import local_time
from openharness_daemon.catalog.index.index import RootNames
from openharness_daemon.catalog.query.selection import Query
from openharness_daemon.rpc.params import AbsolutePath, AgentName, Count, Params
from openharness_daemon.rpc.paths import RootPath

MOST_ROOTS_PER_REQUEST = 32
DAY = 86400
UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": DAY, "w": 7 * DAY, "mo": 30 * DAY, "y": 365 * DAY}

_AGE = re.compile(r"(\d{1,9}(?:\.\d+)?) ?(mo|[smhdwy])", re.IGNORECASE | re.ASCII)


def moment_of(text: str, end_of_day: bool = False) -> float:
    if age := _AGE.fullmatch(text.strip()):
        if age[2] == "M":
            raise ValueError(f"{age[0]} is ambiguous: {age[1]}m is minutes, {age[1]}mo months")
        return time.time() - float(age[1]) * UNIT_SECONDS[age[2].lower()]
    try:
        return local_time(text, end_of_day).timestamp()
    except (ValueError, OverflowError):
        raise ValueError(
            f"{text[:80]!r} is no age or date; allowed: an age in s, m, h, d, w, mo or y (2d), "
            "a date (2026-03-17) or a time (2026-03-17T14:30:00Z)"
        ) from None


def _checked(moment: str) -> str:
    for end_of_day in (False, True):
        moment_of(moment, end_of_day)
    return moment


Moment = Annotated[str, AfterValidator(_checked)]
AnyCase = BeforeValidator(lambda name: name.lower() if isinstance(name, str) else name)


def _as_list(roots: Any) -> Any:
    if isinstance(roots, dict):
        return [{"agent": agent, "path": path} for agent, path in roots.items()]
    return roots


class AgentRoot(Params):
    """A directory in which an agent keeps its files, such as `~/.claude`."""

    agent: str
    """The root of an agent that this daemon does not know is ignored."""
    path: RootPath


class WithRoots(Params):
    roots: Annotated[
        list[AgentRoot], Field(max_length=MOST_ROOTS_PER_REQUEST), BeforeValidator(_as_list)
    ] = Field(default_factory=list)
    """Roots that this answer covers as well as the daemon's own."""

    @property
    def root_names(self) -> RootNames:
        names = []
        for root in self.roots:
            with contextlib.suppress(ValueError):  # a newer client may know more agents
                names.append((find_agent(root.agent).name, root.path))
        return names


class Paged(Params):
    limit: Count = 20
    """At most this many; 0 for all."""
    offset: Count = 0
    """Skip this many first."""

    @property
    def page(self) -> slice:
        return slice(self.offset, self.offset + self.limit if self.limit else None)


class Period(WithRoots):
    project: AbsolutePath | None = None
    """The project's directory. Without it, every project."""
    scope: Annotated[Scope, AnyCase] = "repo"
    """Sessions launched in that directory, in its tree, or anywhere in its repository."""
    agent: AgentName | None = None
    """Only this agent's sessions."""
    since: Moment | None = None
    """Only from then on: an age (`90m`, `2d`), or an ISO 8601 date or time."""
    until: Moment | None = None
    """Only before then. A date includes that day."""

    def as_query(self, **further: Any) -> Query:
        return Query(
            self.root_names,
            self.project,
            self.scope,
            self.agent,
            moment_of(self.since) if self.since else -math.inf,
            moment_of(self.until, end_of_day=True) if self.until else math.inf,
            **further,
        )


class Filter(Period):
    branch: str | None = None
    """Only sessions that worked on this git branch at any time."""
    state: Annotated[State, AnyCase] | None = None
    """Only sessions in this state. A subscriber hears only of those that come into it."""
    subagents: bool = False
    """Include subagents' sessions."""
    exclude_session_id: str | list[str] = Field(default_factory=list)
    """Leave out this session, or these, with their subagents."""

    def as_query(self, **further: Any) -> Query:
        excluded = self.exclude_session_id
        return super().as_query(
            branch=self.branch,
            state=self.state,
            subagents=self.subagents,
            exclude=frozenset([excluded] if isinstance(excluded, str) else excluded),
            **further,
        )
