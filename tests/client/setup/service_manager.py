"""A stand-in for `systemctl --user` and `launchctl` that runs the installed file's command.

Usage: service_manager.py FOLDER ARGUMENT...; it keeps its state and a log of calls in FOLDER.
"""

import os
import plistlib
import shlex
import socket
import subprocess
import sys
from pathlib import Path

import psutil

FOLDER = Path(sys.argv[1])
ENABLED, PID = FOLDER / "enabled", FOLDER / "pid"


def running():
    try:
        process = psutil.Process(int(PID.read_text()))
        return process if process.status() != psutil.STATUS_ZOMBIE else None
    except (OSError, psutil.Error):
        return None


def installed():
    if plists := list(Path.home().glob("Library/LaunchAgents/*.plist")):
        agent = plistlib.loads(plists[0].read_bytes())
        return agent["ProgramArguments"], agent["EnvironmentVariables"]
    unit = next(Path.home().glob("**/systemd/user/*.service")).read_text().replace("%%", "%")
    lines = [line.partition("=") for line in unit.splitlines()]
    env = [shlex.split(value)[0].split("=", 1) for key, _, value in lines if key == "Environment"]
    return next(shlex.split(value) for key, _, value in lines if key == "ExecStart"), dict(env)


def start():
    """Return once the daemon has said that it is ready."""
    if running():
        return
    argv, env = installed()
    address = f"/tmp/notify-{os.getpid()}"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notify:
        notify.bind(address)
        try:
            notify.settimeout(60)
            env |= {"HOME": str(Path.home()), "NOTIFY_SOCKET": address}
            quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
            PID.write_text(str(subprocess.Popen(argv, env=env, **quiet).pid))
            (FOLDER / "notified").write_bytes(notify.recv(100))
        finally:
            os.unlink(address)


def main(words):
    with open(FOLDER / "calls", "a") as log:
        print(*words, file=log)
    verb = next(word for word in words if word != "--user")
    if (FOLDER / f"fail-{verb}").exists():
        return f"{verb} was refused"
    if verb == "bootstrap" or (verb == "enable" and "--now" in words):
        ENABLED.touch()
        start()
    elif verb in ("start", "kickstart"):
        start()
    elif verb in ("stop", "disable", "bootout"):
        if process := running():
            process.terminate()
        if verb != "stop":
            ENABLED.unlink(missing_ok=True)
    elif verb == "is-active":
        return not running()
    elif verb == "is-enabled" or (verb == "print" and words[-1].count("/") == 2):
        print("state = running" if running() else "state = not running")
        return not ENABLED.exists()
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[2:]))
