"""The login service. Any client may call `start_installed`, so this module stays light."""

import json
import os
import subprocess

from openharness_client.setup.grants import RECORD_NAME

UNIT = "openharnessd.service"
LABEL = "local.openharness.daemon"
START_PATIENCE_SECONDS = 5


def start_installed(state_dir: str) -> bool:
    """Ask the service manager to start the daemon, if `init` installed it for this directory."""
    starts = {
        "systemd": ["systemctl", "--user", "start", "--no-block", UNIT],
        "launchd": ["launchctl", "kickstart", f"gui/{os.getuid()}/{LABEL}"],
    }
    try:
        with open(os.path.join(state_dir, RECORD_NAME), "rb") as record:
            service = json.load(record)["service"]
        if not service or not os.path.exists(service["path"]):
            return False
        subprocess.run(
            starts[service["manager"]],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=START_PATIENCE_SECONDS,
            check=True,
        )
    except (OSError, ValueError, LookupError, TypeError, subprocess.SubprocessError):
        return False
    return True
