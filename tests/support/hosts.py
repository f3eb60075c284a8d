"""Other machines: each is a real sshd on loopback, with a key, a config and a home of its own."""

import getpass
import os
import shlex
import shutil
import subprocess
from pathlib import Path

from openharness_client.wire.hosts.ssh import sharing_folder
from tests.support.sandbox import BIN, Sandbox, free_port, wait_until
from tests.support.working_tree import script

SSH, SSHD = shutil.which("ssh"), shutil.which("sshd", path="/usr/sbin:/usr/bin")
SERVER = """\
ListenAddress 127.0.0.1:{port}
HostKey {folder}/host_key
AuthorizedKeysFile {folder}/key.pub
PidFile none
StrictModes no
UsePAM no
PermitUserRC no
PasswordAuthentication no
KbdInteractiveAuthentication no
MaxStartups 100
MaxSessions 100
SetEnv HOME={home} ZDOTDIR={home} LANG=C.UTF-8 GIT_CONFIG_NOSYSTEM=1
"""
# ssh finds ~/.ssh through the user database, not HOME, so the config names each of those files.
CLIENT = """\
Host *
HostName 127.0.0.1
User {user}
IdentityFile {folder}/key
IdentitiesOnly yes
IdentityAgent none
UserKnownHostsFile {folder}/known_hosts
GlobalKnownHostsFile /dev/null
UpdateHostKeys no
KexAlgorithms curve25519-sha256
"""


class Network:
    """Gives `laptop`, a Sandbox, an `ssh` that knows these machines and no other."""

    def __init__(self, laptop, folder):
        self.laptop, self.folder = laptop, folder
        self.machines, self._servers, self._entries = {}, {}, {}
        self.calls = folder / "calls"
        ssh = f'echo "$*" >>{self.calls}; exec {SSH} -F {folder}/config "$@"'
        script(folder / "bin/ssh", ssh)
        laptop.env["PATH"] = f"{folder}/bin{os.pathsep}{laptop.env['PATH']}"
        laptop.env["OPENHARNESS_HOST_TIMEOUT"] = "60"
        for key in ("key", "host_key", "other_key"):
            laptop.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key)
        if os.geteuid() == 0:
            os.makedirs("/run/sshd", exist_ok=True)  # sshd needs it when it runs as root
        self.trust("host_key")
        self._closed_port = free_port()
        self._write_config()

    def trust(self, key):
        (self.folder / "known_hosts").write_text(f"* {(self.folder / f'{key}.pub').read_text()}")

    def start(self, name):
        """A machine with OpenHarness in ~/.local/bin, which is not on the PATH that ssh gets."""
        machine = self.machines[name] = Sandbox(self.folder / name)
        script(machine.home / ".local/bin/ohctl", f'exec {shlex.quote(str(BIN / "ohctl"))} "$@"')
        port, config = free_port(), self.folder / f"{name}.sshd"
        config.write_text(SERVER.format(port=port, folder=self.folder, home=machine.home))
        log = self.folder / f"{name}.log"
        self._servers[name] = subprocess.Popen([SSHD, "-D", "-f", config, "-E", log], env={})
        wait_until(lambda: log.exists() and "listening" in log.read_text())
        self.alias(name, f"Port {port}")
        machine.port = port
        return machine

    def alias(self, name, *lines):
        self._entries[name] = "\n".join([f"Host {name}", *lines, ""])
        self._write_config()

    def logins(self, name):
        return (self.folder / f"{name}.log").read_text().count("Accepted publickey")

    def disconnect(self):
        """End every shared connection, as a lost network would."""
        for socket_path in self._shared.glob("*"):
            self.laptop.run("ssh", "-S", socket_path, "-O", "exit", "any", check=False)
            wait_until(lambda path=socket_path: not path.exists())

    def close(self):
        self.disconnect()
        shutil.rmtree(self._shared, ignore_errors=True)
        for name, server in self._servers.items():
            server.terminate()
            server.wait()
            self.machines[name].close()

    @property
    def _shared(self):
        return Path(sharing_folder(str(self.laptop.state_dir)))

    def _write_config(self):
        common = CLIENT.format(user=getpass.getuser(), folder=self.folder)
        text = "".join(self._entries.values()) + common + f"Port {self._closed_port}\n"
        (self.folder / "config").write_text(text)
