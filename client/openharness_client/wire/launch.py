"""Starting, stopping and replacing the daemon. Imported only when one of them is needed.

A shim that was started before an upgrade loads this module beside its own older ones. So it imports
`connection` and `errors` as modules, and the names that they lack are not looked up at import.
"""

import contextlib
import fcntl
import json
import os
import subprocess
import sys
import time

from openharness_agents import ROOT_VARIABLES
from openharness_client import errors
from openharness_client.version import VERSION
from openharness_client.wire import connection
from openharness_client.wire.paths import (
    LOCK_NAME,
    LOG_NAME,
    RECORD_NAME,
    absolute,
    recorded_daemon,
)

UNIT = "openharnessd.service"
LABEL = "local.openharness.daemon"
# This is long enough for fifty clients that start at once on a busy machine.
TIMEOUT_SECONDS = 60.0
SERVICE_TIMEOUT_SECONDS = 5.0
REAPING_TIMEOUT_SECONDS = 2.0
POLL_SECONDS = 0.01
INHERITED_VARIABLES = (
    *("HOME", "USER", "LOGNAME", "PATH", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "TMPDIR"),
    *("XDG_CONFIG_HOME", "PYTHONPATH", "OPENHARNESS_NO_INOTIFY", "SSH_CONNECTION"),
)


def start_and_connect(state_dir: str) -> connection.Connection:
    began = time.monotonic()
    # The login service gets some time to start the daemon before we start one ourselves.
    service_deadline = began + (SERVICE_TIMEOUT_SECONDS if _start_service(state_dir) else 0)
    while time.monotonic() < began + TIMEOUT_SECONDS:
        with contextlib.suppress(FileNotFoundError, ConnectionRefusedError):
            return connection.open_socket(state_dir)
        if time.monotonic() >= service_deadline and not is_running(state_dir):
            _start_detached(state_dir)
        else:
            time.sleep(POLL_SECONDS)
    log = os.path.join(state_dir, LOG_NAME)
    raise errors.DaemonUnavailable(f"the daemon holds its lock but does not listen; see {log}")


def start_in_background(state_dir: str) -> None:
    """Start the daemon without waiting for it, and without handing it any of our streams."""
    subprocess.Popen(
        [sys.executable, "-P", "-m", "openharness_client.main", "daemon", "start"],
        cwd="/",
        env={**os.environ, "OPENHARNESS_HOME": state_dir},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )


def stop(state_dir: str, *, force: bool = False) -> bool:
    """Stop the daemon and wait until it is gone. Return whether there was one."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    asked = None
    while is_running(state_dir):
        daemon = recorded_daemon(state_dir)
        if asked and daemon and daemon != asked:
            break  # Another client has already started the next daemon.
        if not asked and _ask_to_stop(state_dir, force):
            asked = daemon
        if time.monotonic() > deadline:
            pid = daemon[0] if daemon else "unknown"
            raise errors.DaemonUnavailable(
                f"the daemon (pid {pid}) does not stop; end it with kill"
            )
        time.sleep(POLL_SECONDS)
    if asked:
        _wait_until_reaped(asked[0])
    return asked is not None


def replace_if_older(state_dir: str, version: str) -> str | None:
    """Stop a daemon from before an upgrade. If it has to stay, return a line that says why."""
    if _version_numbers(version) > _version_numbers(VERSION):
        return f"the daemon is version {version}, and this program is the older {VERSION}"
    try:
        stop(state_dir)
    except errors.DaemonFrozen:
        raise
    except errors.OpenHarnessError as error:
        return f"the daemon is still version {version}, from before the upgrade: {error}"
    return None


def is_running(state_dir: str) -> bool:
    try:
        with open(os.path.join(state_dir, LOCK_NAME), "rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except (FileNotFoundError, NotADirectoryError):
        pass
    return False


def _version_numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".") if part.isdecimal()]


def _start_service(state_dir: str) -> bool:
    """Ask the service manager to start the daemon, if `init` installed it for this directory."""
    starts = {
        "systemd": ["systemctl", "--user", "start", "--no-block", UNIT],
        "launchd": ["launchctl", "kickstart", f"gui/{os.getuid()}/{LABEL}"],
    }
    with contextlib.suppress(
        OSError, ValueError, LookupError, TypeError, subprocess.TimeoutExpired
    ):
        with open(os.path.join(state_dir, RECORD_NAME), "rb") as record:
            service = json.load(record)["service"]
        if service and os.path.exists(service["path"]):
            return not subprocess.run(
                starts[service["manager"]],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=SERVICE_TIMEOUT_SECONDS,
            ).returncode
    return False


def _start_detached(state_dir: str) -> None:
    env = {name: os.environ[name] for name in INHERITED_VARIABLES if name in os.environ}
    env |= {name: absolute(os.environ[name]) for name in ROOT_VARIABLES if os.environ.get(name)}
    env["OPENHARNESS_HOME"] = state_dir
    started = subprocess.run(
        [sys.executable, "-P", "-m", "openharness_daemon.main", "--detach"],
        cwd="/",
        env=env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        errors="replace",
        start_new_session=True,
    )
    if started.returncode:
        cause = started.stderr.strip().rpartition("\n")[2].removeprefix("openharnessd: ")
        raise errors.DaemonUnavailable(f"the daemon could not start: {cause}")


def _ask_to_stop(state_dir: str, force: bool) -> bool:
    try:
        with contextlib.closing(connection.open_socket(state_dir)) as daemon:
            daemon.request("daemon.stop", {"force": force}, connection.watchdog(state_dir))
    except (FileNotFoundError, ConnectionError):
        return False
    except errors.InternalError as error:
        pid = (recorded_daemon(state_dir) or ("PID",))[0]
        raise errors.InternalError(f"{error}; once it has no job, `kill {pid}` stops it") from None
    return True


def _wait_until_reaped(pid: int) -> None:
    """Wait for the process to end, since the daemon releases its lock just before that.

    A zombie counts as ended, because in a container nobody may ever reap it.
    """
    import psutil

    deadline = time.monotonic() + REAPING_TIMEOUT_SECONDS
    with contextlib.suppress(psutil.Error):
        process = psutil.Process(pid)
        while process.status() != psutil.STATUS_ZOMBIE and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)
