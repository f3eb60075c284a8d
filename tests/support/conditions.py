"""Puts a sandbox's daemon under conditions that an ordinary test would not meet."""

import contextlib
import shutil
import subprocess
import sys

import psutil
import pytest

from tests.support.sandbox import wait_until

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")

# With this patch, the daemon treats any catalog as one too large to check whole.
AS_IF_VERY_LARGE = """
import os, sys
os.environ["OPENHARNESS_NO_INOTIFY"] = "1"
if "openharness_daemon.main" in sys.orig_argv or sys.orig_argv[1].endswith("openharnessd"):
    from openharness_daemon.catalog.changes import tree
    tree.MOST_ALWAYS_CHECKED = 0
"""


def needs(*programs):
    missing = [program for program in programs if not shutil.which(program)]
    return pytest.mark.skipif(bool(missing), reason=f"needs {', '.join(missing)}")


def start_with_inotify_limit(sandbox, limit, value):
    """A user namespace has limits of its own, so the machine's stay as they are."""
    script = f"echo {value} > /proc/sys/user/max_inotify_{limit} && exec openharnessd --detach"
    if sys.platform != "linux" or sandbox.run("unshare", "-Ur", "true", check=False).returncode:
        pytest.skip("needs user namespaces")
    sandbox.run("unshare", "-Ur", "sh", "-c", script)


def patched_python(sandbox, name, source):
    """An environment in which every Python process first runs this source."""
    folder = sandbox.home / name
    folder.mkdir()
    (folder / "sitecustomize.py").write_text(source)
    return {"PYTHONPATH": str(folder)}


@contextlib.contextmanager
def paused(sandbox):
    """Suspend the daemon meanwhile."""
    daemon = psutil.Process(sandbox.daemon_pid())
    daemon.suspend()
    wait_until(lambda: daemon.status() == psutil.STATUS_STOPPED)
    try:
        yield
    finally:
        daemon.resume()


@contextlib.contextmanager
def background(sandbox, *argv, **options):
    process = subprocess.Popen([str(word) for word in argv], env=sandbox.env, **options)
    with process:
        try:
            yield process
        finally:
            process.kill()


def peak_megabytes(pid):
    with open(f"/proc/{pid}/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 1000


@contextlib.contextmanager
def small_disk(sandbox, folder, megabytes):
    """Mount a disk of this size, which needs root."""
    folder.mkdir(parents=True, exist_ok=True)
    options = f"size={megabytes}m,mode=700"
    mount = sandbox.run("mount", "-t", "tmpfs", "-o", options, "tmpfs", folder, check=False)
    if mount.returncode:
        pytest.skip("needs the right to mount a disk")
    try:
        yield folder
    finally:
        sandbox.close()
        sandbox.run("umount", "--lazy", folder)
