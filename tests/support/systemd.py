"""A real `systemd --user`, in a private mount namespace that hides the machine's own.

The cgroups in that namespace are plain folders, so `KillMode` and `OOMPolicy` have no effect.
"""

import os
import shutil
import subprocess
from pathlib import Path

from tests.support.sandbox import TIMEOUT_SECONDS, wait_until
from tests.support.working_tree import script

SYSTEMD = shutil.which("systemd", path="/usr/lib/systemd:/lib/systemd")
UNSHARE = ("unshare", "--mount", "--propagation", "private")
START = """\
for folder in /run /sys/fs/cgroup /etc/systemd/user; do mount -t tmpfs tmpfs $folder; done
mkdir -p /run/systemd/system
mkdir -p -m 700 "$XDG_RUNTIME_DIR"
cgroup=/sys/fs/cgroup/systemd$(sed -n 's/.*name=systemd://p' /proc/self/cgroup)
for name in . init.scope app.slice app.slice/openharnessd.service; do
    mkdir -p "$cgroup/$name"
    ln -s /dev/null "$cgroup/$name/cgroup.procs"
done
exec "$0" --user --log-target=console
"""


def why_unavailable():
    if not (SYSTEMD and Path("/etc/systemd/user").is_dir() and shutil.which("nsenter")):
        return "needs systemd and nsenter"
    if "name=systemd" not in Path("/proc/self/cgroup").read_text():
        return "needs a kernel with the version 1 cgroup hierarchy `name=systemd`"
    if subprocess.run([*UNSHARE, "mount", "-t", "tmpfs", "tmpfs", "/run"]).returncode:
        return "needs the right to mount in a namespace of its own"
    return None


class UserManager:
    """The sandbox's `systemctl` and `loginctl` run in the manager's namespace."""

    def __init__(self, sandbox, folder):
        self.sandbox, self.folder = sandbox, folder
        sandbox.env["PATH"] = f"{folder}{os.pathsep}{sandbox.env['PATH']}"

    def log_in(self):
        runtime = "/run/user/0"
        env = {"HOME": self.sandbox.home, "XDG_RUNTIME_DIR": runtime, "PATH": os.defpath}
        self._process = subprocess.Popen([*UNSHARE, "sh", "-ec", START, SYSTEMD], env=env)
        wait_until(lambda: self._listens_at(f"{runtime}/systemd/private"))
        enter = f"XDG_RUNTIME_DIR={runtime} exec nsenter --mount --target {self._process.pid}"
        for name in ("systemctl", "loginctl"):
            script(self.folder / name, f'{enter} {shutil.which(name)} "$@"')
        wait_until(lambda: not self._systemctl("show-environment", check=False).returncode)

    def log_out(self):
        self._process.terminate()
        self._process.wait(TIMEOUT_SECONDS)

    def show(self, name):
        """A property of the daemon's unit."""
        return self._systemctl("show", "--value", "-p", name, "openharnessd").stdout.strip()

    def _systemctl(self, *words, **options):
        return self.sandbox.run("systemctl", "--user", *words, **options)

    def _listens_at(self, socket):
        assert self._process.poll() is None, "systemd has ended"
        process = Path(f"/proc/{self._process.pid}")
        # Until it has become systemd, the process may still see the machine's own /run.
        is_systemd = (process / "comm").read_text() == "systemd\n"
        return is_systemd and Path(f"{process}/root{socket}").exists()
