"""Finds the processes and temporary files that tests leave behind."""

import contextlib
import re
from pathlib import Path

import psutil

from openharness_agents import AGENTS

# Some programs write here whatever TMPDIR says, because a socket's path must be short.
SYSTEM_TMP = Path("/tmp")
# Other programs use /tmp during a run too, so only names that begin like these count.
_OWN_NAMES = ("openharness", "pytest", "ssh", "node", "bun", "cc-", "go-build", "systemd-user")
_OWN_NAME = re.compile(rf"\.?({'|'.join([*_OWN_NAMES, *(a.command for a in AGENTS.values())])})")


def kill_processes(folder, spared):
    """Kill each process whose HOME lies in the folder, unless its pid is spared."""
    # A process may start another before it dies, so the search is repeated.
    while found := [pid for pid, home, _ in _processes(spared) if home.is_relative_to(folder)]:
        for pid in found:
            with contextlib.suppress(psutil.Error):
                psutil.Process(pid).kill()


def running_commands(folder, spared):
    """The command of each process that has its HOME in the folder, or names a path in it."""
    return [
        command
        for _, home, command in _processes(spared)
        if home.is_relative_to(folder) or f"{folder}/" in command
    ]


def _processes(spared):
    for pid in set(psutil.pids()) - spared:
        # On macOS, psutil raises SystemError for a process that the system hides.
        with contextlib.suppress(psutil.Error, SystemError):
            process = psutil.Process(pid)
            yield pid, Path(process.environ().get("HOME", "")), " ".join(process.cmdline())


def temporary_files():
    """The entries of /tmp, and of its subfolders, that our programs may have made."""
    found = set()
    for entry in SYSTEM_TMP.iterdir():
        if _OWN_NAME.match(entry.name):
            found.add(entry)
            with contextlib.suppress(OSError):
                found.update(entry.iterdir())
    return found
