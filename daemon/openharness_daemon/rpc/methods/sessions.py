import contextlib
import os
from typing import TYPE_CHECKING, Annotated, Literal, cast

from pydantic import AfterValidator, Field

from openharness_client.results import (
    Blame,
    Outline,
    OutlinedSession,
    RecalledSession,
    Resumption,
    SearchHit,
    Session,
)
from openharness_daemon.catalog.content.outline import outline as make_outline
from openharness_daemon.catalog.query.selection import Query
from openharness_daemon.errors import InvalidParams, NotFound, OpenHarnessError
from openharness_daemon.rpc.filters import AnyCase, Filter, Paged, WithRoots
from openharness_daemon.rpc.params import AbsolutePath, Count, Params, Result
from openharness_daemon.rpc.registry import Call, method

if TYPE_CHECKING:
    from openharness_daemon.catalog.authorship.answers import Authorship

LONGEST_QUERY = 1000
LONGEST_ID = 200
MOST_MATCHES = 1000
MOST_WORDS = 16
LONGEST_QUESTION = 4000
MOST_TURNS = 200


class Displayed(Params):
    display: bool = False
    """Add what a table for people needs: `shortId` and `firstPrompt`."""


class ListParams(Displayed, Paged, Filter):
    file: AbsolutePath | None = None
    """Only sessions that edited this file, or a file in this directory, in any worktree."""
    visited: bool = False
    """Also sessions that were launched elsewhere but edited files of the project."""
    running: bool = False
    """Only sessions that an agent process is working on now."""
    commit: Annotated[str, Field(pattern=r"^[^\x00]+$", max_length=1000)] | None = None
    """Only the sessions behind this revision of the project's repository, with `evidence`."""
    each_agent: bool = False
    """Where `limit` allows, put each agent's newest session on the first page."""


@method("sessions.list")
def list_sessions(call: Call, params: ListParams) -> list[Session]:
    """Sessions, newest first."""
    query = params.as_query(file=params.file, visited=params.visited, running=params.running)
    if params.commit:
        if not params.project:
            raise InvalidParams("project: it is needed with `commit`, to find the repository")
        return _authorship(call, query, params.project).of_commit(
            params.commit, params.page, params.display
        )
    return call.daemon.catalog.sessions(
        query, params.page, call.cancelled, each_agent=params.each_agent, display=params.display
    )


class BlameParams(Displayed, WithRoots):
    file: AbsolutePath
    """A file in a git repository."""
    line: Annotated[int, Field(ge=1)] | None = None
    """Only this line."""


@method("sessions.blame")
def blame(call: Call, params: BlameParams) -> Blame:
    """The commit and the sessions behind each run of a file's lines, uncommitted ones included."""
    file = os.path.realpath(params.file)
    if not os.path.isfile(file):
        raise NotFound(
            f"{file} is not a file" if os.path.exists(file) else f"{file} does not exist"
        )
    authorship = _authorship(call, Query(params.root_names), os.path.dirname(file))
    return authorship.of_file(file, params.line, params.display)


def _authorship(call: Call, query: Query, folder: str) -> "Authorship":
    from openharness_daemon.catalog.authorship.answers import Authorship

    return Authorship(call.daemon.catalog, query, folder, call.cancelled)


@method("sessions.latest")
def latest(call: Call, params: Filter) -> Session | None:
    """The newest session, or null. An archived one or a teammate's only if there is no other."""
    return call.daemon.catalog.latest(params.as_query(), call.cancelled)


class OneSession(WithRoots):
    session_id: Annotated[str, Field(min_length=1, max_length=LONGEST_ID)]
    """The session's id, or a unique prefix of it."""
    project: AbsolutePath | None = None
    """A project that the session may belong to, which reveals a `cwd` known only by its hash."""

    def as_query(self) -> Query:
        return Query(self.root_names, self.project, everything=True, is_hint=True)


class GetParams(OneSession):
    outline: bool = True
    """Add the first page of the outline, which reads the file."""
    usage: bool | None = None
    """Add the session's tokens and cost. By default, whenever the outline is added."""


@method("sessions.get")
def get(call: Call, params: GetParams) -> OutlinedSession:
    """One session, with its outline."""
    catalog = call.daemon.catalog
    session, subagents = catalog.get(params.session_id, params.as_query(), call.cancelled)
    outlined = cast(OutlinedSession, session)
    if params.outline:
        outlined["outline"] = make_outline(session, subagents, None, 0, call.cancelled)
    with_usage = params.outline if params.usage is None else params.usage
    if with_usage:
        outlined["usage"] = catalog.spent(session["sessionId"], params.root_names, call.cancelled)
    return outlined


class OutlineParams(OneSession):
    limit: Count | None = None
    """At most this many entries in each list; 0 for all. By default, what fits in 8 KB."""
    offset: Count = 0
    """Skip this many entries of each list."""


@method("sessions.outline")
def outline(call: Call, params: OutlineParams) -> Outline:
    """Pointers to a session's prompts, edits, last answer and last compaction."""
    catalog = call.daemon.catalog
    session, subagents = catalog.get(params.session_id, params.as_query(), call.cancelled)
    return make_outline(session, subagents, params.limit, params.offset, call.cancelled)


@method("sessions.resumeCommand")
def resume_command(call: Call, params: OneSession) -> Resumption:
    """The agent's own command that resumes a session. Nothing is run."""
    return call.daemon.catalog.resumption(params.session_id, params.as_query(), call.cancelled)


def _searchable(text: str) -> str:
    if not text.strip():
        raise ValueError("the search text is empty")
    if len(text) > LONGEST_QUERY:
        raise ValueError(f"the search text may have {LONGEST_QUERY} characters; use a part of it")
    return text


Part = Literal["prompts", "answers", "tools"]
SearchText = Annotated[str, AfterValidator(_searchable)]


class Confined(Filter):
    confine_to: AbsolutePath | None = None
    """Refuse a project outside this directory's repository, and search no session outside it."""


class SearchParams(Displayed, Paged, Confined):
    query: SearchText | None = None
    """A literal of up to 1,000 characters. Letter case is ignored."""
    words: Annotated[list[SearchText], Field(max_length=MOST_WORDS)] | None = None
    """Literals that a session must all hold. The sessions then come best first."""
    within: Annotated[Part | None, AnyCase, Field(alias="in")] = None
    """Look only in what the user typed, in the answers, or in tool calls and their results."""
    max_matches: Annotated[int, Field(ge=1, le=MOST_MATCHES)] = 5
    """At most this many matches for each session."""


@method("sessions.search")
def search(call: Call, params: SearchParams) -> list[SearchHit]:
    """Sessions whose title, conversation or tool traffic holds the text, or all the words."""
    from openharness_daemon.catalog.content.grep import SearchRequest

    words = tuple(dict.fromkeys(filter(None, (params.query, *(params.words or ())))))
    if not words:
        raise InvalidParams("query: give a text to search for, or `words`")
    ranked = bool(params.words) and not params.within
    return call.daemon.catalog.search(
        SearchRequest(words, params.max_matches, ranked, params.within),
        params.as_query(confine_to=params.confine_to),
        params.page,
        params.display,
        call.cancelled,
    )


def _askable(question: str) -> str:
    if not question.strip():
        raise ValueError("the question is empty")
    if len(question) > LONGEST_QUESTION:
        raise ValueError(f"a question may have {LONGEST_QUESTION} characters; ask a shorter one")
    return question


class RecallParams(Displayed, Confined):
    question: Annotated[str, AfterValidator(_askable)]
    """A question or keywords, of up to 4,000 characters. None of it is syntax."""
    limit: Annotated[int, Field(ge=0, le=MOST_TURNS)] = 5
    """At most this many turns in all, and two of a session; 0 for the most, which is 200."""


@method("sessions.recall")
def recall(call: Call, params: RecallParams) -> list[RecalledSession]:
    """The sessions whose turns answer a question best, best first."""
    from openharness_daemon.catalog.recall import answers

    query, limit = params.as_query(confine_to=params.confine_to), params.limit or MOST_TURNS
    catalog = call.daemon.catalog
    return answers.recall(catalog, params.question, query, limit, params.display, call.cancelled)


class Subscribed(Result):
    """The answer to `sessions.subscribe`."""

    subscribed: bool


@method("sessions.subscribe")
def subscribe(call: Call, params: Filter) -> Subscribed:
    """From now on, send a `sessions.changed` notification for each change, on this connection."""
    subscription = call.daemon.catalog.subscribe(params.as_query(everything=True), call.cancelled)

    def relay() -> None:
        with contextlib.closing(subscription):
            while not call.cancelled():
                for change in subscription.next_changes():
                    call.notify("sessions.changed", change)

    try:
        call.keep_open(relay)
    except OpenHarnessError:
        subscription.close()
        raise
    return Subscribed(subscribed=True)
