"""Random actions of the user around random jobs: no line of the user's goes missing unnamed.

Each line that the user types is unique. A teammate in the project directory overwrites and deletes
only before the user's actions during the job, since nothing has seen those bytes yet.
"""

import itertools
import os
import random
import re

import pytest

from tests.support.jobs import PARALLEL, mate
from tests.support.stand_in import ScriptedProject, edit, shell

NAMES = ["a", "b", "c", "d", "e"]
SEEDS = int(os.environ.get("TREE_SEEDS", "3"))
JOBS_PER_SEED = 6


class User:
    def __init__(self, project, chance):
        self.project, self.chance, self.numbers = project, chance, itertools.count()
        self.lines = set()  # those that the tree must have

    def in_tree(self):
        files = self.project.files()
        text = b"".join(files[name][0] for name in NAMES if name in files).decode()
        return set(re.findall(r"user \d+\n", text))

    def act(self, count):
        actions = [self.edit] * 5 + [self.move, self.delete, self.stage, self.commit, self.switch]
        for action in self.chance.choices(actions, k=count):
            before = self.in_tree()
            action(self.project.root / self.chance.choice(NAMES))
            after = self.in_tree()
            self.lines = self.lines - (before - after) | (after - before)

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

    def git(self, *args):
        identity = ("-c", "user.name=Test", "-c", "user.email=test@example.com")
        self.project.sandbox.run("git", *identity, *args, cwd=self.project.root, check=False)


def script(chance, *, destructive):
    one, other = chance.sample(NAMES, 2)
    line = f"echo mate {chance.getrandbits(32)}"
    actions = [edit(one, f"{line} >>{one}"), shell(f"{line} >>{one}")]
    actions += [f"{shell(f'mv -n {one} {other}')}\n{edit(other, f'{line} >>{other}')}"]
    if destructive:
        actions += [edit(one, f"{line} >{one}"), edit(one, f"rm {one}"), shell(f"rm {one}")]
        actions += [shell(f"mv {one} {other}"), shell(f"{line} >{one}")]
        actions += [f"{shell(f'mv {one} {other}')}\n{edit(other, f'{line} >{other}')}"]
    return chance.choice(actions)


@pytest.mark.parametrize("seed", range(SEEDS))
def test_no_line_of_the_users_is_lost(sandbox, seed):
    chance, undone = random.Random(seed), 0
    for number in range(JOBS_PER_SEED):
        project = ScriptedProject(sandbox, sandbox.repo(f"app{number}"))
        user, isolated, gate = User(project, chance), number % 2, f"gate{number}"
        early = [script(chance, destructive=True) for _ in range(3)]
        late = script(chance, destructive=isolated)
        one = mate("one", *early, project.gate(gate), late, **PARALLEL)
        project.team(one, *[mate("two", script(chance, destructive=True), **PARALLEL)] * isolated)
        project.write({".git/info/exclude": ".moai\n"})
        for branch in ("other", "main"):
            project.git("switch", "-C", branch)
            project.commit({name: f"{name} on {branch}\n1{name}\n2{name}\n" for name in "abc"})
        user.act(6)

        job_id = project.start("--on-conflict", "stop")
        project.reach(gate)
        user.act(2)
        project.open(gate)
        job = project.wait(job_id)
        assert job["failure"] is None or "checked out" in job["error"]
        user.act(2)
        files, state = project.files(), project.git_state()
        done = project.ohctl("jobs", "undo", job_id, *["--all"] * (number > 3), check=False)

        assert project.git_state() == state
        if done.returncode:
            assert "nothing was undone" in done.stderr
            assert project.files() == files
            continue
        undone += 1
        named = re.findall(r"refs/openharness/[\w/-]+", f"{done.stdout} {job['warnings']}")
        kept = ""
        for ref in named:
            kept += project.sandbox.run("git", "grep", "", ref, cwd=project.root).stdout
        assert [line for line in user.lines - user.in_tree() if line not in kept] == []
    assert undone
