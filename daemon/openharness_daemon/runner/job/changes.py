"""What a job stores about files. Paths are relative to the top of the repository."""

from typing import Literal

from pydantic import BaseModel

from openharness_daemon.git.writer import Write

Purpose = Literal["land", "undo"]


class TreeChange(BaseModel):
    """The difference between two snapshots."""

    before: str
    after: str
    paths: list[str]
    permissions: dict[str, int] = {}
    """The modes of files that others may not read, which a snapshot does not record."""
    ref: str | None = None
    """The ref that keeps the change, if it is not part of the result."""
    revealed: list[str] = []
    """The files outside a sparse checkout that were added to `before`; see `copies.sparse`."""
    unnamed: list[str] = []
    """In the user's tree: the paths that no edit tool wrote, so the user may have changed them."""
    folders: list[str] = []
    """In the user's tree: the folders that were empty before, and that an undo must leave."""
    undone: bool = False


class Step(BaseModel):
    """Teammates are at work in the job's tree, and what they change is not recorded yet."""

    before: str
    teammates: list[str]
    edited: dict[str, list[str]] = {}
    """The paths that each teammate's edit tools wrote."""
    permissions: dict[str, int] = {}
    """In the user's tree: the modes of private files before the step."""
    ignored: list[str] = []
    """In the user's tree: the paths that were ignored before the step."""


class PendingWrite(BaseModel):
    """A write to the user's tree. It is stored before it begins, so a crash cannot lose it."""

    purpose: Purpose
    checkout: str | None
    change: TreeChange
    writes: list[Write]
    spared: list[str] = []
    """The folders that stay even if they become empty."""


class Stamps(BaseModel):
    """The sizes and times of the files before a job outside git, which has no snapshots."""

    of_all: str
    """One digest over every file."""
    of_yardstick: dict[str, str]
