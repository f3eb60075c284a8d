"""One module or package per `ohctl` command, found by its name and imported only when run."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    import argparse
    from typing import Protocol

    class Command(Protocol):
        SUMMARY: str
        EXAMPLE: str

        def configure(self, parser: argparse.ArgumentParser) -> None: ...

        def run(self, args: argparse.Namespace) -> int: ...


# The order of the help page. A command that is not named here comes last.
HELP_ORDER = (
    *("sessions", "latest", "session", "search", "projects", "resume", "watch"),
    *("harness", "run", "jobs", "init", "doctor", "uninstall", "status", "daemon", "call"),
)


def load(name: str) -> Command | None:
    if not name.isalpha():
        return None
    module = f"{__name__}.{name}"
    try:
        __import__(module)
    except ModuleNotFoundError as error:
        if error.name != module:
            raise
        return None
    return sys.modules[module]


def load_all() -> dict[str, Command]:
    import pkgutil

    names = [*HELP_ORDER, *(module.name for module in pkgutil.iter_modules(__path__))]
    return {name: command for name in names if (command := load(name))}
