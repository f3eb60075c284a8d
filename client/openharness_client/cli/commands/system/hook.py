"""An agent runs this at its start and after each edit, so the module imports little."""

import argparse
import importlib
import json
import os
import signal
import sys

from openharness_agents import ROOTS, roots_of
from openharness_agents.contract.launching.notes import EDIT, START, Notes
from openharness_client.errors import InvalidParams
from openharness_client.wire import paths
from openharness_client.wire.connection import open_socket, seconds_in

SUMMARY = "Print the note for an agent's hook, if there is one (see init --hooks)"
EXAMPLE = """echo '{"session_id": "1", "cwd": "/work/app"}' | ohctl hook codex start"""

JOB_VARIABLE = "OH_JOB"
# `ohctl handoff` sets this to the id of the session that the new one takes over.
CONTINUES_VARIABLE = "OPENHARNESS_CONTINUES"
TIMEOUT_VARIABLE = "OPENHARNESS_HOOK_TIMEOUT"
# With Python's own start-up, the hook then stays within a second.
DEFAULT_TIMEOUT_SECONDS = 0.7
# An edit's call holds the text that was written, and some agents add the whole former file.
LONGEST_INPUT = 16 << 20


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("agent", metavar="AGENT", help="the agent whose call is on stdin")
    parser.add_argument("moment", metavar="MOMENT", help=f"what just happened: {START} or {EDIT}")


def run(args: argparse.Namespace) -> None:
    for word, allowed in ((args.agent, ROOTS), (args.moment, (START, EDIT))):
        if word not in allowed:
            raise InvalidParams(f"unknown {word[:80]!r}; allowed: {', '.join(allowed)}")
    # Only this agent's folder is imported, since `AGENTS` would load every agent.
    folder = f"openharness_agents.{args.agent.replace('-', '_')}"
    # The hook must never hold the agent up, so a timer ends it wherever it is.
    signal.signal(signal.SIGALRM, lambda *_: os._exit(0))
    try:
        signal.setitimer(signal.ITIMER_REAL, seconds_in(TIMEOUT_VARIABLE, DEFAULT_TIMEOUT_SECONDS))
        notes = importlib.import_module(f"{folder}.notes").NOTES
        if text := _note(notes, args.agent, args.moment):
            print(json.dumps(notes.reply(args.moment, text)), flush=True)
    finally:
        # The agent would show a failure to its user, and would wait while Python shuts down.
        os._exit(0)


def _note(notes: Notes, agent: str, moment: str) -> str | None:
    given = sys.stdin.buffer.read(LONGEST_INPUT)
    while sys.stdin.buffer.read(LONGEST_INPUT):
        pass  # Agents report a hook that leaves their input unread.
    if os.environ.get(JOB_VARIABLE):
        return None
    call = json.loads(given.decode("utf-8-sig", errors="replace"))
    directory = paths.absolute(call["cwd"])
    params: dict[str, object] = {
        "agent": agent,
        "sessionId": notes.session_of(call),
        "project": directory,
        "ohctl": os.path.join(os.path.dirname(os.path.realpath(sys.argv[0])), "ohctl"),
        "searchPath": os.environ.get("PATH"),
        "roots": [{"agent": name, "path": path} for name, path in roots_of()],
    }
    if moment == EDIT:
        files = map(os.path.expanduser, notes.files_of(call))
        params["files"] = [os.path.join(directory, file) for file in files]
    elif continued := os.environ.get(CONTINUES_VARIABLE):
        params["continues"] = continued
    try:
        connection = open_socket(paths.state_dir())
    except (FileNotFoundError, ConnectionRefusedError):
        if moment == START:
            _start_daemon(agent)
        return None
    note: str | None = connection.request("notes.take", params)
    return note


def _start_daemon(agent: str) -> None:
    """Start the daemon for the next note, unless `uninstall` has removed the hooks since."""
    from openharness_client.setup.grants import has_hooks
    from openharness_client.wire.launch import start_in_background

    if has_hooks(agent):
        start_in_background(paths.state_dir())
