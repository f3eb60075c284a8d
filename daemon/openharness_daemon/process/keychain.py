"""Why an agent can be logged out under the daemon, and logged in at the user's terminal."""

import os
import sys


def login_note() -> str:
    """What a `login` failure should add on this machine; empty for nothing."""
    if sys.platform != "darwin" or not os.environ.get("SSH_CONNECTION"):
        return ""
    return (
        "; the daemon was started over ssh, so its teammates cannot read the Keychain: "
        "run `ohctl daemon restart` in a terminal on the Mac itself"
    )
