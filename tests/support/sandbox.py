"""A throwaway home in which the installed commands run, with nothing of the real one."""

import contextlib
import json
import os
import random
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from openharness_client.wire import launch, paths
from openharness_client.wire.connection import open_socket
from openharness_client.wire.hosts.ssh import sharing_folder
from tests.support.leftovers import kill_processes

CHECKOUT = Path(__file__).parents[2]
BIN = Path(sys.executable).parent
TIMEOUT_SECONDS = 120


def wait_until(condition, seconds=TIMEOUT_SECONDS):
    """Poll until the condition gives something true, and return that."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s: {condition}"
        time.sleep(0.02)
    return value


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def free_port():
    """It lies below the ports that the system hands out, so no other server gets it meanwhile."""
    while True:
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", random.SystemRandom().randrange(10_000, 32_000)))
            return probe.getsockname()[1]


@contextlib.contextmanager
def open_sandbox(home, shared_code=None):
    """At the end, this stops the sandbox's daemon and every other process that has its home."""
    older_pids, sandbox = set(psutil.pids()), Sandbox(home, shared_code=shared_code)
    try:
        with contextlib.closing(sandbox):
            yield sandbox
    finally:
        # An agent's CLI leaves servers running, and a killed daemon leaves its teammates.
        kill_processes(sandbox.home, spared=older_pids)


class Sandbox:
    def __init__(self, home, commands=BIN, shared_code=None):
        self._shared_code = shared_code
        self.home = Path(home).resolve()
        self.home.mkdir(parents=True, exist_ok=True)
        git = Path(shutil.which("git")).parent
        self.env = {
            "HOME": str(self.home),
            "PATH": os.pathsep.join(dict.fromkeys([str(commands), str(git), "/usr/bin", "/bin"])),
            "LANG": "C.UTF-8",
            "TERM": "xterm-256color",
            "TMPDIR": tempfile.gettempdir(),
            "GIT_CONFIG_NOSYSTEM": "1",
        }

    @property
    def state_dir(self):
        usual = "Library/Application Support" if sys.platform == "darwin" else ".local/state"
        return Path(self.env.get("OPENHARNESS_HOME") or self.home / usual / "openharness")

    def run(self, *argv, cwd=None, env=None, input=None, check=True):
        """Run a command, with `env` on top of the sandbox's environment."""
        done = subprocess.run(
            [str(word) for word in argv],
            cwd=cwd or self.home,
            env={**self.env, **{name: str(value) for name, value in (env or {}).items()}},
            input=input or "",
            capture_output=True,
            text=True,
            timeout=TIMEOUT_SECONDS,
        )
        assert not check or done.returncode == 0, f"{argv}: {done.stdout}\n{done.stderr}"
        return done

    def ohctl(self, *args, **options):
        return self.run("ohctl", *args, **options)

    def json(self, *args, **options):
        return json.loads(self.ohctl(*args, "--json", **options).stdout)

    def start_daemon(self):
        if not launch.is_running(str(self.state_dir)):
            self.link_code()
            self.ohctl("daemon", "start")

    def link_code(self):
        """Spare the daemon the copying of its code, a large part of the time it needs to start.

        A test that moves the state directory or installs other code gets a real copy.
        """
        is_usual = self.env.keys().isdisjoint({"OPENHARNESS_HOME", "PYTHONPATH"})
        if self._shared_code and is_usual and not self.state_dir.exists():
            self.state_dir.mkdir(0o700, parents=True)
            (copy := self.state_dir / paths.CODE_NAME).mkdir()
            for package in self._shared_code.iterdir():
                (copy / package.name).symlink_to(package)

    def call(self, method, /, **params):
        """Call a method over the socket. Raises the client's errors."""
        self.start_daemon()
        sent = json.loads(json.dumps(params, default=os.fspath))
        with contextlib.closing(open_socket(str(self.state_dir))) as connection:
            return connection.request(method, sent)

    def connect(self):
        """A plain socket to the daemon."""
        self.start_daemon()
        client = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM)
        client.connect(paths.socket_path(str(self.state_dir)))
        client.settimeout(TIMEOUT_SECONDS)
        return client

    def daemon_pid(self):
        """The pid of this sandbox's daemon, or None."""
        state = str(self.state_dir)
        return paths.recorded_daemon(state)[0] if launch.is_running(state) else None

    def kill_daemon(self):
        if pid := self.daemon_pid():
            psutil.Process(pid).kill()
            wait_until(lambda: is_gone(pid) and self.daemon_pid() != pid)

    def git(self, cwd, *args):
        identity = ("-c", "user.name=Test", "-c", "user.email=test@example.com")
        return self.run("git", *identity, *args, cwd=cwd).stdout.strip()

    def folder(self, name):
        path = self.home / "work" / name
        path.mkdir(parents=True, exist_ok=True)
        return path

    def repo(self, name):
        """A repository under ~/work with one commit of a README.md."""
        path = self.folder(name)
        (path / "README.md").write_text(f"# {name}\n")
        self.git(path, "init", "-q", "-b", "main")
        self.git(path, "add", ".")
        self.git(path, "commit", "-q", "-m", "Start")
        return path

    def close(self):
        try:
            launch.stop(str(self.state_dir), force=True)
        finally:
            self.kill_daemon()
            self._remove_socket_folders()

    def _remove_socket_folders(self):
        """ssh's sockets lie in /tmp. So does that of a killed daemon whose path is long."""
        with contextlib.suppress(OSError):
            os.rmdir(sharing_folder(str(self.state_dir)))
        with contextlib.suppress(OSError):
            address = (self.state_dir / paths.SOCKET_NAME).readlink()
            address.unlink()
            address.parent.rmdir()
