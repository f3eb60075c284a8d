"""Gets what the daemon would report, without starting it or changing the state directory."""

import json
import subprocess
import sys
from typing import Any

from openharness_client.setup.findings import SetupError


def report(state_dir: str) -> dict[str, Any]:
    """Return the daemon's `problems` and `warnings`, the unusable `files`, and all `sessions`."""
    argv = [sys.executable, "-P", "-m", "openharness_daemon.offline_check", state_dir]
    done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        fix = "run `ohctl daemon start`, then this again"
        raise SetupError(f"could not be checked: {cause}", fix)
    found: dict[str, Any] = json.loads(done.stdout)
    return found
