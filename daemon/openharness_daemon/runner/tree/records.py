"""What a job stores about the tree. Paths are relative to the top of the repository."""

from typing import Literal

from pydantic import BaseModel

from openharness_daemon.git.writer import Write


class Outcome(BaseModel):
    """What a teammate made in a worktree."""

    base: str
    commit: str
    ref: str


class Step(BaseModel):
    """One change of the user's tree, recorded before it is made."""

    kind: Literal["in-place", "merge", "undo"]
    done: bool = False
    before: str
    after: str | None = None
    paths: list[str] = []  # what the job changed
    others: list[str] = []  # what else changed meanwhile
    # Teammates in the project directory:
    edited: dict[str, list[str]] = {}  # by teammate
    exact: str | None = None  # a commit with the bytes that `before` has normalised
    permissions: dict[str, int] = {}  # where they were not the usual ones
    beyond_undo: list[str] = []
    overwritten: list[str] = []  # the ignored files among `others`
    # A merge or an undo:
    member: str | None = None
    writes: list[Write] = []
    everything: bool = False
