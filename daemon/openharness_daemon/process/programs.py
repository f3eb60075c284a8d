"""The versions of the agents' installed programs. Each is looked up once, in the background."""

import contextlib
import os
import re
import shutil
import subprocess
import threading
import time
from collections.abc import Iterable
from pathlib import Path

import orjson

from openharness_agents.contract.agent import Agent

VERSION_SECONDS = 10
QUICK_SECONDS = 0.05
# The program that npm links to is at most this many folders below its package.json.
PACKAGE_DEPTH = 3

_VERSION = re.compile(r"(\d{1,4})\.\d{1,9}\.\d{1,9}")
_lookups: dict[tuple[object, ...], "_Lookup"] = {}
_lock = threading.Lock()


def untested(agents: Iterable[Agent], search_path: str, wait: bool) -> dict[str, str]:
    """Return the version of each agent whose major version is newer than the tested one.

    Without `wait`, a program that is slow to answer is left for a later call.
    """
    folders = os.pathsep.join(filter(os.path.isabs, search_path.split(os.pathsep)))
    lookups = {agent: _lookup(agent.command, folders) for agent in agents if agent.tested_version}
    found, seconds = {}, VERSION_SECONDS if wait else QUICK_SECONDS
    for agent, lookup in lookups.items():
        if lookup:
            lookup.join(max(0, lookup.began + seconds - time.monotonic()))
            tested = int(agent.tested_version.partition(".")[0])
            if lookup.version and int(lookup.version[1]) > tested:
                found[agent.name] = lookup.version[0]
    return found


def _lookup(command: str, search_path: str) -> "_Lookup | None":
    if not (program := shutil.which(command, path=search_path)):
        return None
    with _lock, contextlib.suppress(OSError, RuntimeError):
        status = os.stat(program)
        identity = (program, status.st_ino, status.st_ctime_ns)
        if identity not in _lookups:
            lookup = _Lookup(Path(program), search_path)
            lookup.start()
            _lookups[identity] = lookup
        return _lookups[identity]
    return None


class _Lookup(threading.Thread):
    def __init__(self, program: Path, search_path: str) -> None:
        super().__init__(name=f"version of {program.name}", daemon=True)
        self._program, self._search_path = program, search_path
        self.began = time.monotonic()
        self.version: re.Match[str] | None = None

    def run(self) -> None:
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            self.version = _VERSION.search(self._version_of_package() or self._version_printed())

    def _version_of_package(self) -> str:
        for folder in self._program.resolve().parents[:PACKAGE_DEPTH]:
            with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
                package = orjson.loads((folder / "package.json").read_bytes())
                if self._program.name in package["bin"]:
                    return str(package["version"])
        return ""

    def _version_printed(self) -> str:
        """Run `--version` in a temporary home, because some agents write there in any case."""
        import tempfile

        with tempfile.TemporaryDirectory(prefix="openharness-", ignore_cleanup_errors=True) as home:
            return subprocess.run(
                [self._program, "--version"],
                cwd=home,
                env={"HOME": home, "TMPDIR": home, "PATH": self._search_path},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                timeout=VERSION_SECONDS,
                start_new_session=True,
            ).stdout
