"""A job's states, and every way from one to another."""

from typing import Literal

from openharness_daemon.errors import OpenHarnessError

JobState = Literal[
    "queued", "running", "succeeded", "failed", "conflict", "cancelled", "interrupted", "undone"
]
TeammateState = Literal[
    "pending", "running", "succeeded", "failed", "conflict", "cancelled", "interrupted", "skipped"
]

# `resume` leads back to queued. A second `undo --all` takes out what the first one left.
TRANSITIONS: dict[JobState, tuple[JobState, ...]] = {
    "queued": ("running", "cancelled", "interrupted"),
    "running": ("succeeded", "failed", "conflict", "cancelled", "interrupted"),
    "succeeded": ("undone",),
    "failed": ("queued", "undone"),
    "conflict": ("queued", "undone"),
    "cancelled": ("queued", "undone"),
    "interrupted": ("queued", "undone"),
    "undone": ("undone",),
}
ACTIVE: tuple[JobState, ...] = ("queued", "running")
_VERBS = {"queued": "resumed"}


def check_transition(job_id: str, old: JobState, new: JobState) -> None:
    if new not in TRANSITIONS[old]:
        raise OpenHarnessError(f"job {job_id} cannot be {_VERBS.get(new, new)}: its state is {old}")


class Halt(Exception):
    """Ends a job, or one teammate's run, in this state and for this reason."""

    def __init__(
        self, state: Literal["failed", "conflict", "cancelled", "interrupted"], reason: str
    ) -> None:
        super().__init__(reason)
        self.state = state
