"""What every harness action shares: the daemon and the person at the terminal."""

import os
import sys
from collections.abc import Iterable

from openharness_agents import ROOT_VARIABLES
from openharness_client import Client
from openharness_client.cli.output import note, print_json, sanitized

# The daemon has an environment of its own. These variables tell it which CLIs and skills we have.
_SENT_VARIABLES = ("PATH", "HOME", *ROOT_VARIABLES)


class Console:
    def __init__(self, client: Client, as_json: bool) -> None:
        self.harness, self.as_json = client.harness, as_json
        self.env = {name: os.environ[name] for name in _SENT_VARIABLES if name in os.environ}
        self._warned: set[str] = set()

    def say(self, text: str = "") -> None:
        """Prints text for a person. With --json it goes to stderr."""
        stream = sys.stderr if self.as_json else sys.stdout
        # In a pipe, the flush keeps an error after the text that it is about.
        print(sanitized(text, keep_newlines=True), file=stream, flush=True)

    def warn(self, warnings: Iterable[str]) -> None:
        for warning in warnings:
            if warning not in self._warned:
                self._warned.add(warning)
                note(f"warning: {sanitized(warning)}")

    def reported_json(self, result: object) -> bool:
        """Prints the result if --json was given, and returns whether it did."""
        if self.as_json:
            print_json(result)
        return self.as_json
