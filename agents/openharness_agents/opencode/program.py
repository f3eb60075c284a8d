"""Which OpenCode is installed. Its two versions have one name, but different options."""

import subprocess
from collections.abc import Mapping

# Version 1 takes about a second to answer, and version 2 a tenth of that.
TIMEOUT_SECONDS = 60


def is_version_1(env: Mapping[str, str]) -> bool:
    """Version 1 prints a bare number. A program that does not answer counts as the newer one."""
    try:
        result = subprocess.run(
            ["opencode", "--version"],
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=TIMEOUT_SECONDS,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired):
        return False
    return result.stdout.startswith((b"0.", b"1."))
