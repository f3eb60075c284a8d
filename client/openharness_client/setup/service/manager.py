"""What systemd and launchd have in common."""

import os
import subprocess
from abc import ABC, abstractmethod
from importlib import resources
from pathlib import Path
from typing import Literal

from openharness_client.setup import targets
from openharness_client.setup.findings import Finding, SetupError

TIMEOUT_SECONDS = 120


class Manager(ABC):
    name: Literal["systemd", "launchd"]
    log_hint: str

    @property
    @abstractmethod
    def path(self) -> Path: ...

    @abstractmethod
    def render(self, daemon: str, env: dict[str, str]) -> str:
        """The service's file. `env` holds OPENHARNESS_HOME."""

    @abstractmethod
    def is_available(self) -> bool: ...

    @abstractmethod
    def is_enabled(self) -> bool: ...

    @abstractmethod
    def is_running(self) -> bool: ...

    @abstractmethod
    def activate(self, *, restart: bool) -> None:
        """Have the manager read the file, start the daemon at login, and start it now."""

    @abstractmethod
    def deactivate(self) -> None: ...

    @abstractmethod
    def forget(self) -> None:
        """Tell the manager that the file is gone."""

    @abstractmethod
    def caveats(self) -> list[Finding]:
        """What a daemon cannot do as this manager's service."""

    def template(self) -> str:
        folder = resources.files("openharness_service_files") / self.name
        return (folder / self.path.name).read_text(encoding="utf-8")

    def try_run(self, *argv: str) -> str | None:
        """The command's output, or None if it failed."""
        try:
            return self.run(*argv)
        except SetupError:
            return None

    def run(self, *argv: str) -> str:
        try:
            done = subprocess.run(
                argv,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                timeout=TIMEOUT_SECONDS,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise SetupError(f"`{' '.join(argv)}` failed: {error}", self.log_hint) from None
        if done.returncode:
            raise SetupError(f"`{' '.join(argv)}` failed: {done.stderr.strip()}", self.log_hint)
        return done.stdout


def service_environment(state_dir: Path) -> dict[str, str]:
    """A service reads no shell profile, and needs PATH to find git and the agents."""
    folders = dict.fromkeys(filter(os.path.isabs, os.get_exec_path()))
    path = os.pathsep.join(folders)
    return {"PATH": path, **targets.relocations(), "OPENHARNESS_HOME": str(state_dir)}
