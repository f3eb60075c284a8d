"""However the user has set git up, a job works, or ends when it is told to."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.support.jobs import PARALLEL, by_name, mate, states
from tests.support.sandbox import is_gone, wait_until
from tests.support.stand_in import ScriptedProject, edit, shell

ODD_SETTINGS = """
[status]
showUntrackedFiles = no
branch = true
showStash = true
[color]
ui = always
[diff]
noprefix = true
ignoreSubmodules = all
suppressBlankEmpty = true
external = false
[grep]
lineNumber = true
patternType = perl
[log]
showSignature = true
decorate = full
[i18n]
logOutputEncoding = UTF-16
commitEncoding = latin1
[protocol "file"]
allow = always
"""


def test_nothing_depends_on_how_git_is_set_to_print(project, sandbox):
    (sandbox.home / ".gitconfig").write_text(ODD_SETTINGS.replace("UTF-16", "latin1"))
    project.git("submodule", "add", str(sandbox.repo("library")), "lib")
    project.commit({"a.txt": "1\n\n2\n"})
    project.team(
        mate("inside", shell("echo work >lib/new.txt"), **PARALLEL),
        mate("beside", shell("echo 3 >>a.txt"), **PARALLEL),
        setup="git submodule update --init",
    )
    (sandbox.home / ".gitconfig").write_text(ODD_SETTINGS)
    job = project.run()
    (sandbox.home / ".gitconfig").write_text(ODD_SETTINGS.replace("UTF-16", "latin1"))
    assert states(job) == {"inside": "failed", "beside": "succeeded"}
    assert project.git("show", f"{by_name(job)['inside']['keptRefs'][0]}:lib/new.txt") == "work"
    patch = project.ohctl("jobs", "diff", job["id"]).stdout
    assert patch.endswith("--- a/a.txt\n+++ b/a.txt\n@@ -1,3 +1,4 @@\n 1\n \n 2\n+3\n")


@pytest.mark.skipif(not shutil.which("git-crypt"), reason="needs git-crypt")
def test_a_worktree_has_the_keys_of_git_crypt(project):
    project.git("crypt", "init")
    project.commit({".gitattributes": "*.key filter=git-crypt\n", "a.key": "secret\n"})
    project.team(mate("a", shell("echo more >>a.key"), **PARALLEL), mate("b", **PARALLEL))
    job = project.run()
    assert (job["error"], project.read("a.key")) == (None, "secret\nmore\n")
    project.ohctl("jobs", "undo", job["id"])
    assert project.read("a.key") == "secret\n"
    assert (project.root / ".git/git-crypt/keys/default").exists()


def test_a_repository_that_the_environment_calls_safe_is_used(project):
    project.team(mate("a", shell("echo a >a"), **PARALLEL), mate("b", **PARALLEL))
    env = project.program("git", 'GIT_TEST_ASSUME_DIFFERENT_OWNER=1 exec "$REAL" "$@"')
    assert "dubious ownership" in project.refusal("run", "--yes", "--task", "x", env=env)
    env |= {"GIT_CONFIG_COUNT": 1, "GIT_CONFIG_KEY_0": "safe.directory"}
    job = project.run(env=env | {"GIT_CONFIG_VALUE_0": project.root})
    assert (job["error"], job["filesChanged"]) == (None, ["a"])


@pytest.mark.parametrize(
    ("way", "state"), [("cancel", "cancelled"), ("timeout", "failed"), ("stop", "interrupted")]
)
def test_a_filter_that_hangs_is_ended(project, way, state):
    pid_file = project.gates / "pid"
    project.commit({".gitattributes": "*.slow filter=slow\n"})
    project.git("config", "filter.slow.clean", f"echo $$ >>{pid_file}; exec sleep 900")
    project.team(mate("a", edit("a.slow", "echo work >a.slow")))
    job_id = project.start(*["--timeout", "4s"] * (way == "timeout"))
    wait_until(pid_file.exists)
    assert project.json("sessions", "--project", ".") == []
    if way == "cancel":
        project.ohctl("jobs", "cancel", job_id)
    elif way == "stop":
        project.ohctl("daemon", "stop", "--force")
        project.git("config", "filter.slow.clean", "cat")
    assert project.wait(job_id)["state"] == state
    assert all(is_gone(int(pid)) for pid in pid_file.read_text().split())

    project.git("config", "filter.slow.clean", "cat")
    assert project.json("jobs", "undo", job_id)["undo"]["reverted"] == ["a.slow"]


@pytest.mark.parametrize("isolated", [True, False])
def test_a_name_can_change_its_case_on_a_disk_that_ignores_case(sandbox, isolated):
    if sys.platform == "linux":
        if not shutil.which("cc"):
            pytest.skip("needs a C compiler")
        library, source = sandbox.home / "case.so", Path(__file__).with_name("ignore_case.c")
        sandbox.run("cc", "-shared", "-fPIC", "-o", library, source)
        sandbox.env["LD_PRELOAD"] = str(library)
        sandbox.run("openharnessd", "--detach")  # `ohctl` would start it without that variable
    project = ScriptedProject(sandbox)
    assert project.git("config", "core.ignoreCase") == "true"
    project.commit({"a.py": "a\n", "same.py": "same\n", "src/b.py": "b\n"})
    renames = "mv a.py 1; mv 1 A.py; mv same.py 1; mv 1 Same.py; mv src 1; mv 1 Src"
    one = mate("one", shell(renames), edit("A.py", "echo more >>A.py"), **PARALLEL)
    project.team(one, *[mate("two", **PARALLEL)] * isolated)
    files = project.files()

    job = project.run()

    assert job["error"] is None
    assert {"A.py", "Same.py", "Src"} <= set(os.listdir(project.root))
    assert len(project.files()) == len(files)
    assert project.read("A.py") == "a\nmore\n"
    project.ohctl("jobs", "undo", job["id"], *["--all"] * (not isolated))
    assert project.files() == files
