"""The daemon runs from a copy of its code, so that an upgrade changes nothing under it.

Modules that load late, workers, data files and a teammate's hook all come from that copy.
"""

import contextlib
import functools
import logging
import os
import shutil
import sys
import zlib
from collections.abc import Iterator

from openharness_client.wire.paths import CODE_NAME

PACKAGES = ("openharness_agents", "openharness_client", "openharness_daemon")

log = logging.getLogger(__name__)


def run_from_copy(state_dir: str) -> None:
    """Copy the code into the state directory, and import from there from now on.

    The caller must hold the daemon's lock. If the copy fails, the installed files are used.
    """
    copy = os.path.join(state_dir, CODE_NAME)
    try:
        if _digest([os.path.join(copy, package) for package in PACKAGES]) != digest():
            shutil.rmtree(copy, ignore_errors=True)
            for package in PACKAGES:
                shutil.copytree(_folder(package), os.path.join(copy, package), copy_function=_copy)
    except OSError as error:
        log.warning("cannot copy the code, so an upgrade needs a restart: %.300s", error)
        shutil.rmtree(copy, ignore_errors=True)
        return
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] in PACKAGES and hasattr(module, "__path__"):
            module.__path__[0] = os.path.join(copy, *name.split("."))


def environment() -> dict[str, str]:
    """Return an environment in which another Python process runs the same code."""
    parent = os.path.dirname(_folder("openharness_daemon"))
    if os.path.basename(parent) != CODE_NAME:
        return dict(os.environ)
    search_path = os.pathsep.join(filter(None, [parent, os.environ.get("PYTHONPATH")]))
    return {**os.environ, "PYTHONPATH": search_path}


@functools.cache
def digest() -> int:
    """Return a checksum of our files.

    It can change while the version stays, as in a git install.
    """
    return _digest([_folder(package) for package in PACKAGES])


def _copy(source: str, target: str) -> None:
    """Copy a file. Bytecode is linked, which is quicker, since Python never changes it in place."""
    if source.endswith(".pyc"):
        with contextlib.suppress(OSError):
            os.link(source, target)
            return
    shutil.copy2(source, target)


def _folder(package: str) -> str:
    return __import__(package).__path__[0]


def _digest(folders: list[str]) -> int:
    checksum = 0
    for folder in folders:
        for path in sorted(_files(folder)):
            with open(path, "rb", buffering=0) as file:
                checksum = zlib.crc32(os.fsencode(path[len(folder) :]) + file.read(), checksum)
    return checksum


def _files(folder: str) -> Iterator[str]:
    """Yield the folder's files, but for Python's caches and an editor's hidden files."""
    for parent, folders, names in os.walk(folder):
        folders[:] = set(folders) - {"__pycache__"}
        yield from (f"{parent}/{name}" for name in names if not name.startswith("."))
