"""What the `jobs.` methods return."""

from typing import Any

from openharness_daemon.rpc.params import Result
from openharness_daemon.runner.job import records
from openharness_daemon.runner.job.states import JobState, TeammateState
from openharness_daemon.runner.planning.plan import Plan


class Placed(Result):
    name: str
    phase: str
    """`plan`, `run` or `sync`."""
    agent: str
    model: str | None
    """Null for the agent's own default."""
    wave: int
    """Counts from 1. Teammates of one wave run in parallel."""
    isolated: bool
    """Whether it works in a worktree and not in the project directory."""
    isolation_reason: str


class Teammate(Placed):
    state: TeammateState
    error: str | None
    """Why it did not succeed."""
    attempts: int
    """How often it was launched. Tokens and cost count every time."""
    started_at: str | None
    ended_at: str | None
    files_changed: list[str]
    """Relative to the project."""
    outside_writes: list[str]
    """Those of `filesChanged` that its `writes` do not cover."""
    conflicts: list[str]
    """The files in which its result conflicts."""
    report: str | None
    """Its final answer."""
    denied_permissions: list[str]
    tokens: int | None
    """Input and output, cached ones included."""
    cost_usd: float | None
    """Null where the agent reports none."""
    session_id: str | None
    session_path: str | None
    """Its transcript."""
    kept_refs: list[str]
    """Git refs with work of its that is not in the project. They never expire."""
    kept_path: str | None
    """Where its worktree's files are, if git could not store them."""


class Undo(Result):
    saved_ref: str
    """The git ref of the tree as it was before the undo."""
    reverted: list[str]
    left: list[str]
    """Files that changed during the job and were left as they are."""


class Job(Result):
    id: str
    project: str
    team: str
    """The team's slug."""
    task: str
    state: JobState
    error: str | None
    """Why it did not succeed."""
    warnings: list[str]
    created_at: str
    started_at: str | None
    ended_at: str | None
    cost_usd: float | None
    files_changed: list[str]
    """What the job changed in the working tree, relative to the project."""
    other_changes: list[str]
    """What else changed while a teammate worked in the project directory: by its shell
    commands, or by the user."""
    undoable: bool
    undo: Undo | None
    teammates: list[Teammate]


class PlannedTeammate(Placed):
    mode: str
    notes: list[str]
    """What its agent cannot enforce."""


class DryRun(Result):
    project: str
    team: str
    task: str
    approved: bool
    obstacles: list[str]
    """What would keep the job from starting, the approval aside."""
    warnings: list[str]
    teammates: list[PlannedTeammate]
    """In running order."""


class LogEntry(Result):
    at: str
    teammate: str | None
    """Null for the job as a whole."""
    message: str


class Diff(Result):
    diff: str
    diff_base64: str | None
    """The exact bytes, where they are not UTF-8."""


def shown(job: records.Job) -> Job:
    derived = {
        "cost_usd": job.cost_usd,
        "files_changed": job.files_changed(),
        "other_changes": job.other_changes(),
        "undoable": bool(job.repository) and not job.expired and not job.undo,
    }
    return Job.model_validate(_printable(job.model_dump(exclude={"steps"}) | derived))


def dry_run(plan: Plan, task: str, not_approved: str | None) -> DryRun:
    teammates = [
        member.model_dump() | {"mode": seat.teammate.mode, "notes": seat.notes}
        for member, seat in zip(plan.members(), plan.seats(), strict=True)
    ]
    fields = {
        "project": plan.team.project,
        "team": plan.team.slug,
        "task": task,
        "approved": not not_approved,
        "obstacles": plan.obstacles,
        "warnings": [*plan.warnings, *filter(None, [not_approved])],
        "teammates": teammates,
    }
    return DryRun.model_validate(_printable(fields))


def _printable(value: Any) -> Any:
    """JSON cannot carry a file name that is not UTF-8."""
    if isinstance(value, str):
        return value.encode(errors="backslashreplace").decode()
    if isinstance(value, dict):
        return {key: _printable(item) for key, item in value.items()}
    return [_printable(item) for item in value] if isinstance(value, list) else value
