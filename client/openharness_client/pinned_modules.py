"""Lets a long-running client survive an upgrade, although it imports its modules late.

Without this, a late import would load a new module beside the old ones, and they may not fit.
"""

import os
import sys
from importlib import machinery, util
from types import CodeType

PACKAGES = ("openharness_agents", "openharness_client")


def pin_modules(unused: str = "") -> None:
    """Import our modules from now on as they are at this moment, except the `unused` package."""
    sys.meta_path.insert(0, _PinnedModules(unused))


class _PinnedModules:
    """Holds our source in memory, and serves a module from there once its file has changed."""

    def __init__(self, unused: str) -> None:
        self._unused = unused
        self._modules: dict[str, tuple[str, bytes]] = {}
        for package in PACKAGES:
            self._read_package(package, sys.modules[package].__path__[0])

    def _read_package(self, package: str, folder: str) -> None:
        for entry in os.scandir(folder):
            name = f"{package}.{entry.name}".removesuffix(".py").removesuffix(".__init__")
            if entry.name.endswith(".py") and name not in sys.modules:
                self._modules[name] = (entry.path, _read(entry.path))
            elif entry.is_dir() and entry.name != "__pycache__" and name != self._unused:
                self._read_package(name, entry.path)

    def find_spec(self, name: str, *_: object) -> machinery.ModuleSpec | None:
        path, source = self._modules.get(name, ("", b""))
        if not source or source == _read(path):
            return None

        class Loader(machinery.SourceFileLoader):
            def get_code(self, fullname: str) -> CodeType:
                return compile(source, path, "exec", dont_inherit=True)

        return util.spec_from_file_location(name, path, loader=Loader(name, path))


def _read(path: str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read()
    except OSError:
        return b""
