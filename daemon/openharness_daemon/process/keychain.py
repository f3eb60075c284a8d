"""Why an agent can be logged out under the daemon, and logged in at the user's terminal."""

import os
import sys


def login_note() -> str:
    """Return the text to add to a `login` failure on this machine, which may be empty."""
    if sys.platform != "darwin" or not os.environ.get("SSH_CONNECTION"):
        return ""
    return (
        "; the daemon was started over ssh, so its teammates cannot read the Keychain: "
        "run `ohctl daemon restart` in a terminal on the Mac itself"
    )
