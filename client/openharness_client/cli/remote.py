"""`--host NAME` and `NAME:SESSION`: the host's own `ohctl` runs the command, and we print it."""

import argparse
import codecs
import contextlib
import functools
import itertools
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable
from typing import TextIO

from openharness_agents import shell
from openharness_client import Client
from openharness_client.cli.output import note, sanitized
from openharness_client.errors import NotFound
from openharness_client.setup.grants import SHOW_VARIABLE, ohctl_command
from openharness_client.wire import paths
from openharness_client.wire.connection import READ_BYTES, write_all
from openharness_client.wire.hosts import checkouts, known, ssh
from openharness_client.wire.hosts.known import Host
from openharness_client.wire.hosts.relay import DROPPED, Relay

# These commands ask questions or start an agent, so they get the terminal, as with `ssh -t`.
_INTERACTIVE = ("resume", "handoff", "browse", "init", "uninstall", "harness")
# This holds the full text of a very large session.
LARGEST_OUTPUT = 256 << 20
LARGEST_ERROR_OUTPUT = 16 << 20


def split_session(session: str) -> tuple[Host, str] | None:
    """Split `HOST:SESSION`. The host must have been added, since agents may run `brief` unasked."""
    name, colon, rest = session.partition(":")
    if not (colon and known.NAME.fullmatch(name)):
        return None
    if not (host := known.added_hosts(paths.state_dir()).get(name)):
        raise NotFound(f"{name} is not one of your hosts; add it with `ohctl hosts add {name}`")
    return host, rest


def run_on(name: str, argv: list[str], args: argparse.Namespace) -> int:
    """`args` is `argv` as parsed here."""
    return _run(known.host_named(paths.state_dir(), name), argv, args)


def run_for_session(host: Host, session: str, argv: list[str], args: argparse.Namespace) -> int:
    """An empty `session` means this project's latest one on the host."""
    if session.startswith("-"):
        raise NotFound(f"{session[:80]!r} is no session")
    at = argv.index(f"{host.name}:{session}")
    argv = [*argv[:at], *filter(None, [session]), *argv[at + 1 :]]
    if getattr(args, "print", False):  # The host would print a line for its own shell.
        argv.remove("--print")
        print(shell.join(["ohctl", "--host", host.name, *argv]))
        return 0
    if session and getattr(args, "project", None) == paths.absolute("."):
        args.project = None  # An id needs no project, and translating one would cost a connection.
    return _run(host, argv, args)


def _run(host: Host, argv: list[str], args: argparse.Namespace) -> int:
    argv = _with_remote_paths(host, argv, args)
    is_printed = getattr(args, "print", False) or getattr(args, "json", False)
    if argv[0] in _INTERACTIVE and sys.stdin.isatty() and sys.stdout.isatty() and not is_printed:
        line = ssh.relay_line(host, argv, greet=False)
        code = subprocess.call(ssh.command(paths.state_dir(), host, ["-t"], line))
        if code in (126, 127, ssh.SSH_FAILED):
            raise ssh.HostError(host, "ssh or its shell failed, as said above")
        return code
    env = {SHOW_VARIABLE: f"{ohctl_command()} show {host.name}:"} if argv[0] == "brief" else {}
    # ssh would otherwise swallow the input of a loop around us.
    takes_input = argv[0] == "relay" or any(re.fullmatch(r"(--\S+=)?-", word) for word in argv)
    stdin = None if takes_input else subprocess.DEVNULL
    line = ssh.relay_line(host, argv, env)
    greet_by = time.monotonic() + ssh.timeout()
    with contextlib.closing(ssh.Channel(paths.state_dir(), host, line, stdin)) as channel:
        if warning := ssh.clock_warning(host, channel.greeting(greet_by)):
            note(warning)
        is_patch = argv[:2] == ["jobs", "diff"] and not sys.stdout.isatty()
        return _print_output(channel, exact=is_patch)


def _print_output(channel: ssh.Channel, *, exact: bool) -> int:
    errors, error_bytes_left = _sanitizing_writer(sys.stderr), LARGEST_ERROR_OUTPUT

    def pass_on(data: bytes) -> None:
        nonlocal error_bytes_left
        if (error_bytes_left := error_bytes_left - len(data)) < 0:
            channel.interrupt()
        else:
            errors(data)

    channel.pass_on_errors(pass_on)
    write = functools.partial(write_all, 1) if exact else _sanitizing_writer(sys.stdout)
    write(channel.after_greeting)
    bytes_left = LARGEST_OUTPUT
    while bytes_left > 0 and (data := os.read(channel.incoming, READ_BYTES)):
        write(data)
        bytes_left -= len(data)
    if min(bytes_left, error_bytes_left) <= 0:
        raise ssh.HostError(channel.host, "it prints without end")
    if (code := channel.exit_code()) == ssh.SSH_FAILED or code < 0:
        raise ssh.HostError(channel.host, DROPPED)
    return code


def _sanitizing_writer(stream: TextIO) -> Callable[[bytes], None]:
    decode = codecs.getincrementaldecoder("utf-8")("replace").decode

    def write(data: bytes) -> None:
        pieces = decode(data).split("\t")
        stream.write("\t".join(sanitized(piece, keep_newlines=True) for piece in pieces))
        stream.flush()

    return write


def _with_remote_paths(host: Host, argv: list[str], args: argparse.Namespace) -> list[str]:
    """Return the command line with `--project` and `--file` translated to the host's paths."""
    end = argv.index("--") if "--" in argv else len(argv)
    words = [
        part for word in argv[:end] for part in re.split(r"(?<=^--project)=|(?<=^--file)=", word)
    ]
    typed = {flag[2:]: value for flag, value in itertools.pairwise(words) if flag.startswith("--")}
    given = {name: getattr(args, name, None) for name in ("project", "file")}
    # A quoted `~` means the home there.
    given = {
        name: path
        for name, path in given.items()
        if path and not typed.get(name, "").startswith("~")
    }
    with Client() as here:
        repository = checkouts.repository_of(here.call, given)
    if repository:
        with contextlib.closing(Relay(paths.state_dir(), host)) as there:
            given = checkouts.params_for_clones(there.request, repository, given)[0]
    # The last of a repeated flag counts.
    return [*argv[:end], *(f"--{name}={path}" for name, path in given.items()), *argv[end:]]


def directory_here(host: Host, directory: str | None, project: str) -> str:
    """Return the local equivalent of a directory on the host, in `project` or another clone."""
    with contextlib.closing(Relay(paths.state_dir(), host)) as there:
        theirs = checkouts.repository_of(there.request, {"project": directory})
    with Client() as here:
        ours = [here.projects.repository(project), *here.projects.repositories()]
    for clone in filter(None, ours):
        if theirs and directory and checkouts.is_same(theirs, clone):
            found = checkouts.path_in_clone(directory, theirs, clone)
            return found if found and os.path.isdir(found) else clone["path"]
    note(f"No clone of that session's repository is known here, so the agent starts in {project}.")
    return project
