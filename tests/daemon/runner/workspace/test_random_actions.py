"""Random actions of the user around random jobs: no byte of the user's ever goes missing.

The user types in the very files that teammates rewrite, move and delete, ignored ones too. Each
line that the user types is unique. Teammates know the lines that were there when the job began,
and may drop those; undo must then bring them back.
"""

import itertools
import os
import random
import re

import pytest

from tests.support.jobs import PARALLEL, mate
from tests.support.stand_in import ScriptedProject, edit, shell

pytestmark = pytest.mark.slow

NAMES = ["a", "b", "c", "d", "e", "x.db", "y.db"]
SEEDS = int(os.environ.get("TREE_SEEDS", "3"))
JOBS_PER_SEED = 6


class User:
    def __init__(self, project, chance):
        self.project, self.chance, self.numbers = project, chance, itertools.count()

    def lines(self):
        files = self.project.files()
        text = b"".join(files[name][0] for name in NAMES if name in files).decode()
        return set(re.findall(r"user \d+\n", text))

    def ignored(self):
        return {name: file for name, file in self.project.files().items() if name.endswith(".db")}

    def act(self, count):
        actions = [self.edit] * 7 + [self.move, self.delete, self.stage, self.commit]
        for action in self.chance.choices([*actions, self.switch, self.collect], k=count):
            action(self.project.root / self.chance.choice(NAMES))

    def edit(self, path):
        lines = path.read_text().splitlines(keepends=True) if path.exists() else []
        lines.insert(self.chance.randint(0, len(lines)), f"user {next(self.numbers)}\n")
        path.write_text("".join(lines))

    def move(self, path):
        if path.exists():
            path.rename(path.with_name(self.chance.choice(NAMES)))

    def delete(self, path):
        path.unlink(missing_ok=True)

    def stage(self, path):
        self.git("add", path.name)

    def commit(self, _):
        self.git("add", "-A")
        self.git("commit", "-m", "Work")

    def switch(self, _):
        self.git("switch", *self.chance.choice([["main"], ["other"], ["--detach", "HEAD^"]]))

    def collect(self, _):
        self.git("gc", "--prune=now")

    def git(self, *args):
        identity = ("-c", "user.name=Test", "-c", "user.email=test@example.com")
        self.project.sandbox.run("git", *identity, *args, cwd=self.project.root, check=False)


def script(chance):
    one, other = chance.sample(NAMES, 2)
    line = f"echo mate {chance.getrandbits(32)}"
    commands = [f"{line} >>{one}", f"{line} >{one}", f"rm {one}", f"mv {one} {other}", "rm *.db"]
    commands += [f"sed -i 1d {one}", "git checkout .; git clean -fdx"]
    command = chance.choice(commands)
    return chance.choice([shell(command), edit(one, command)])


@pytest.mark.parametrize("seed", range(SEEDS))
def test_no_byte_of_the_users_is_lost(sandbox, seed):
    chance, landed = random.Random(seed), 0
    for number in range(JOBS_PER_SEED):
        project = ScriptedProject(sandbox, sandbox.repo(f"app{number}"))
        user, isolated, gate = User(project, chance), number % 2, f"gate{number}"
        one = mate("one", script(chance), script(chance), project.gate(gate), script(chance))
        project.team(one | PARALLEL, *[mate("two", script(chance), **PARALLEL)] * isolated)
        project.write({".git/info/exclude": ".moai\n*.db\n", "x.db": "rows\n"})
        for branch in ("other", "main"):
            project.git("switch", "-C", branch)
            project.commit({name: f"{name} on {branch}\n1{name}\n2{name}\n" for name in "abc"})
        user.act(6)

        before, known = project.everything(), user.lines()
        job_id = project.start(*["--hold"] * (number > 3))
        project.reach(gate)
        assert project.everything() == before
        user.act(3)
        (files, repository), lines, ignored = project.everything(), user.lines(), user.ignored()
        project.open(gate)
        job = project.wait(job_id)

        assert job["failure"] is None or "checked out" in job["error"]
        if job["held"]:
            assert project.files() == files
            done = project.ohctl("jobs", "apply", job_id, check=False)
            assert not done.returncode or "nothing was written" in done.stderr
        assert (project.everything()[1], user.ignored()) == (repository, ignored)
        assert lines - known <= user.lines()
        if not project.get(job_id)["undoable"]:
            assert project.files() == files
            continue

        landed += 1
        dropped, merged = lines - user.lines(), project.files()
        for _ in range(number % 3):
            user.edit(project.root / chance.choice(NAMES))
        typed, lines = project.files(), user.lines()
        done = project.ohctl("jobs", "undo", job_id, check=False)
        if done.returncode:
            assert "nothing was undone" in done.stderr and typed != merged
            assert project.files() == typed
        else:
            assert (lines - known) | dropped <= user.lines()
            assert typed != merged or project.files() == files
        assert project.everything()[1] == repository
    assert landed
