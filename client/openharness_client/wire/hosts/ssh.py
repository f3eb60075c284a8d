"""Running `ohctl` on a host. Keys, host keys, names and proxies are all left to OpenSSH."""

import base64
import contextlib
import hashlib
import json
import os
import re
import select
import shlex
import subprocess
import threading
import time
import zlib
from collections.abc import Callable, Mapping, Sequence

from openharness_client.errors import DaemonUnavailable
from openharness_client.wire.connection import GREETING, READ_BYTES, TIMEOUT_VARIABLE, seconds_in
from openharness_client.wire.hosts.known import Host

# What a host may cost, less the time to give up on it.
USUAL_SECONDS = 2.8
# A daemon there that is starting or busy needs longer than `ohctl` does to show that it lives.
DAEMON_SECONDS = 10
LONGEST_BANNER = 1 << 20
KEPT_ERROR_BYTES = 4096
CLOCK_SLACK_SECONDS = 60
SSH_FAILED = 255

_TOO_SLOW = "no answer in time; OPENHARNESS_HOST_TIMEOUT gives it longer"
_OPTIONS = (
    *("RemoteCommand=none", "ClearAllForwardings=yes", "LogLevel=ERROR"),
    *("ServerAliveInterval=5", "ServerAliveCountMax=3"),
)
# What ssh or the shell there said: what it means
_CAUSES = {
    "IDENTIFICATION HAS CHANGED": "its host key has changed; `ssh {name}` explains what to check",
    "Host key verification failed": "its host key is not known yet; run `ssh {name}` once",
    "Permission denied \\(": (
        "it wants a password or another key; `ssh {name}` must work unasked, "
        "by a key or by an open ControlMaster"
    ),
    "ohctl.*(not found|No such file)|not found.*ohctl|Unknown command": (
        "`ohctl` was not found there; install OpenHarness, then run `ohctl hosts add {name}`"
    ),
}
# Sent to `sh` as its input, so that the kind of login shell does not matter.
_FIND_OHCTL = f"""
PATH=$("${{SHELL:-sh}}" -lic env </dev/null 2>/dev/null | sed -n 's/^PATH=//p' | tail -n 1):$PATH
PATH=${{PATH#:}}:$HOME/.local/bin:/opt/homebrew/bin:/usr/local/bin
printf '\\n{GREETING} %s\\t%s\\n' "$(command -v ohctl)" "$PATH"
"""


class HostError(DaemonUnavailable):
    def __init__(self, host: Host, cause: str) -> None:
        super().__init__(f"{host.name}: {cause}")


def patience(at_least: float = 0) -> float:
    """The seconds that a host has for its answer."""
    return max(seconds_in("OPENHARNESS_HOST_TIMEOUT", USUAL_SECONDS), at_least)


def relay_line(
    host: Host, argv: Sequence[str] = (), env: Mapping[str, str] | None = None, greet: bool = True
) -> str:
    """For the host's shell. Shells disagree about quoting, so all text travels as base64."""
    variables = {**({"PATH": host.search_path} if host.search_path else {}), **(env or {})}
    variables[TIMEOUT_VARIABLE] = f"{patience(DAEMON_SECONDS):g}"
    request = json.dumps({"argv": list(argv), "env": variables, "greet": greet})
    home = "~/" * host.ohctl.startswith("~/")
    program = home + shlex.quote(host.ohctl.removeprefix(home))
    return f"{program} relay --request {base64.b64encode(request.encode()).decode()}"


def command(state_dir: str, host: Host, flags: Sequence[str], *line: str) -> list[str]:
    options = [f"-o{option}" for option in (*_OPTIONS, *_sharing(state_dir, host))]
    return ["ssh", *options, *flags, "--", host.name, *line]


def sharing_folder(state_dir: str) -> str:
    """A state directory's path is too long for ssh's sockets, so they get a short folder."""
    return f"/tmp/openharness-ssh-{os.geteuid()}-{zlib.crc32(os.fsencode(state_dir)):08x}"


def _sharing(state_dir: str, host: Host) -> list[str]:
    """The options that choose a shared connection: the user's own if it is open, or else ours."""
    settings = _ask_ssh(host, "-G")
    if (own := re.search(rb"^controlpath (.*)", settings, re.MULTILINE)) and os.path.exists(own[1]):
        return ["ControlMaster=no"]
    folder = sharing_folder(state_dir)
    with contextlib.suppress(OSError):
        os.mkdir(folder, 0o700)
    with contextlib.suppress(OSError):
        if ((found := os.lstat(folder)).st_uid, found.st_mode & 0o77) == (os.geteuid(), 0):
            # The name covers every setting, since ssh's own %C leaves out the alias and the proxy.
            name = hashlib.sha256(host.name.encode() + settings).hexdigest()[:32]
            return ["ControlMaster=auto", f"ControlPath={folder}/{name}", "ControlPersist=10m"]
    return ["ControlMaster=no"]


def _ask_ssh(host: Host, *flags: str) -> bytes:
    """What ssh prints for flags with which it does not log in."""
    try:
        return subprocess.run(
            ["ssh", *flags, "--", host.name],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            timeout=patience(),
            start_new_session=True,
        ).stdout
    except subprocess.TimeoutExpired:
        raise HostError(host, _TOO_SLOW) from None
    except OSError as error:
        raise HostError(host, f"cannot run ssh: {error.strerror}") from None


def find_ohctl(state_dir: str, host: Host, seconds: float) -> tuple[str, str]:
    """Where a login there finds it (empty for nowhere), and that login's PATH."""
    with contextlib.closing(Channel(state_dir, host, "sh", subprocess.PIPE)) as channel:
        with contextlib.suppress(BrokenPipeError):
            os.write(channel.outgoing, _FIND_OHCTL.encode())
        ohctl, _, path = channel.greeting(time.monotonic() + seconds).partition("\t")
    return ohctl, ":".join(dict.fromkeys(filter(os.path.isabs, path.split(":"))))


def disconnect(state_dir: str, host: Host) -> None:
    """End our shared connection, once no command uses it. The user's own stays open."""
    with contextlib.suppress(HostError):
        if "ControlMaster=auto" in (options := _sharing(state_dir, host)):
            _ask_ssh(host, *(f"-o{option}" for option in options), "-O", "stop")


def clock_warning(host: Host, greeting: str) -> str | None:
    """`ohctl` greets with its time."""
    ahead = int(greeting) - time.time() if re.fullmatch(r"\d{1,12}", greeting) else 0
    if abs(ahead) < CLOCK_SLACK_SECONDS:
        return None
    off = f"{abs(ahead) / 60:,.0f} minutes {'ahead' if ahead > 0 else 'behind'}"
    return f"{host.name}: its clock is {off}, so its sessions' times and order are off"


class Channel:
    """One command line that runs on a host, and that cannot ask for anything."""

    def __init__(self, state_dir: str, host: Host, line: str, stdin: int | None) -> None:
        self.host = host
        self._ssh = subprocess.Popen(
            command(state_dir, host, ["-T", "-oBatchMode=yes"], line),
            bufsize=0,
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,  # a jump host's ssh would ask at our terminal
        )
        assert self._ssh.stdout
        self.incoming = self._ssh.stdout.fileno()
        self.outgoing = self._ssh.stdin.fileno() if self._ssh.stdin else -1
        self.after_greeting = b""
        self._errors = b""
        self._pass_on: Callable[[bytes], None] | None = None
        self._lock = threading.Lock()
        self._listener = threading.Thread(target=self._listen_to_errors, daemon=True)
        self._listener.start()

    def interrupt(self) -> None:
        self._ssh.kill()

    def close(self) -> None:
        self.interrupt()
        self._ssh.wait()
        for pipe in filter(None, (self._ssh.stdin, self._ssh.stdout)):
            pipe.close()

    def greeting(self, deadline: float) -> str:
        """Wait for it, and return the rest of its line."""
        readable, received = select.poll(), b"\n"
        readable.register(self.incoming, select.POLLIN)
        while not (found := re.search(rb"\n%s (.*)\n" % GREETING.encode(), received)):
            if len(received) > LONGEST_BANNER:
                raise HostError(self.host, "it prints without end, and not as OpenHarness does")
            left = deadline - time.monotonic()
            if left <= 0 or not readable.poll(left * 1000):
                raise self.too_slow()
            if not (data := os.read(self.incoming, READ_BYTES)):
                raise self.failure("it does not answer as OpenHarness does")
            received += data
        self.after_greeting = received[found.end() :]
        return found[1].decode(errors="replace")

    def pass_on_errors(self, write: Callable[[bytes], None]) -> None:
        with self._lock:
            write(self._errors)
            self._errors, self._pass_on = b"", write

    def exit_code(self) -> int:
        """Once the output has ended."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._ssh.wait(patience())
        self._listener.join(0.2)  # a ProxyCommand keeps the pipe for the shared connection
        return SSH_FAILED if self._ssh.returncode is None else self._ssh.returncode

    def too_slow(self) -> HostError:
        return HostError(self.host, _TOO_SLOW)

    def failure(self, otherwise: str) -> HostError:
        """Why the output has ended."""
        self._listener.join(0.2)
        said = self._errors.decode(errors="replace").strip()
        for pattern, meaning in _CAUSES.items():
            if re.search(pattern, said):
                return HostError(self.host, meaning.format(name=self.host.name))
        last_line = said.rpartition("\n")[2][:300].strip()
        if last_line.startswith("ssh: "):
            return HostError(self.host, last_line.removeprefix("ssh: "))
        return HostError(self.host, otherwise + (f" ({last_line})" if last_line else ""))

    def _listen_to_errors(self) -> None:
        assert self._ssh.stderr
        with self._ssh.stderr as pipe:
            while data := pipe.read(READ_BYTES):
                with self._lock:
                    if self._pass_on:
                        self._pass_on(data)
                    else:
                        self._errors = (self._errors + data)[-KEPT_ERROR_BYTES:]
