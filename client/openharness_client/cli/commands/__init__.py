"""One module or package per `ohctl` command, imported only when it is run."""

import argparse
import importlib
from typing import Protocol


class Command(Protocol):
    SUMMARY: str
    EXAMPLE: str

    def configure(self, parser: argparse.ArgumentParser) -> None: ...

    def run(self, args: argparse.Namespace) -> int | None:
        """Return the exit code. None means 0."""


# Each command's module, in the order of the help page.
MODULES = (
    "finding.sessions",
    "finding.latest",
    "finding.session",
    "finding.search",
    "finding.recall",
    "finding.blame",
    "finding.projects",
    "finding.watch",
    "inbox",
    "finding.usage",
    "reading.show",
    "reading.brief",
    "reading.recap",
    "reading.handoff",
    "reading.resume",
    "reading.browse",
    "harness",
    "run",
    "jobs",
    "system.init",
    "system.doctor",
    "system.uninstall",
    "system.status",
    "system.daemon",
    "system.hosts",
    "system.call",
    "system.relay",
    "system.hook",
    "system.completion",
)
NAMES = {module.rpartition(".")[2]: f"{__name__}.{module}" for module in MODULES}


def load(name: str) -> Command:
    return importlib.import_module(NAMES[name])
