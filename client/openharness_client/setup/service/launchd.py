"""The login service on macOS, as a launchd agent."""

import os
import plistlib
import sys
import time
from pathlib import Path

from openharness_client.setup.findings import Finding
from openharness_client.setup.service.manager import Manager
from openharness_client.wire.launch import LABEL

LOG_NAME = "daemon.stderr.log"
# For a few seconds after a bootout, launchd refuses to load the same label again.
RELOAD_TIMEOUT_SECONDS = 10
_DOMAIN = f"gui/{os.getuid()}"
_TARGET = f"{_DOMAIN}/{LABEL}"


class Launchd(Manager):
    name = "launchd"
    log_hint = f"see `launchctl print {_TARGET}`, or do without: `openharness init --no-service`"

    @property
    def path(self) -> Path:
        return Path.home() / "Library" / "LaunchAgents" / f"{LABEL}.plist"

    def render(self, daemon: str, env: dict[str, str]) -> str:
        agent = plistlib.loads(self.template().encode())
        agent["ProgramArguments"][0] = daemon
        agent["EnvironmentVariables"] = env
        agent["StandardErrorPath"] = os.path.join(env["OPENHARNESS_HOME"], LOG_NAME)
        return plistlib.dumps(agent).decode()

    def is_available(self) -> bool:
        return self.try_run("launchctl", "print", _DOMAIN) is not None

    def is_enabled(self) -> bool:
        return self.try_run("launchctl", "print", _TARGET) is not None

    def is_running(self) -> bool:
        return "state = running" in (self.try_run("launchctl", "print", _TARGET) or "")

    def activate(self, *, restart: bool) -> None:
        if restart:
            self.deactivate()
        if self.is_enabled():
            self.run("launchctl", "kickstart", _TARGET)
            return
        self.run("launchctl", "enable", _TARGET)
        bootstrap = ("launchctl", "bootstrap", _DOMAIN, str(self.path))
        deadline = time.monotonic() + RELOAD_TIMEOUT_SECONDS
        while time.monotonic() < deadline:
            if self.try_run(*bootstrap) is not None:
                return
            time.sleep(0.5)
        self.run(*bootstrap)

    def deactivate(self) -> None:
        if self.is_enabled():
            self.run("launchctl", "bootout", _TARGET)
            # The service looks loaded for a moment longer, which would mislead the next check.
            deadline = time.monotonic() + RELOAD_TIMEOUT_SECONDS
            while self.is_enabled() and time.monotonic() < deadline:
                time.sleep(0.1)

    def forget(self) -> None:
        """launchd keeps nothing of an agent that was booted out."""

    def caveats(self) -> list[Finding]:
        message = "macOS may keep it out of projects in Desktop, Documents and Downloads"
        fix = f"if so, give {os.path.realpath(sys.executable)} Full Disk Access in System Settings"
        return [Finding("service", "note", message, fix=fix)]
