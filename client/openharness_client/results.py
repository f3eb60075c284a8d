"""The shapes of the session methods' results, for type checkers and for `rpc.discover`."""

from typing import Literal, NotRequired, get_args

# Before Python 3.12, pydantic refuses the standard library's TypedDict.
from typing_extensions import TypedDict

from openharness_agents.contract.reading.state import State

Scope = Literal["exact", "tree", "repo"]
Grouping = Literal["day", "week", "month", "project", "agent", "model", "session", "branch"]
Relation = Literal["exact", "subdirectory", "worktree", "moved", "visited"]
Evidence = Literal["committed", "edited"]
Reason = Literal["waiting", "overlap", "limited", "job", "question", "unfinished", "finished"]
REASONS: tuple[Reason, ...] = get_args(Reason)
"""The reasons for a row in the inbox, the most urgent first."""


class Pointer(TypedDict):
    """A place in a session file, after decompression."""

    line: int
    """Counts from 1."""
    offset: int
    """In bytes, from 0."""
    length: int
    """In bytes."""
    inFile: NotRequired[str]
    """The file that holds the place, where that is not the session's `path`."""


class Session(TypedDict):
    """One session: a path and metadata, never transcript text."""

    agent: str
    """Its name, such as `claude-code`."""
    path: str
    """The session's file, or its most complete copy. In a database, it is `FILE#ID`."""
    format: str
    """`jsonl`, `json` or `jsonl.zst`; `sqlite` for a session in a database."""
    updatedAt: str
    """The time of the last message, in UTC. Not the file's mtime."""
    matchedProject: str | None
    """The project that was asked for."""
    matchedBy: str
    """`directory-name`, `workspace-field` or `project-hash`."""
    relation: Relation | None
    """Where it was launched, as seen from the project that was asked for.

    `exact` is in that directory, `subdirectory` elsewhere in that working tree, `worktree` in
    another worktree, `moved` where the project used to be, and `visited` somewhere else from which
    it edited the project's files.
    """
    sessionId: str
    cwd: str | None
    """Where the agent was launched; null while only a hash of that is known."""
    startedAt: str | None
    title: str | None
    """A name that the agent itself stored, cut to 200 characters."""
    gitBranch: str | None
    """The latest branch that it worked on."""
    model: str | None
    """The model of the last reply."""
    messages: int
    """The prompts and answers, without what the agent injected."""
    sizeBytes: int
    host: NotRequired[str | None]
    """Added by `ohctl --all-hosts`: the machine that has it, or null for this one."""
    subagent: bool
    parentSessionId: str | None
    continues: str | None
    """The id of the session whose plan, hand-off or history this one began with.

    That session may be deleted or on another machine.
    """
    continuedBy: str | None
    """The id of the latest session to go on from this one in one of those ways."""
    archived: bool
    jobId: str | None
    """The job whose teammate this was."""
    state: State | None
    """How its last turn stands; null where the files do not tell."""
    resetsAt: str | None
    """When the limit ends, for a `limited` session whose agent recorded that."""
    readHint: NotRequired[str]
    """A command that prints a compressed file."""
    forkedFromPath: NotRequired[str]
    """The file that holds a fork's earlier history."""
    evidence: NotRequired[Evidence]
    """With `commit`: whether it made the commit, or only edited its files before."""
    shortId: NotRequired[str]
    """With `display`: the shortest unique prefix of the id, of 8 characters or more."""
    project: NotRequired[str | None]
    """With `display`: its repository's main directory, also from a worktree; or else `cwd`."""
    firstPrompt: NotRequired[Pointer | None]
    """With `display`, where there is no title: the start of the first prompt's escaped text."""


class Turn(Pointer):
    """The record of a prompt."""

    at: str | None


class WrittenFile(Pointer):
    """The record of a file's last edit."""

    path: str


class Subagent(TypedDict):
    """A subagent's session, which has an outline of its own."""

    sessionId: str
    path: str
    updatedAt: str


class Totals(TypedDict):
    """The length of each of an outline's lists before paging."""

    turns: int
    filesWritten: int
    subagents: int


class Outline(TypedDict):
    """Pointers to the records of a session that are worth reading.

    Turns that the user reverted are left out, but their edits count.
    """

    sessionId: str
    agent: str
    path: str
    format: str
    readHint: str
    """How to print the record that a pointer names."""
    lines: int
    turns: list[Turn]
    """Each real prompt, oldest first."""
    lastTurn: Turn | None
    """The last prompt, whichever page this is."""
    lastAnswer: Pointer | None
    lastCompaction: Pointer | None
    filesWritten: list[WrittenFile]
    """By path. Failed edits do not count."""
    subagents: list[Subagent]
    totals: Totals
    nextOffset: int | None
    """The `offset` of the next page, if a list goes on."""


class Spending(TypedDict):
    """Tokens, and what they would cost at API prices. No token is in two of the counts."""

    inputTokens: int
    outputTokens: int
    """Reasoning included."""
    cacheReadTokens: int
    cacheWriteTokens: int
    costUsd: float | None
    """An estimate, for the models that have a price; null if none of them has."""
    unpricedModels: list[str]
    """Models whose tokens are counted, but whose cost is not in `costUsd`."""


class UsageRow(Spending):
    """The tokens of one period, project, agent, model, session or branch."""

    key: str
    """A day (`2026-03-17`), a week's Monday, a month (`2026-03`), a path, a name or an id."""


class UsageSummary(TypedDict):
    """The answer to `usage.summary`."""

    rows: list[UsageRow]
    total: Spending
    note: str


class OutlinedSession(Session):
    """A session, with the first page of its outline."""

    outline: NotRequired[Outline]
    usage: NotRequired[Spending]
    """Its share of all usage: its subagents' calls, but none that it copied as a fork."""


class TextMatch(Pointer):
    """The bytes of a match, as the file escapes them."""

    longResult: NotRequired[Pointer]
    """The match itself, in the file of a long tool result, which the session only names."""


class SearchHit(Session):
    """A session, with the places where the text was found."""

    matches: list[TextMatch]
    """Empty where only the title matches."""
    moreMatches: bool


class RecalledTurn(TypedDict):
    """A turn that answers a question."""

    turn: int
    """Its number, as `ohctl show --turn` takes it."""
    line: int
    """The line of the passage that matches best."""
    score: float
    """Higher is better. It compares only the turns of one answer from one machine."""
    inFile: NotRequired[str]
    """The file that holds that line, where that is not the session's `path`."""
    passage: NotRequired[Pointer]
    """With `display`: the record on that line."""
    prompt: NotRequired[Pointer]
    """With `display`: the record with the user's first words in the turn."""
    ending: NotRequired[Pointer]
    """With `display`: the record with the last that was said in the turn."""


class RecalledSession(Session):
    """A session, with its turns that answer a question, best first."""

    turns: list[RecalledTurn]
    olderLeftOut: NotRequired[bool]
    """The sessions hold over 64 million characters, so only the newest were ranked."""


class Resumption(TypedDict):
    """The agent's own command that goes on with a session."""

    sessionId: str
    agent: str
    argv: list[str]
    cwd: str | None
    """Where the session was launched; null while only a hash of that is known."""
    root: str
    """The root that holds the session, which the agent must be pointed at."""
    parentSessionId: str | None
    """Set for a subagent, which only its parent can go on with."""


class Change(TypedDict):
    """The parameters of a `sessions.changed` notification."""

    change: Literal["added", "updated", "removed", "missed"]
    """`missed`: changes came faster than they were read, so list the sessions again."""
    session: Session | None
    previousState: NotRequired[State | None]
    """Only where the session's state has changed: the earlier one, or null for a new session."""


class Project(TypedDict):
    """A repository, or a launch directory outside any."""

    path: str
    sessions: dict[str, int]
    """The number of sessions, by agent."""
    host: NotRequired[str | None]
    """Added by `ohctl --all-hosts`.

    With it, a repository is one row, and `checkouts` lists its clones on all machines.
    """
    updatedAt: str


class Repository(TypedDict):
    """A checkout, and what tells its repository from others on any machine."""

    path: str
    remotes: list[str]
    """As `host/owner/name`, without credentials. Those that are local paths are left out."""
    firstCommit: str | None


class Link(TypedDict):
    """Sessions launched under `old` count as `moved` for `new`."""

    old: str
    new: str


class RootStatus(TypedDict):
    """A directory in which an agent keeps its files."""

    agent: str
    path: str
    exists: bool
    watching: bool
    """Whether changes are noticed as they happen. Answers are current either way."""
    watchProblem: str | None


class Status(TypedDict):
    """The daemon's state."""

    version: str
    protocol: int
    """The version of the socket's protocol. A daemon that does not name one speaks 1."""
    pid: int
    socket: str
    stateDir: str
    sessions: int
    """How many are indexed so far, without subagents."""
    indexing: bool
    pendingFiles: int
    unreadable: int
    """Files that cannot be read or are in an unknown format; `daemon.diagnose` names them."""
    skippedRecords: NotRequired[int]
    """Records of session files that were damaged, too large or not understood."""
    roots: list[RootStatus]
    runningJobs: list[str]
    problems: list[str]


class FileProblem(TypedDict):
    """A file that gives no session though it should."""

    agent: str
    path: str
    kind: Literal["unreadable", "unknown-format"]
    reason: str


class Author(TypedDict):
    sessionId: str
    evidence: Evidence
    at: str
    """When it committed, or last edited the file. `ohctl show --at` prints that turn."""


class BlamedLines(TypedDict):
    line: int
    """The first of these lines. Counts from 1."""
    count: int
    commit: str | None
    """Null for lines that are not committed."""
    author: str | None
    authoredAt: str | None
    sessions: list[Author]
    """The likeliest first. Empty where there is no evidence."""


class Blame(TypedDict):
    file: str
    """Its real path."""
    runs: list[BlamedLines]
    sessions: list[Session]
    """The sessions that `runs` names, newest first."""
    shallow: bool
    """Some lines are older than all of this shallow clone's history, and so have no session."""


class JobSummary(TypedDict):
    """A few of a job's fields; `jobs.get` has all."""

    id: str
    project: str
    task: str
    """Its first 1,000 characters."""
    state: str
    failure: str | None
    held: bool


class InboxRow(TypedDict):
    """One thing that needs a person."""

    reason: Reason
    at: str
    """When it came about."""
    session: Session | None
    job: JobSummary | None
    files: list[str] | None
    """For an `overlap`, the files that another running session has edited too."""
    command: str
    """The command line that deals with it."""
    question: NotRequired[Pointer]
    """With `display`: the record of the answer that ends in the question."""
    host: NotRequired[str | None]
    """Added by `ohctl --all-hosts`."""


class Thread(TypedDict):
    """One piece of work: sessions that continue one another, or the sessions of one job."""

    sessions: list[Session]
    """The last active one comes last."""
    job: JobSummary | None
    branch: str | None
    """The branch of its last commit, or else of its last edit, or else its latest one."""
    reason: Reason | None
    """Why it is in the inbox."""
    filesEdited: int
    """How many files the agents' edit tools changed, subagents' included."""
    commits: list[str]
    """The hashes as git printed them, without any that the project's repository lacks."""
    costUsd: float | None
    """An estimate, for the models that have a price."""
