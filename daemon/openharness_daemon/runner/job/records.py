"""What is stored about a job. Stored as JSON, so a new field needs a default.

Paths in a step are relative to the top of the repository; those shown to people, to the project.
"""

import os
from datetime import UTC, datetime
from typing import Literal

from pydantic import BaseModel

from openharness_daemon.runner.job.states import JobState, TeammateState
from openharness_daemon.runner.tree.records import Outcome, Step, Undone


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


class Options(BaseModel):
    model: str | None = None
    timeout_seconds: float = 30 * 60
    max_cost: float | None = None
    max_parallel: int = 8
    on_conflict: Literal["retry", "stop"] = "retry"
    allow_bypass: bool = False
    umask: int = 0o022


class Attempt(BaseModel):
    """A run of a teammate that has not been cleared up yet."""

    key: str
    worktree: str | None = None
    base: str | None = None  # the worktree as the teammate found it
    pid: int | None = None
    pid_created: float = 0
    edited: list[str] = []  # real paths that its edit tools wrote
    edited_at: dict[str, int] = {}  # their mtimes, in nanoseconds, just after that
    unwatched: bool = False  # the daemon died meanwhile


class Member(BaseModel):
    """A teammate's part in a job."""

    name: str
    phase: str
    agent: str
    model: str | None = None
    writes: list[str] | None = None
    wave: int
    state: TeammateState = "pending"
    isolated: bool
    isolation_reason: str
    started_at: str | None = None
    ended_at: str | None = None
    attempts: int = 0
    files_changed: list[str] = []
    outside_writes: list[str] = []
    conflicts: list[str] = []
    report: str | None = None
    error: str | None = None
    denied_permissions: list[str] = []
    tokens: int | None = None
    cost_usd: float | None = None
    session_id: str | None = None
    session_path: str | None = None
    kept_refs: list[str] = []
    kept_path: str | None = None
    attempt: Attempt | None = None
    outcome: Outcome | None = None
    awaits_merge: bool = False

    @property
    def key(self) -> str:
        return f"{self.phase}/{self.name}"


class Job(BaseModel):
    id: str
    project: str
    team: str
    task: str
    state: JobState = "queued"
    options: Options
    created_at: str
    started_at: str | None = None
    ended_at: str | None = None
    error: str | None = None
    warnings: list[str] = []
    repository: str | None = None
    branch: str | None = None
    roots: list[tuple[str, str]] = []
    teammates: list[Member] = []
    steps: list[Step] = []
    undo: Undone | None = None
    expires_at: float | None = None
    expired: bool = False

    @property
    def cost_usd(self) -> float | None:
        costs = [member.cost_usd for member in self.teammates if member.cost_usd is not None]
        return round(sum(costs), 6) if costs else None

    def ref(self, *parts: object) -> str:
        return "/".join(map(str, ("refs/openharness", self.id, *parts)))

    def member(self, key: str) -> Member:
        return next(member for member in self.teammates if member.key == key)

    def shown(self, paths: "list[str] | set[str]") -> list[str]:
        """Turn paths from the top of the repository into paths from the project."""
        top = self.repository or self.project
        return sorted(os.path.relpath(os.path.join(top, path), self.project) for path in paths)

    def files_changed(self) -> list[str]:
        if not self.repository:
            return sorted({path for member in self.teammates for path in member.files_changed})
        return self.shown({path for step in self.work_steps() for path in step.paths})

    def other_changes(self) -> list[str]:
        return self.shown({path for step in self.work_steps() for path in step.others})

    def is_settled(self) -> bool:
        attempts = any(member.attempt for member in self.teammates)
        return not attempts and all(step.done for step in self.steps)

    def work_steps(self) -> list[Step]:
        return [step for step in self.steps if step.done and step.kind != "undo"]
