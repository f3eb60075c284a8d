"""What `init` has put where, so that `uninstall` can take out exactly that."""

import contextlib
import fcntl
import json
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from openharness_agents.contract.launching.registration import Item, Keys, Syntax
from openharness_client.errors import OpenHarnessError
from openharness_client.setup import files
from openharness_client.setup.findings import SetupError
from openharness_client.wire.paths import RECORD_NAME

LOCK_NAME = "setup.lock"
BACKUPS_NAME = "settings-backups"
# This is about the size of the empty databases.
TEST_WRITE_BYTES = 256 << 10


class Scope(BaseModel, frozen=True):
    """An agent, in one project or (None) in all."""

    agent: str
    project: str | None = None


class RegisteredServer(BaseModel):
    keys: Keys
    written: dict[str, Any]
    before: dict[str, Any] | None
    """The user's own registration, where there was one."""


class Value(BaseModel):
    keys: Keys
    written: Any
    before: Any
    """What the user had there, or None."""
    was_null: bool = False
    """Whether the user had an explicit null there, as opposed to no such key."""


class Edits(BaseModel):
    """Our entries in one settings file."""

    scope: Scope
    syntax: Syntax
    locked: bool = False
    server: RegisteredServer | None = None
    items: list[Item] = []
    values: list[Value] = []
    containers: list[Keys] = []
    created: bool = False
    original: str | None = None
    """A backup of the file without our entries."""
    digest: str | None = None
    """The digest of what we last wrote. While the file has it, `original` can be restored."""

    def has_any(self) -> bool:
        return bool(self.server or self.items or self.values)


class OwnFile(BaseModel):
    scope: Scope
    digest: str


class Service(BaseModel):
    manager: Literal["systemd", "launchd"]
    path: str
    digest: str


class Record(BaseModel):
    version: Literal[1] = 1
    settings: dict[str, Edits] = {}
    own_files: dict[str, OwnFile] = {}
    folders: list[str] = []
    read_grants: list[Scope] = []
    hooked_agents: list[str] = []
    service: Service | None = None

    def scopes(self) -> list[Scope]:
        found = [edits.scope for edits in self.settings.values()]
        found += [file.scope for file in self.own_files.values()]
        return list(dict.fromkeys(found + self.read_grants))


class Setup:
    """One run of `init`, `uninstall` or `doctor`, with the record. A dry run writes nothing."""

    def __init__(self, state_dir: str, *, dry_run: bool) -> None:
        self.state_dir = Path(state_dir)
        self.dry_run = dry_run
        self._path = self.state_dir / RECORD_NAME
        try:
            self._saved = files.read(self._path)
            self.record = Record.model_validate(json.loads(self._saved or "{}"))
        except (SetupError, ValueError, RecursionError):
            raise OpenHarnessError(
                f"{self._path} is damaged or from a newer version; "
                "upgrade, or move it aside and run `openharness init`"
            ) from None

    def save(self) -> None:
        if self.dry_run:
            return
        text = None
        if self.record != Record():
            text = json.dumps(self.record.model_dump(mode="json"), indent=2) + "\n"
        if text != self._saved:
            files.replace(self._path, files.read(self._path), text)
            self._saved = text

    def make_folders(self, folder: Path, mode: int) -> None:
        """Create a folder and those above it, and note the ones that were missing."""
        if self.dry_run:
            return
        missing = [path for path in (folder, *folder.parents) if not os.path.lexists(path)]
        for path in reversed(missing):
            path.mkdir(mode=mode, exist_ok=True)
        self.record.folders = sorted({*self.record.folders, *map(str, missing)})

    def back_up(self, path: Path, text: str) -> str:
        try:
            return str(files.back_up(path, text, self.state_dir / BACKUPS_NAME))
        except OSError as error:
            message = f"no backup fits in the state directory {self.state_dir}: {error.strerror}"
            raise SetupError(message, "make room there, then run this again") from None


def check_writable(state_dir: str) -> None:
    """Only a write shows that a disk is full. It leaves nothing behind."""
    folder = next(at for at in (Path(state_dir), *Path(state_dir).parents) if os.path.exists(at))
    try:
        with tempfile.TemporaryFile(dir=folder) as file:
            file.write(bytes(TEST_WRITE_BYTES))
    except OSError as error:
        message = f"cannot write in the state directory {state_dir}: {error.strerror}"
        fix = "make room or mend it, or set OPENHARNESS_HOME to another folder"
        raise SetupError(message, fix) from None


@contextlib.contextmanager
def open_setup(state_dir: str, *, dry_run: bool) -> Iterator[Setup]:
    """Hold the lock that lets only one `init` or `uninstall` run at a time."""
    if dry_run:
        yield Setup(state_dir, dry_run=True)
        return
    Path(state_dir).mkdir(mode=0o700, parents=True, exist_ok=True)
    with open(Path(state_dir, LOCK_NAME), "a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        setup = Setup(state_dir, dry_run=False)
        try:
            yield setup
        finally:
            setup.save()
