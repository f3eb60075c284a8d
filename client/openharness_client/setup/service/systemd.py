"""The login service on Linux, as a systemd user unit."""

import os
import re
from pathlib import Path

from openharness_client.setup.findings import Finding
from openharness_client.setup.service.manager import Manager
from openharness_client.wire.launch import UNIT

_SYSTEMCTL = ("systemctl", "--user")
_SPECIAL = re.compile(r"""[\\"'\x00-\x1f\x7f]""")


class Systemd(Manager):
    name = "systemd"
    log_hint = f"see `journalctl --user -u {UNIT}`, or do without: `openharness init --no-service`"

    @property
    def path(self) -> Path:
        config = os.environ.get("XDG_CONFIG_HOME", "")
        folder = Path(config) if os.path.isabs(config) else Path.home() / ".config"
        return folder / "systemd" / "user" / UNIT

    def render(self, daemon: str, env: dict[str, str]) -> str:
        command = _quoted(daemon)
        if _SPECIAL.search(daemon) or "$" in daemon:
            # systemd takes these characters in an argument, but not in the program's own name.
            command = "/usr/bin/env " + command.replace("$", "$$")
        lines = [f"Environment={_quoted(f'{name}={value}')}\n" for name, value in env.items()]
        text = self.template().replace("ExecStart=openharnessd", f"ExecStart={command}")
        return text.replace("[Service]\n", "[Service]\n" + "".join(lines), 1)

    def is_available(self) -> bool:
        return self.try_run(*_SYSTEMCTL, "show-environment") is not None

    def is_enabled(self) -> bool:
        return self.try_run(*_SYSTEMCTL, "is-enabled", UNIT) is not None

    def is_running(self) -> bool:
        return self.try_run(*_SYSTEMCTL, "is-active", UNIT) is not None

    def activate(self, *, restart: bool) -> None:
        self.run(*_SYSTEMCTL, "daemon-reload")
        self.try_run(*_SYSTEMCTL, "reset-failed", UNIT)
        if restart:
            self.run(*_SYSTEMCTL, "stop", UNIT)
        self.run(*_SYSTEMCTL, "enable", "--now", UNIT)

    def deactivate(self) -> None:
        self.run(*_SYSTEMCTL, "disable", "--now", UNIT)

    def forget(self) -> None:
        self.run(*_SYSTEMCTL, "daemon-reload")

    def caveats(self) -> list[Finding]:
        lingers = self.try_run("loginctl", "show-user", str(os.getuid()), "--property=Linger") or ""
        if "Linger=no" not in lingers:
            return []
        message = "stops when you log out, so a job ends with your last SSH login"
        return [Finding("service", "note", message, fix="run `loginctl enable-linger`")]


def _quoted(text: str) -> str:
    escaped = _SPECIAL.sub(lambda match: f"\\x{ord(match[0]):02x}", text)
    return '"' + escaped.replace("%", "%%") + '"'
