"""Outside git there are no snapshots, so the files' sizes and times must tell what changed."""

import contextlib
import hashlib
import os
from itertools import islice

from openharness_agents.contract.launching import globs
from openharness_daemon.git.listing import MAX_UNTRACKED_FILES
from openharness_daemon.runner.copies.files import CACHES
from openharness_daemon.runner.verification import conventions
from openharness_daemon.runner.verification.named_files import NamedFiles
from openharness_daemon.runner.verification.yardstick import Rules


def stamps(project: str) -> dict[str, str]:
    """For each of the project's own files, a text that changes when the file does."""
    found = {}
    for parent, folders, names in islice(os.walk(project), MAX_UNTRACKED_FILES):
        folders[:] = [name for name in folders if _is_own(os.path.join(parent, name))]
        for path in (os.path.join(parent, name) for name in names):
            with contextlib.suppress(OSError):  # The file may have just been removed.
                status = os.lstat(path)
                found[os.path.relpath(path, project)] = str((status.st_size, status.st_mtime_ns))
    return found


def _is_own(folder: str) -> bool:
    name = os.path.basename(folder)
    is_installed = name == "node_modules" or os.path.exists(f"{folder}/pyvenv.cfg")
    return not (is_installed or name in CACHES or name == ".git")


def digest(files: dict[str, str]) -> str:
    return hashlib.sha256(ascii(sorted(files.items())).encode()).hexdigest()


def yardstick(project: str, files: dict[str, str], rules: Rules) -> dict[str, str]:
    def read(path: str) -> str:
        if path not in files or not os.path.isfile(file := os.path.join(project, path)):
            return ""
        with open(file, encoding="utf-8-sig", errors="replace") as opened:
            return opened.read()

    named = NamedFiles(rules.checks, ".", read).paths
    return {
        path: stamp
        for path, stamp in files.items()
        if conventions.is_test(path)
        or conventions.is_configuration(path)
        or path in named
        or globs.covers(rules.protected, path)
    }
