"""`ohctl blame` beside `git blame` and one listing, for a file that many sessions wrote."""

import argparse
import contextlib
import random
import tempfile
from datetime import datetime
from pathlib import Path

from tests.bench.corpus import make_corpus
from tests.bench.measure import Table, command, medians
from tests.support.edits import replace_text
from tests.support.sandbox import Sandbox, wait_until
from tests.support.transcripts import Claude, Codex, Gemini, next_time

LINES = 1000


def make_history(sandbox, commits):
    """Each commit has a session that edited the file. Every other one also made the commit."""
    root, chance = sandbox.folder("blamed"), random.Random(1)
    sandbox.git(root, "init", "-q", "-b", "main")
    lines, sessions, stream = [f"line {number}\n" for number in range(LINES)], [], []
    for number in range(commits):
        session = (Claude, Codex, Gemini)[number % 3](sandbox.home, root).turn()
        first = chance.randrange(LINES - 5)
        old = "".join(lines[first : first + 5]) if number else ""
        lines[first : first + 5] = (f"line {n} of commit {number}\n" for n in range(5))
        new = "".join(lines[first : first + 5] if number else lines)
        replace_text(session, root / "f.py", old, new)
        text, subject = "".join(lines), f"Change {number}"
        at = int(datetime.fromisoformat(next_time()).timestamp())
        stream.append(f"commit refs/heads/main\ncommitter A <a@example.com> {at} +0000\n")
        stream.append(
            f"data {len(subject)}\n{subject}\nM 644 inline f.py\ndata {len(text)}\n{text}"
        )
        sessions.append((session, subject))
    sandbox.run("git", "fast-import", "--quiet", cwd=root, input="".join(stream))
    sandbox.git(root, "reset", "-q", "--hard")
    ids = sandbox.git(root, "rev-list", "--reverse", "main").split()
    for (session, subject), commit in list(zip(sessions, ids, strict=True))[::2]:
        session.tool(f"git commit -am '{subject}'", f"[main {commit[:7]}] {subject}")
    return root


def make_edits(sandbox, edits):
    """Two sessions take turns to edit a file that is not committed, one line at a time."""
    file = sandbox.repo(f"edited-{edits}") / "f.py"
    sessions = [writer(sandbox.home, file.parent).turn() for writer in (Claude, Codex)]
    lines = [f"value_{number} = compute({number})\n" for number in range(2 * edits)]
    for number, line in enumerate(lines):
        replace_text(sessions[number % 2], file, f"todo_{number}\n", line)
    file.write_text("".join(lines))
    runs = sandbox.call("sessions.blame", file=file)["runs"]
    assert [run["sessions"][0]["sessionId"] for run in runs] == [s.id for s in sessions] * edits
    return file


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sessions", type=int, default=10_000)
    parser.add_argument("--commits", type=int, default=200)
    parser.add_argument("--edits", type=int, default=1000, help="of each of two sessions")
    parser.add_argument("--rounds", type=int, default=21)
    args = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.closing(Sandbox(Path(folder, "home"))) as sandbox,
    ):
        make_corpus(sandbox.home, args.sessions, 100, 1, small=True)
        root = make_history(sandbox, args.commits)
        runs = sandbox.call("sessions.blame", file=root / "f.py")["runs"]
        assert all(run["sessions"] for run in runs)
        wait_until(lambda: not sandbox.call("daemon.status")["indexing"])
        times = medians(
            args.rounds,
            ours=command(sandbox, "ohctl", "blame", root / "f.py"),
            git=command(sandbox, "git", "-C", root, "blame", "f.py"),
            listing=command(sandbox, "ohctl", "sessions", "--project", root),
        )
        work = f"`blame`, {LINES:,} lines from {args.commits} commits, {args.sessions:,} sessions"
        both = times["git"] + times["listing"]
        table = Table()
        table.ratio(work, times["ours"], "`git blame` and one listing", both, 1.5)

        few, many = (make_edits(sandbox, edits) for edits in (args.edits // 10, args.edits))
        times = medians(
            args.rounds,
            few=command(sandbox, "ohctl", "blame", few),
            many=command(sandbox, "ohctl", "blame", many),
        )
        work = f"`blame` of an uncommitted file with 2 × {args.edits:,} edits"
        table.ratio(work, times["many"], "a tenth of them", times["few"], 10)


if __name__ == "__main__":
    main()
