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

# A host may delay a query by 3 seconds, which includes the time to give up on it.
DEFAULT_SECONDS = 2.8
# A host's daemon may be starting or busy, so `ohctl` there waits this long for it.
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
# Each pattern in the errors of ssh or of the host's shell maps to an explanation.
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
# This script is sent to `sh` as its input, so the kind of login shell does not matter.
_FIND_OHCTL = f"""
PATH=$("${{SHELL:-sh}}" -lic env </dev/null 2>/dev/null | sed -n 's/^PATH=//p' | tail -n 1):$PATH
PATH=${{PATH#:}}:$HOME/.local/bin:/opt/homebrew/bin:/usr/local/bin
printf '\\n{GREETING} %s\\t%s\\n' "$(command -v ohctl)" "$PATH"
"""


class HostError(DaemonUnavailable):
    def __init__(self, host: Host, cause: str) -> None:
        super().__init__(f"{host.name}: {cause}")


def timeout(at_least: float = 0) -> float:
    """The seconds that a host has for its answer."""
    return max(seconds_in("OPENHARNESS_HOST_TIMEOUT", DEFAULT_SECONDS), at_least)


def relay_line(
    host: Host, argv: Sequence[str] = (), env: Mapping[str, str] | None = None, greet: bool = True
) -> str:
    """Return the line for the host's shell. Shells differ in quoting, so text goes as base64."""
    variables = {**({"PATH": host.search_path} if host.search_path else {}), **(env or {})}
    variables[TIMEOUT_VARIABLE] = f"{timeout(DAEMON_SECONDS):g}"
    request = json.dumps({"argv": list(argv), "env": variables, "greet": greet})
    home = "~/" if host.ohctl.startswith("~/") else ""
    program = home + shlex.quote(host.ohctl.removeprefix(home))
    return f"{program} relay --request {base64.b64encode(request.encode()).decode()}"


def command(state_dir: str, host: Host, flags: Sequence[str], *line: str) -> list[str]:
    options = [f"-o{option}" for option in (*_OPTIONS, *_sharing_options(state_dir, host))]
    return ["ssh", *options, *flags, "--", host.name, *line]


def sharing_folder(state_dir: str) -> str:
    """A state directory's path is too long for ssh's sockets, so they get a short folder."""
    return f"/tmp/openharness-ssh-{os.geteuid()}-{zlib.crc32(os.fsencode(state_dir)):08x}"


def _sharing_options(state_dir: str, host: Host) -> list[str]:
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
    """Return what ssh prints for flags, such as -G, with which it does not log in."""
    try:
        return subprocess.run(
            ["ssh", *flags, "--", host.name],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            timeout=timeout(),
            start_new_session=True,
        ).stdout
    except subprocess.TimeoutExpired:
        raise HostError(host, _TOO_SLOW) from None
    except OSError as error:
        raise HostError(host, f"cannot run ssh: {error.strerror}") from None


def find_ohctl(state_dir: str, host: Host, seconds: float) -> tuple[str, str]:
    """Return the path of `ohctl` on the host (empty if it is missing) and a login's PATH."""
    with contextlib.closing(Channel(state_dir, host, "sh", subprocess.PIPE)) as channel:
        with contextlib.suppress(BrokenPipeError):
            os.write(channel.outgoing, _FIND_OHCTL.encode())
        ohctl, _, path = channel.greeting(time.monotonic() + seconds).partition("\t")
    return ohctl, ":".join(dict.fromkeys(filter(os.path.isabs, path.split(":"))))


def disconnect(state_dir: str, host: Host) -> None:
    """End our shared connection, once no command uses it. The user's own stays open."""
    with contextlib.suppress(HostError):
        if "ControlMaster=auto" in (options := _sharing_options(state_dir, host)):
            _ask_ssh(host, *(f"-o{option}" for option in options), "-O", "stop")


def clock_warning(host: Host, greeting: str) -> str | None:
    """The greeting holds the host's time."""
    ahead = int(greeting) - time.time() if re.fullmatch(r"\d{1,12}", greeting) else 0
    if abs(ahead) < CLOCK_SLACK_SECONDS:
        return None
    off = f"{abs(ahead) / 60:,.0f} minutes {'ahead' if ahead > 0 else 'behind'}"
    return f"{host.name}: its clock is {off}, so its sessions' times and order are off"


class Channel:
    """One command line that runs on a host. It can never prompt the user."""

    def __init__(self, state_dir: str, host: Host, line: str, stdin: int | None) -> None:
        self.host = host
        self._ssh = subprocess.Popen(
            command(state_dir, host, ["-T", "-oBatchMode=yes"], line),
            bufsize=0,
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,  # Otherwise a jump host's ssh could prompt at our terminal.
        )
        assert self._ssh.stdout
        self.incoming = self._ssh.stdout.fileno()
        self.outgoing = self._ssh.stdin.fileno() if self._ssh.stdin else -1
        self.after_greeting = b""
        self._errors = b""
        self._pass_on: Callable[[bytes], None] | None = None
        self._lock = threading.Lock()
        self._listener = threading.Thread(target=self._read_errors, daemon=True)
        self._listener.start()

    def interrupt(self) -> None:
        self._ssh.kill()

    def close(self) -> None:
        self.interrupt()
        self._ssh.wait()
        for pipe in filter(None, (self._ssh.stdin, self._ssh.stdout)):
            pipe.close()

    def greeting(self, deadline: float) -> str:
        """Wait for the greeting, and return the rest of its line."""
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
        """Call this once the output has ended."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._ssh.wait(timeout())
        self._listener.join(0.2)  # A ProxyCommand may hold the pipe open, so the wait is short.
        return SSH_FAILED if self._ssh.returncode is None else self._ssh.returncode

    def too_slow(self) -> HostError:
        return HostError(self.host, _TOO_SLOW)

    def failure(self, otherwise: str) -> HostError:
        """Explain why the output has ended. `otherwise` is for when the errors do not tell."""
        self._listener.join(0.2)
        stderr = self._errors.decode(errors="replace").strip()
        for pattern, meaning in _CAUSES.items():
            if re.search(pattern, stderr):
                return HostError(self.host, meaning.format(name=self.host.name))
        last_line = stderr.rpartition("\n")[2][:300].strip()
        if last_line.startswith("ssh: "):
            return HostError(self.host, last_line.removeprefix("ssh: "))
        return HostError(self.host, otherwise + (f" ({last_line})" if last_line else ""))

    def _read_errors(self) -> None:
        assert self._ssh.stderr
        with self._ssh.stderr as pipe:
            while data := pipe.read(READ_BYTES):
                with self._lock:
                    if self._pass_on:
                        self._pass_on(data)
                    else:
                        self._errors = (self._errors + data)[-KEPT_ERROR_BYTES:]
