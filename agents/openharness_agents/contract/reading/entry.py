"""The entries of a conversation. They are the same for every agent."""

from typing import Literal, NamedTuple

from openharness_agents.contract.reading.state import State
from openharness_agents.parsing.records import Span

EntryKind = Literal[
    "prompt",  # what the user typed
    "reply",  # what the user said inside a turn: a choice, a reason or a remark
    "answer",  # what the model said
    "tool",  # a tool call
    "result",  # its outcome; a script, or a call that goes on in the background, has several
    "edit",  # a file that a tool changed; the text is its path
    "commit",  # a commit that a command made; the id is its hash and the text its subject
    "plan",  # a whole written plan or a whole to-do list, as it stands now
    "compaction",  # the summary that replaced the earlier conversation
    "usage",  # the tokens of one model call; of entries with one id, the last is right
    "end",  # the end of a turn, by an answer or by the user
    "error",  # the end of a turn, by a limit or another failure
    "notice",  # text in the user's name that is no prompt, such as a local command's output
]

Outcome = Literal[
    "ok",
    "failed",
    "refused",  # the user, a permission rule or a hook did not let the call run
    "stopped",  # the user or the agent ended it early
    "running",  # it goes on in the background; a later result with its id may tell the end
]
Verdict = Literal["proposed", "approved", "refused"]

SEARCHED: frozenset[EntryKind] = frozenset(
    ("prompt", "reply", "answer", "tool", "result", "compaction", "error", "notice")
)
LANDMARKS: frozenset[EntryKind] = frozenset(("prompt", "answer", "compaction"))
LASTING: frozenset[EntryKind] = frozenset(("edit", "commit", "usage"))
"""A rewind takes back what was said, but not what was done or billed."""


class Encoded(str):
    """Searchable text that holds JSON strings of its own, escaped once more."""


class Step(NamedTuple):
    """One item of a to-do list."""

    text: str
    status: str
    """`pending`, `in_progress`, `completed` or `cancelled`."""


class Usage(NamedTuple):
    """The tokens of one model call. No token is in two of the first four counts."""

    model: str | None
    input: int
    output: int
    cache_read: int = 0
    cache_write: int = 0
    long_cache_write: int = 0
    """The part of `cache_write` that is kept for an hour, which costs more."""
    provider: str | None = None
    """The company that served the call, as the agent names it."""
    speed: str | None = None
    """A tier with prices of its own, such as `fast`. The standard tier is None."""


class Entry(NamedTuple):
    kind: EntryKind
    number: int
    """Its position among the entries that its reader has made."""
    path: str
    span: Span
    """The record that holds it."""
    at: float | None
    text: str
    values: object = None
    """What search looks through: JSON values exactly as they stand in the record."""
    id: str = ""
    """The id of the tool call, commit or model call. A reply or a plan has its tool call's id."""
    tool: str = ""
    command: str = ""
    """The shell command of a call or a result."""
    asks: bool = False
    """The call is a question to the user."""
    delegates: bool = False
    """The call starts a subagent, or the result is a subagent's: its report, once it has ended."""
    about: str = ""
    """The question or the call that a reply answers, or the task of a subagent's result."""
    outcome: Outcome = "ok"
    exit_code: int | None = None
    diff: str = ""
    steps: tuple[Step, ...] = ()
    verdict: Verdict | None = None
    """A written plan has one, and comes again when it changes. A to-do list has none."""
    reason: str = ""
    """Why the user refused the plan."""
    tentative: bool = False
    """The caller skips records, and a later record with the same text would replace this entry."""
    usage: Usage | None = None
    state: State | None = None
    resets_at: float | None = None

    @property
    def failed(self) -> bool:
        return self.outcome == "failed"
