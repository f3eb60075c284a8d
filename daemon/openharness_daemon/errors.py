"""The errors that a handler raises. Each carries its JSON-RPC code to the client."""

from openharness_client.errors import Ambiguous, InvalidParams, NotFound, OpenHarnessError

__all__ = ["Ambiguous", "Cancelled", "InvalidParams", "NotFound", "OpenHarnessError"]


class Cancelled(Exception):
    """Nobody waits for the answer any more: the client left, or the daemon is stopping."""
