"""Random changes to a home, with each answer compared with a fresh scan and with what was written.

A long run:  .venv/bin/python -m tests.faults.model --steps 100000
"""

import argparse
import collections
import copy
import os
import random
import shutil
import tempfile

from openharness_agents import AGENTS
from openharness_agents.sources import scan
from openharness_client.times import timestamp
from tests.support.sandbox import Sandbox
from tests.support.transcripts import WRITERS, Claude, Codex

PROJECTS = {"a-b": 8, "a/b": 1, "a-b/sub": 1, "猫": 1}
MOST_FILES = 200
WEIGHTS = {
    "query": 300,
    "append": 250,
    "create": 150,
    "delete": 50,
    "rewrite": 50,
    "rename": 50,
    "compress": 30,
    "grow": 10,
    "cut": 30,
    "duplicate": 15,
    "replace_folder": 8,
    "replace_root": 3,
    "kill": 2,
}


class Model:
    def __init__(self, sandbox, seed, start=None):
        self.sandbox, self.home = sandbox, sandbox.home
        self.chance = random.Random(seed)
        self.start = start or sandbox.start_daemon
        self.projects = [str(sandbox.folder(name)) for name in PROJECTS]
        self.files = []
        self.done = collections.Counter()
        self.scans = {}

    def run(self, steps):
        self.start()
        for _ in range(steps):
            (name,) = self.chance.choices(list(WEIGHTS), list(WEIGHTS.values()))
            name = name if self.files else "create"
            getattr(self, name)(self.chance.choice(self.files or [None]))
            self.done[name] += 1
        self.query(None)

    def create(self, other):
        if len(self.files) >= MOST_FILES:
            self.delete(other)
        writer, identity = self.chance.choice(WRITERS), f"{self.chance.getrandbits(64):016x}"
        self.files.append(writer(self.home, self.project(), id=identity).turn())

    def append(self, file):
        if file.path.suffix == ".zst":
            self.compress(file)
        if file.path.suffix != ".zst":
            file.turn()

    def grow(self, file):
        """Past the size from which a file is read on from a checkpoint."""
        if file.path.suffix == ".jsonl":
            file.answer("x" * 270_000)

    def cut(self, file):
        if file.path.suffix == ".jsonl":
            size, updated = file.path.stat().st_size, file.updated
            file.turn()
            self.query(file)
            os.truncate(file.path, size)
            file.updated = updated

    def delete(self, file):
        file.path.unlink()
        self.files.remove(file)

    def rewrite(self, file):
        """In place, as a session of another project."""
        if isinstance(file, Claude) and [one.id for one in self.files].count(file.id) == 1:
            file.path.write_bytes(b"")
            file.cwd = self.project()
            file.turn()
        else:
            data = file.path.read_bytes()
            file.path.write_bytes(data)

    def rename(self, file):
        if target := self.other_path(file):
            file.path = file.path.rename(target)

    def duplicate(self, file):
        if len(self.files) < MOST_FILES and (target := self.other_path(file)):
            self.files.append(copy.deepcopy(file))
            self.files[-1].path = shutil.copy(file.path, target)

    def compress(self, file):
        if isinstance(file, Codex) and [one.id for one in self.files].count(file.id) == 1:
            file.decompress() if file.path.suffix == ".zst" else file.compress()

    def replace_folder(self, file):
        self.replace(file.path.parent)

    def replace_root(self, file):
        self.replace(self.home / file.path.relative_to(self.home).parts[0])

    def replace(self, folder):
        aside = folder.rename(self.home / "aside")
        if self.chance.random() < 0.5:
            self.sandbox.call("sessions.list")
        shutil.copytree(aside, folder)
        shutil.rmtree(aside)

    def kill(self, _):
        self.sandbox.kill_daemon()
        self.start()

    def query(self, _):
        project = self.chance.choice([None, *self.projects])
        found = self.sandbox.call("sessions.list", project=project, limit=0)
        copies = collections.defaultdict(list)
        for file in self.files:
            if not project or f"{file.cwd}/".startswith(f"{project}/"):
                copies[file.id].append(file)
        newest = [max(files, key=lambda file: file.updated) for files in copies.values()]
        newest.sort(key=lambda file: file.updated, reverse=True)

        answer = [(one["sessionId"], one["cwd"], one["updatedAt"]) for one in found]
        written = [(file.id, file.cwd, file.updated_at) for file in newest]
        assert answer == written, set(answer) ^ set(written)
        for session in found:
            assert session["path"] in [str(file.path) for file in copies[session["sessionId"]]]
            listed = (session["updatedAt"], session["messages"], session["sizeBytes"])
            assert listed == self.fresh_scan(session), session

    def fresh_scan(self, session):
        """The file read whole. The same bytes are parsed only once."""
        with open(path := session["path"], "rb") as file:
            content = file.read()
        if self.scans.get(session["sessionId"], (None,))[0] != content:
            summary = scan.read(AGENTS[session["agent"]].source, path).summary
            scanned = (timestamp(summary.updated), summary.messages, len(content))
            self.scans[session["sessionId"]] = (content, scanned)
        if len(self.scans) > 4 * MOST_FILES:
            self.scans = {session["sessionId"]: self.scans[session["sessionId"]]}
        return self.scans[session["sessionId"]][1]

    def project(self):
        return self.chance.choices(self.projects, list(PROJECTS.values()))[0]

    def other_path(self, file):
        """A free path for the file among its agent's sessions, or None."""
        if isinstance(file, Claude):
            path = self.home / f".claude/projects/job{self.chance.randrange(4)}" / file.path.name
        elif isinstance(file, Codex):
            folders = ["archived_sessions", "sessions/2026/03/01", "sessions/2026/04/02"]
            path = self.home / ".codex" / self.chance.choice(folders) / file.path.name
        else:
            path = file.path.with_stem(f"session-{self.chance.getrandbits(32)}")
        path.parent.mkdir(parents=True, exist_ok=True)
        return None if path.exists() else path


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--steps", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        model = Model(Sandbox(scratch), args.seed)
        try:
            model.run(args.steps)
        finally:
            model.sandbox.close()
            print(dict(model.done))
