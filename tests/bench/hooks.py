"""`ohctl hook` beside a project's listing, each as a whole command."""

import argparse
import collections
import contextlib
import itertools
import json
import subprocess
import sys
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

from tests.bench.corpus import make_corpus
from tests.bench.measure import Table, medians
from tests.support.sandbox import Sandbox, wait_until
from tests.support.transcripts import Gemini


def measure(sandbox, project, sessions, rounds):
    def action(*words, call=dict, expected=b""):
        def run():
            given = json.dumps(call()).encode()
            options = {"env": sandbox.env, "capture_output": True, "check": True}
            printed = subprocess.run(["ohctl", *words], input=given, **options).stdout
            assert printed == b"" if expected is None else expected in printed

        return run

    def hook(moment, file="", ids=None):
        def call():
            session = str(next(ids)) if ids else "told"
            return {"session_id": session, "cwd": project, "tool_input": {"file_path": file}}

        return action("hook", "claude-code", moment, call=call, expected=b"See" if ids else None)

    def rows(situation, **hooks):
        listing = action("sessions", "--project", project, "--json", expected=b"sessionId")
        times = medians(rounds, listing=listing, **hooks)
        for name in hooks:
            work = f"`hook` at {name}, {situation}, {sessions:,} sessions"
            table.ratio(work, times[name], "`sessions --project --json`", times["listing"], 1)

    table = Table()
    rows("alone", start=hook("start"), edit=hook("edit", "own.py"))
    # This process passes for a Gemini CLI.
    options = {"executable": sys.executable, "cwd": project, "stdin": subprocess.PIPE}
    with subprocess.Popen(["gemini", "-c", "import sys; sys.stdin.read()"], env={}, **options):
        other = Gemini(sandbox.home, project)
        other.now = lambda: (datetime.now(UTC) + timedelta(seconds=2)).isoformat()
        other.prompt("Go").edit(Path(project, "shared.py"))
        hook("edit", "shared.py", iter(["told"]))()
        rows("beside another agent", edit=hook("edit", "own.py"))
        rows("of a file that it was told about", edit=hook("edit", "shared.py"))
        ids = itertools.count()
        rows("with a note", start=hook("start", ids=ids), edit=hook("edit", "shared.py", ids))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sessions", type=int, default=10_000)
    parser.add_argument("--rounds", type=int, default=41)
    args = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.closing(Sandbox(Path(folder, "home"))) as sandbox,
    ):
        truth = make_corpus(sandbox.home, args.sessions, 100, 1, small=True)
        ((project, _),) = collections.Counter(one["cwd"] for one in truth).most_common(1)
        sandbox.git(project, "init", "-q")
        sandbox.git(project, "commit", "-q", "--allow-empty", "-m", "Start")
        sandbox.env["OPENHARNESS_HOOK_TIMEOUT"] = "9"
        sandbox.call("sessions.list")
        wait_until(lambda: not sandbox.call("daemon.status")["indexing"])
        measure(sandbox, project, args.sessions, args.rounds)


if __name__ == "__main__":
    main()
