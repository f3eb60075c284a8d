"""Asks the person at the terminal for the yes that the daemon needs to run a job."""

import sys
from collections.abc import Callable
from typing import TypeVar

from openharness_client.cli.asking import confirm
from openharness_client.cli.output import note, sanitized
from openharness_client.errors import OpenHarnessError

Answer = TypeVar("Answer")


def with_consent(request: Callable[..., Answer]) -> Answer:
    """Send the request. If the daemon refuses it for lack of consent, ask and send it again."""
    given: dict[str, object] = {}
    while True:
        try:
            return request(**given)
        except OpenHarnessError as error:
            needed = error.data if isinstance(error.data, dict) else {}
            if "gate" in needed:
                note(f"{sanitized(needed['gate'], keep_newlines=True)}\n")
            if not (sys.stdin.isatty() and needed.keys() & {"gate", "needs"}):
                raise
            if "gate" in needed:
                question, given["digest"] = "Approve this team?", needed["digest"]
            else:
                question, given["without_undo"] = f"{str(error).rpartition(';')[0]}. Go on?", True
            if not confirm(question):
                raise OpenHarnessError("not approved, so nothing was started") from None
