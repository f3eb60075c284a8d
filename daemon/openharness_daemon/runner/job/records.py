"""A job, as it is stored and as the socket shows it.

It is stored as JSON, so a new field needs a default. Paths in a step are relative to the top of
the repository; those shown to people, to the project.
"""

import os
import time
from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, computed_field, field_serializer
from pydantic.alias_generators import to_camel
from pydantic.json_schema import SkipJsonSchema

from openharness_daemon.git.repo import DETACHED
from openharness_daemon.git.trees import name_some
from openharness_daemon.runner.job.states import (
    TEAMMATE_TRANSITIONS,
    Failure,
    JobState,
    TeammateState,
    Verdict,
)
from openharness_daemon.runner.tree.records import Hold, TreeStep, WorktreeResult

T = TypeVar("T")
Internal = Annotated[T, Field(exclude=True), SkipJsonSchema()]  # stored, but not shown


class Shown(BaseModel):
    """snake_case here and in storage, camelCase on the socket. Docstrings describe the fields."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        defer_build=True,
        use_attribute_docstrings=True,
        json_schema_serialization_defaults_required=True,
    )

    # With a return type, the schema would give that type to every field.
    @field_serializer("*", mode="wrap", when_used="json")
    def _serialize(self, value: object, serialize: Callable[[object], object]):  # type: ignore[no-untyped-def]
        return serialize(_printable(value))


def _printable(value: object) -> object:
    """JSON cannot carry a file name that is not UTF-8."""
    if isinstance(value, str):
        return value.encode(errors="backslashreplace").decode()
    return [_printable(item) for item in value] if isinstance(value, list) else value


def now() -> str:
    return iso_time(time.time())


def iso_time(seconds: float) -> str:
    moment = datetime.fromtimestamp(seconds, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


class Options(BaseModel):
    model: str | None = None
    timeout_seconds: float = 30 * 60
    max_cost: float | None = None
    max_parallel: int = 8
    on_conflict: Literal["retry", "stop"] = "retry"
    allow_bypass: bool = False
    umask: int = 0o022
    check: list[str] = []
    no_checks: bool = False
    hold: bool = False
    fallback: list[str] = []

    def changed(self, given: Mapping[str, Any]) -> "Options":
        """Checks add up, unless `no_checks` is given anew."""
        checks = [*([] if given.get("no_checks") else self.check), *given.get("check", ())]
        return self.model_copy(update={**given, "check": checks})


class Attempt(BaseModel):
    """A run of a teammate that has not been cleared up yet."""

    key: str
    worktree: str | None = None
    base: str | None = None  # the worktree as the teammate found it
    edited: list[str] = []  # real paths that its edit tools wrote
    edited_at: dict[str, int] = {}  # their mtimes, in nanoseconds, just after that
    unwatched: bool = False  # the daemon died meanwhile


class AgentAndModel(Shown):
    agent: str
    model: str | None = None
    """Null for the agent's own default."""


class Placed(AgentAndModel):
    name: str
    phase: str
    """`plan`, `run` or `sync`."""
    wave: int
    """Counts from 1. Teammates of one wave run in parallel."""
    isolated: bool
    """Whether it works in a worktree and not in the project directory."""
    isolation_reason: str


class AttemptRecord(AgentAndModel):
    """How one launch of a teammate went."""

    state: TeammateState = "pending"
    error: str | None = None
    """Why it did not succeed."""
    failure: Failure | None = None
    """The kind of error, where the state is `failed`."""
    started_at: str | None = None
    ended_at: str | None = None
    report: str | None = None
    """Its final answer."""
    verdict: Verdict | None = None
    """What the last line of its report says; null until it has reported."""
    resets_at: str | None = None
    """When the usage limit that stopped it is lifted, where that is known."""
    fix_round: int = 0
    """The fix round that it ran in; 0 before the first."""
    denied_permissions: list[str] = []
    tokens: int | None = None
    """Input and output, cached ones included."""
    cost_usd: float | None = None
    """As its agent reports it, or else at API prices; null where neither is known."""
    session_id: str | None = None
    session_path: str | None = None
    """Its transcript."""


class Member(AttemptRecord, Placed):
    """A teammate's part in a job. It shows its latest attempt, with the tokens and cost of all."""

    attempts: int = 0
    """How often it was launched."""
    history: list[AttemptRecord] = []
    """Each attempt that has ended, oldest first."""
    files_changed: list[str] = []
    """Relative to the project."""
    outside_writes: list[str] = []
    """Those of `filesChanged` that its `writes` do not cover."""
    conflicts: list[str] = []
    """The files in which its result conflicts."""
    kept_refs: list[str] = []
    """Git refs with work of its that is not in the project. They never expire."""
    kept_path: str | None = None
    """Where its worktree's files are, if git could not store them."""
    writes: Internal[list[str] | None] = None
    attempt: Internal[Attempt | None] = None
    outcome: Internal[WorktreeResult | None] = None
    awaits_merge: Internal[bool] = False

    @property
    def key(self) -> str:
        return f"{self.phase}/{self.name}"

    def has_work_left(self) -> bool:
        return self.state != "succeeded" and not self.awaits_merge

    def move(
        self, state: TeammateState, error: str | None = None, failure: Failure | None = None
    ) -> None:
        if state != self.state and state not in TEAMMATE_TRANSITIONS[self.state]:
            raise AssertionError(f"{self.key} cannot go from {self.state} to {state}")
        self.state, self.error = state, error
        self.failure = (failure or "error") if state == "failed" else None

    def begin_attempt(self, agent: str, model: str | None, fix_round: int) -> None:
        self.move("running")
        self.attempts += 1
        self.agent, self.model, self.fix_round = agent, model, fix_round
        self.started_at, self.ended_at = now(), None
        self.report = self.verdict = self.resets_at = self.session_id = self.session_path = None
        self.conflicts, self.denied_permissions, self.awaits_merge = [], [], False

    def add_cost(self, dollars: float) -> None:
        self.cost_usd = round((self.cost_usd or 0) + dollars, 6)

    def latest_cost(self) -> float:
        return round((self.cost_usd or 0) - sum(past.cost_usd or 0 for past in self.history), 6)

    def record_attempt(self) -> None:
        record = AttemptRecord(**self.model_dump(include=set(AttemptRecord.model_fields)))
        tokens = self.tokens and self.tokens - sum(past.tokens or 0 for past in self.history)
        record.tokens, record.cost_usd = tokens, self.latest_cost() or None
        self.history.append(record)


class Check(Shown):
    """One run of one check."""

    command: str
    round: int
    """0 is before any teammate, 1 after the `run` phase, and each later run counts on."""
    exit_code: int | None
    """Null if the Runner had to stop it."""
    seconds: float
    ending: str
    """How it ended, in words."""
    output: str | None
    """The end of what it printed, if it failed."""

    @property
    def passed(self) -> bool:
        return self.exit_code == 0


class Undo(Shown):
    saved_ref: str
    """The git ref of the tree as it was before the undo."""
    reverted: list[str]
    left: list[str]
    """Files that changed during the job and were left as they are."""
    earlier_refs: list[str] = []
    """Git refs that hold those files as they were before, oldest first."""
    everything: Internal[bool]


class Job(Shown):
    id: str
    project: str
    team: str
    """The team's slug."""
    task: str
    state: JobState = "queued"
    error: str | None = None
    """Why it did not succeed."""
    failure: Failure | None = None
    """The kind of error, where the state is `failed`."""
    verified: bool | None = None
    """True if all checks passed on the final result, false if one failed, null if none ran."""
    checks: list[Check] = []
    fix_rounds: int = 0
    """How often failed checks or a review went back to the team."""
    after: str | None = None
    """The job that this one follows up."""
    warnings: list[str] = []
    created_at: str
    started_at: str | None = None
    ended_at: str | None = None
    held: bool = False
    """Its result is not in the tree, and waits for `jobs.apply` or `jobs.discard`."""
    applied_branch: str | None = None
    """The branch that `jobs.apply` made of its result."""
    undo: Undo | None = None
    teammates: list[Member] = []
    options: Internal[Options]
    repository: Internal[str | None] = None
    branch: Internal[str | None] = None
    roots: Internal[list[tuple[str, str]]] = []
    hold: Internal[Hold] = Hold()
    steps: Internal[list[TreeStep]] = []
    rounds_left: Internal[int] = 0
    feedback: Internal[str | None] = None  # what the current fix round is to mend
    messages: Internal[list[str]] = []  # from the user, oldest first
    processes: Internal[dict[int, float]] = {}  # the id and start time of each that is running
    expires_at: Internal[float | None] = None
    expired: Internal[bool] = False

    @computed_field
    @property
    def cost_usd(self) -> float | None:
        costs = [member.cost_usd for member in self.teammates if member.cost_usd is not None]
        return round(sum(costs), 6) if costs else None

    @computed_field
    @property
    def files_changed(self) -> list[str]:
        """What the job changed, relative to the project."""
        if not self.repository:
            return sorted({path for member in self.teammates for path in member.files_changed})
        return self.shown({path for step in self.work_steps() for path in step.paths})

    @computed_field
    @property
    def other_changes(self) -> list[str]:
        """What else changed while a teammate worked in the project directory: by its shell
        commands, or by the user."""
        return self.shown({path for step in self.work_steps() for path in step.others})

    @computed_field
    @property
    def undoable(self) -> bool:
        return bool(self.repository) and self.in_tree and not (self.expired or self.undo)

    @property
    def in_tree(self) -> bool:
        """Whether its work goes, or went, into the user's tree."""
        return not self.options.hold or any(step.kind == "apply" for step in self.steps)

    def ref(self, *parts: object) -> str:
        return "/".join(map(str, ("refs/openharness", self.id, *parts)))

    def member(self, key: str) -> Member:
        return next(member for member in self.teammates if member.key == key)

    def shown(self, paths: Iterable[str]) -> list[str]:
        """Turn paths from the top of the repository into paths from the project."""
        top = self.repository or self.project
        return sorted(os.path.relpath(os.path.join(top, path), self.project) for path in paths)

    def name_some(self, paths: Iterable[str]) -> str:
        return name_some(self.shown(paths))

    def began_on(self, checkout: str) -> bool:
        """Version 0.1.0 did not record the commit of a detached HEAD."""
        return checkout == self.branch if self.branch else checkout.startswith(DETACHED)

    def is_settled(self) -> bool:
        attempts = any(member.attempt for member in self.teammates)
        return not (attempts or self.hold.worktree) and all(step.done for step in self.steps)

    def work_steps(self) -> list[TreeStep]:
        in_copy, done = not self.in_tree, (step for step in self.steps if step.done)
        return [step for step in done if step.kind != "undo" and step.in_copy == in_copy]
