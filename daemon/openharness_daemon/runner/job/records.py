"""A job, as it is stored and as the socket shows it.

It is stored as JSON, so a new field needs a default. Paths in a change are relative to the top
of the repository, and paths that the socket shows are relative to the project.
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
from openharness_daemon.git.trees import short_list
from openharness_daemon.runner.job.changes import PendingWrite, Stamps, Step, TreeChange
from openharness_daemon.runner.job.states import (
    ACTIVE,
    TEAMMATE_TRANSITIONS,
    Failure,
    Halt,
    JobState,
    TeammateState,
    Verdict,
    awaits_user,
)

FORMAT = 3

T = TypeVar("T")
# Such a field is stored, but the socket does not show it.
Internal = Annotated[T, Field(exclude=True), SkipJsonSchema()]


class PublicModel(BaseModel):
    """Fields are in snake_case here and in storage, and in camelCase on the socket."""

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
    branch: str | None = None
    fallback: list[str] = []
    on_limit: Literal["fail", "wait"] = "fail"
    may_change: list[str] = []

    @property
    def lands(self) -> bool:
        """Whether the result of a job that succeeds goes into the user's tree."""
        return not (self.hold or self.branch)

    def changed(self, given: Mapping[str, Any]) -> "Options":
        """Checks and globs are added to the earlier ones. `no_checks` drops the earlier checks."""
        earlier = [] if given.get("no_checks") else self.check
        checks = [*earlier, *given.get("check", ())]
        may_change = [*self.may_change, *given.get("may_change", ())]
        return self.model_copy(update={**given, "check": checks, "may_change": may_change})


class Attempt(BaseModel):
    """A run of a teammate that has not been cleaned up yet."""

    key: str
    has_worktree: bool = False
    base: str | None = None
    """The snapshot of the worktree as the teammate found it."""
    edited: list[str] = []
    """The real paths that its edit tools wrote."""


class AgentAndModel(PublicModel):
    agent: str
    model: str | None = None
    """Null for the agent's own default."""


class ScheduledTeammate(AgentAndModel):
    name: str
    phase: str
    """`plan`, `run` or `sync`."""
    wave: int
    """Counts from 1. Teammates of one wave run in parallel."""
    isolated: bool
    """Whether it works in a worktree, and not in the tree that the team shares."""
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
    """What the end of its report says; null until it has given one that counts."""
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


class Teammate(AttemptRecord, ScheduledTeammate):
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
    """Refs in the job's `store` that keep this teammate's work which is not in the result."""
    kept_path: str | None = None
    """Where its files are, if they could not be stored."""
    writes: Internal[list[str] | None] = None
    reviews: Internal[bool] = False
    silent: Internal[bool] = False
    """Its latest report has no verdict."""
    seen_revision: Internal[int] = 0
    """The job's `revision` when it was last launched."""
    attempt: Internal[Attempt | None] = None
    changes: Internal[list[TreeChange]] = []
    """Its parts of the job's result."""
    unmerged: Internal[TreeChange | None] = None
    """Its latest work, if that is not part of the job's result."""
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

    def add_kept_ref(self, ref: str) -> None:
        if ref not in self.kept_refs:
            self.kept_refs.append(ref)

    def add_cost(self, dollars: float) -> None:
        self.cost_usd = round((self.cost_usd or 0) + dollars, 6)

    def latest_cost(self) -> float:
        return round((self.cost_usd or 0) - sum(past.cost_usd or 0 for past in self.history), 6)

    def record_attempt(self) -> None:
        record = AttemptRecord(**self.model_dump(include=set(AttemptRecord.model_fields)))
        if self.tokens:
            record.tokens = self.tokens - sum(past.tokens or 0 for past in self.history)
        record.cost_usd = self.latest_cost() or None
        self.history.append(record)


class Check(PublicModel):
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
    old_yardstick: bool = False
    """It ran on the new code with the tests and their configuration as they were before."""
    tests_run: Internal[int | None] = None
    """The count in its test runners' summaries, if it printed any."""
    cut_short: Internal[bool] = False
    """A test runner began, and did not get to its end."""

    @property
    def passed(self) -> bool:
        return self.exit_code == 0


class Trial(PublicModel):
    """What a job would meet before its first teammate."""

    setup: Check | None = None
    checks: list[Check] = []
    """Empty if the setup command failed."""
    error: str | None = None
    """Why nothing could be tried."""
    warnings: list[str] = []


class Undo(PublicModel):
    saved_ref: str
    """The ref, in the job's `store`, of the tree as it was before the undo."""
    reverted: list[str]
    left: list[str] = []
    """Files that an undo before version 0.3.0 left as they were."""
    earlier_refs: list[str] = []
    """Refs that hold those files as they were before, oldest first."""


class Job(PublicModel):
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
    """True if all checks passed on the very tree that landed or is held, false if one failed.
    It becomes null when the result is applied to a tree that has changed, or made a branch that
    lacks uncommitted work."""
    why_unverified: str | None = None
    """Why `verified` is null although the work is done."""
    checks: list[Check] = []
    yardstick_changed: list[str] = []
    """The existing tests, and the files that configure the checks, that the team changed."""
    fix_rounds: int = 0
    """How often failed checks or a review went back to the team."""
    after: str | None = None
    """The job that this one follows up."""
    from_session: str | None = None
    """The session whose work it goes on with."""
    waits_until: str | None = None
    """When a job that is queued for a usage limit goes on."""
    warnings: list[str] = []
    created_at: str
    started_at: str | None = None
    ended_at: str | None = None
    held: bool = False
    """Its result is not in the tree, and waits for `jobs.apply` or `jobs.discard`."""
    discarded: bool = False
    """Its result was dropped."""
    applied_branch: str | None = None
    """The branch that was made of its result."""
    in_place: bool = False
    """The team works in the project directory itself, and not in a private copy."""
    ignored_changes: list[str] = []
    """Ignored files and folders that changed in the copy. Such changes do not land."""
    store: str | None = None
    """The git repository that holds its snapshots, as in `git -C STORE show REF:FILE`."""
    undo: Undo | None = None
    teammates: list[Teammate] = []
    format: Internal[int] = FORMAT
    options: Internal[Options]
    repository: Internal[str | None] = None
    identity: Internal[str | None] = None
    """The repository's `Repo.identity` when the job began."""
    branch: Internal[str | None] = None
    """The user's branch on which the job began or landed."""
    head: Internal[str | None] = None
    """The commit that was checked out when the job last started."""
    was_dirty: Internal[bool] = False
    """The copy had uncommitted work, which a branch would lack."""
    roots: Internal[list[tuple[str, str]]] = []
    has_copy: Internal[bool] = False
    built_in: Internal[dict[str, Any] | None] = None
    """The manifest of a team that has no file."""
    inherited: Internal[TreeChange | None] = None
    """The result of the job that this one follows up, if that has not landed."""
    stacked_on: Internal[str | None] = None
    """The commit of the job that this one follows up, if that made a branch."""
    branch_commit: Internal[str | None] = None
    revision: Internal[int] = 0
    """Counts the changes that a reviewer must see."""
    check_outputs: Internal[list[str]] = []
    """The files that the checks created before any teammate ran."""
    told_of_yardstick: Internal[bool] = False
    """The team has had its one round to make the old tests pass."""
    stamps: Internal[Stamps | None] = None
    step: Internal[Step | None] = None
    result: Internal[TreeChange | None] = None
    """The work that is not in the user's tree yet."""
    ready: Internal[bool] = False
    """The work is done and has passed, and only has to land."""
    pending_write: Internal[PendingWrite | None] = None
    landed: Internal[list[TreeChange]] = []
    """What the job changed in the user's tree, oldest first."""
    lasting_refs: Internal[list[str]] = []
    """The refs that an earlier version promised never to expire."""
    to_import: Internal[dict[str, Any] | None] = None
    """An earlier version's record of snapshots; see `upgrade`. It is empty once it is read."""
    rounds_left: Internal[int] = 0
    feedback: Internal[str | None] = None
    """What the current fix round is to mend."""
    messages: Internal[list[str]] = []
    """The user's messages to the team, oldest first."""
    processes: Internal[dict[int, float]] = {}
    """The pid and the start time of each running command."""
    expires_at: Internal[float | None] = None
    expired: Internal[bool] = False

    @computed_field
    @property
    def cost_usd(self) -> float | None:
        costs = [each.cost_usd for each in self.teammates if each.cost_usd is not None]
        return round(sum(costs), 6) if costs else None

    @computed_field
    @property
    def files_changed(self) -> list[str]:
        """What the job changed, relative to the project."""
        if not self.repository:
            return sorted({path for teammate in self.teammates for path in teammate.files_changed})
        return self.project_paths({path for change in self.changes() for path in change.paths})

    @computed_field
    @property
    def other_changes(self) -> list[str]:
        """For a job in the project directory, those of `filesChanged` that no teammate's
        transcript names. A shell command changed them, or the user did."""
        return self.project_paths({path for change in self.landed for path in change.unnamed})

    @computed_field
    @property
    def undoable(self) -> bool:
        is_in_tree = bool(self.landed) or self.in_place
        return bool(self.repository) and is_in_tree and not (self.held or self.expired or self.undo)

    @computed_field
    @property
    def unfinished(self) -> bool:
        """It is queued or running, or it stopped short and has not been resumed, applied or
        discarded since."""
        return self.state in ACTIVE or awaits_user(vars(self))

    def why_no_follow_up(self) -> str | None:
        if self.state != "succeeded":
            return (
                f"job {self.id} has not succeeded, so it cannot be followed up: it is {self.state}"
            )
        if self.discarded or (self.expired and self.applied_branch):
            return f"the result of job {self.id} is not kept any more, so it cannot be followed up"
        return None

    def baseline(self, command: str) -> Check | None:
        """The check's run before any teammate."""
        return next((c for c in self.checks if (c.command, c.round) == (command, 0)), None)

    def changes(self) -> list[TreeChange]:
        return [*self.landed, *self.not_landed()]

    def not_landed(self) -> list[TreeChange]:
        return [change for change in (self.inherited, self.result) if change]

    def ref(self, *parts: object) -> str:
        return "/".join(map(str, ("refs/openharness", self.id, *parts)))

    def teammate(self, key: str) -> Teammate:
        return next(teammate for teammate in self.teammates if teammate.key == key)

    def project_paths(self, paths: Iterable[str]) -> list[str]:
        """Turn paths from the top of the repository into paths from the project."""
        top = self.repository or self.project
        return sorted(os.path.relpath(os.path.join(top, path), self.project) for path in paths)

    def short_list(self, paths: Iterable[str]) -> str:
        return short_list(self.project_paths(paths))

    def began_on(self, checkout: str) -> bool:
        """Version 0.1.0 did not record the commit of a detached HEAD."""
        return checkout == self.branch if self.branch else checkout.startswith(DETACHED)

    def over_budget(self) -> Halt | None:
        limit, spent = self.options.max_cost, self.cost_usd or 0
        if limit is None or spent < limit:
            return None
        reason = f"the cost limit of ${limit:g} is reached (${spent:g} spent); raise --max-cost"
        return Halt("failed", reason, "cost")

    def is_cleaned_up(self) -> bool:
        """Whether no attempt, copy, step or write is left that a crash would leave half done."""
        attempts = any(teammate.attempt for teammate in self.teammates)
        return not (attempts or self.has_copy or self.step or self.pending_write)
