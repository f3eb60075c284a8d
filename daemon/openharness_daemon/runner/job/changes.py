"""What a job stores about files. Paths are relative to the top of the repository."""

from typing import Literal

from pydantic import BaseModel

from openharness_daemon.git.writer import Write

Purpose = Literal["land", "undo"]


class Change(BaseModel):
    """The difference between two snapshots."""

    before: str
    after: str
    paths: list[str]
    permissions: dict[str, int] = {}  # of private files, for when they are written anew
    ref: str | None = None  # where it is kept, if it is set aside
    # These apply to a change that is in the user's tree.
    unnamed: list[str] = []  # the paths that changed beside the user, with no edit tool's record
    folders: list[str] = []  # those that were there, empty, before it added files to them
    undone: bool = False


class Step(BaseModel):
    """Teammates are at work in the job's tree, and what they change is not recorded yet."""

    before: str
    teammates: list[str]
    edited: dict[str, list[str]] = {}  # what each one's edit tools wrote
    # These apply to the user's own tree, as it was before.
    permissions: dict[str, int] = {}
    ignored: list[str] = []


class PendingWrite(BaseModel):
    """Files are being written to the user's tree. It is stored first, for the case of a crash."""

    purpose: Purpose
    checkout: str | None
    change: Change
    writes: list[Write]
    spared: list[str] = []  # folders that stay even if they become empty


class Stamps(BaseModel):
    """The sizes and times of the files before a job outside git, which has no snapshots."""

    of_all: str  # a digest
    of_yardstick: dict[str, str]
