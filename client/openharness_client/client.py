"""The typed Python client: one method for each method of the socket."""

from openharness_client.caller import Caller


class Client(Caller):
    """A blocking client that starts the daemon when it is not running."""
