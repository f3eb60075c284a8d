"""The keyword arguments of the client's session methods. `docs/protocol.md` explains each."""

import os
from typing import TypedDict

from openharness_client.results import Scope

PathLike = str | os.PathLike[str]


class Root(TypedDict):
    agent: str
    path: str


class WithRoots(TypedDict, total=False):
    roots: list[Root] | None


class Paged(TypedDict, total=False):
    limit: int | None
    offset: int | None


class OneSession(WithRoots, total=False):
    project: PathLike | None


class Get(OneSession, total=False):
    outline: bool


class Outline(OneSession, Paged):
    pass


class Projects(WithRoots, Paged):
    pass


class Filter(WithRoots, total=False):
    project: PathLike | None
    scope: Scope | None
    agent: str | None
    since: str | None
    subagents: bool
    exclude_session_id: str | list[str] | None


class Listing(Filter, Paged, total=False):
    file: PathLike | None
    visited: bool
    running: bool
    each_agent: bool
    display: bool


class Search(Filter, Paged, total=False):
    max_matches: int | None
    confine_to: PathLike | None
    display: bool
