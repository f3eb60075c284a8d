"""What a job stores about the tree. Paths are relative to the top of the repository."""

from typing import Literal

from pydantic import BaseModel

from openharness_daemon.git.writer import Write


class WorktreeResult(BaseModel):
    """What a teammate made in a worktree."""

    base: str
    commit: str
    ref: str


class Hold(BaseModel):
    """Where a job that was started with `--hold` works."""

    base: str | None = None  # the user's tree as the job found it
    worktree: str | None = None  # the private copy, while there is one


class TreeStep(BaseModel):
    """One change of the tree, recorded before it is made."""

    kind: Literal["in-place", "merge", "apply", "undo"]
    in_copy: bool = False  # of a held job, and not in the user's tree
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
    # The other kinds:
    member: str | None = None
    writes: list[Write] = []
    everything: bool = False
