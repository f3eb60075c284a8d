"""What the parts of the benchmark work on: an installation, and a home full of sessions."""

import collections
import contextlib
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from openharness_client.wire.connection import open_socket
from tests.bench.corpus import make_corpus
from tests.bench.measure import command, seconds
from tests.support.sandbox import Sandbox

CHECKOUT = Path(__file__).parents[3]
SESSIONS, PROJECTS, SEED = 10_000, 60, 1


class Corpus:
    def __init__(self, home, commands, sessions, small=False, **env):
        self.box = Sandbox(home, commands)
        self.box.env |= env
        self.ohctl = commands / "ohctl"
        if not (home / "truth.json").exists():
            projects = max(PROJECTS, sessions * PROJECTS // SESSIONS)
            make_corpus(self.box.home, sessions, projects, SEED, small)
        self.truth = json.loads((home / "truth.json").read_text())
        self.sizes = collections.Counter(entry["cwd"] for entry in self.truth)
        self.project = self.sizes.most_common(1)[0][0]

    def command(self, *args):
        return command(self.box, self.ohctl, *args, "--json")

    def ripgrep(self, *words):
        """It lists the files with any of the words, and reads each only up to the first."""
        patterns = [f"-e{word}" for word in words]
        roots = [self.box.home / name for name in (".claude", ".codex", ".gemini")]
        return command(self.box, shutil.which("rg"), "-l", "-i", "-F", *patterns, *roots)

    def forget(self):
        self.box.close()
        shutil.rmtree(self.box.state_dir, ignore_errors=True)

    def warm(self):
        """Read every file, since the page cache may have dropped them."""
        for entry in self.truth:
            Path(entry["path"]).read_bytes()

    def from_nothing(self, *args):
        self.forget()
        return seconds(self.command(*args))

    @contextlib.contextmanager
    def listing_over_socket(self, project):
        with contextlib.closing(open_socket(str(self.box.state_dir))) as connection:
            yield lambda: connection.request("sessions.list", {"project": project})


def install(directory, *requirements):
    make_venv = CHECKOUT / "scripts/make-venv"
    if not directory.exists():
        env = os.environ | {"PYTHON": sys.executable}
        subprocess.run([make_venv, directory], env=env, check=True)
    subprocess.run([directory / "bin/pip", "install", "-q", *requirements], check=True)
    return directory / "bin"
