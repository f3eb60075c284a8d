"""The states of a job and of a teammate, and every way from one to another."""

from collections.abc import Mapping
from typing import Any, Literal

from openharness_daemon.errors import OpenHarnessError

JobState = Literal[
    "queued", "running", "succeeded", "failed", "conflict", "cancelled", "interrupted", "undone"
]
TeammateState = Literal[
    "pending", "running", "succeeded", "failed", "conflict", "cancelled", "interrupted", "skipped"
]
Failure = Literal[
    "checks",
    "tests",
    "unchanged",
    "blocked",
    "review",
    "limit",
    "login",
    "timeout",
    "cost",
    "error",
]
Verdict = Literal["done", "blocked", "changes"]

# `resume` and a usage limit lead back to queued.
# A job that only had to land succeeds when it is applied.
TRANSITIONS: dict[JobState, tuple[JobState, ...]] = {
    "queued": ("running", "cancelled", "interrupted"),
    "running": ("succeeded", "failed", "conflict", "cancelled", "interrupted", "queued"),
    "succeeded": ("undone",),
    "failed": ("queued", "succeeded", "undone"),
    "conflict": ("queued", "succeeded", "undone"),
    "cancelled": ("queued", "succeeded", "undone"),
    "interrupted": ("queued", "succeeded", "undone"),
    "undone": ("undone",),
}
# A result can still fail to be stored or to merge after the teammate has succeeded.
# A fix round leads back to pending, and a fallback or a second question to running.
TEAMMATE_TRANSITIONS: dict[TeammateState, tuple[TeammateState, ...]] = {
    "pending": ("running", "skipped"),
    "running": ("succeeded", "failed", "cancelled", "interrupted"),
    "succeeded": ("conflict", "failed", "pending", "running"),
    "conflict": ("running", "succeeded", "pending"),
    "failed": ("pending", "running"),
    "cancelled": ("pending",),
    "interrupted": ("pending",),
    "skipped": ("pending",),
}
ACTIVE: tuple[JobState, ...] = ("queued", "running")
FAILED_STATES: tuple[JobState, ...] = ("failed", "conflict", "interrupted")
_VERBS = {"queued": "resumed"}


def awaits_user(job: Mapping[str, Any]) -> bool:
    """Whether a stored job failed and was not dealt with. Old records lack some fields."""
    has_landed = job.get("landed") and not (job.get("in_place") or job.get("held"))
    is_over = has_landed or job.get("applied_branch") or job.get("discarded") or job.get("expired")
    return job["state"] in FAILED_STATES and not is_over


def check_transition(job_id: str, old: JobState, new: JobState) -> None:
    if new not in TRANSITIONS[old]:
        raise OpenHarnessError(f"job {job_id} cannot be {_VERBS.get(new, new)}: its state is {old}")


class Halt(Exception):
    """Ends a job, or one teammate's run, in this state and for this reason."""

    def __init__(
        self,
        state: Literal["failed", "conflict", "cancelled", "interrupted"],
        reason: str,
        failure: Failure | None = None,
    ) -> None:
        super().__init__(reason)
        self.state = state
        self.failure: Failure | None = (failure or "error") if state == "failed" else None
