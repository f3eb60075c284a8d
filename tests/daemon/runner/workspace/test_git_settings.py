"""However the user has set git up, a job works, or ends when it is told to."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.support.jobs import PARALLEL, mate
from tests.support.sandbox import is_gone, wait_until
from tests.support.stand_in import ScriptedProject, edit, shell
from tests.support.working_tree import numbered

pytestmark = pytest.mark.slow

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


def crlf(text):
    return text.replace("\n", "\r\n").encode()


def test_nothing_depends_on_how_git_is_set_to_print(project, sandbox):
    (sandbox.home / ".gitconfig").write_text(ODD_SETTINGS.replace("UTF-16", "latin1"))
    project.git("submodule", "add", str(sandbox.repo("library")), "lib")
    project.commit({"a.txt": "1\n\n2\n"})
    project.team(mate("one", shell("echo 3 >>a.txt")))
    (sandbox.home / ".gitconfig").write_text(ODD_SETTINGS)
    patch = project.ohctl("jobs", "diff", project.run()["id"]).stdout
    assert patch.endswith("--- a/a.txt\n+++ b/a.txt\n@@ -1,3 +1,4 @@\n 1\n \n 2\n+3\n")


@pytest.mark.parametrize("isolated", [False, True])
def test_work_in_a_submodule_lands_beside_the_users(project, isolated):
    local = ("-c", "protocol.file.allow=always")
    project.git(*local, "submodule", "add", str(project.sandbox.repo("library")), "lib")
    project.commit({})
    project.write({"lib/README.md": "dirty\n"})
    work = "cd lib; (cat README.md; git log --format=%s main~) >new.txt; git branch b"
    team = mate("one", shell(work), **PARALLEL), *[mate("two", **PARALLEL)] * isolated
    project.team(*team, setup="git submodule update --init")
    files, repository = project.everything()

    job = project.run("--hold")

    assert (job["error"], job["warnings"], job["filesChanged"]) == (None, [], ["lib/new.txt"])
    assert "submodule lib" in project.refusal("jobs", "apply", job["id"], "--branch", "b")
    project.ohctl("jobs", "apply", job["id"])
    assert project.read("lib/new.txt") == "dirty\nStart\n"
    project.ohctl("jobs", "undo", job["id"])
    assert project.everything() == (files, repository)


def test_a_shallow_clone(sandbox):
    origin = ScriptedProject(sandbox, sandbox.repo("origin"))
    origin.commit({"a": "a\n"})
    sandbox.git(origin.root.parent, "clone", "--depth=1", f"file://{origin.root}", "shallow")
    project = ScriptedProject(sandbox, origin.root.with_name("shallow"))
    project.team(mate("one", shell("git log --format=%s origin/main >log")))
    project.ohctl("jobs", "apply", project.run("--hold")["id"], "--branch", "b")
    assert project.git("show", "b:log") == "Files"
    project.git("fsck")


def test_a_wider_or_narrower_sparse_checkout_is_no_change(project):
    project.commit({"in/a": "a\n", "hidden/a": "a\n", "out/b": "b\n", "out/c": "c\n"})
    project.commit({"far/b": "b\n", "far/c": "c\n"})
    project.git("sparse-checkout", "set", "--sparse-index", "in", "hidden", ".moai")
    project.team(mate("one", shell("git sparse-checkout set in out .moai; echo job >>out/b")))
    files, job = project.files(), project.run()
    assert (job["state"], job["filesChanged"]) == ("succeeded", ["out/b"])
    assert project.files() == files | {"out/b": (b"b\njob\n", 0o644)}
    assert "+job" in project.git("diff")

    project.ohctl("jobs", "undo", job["id"])
    project.git("sparse-checkout", "reapply")
    project.team(mate("one", shell("git sparse-checkout add far; echo job >>far/b; git rm far/c")))
    project.run("--branch", "b")
    assert project.git("show", "b:far/b") == "b\njob"
    assert project.git("ls-tree", "--name-only", "b:far") == "b"


@pytest.mark.parametrize("how", ["landed", "worktree", "resumed"])
def test_a_change_outside_a_sparse_checkout_is_an_edit_or_a_deletion(project, how):
    one = mate("one", shell("mkdir far; echo job >far/b; git rm -q --sparse far/c"))
    teammates = [one | PARALLEL, mate("idle", **PARALLEL)] if how == "worktree" else [one]
    project.team(*teammates, checks=['test -z "$FAILS"'], fix_rounds=0)
    project.commit({"far/b": "b\n", "far/c": "c\n", "far/d": "d\n"})
    project.git("sparse-checkout", "set", "--sparse-index", ".moai")

    job = project.run(env={"FAILS": 1} if how == "resumed" else {})
    if how == "resumed":
        assert not (project.root / "far").exists()
        job = project.resume(job["id"])

    assert (job["verified"], job["filesChanged"]) == (True, ["far/b", "far/c"])
    patch = project.ohctl("jobs", "diff", job["id"]).stdout
    assert "-b\n+job\n" in patch and "-c\n" in patch
    assert project.git("diff", "--name-status").split() == ["M", "far/b", "D", "far/c"]
    project.ohctl("jobs", "undo", job["id"])
    assert project.git("status", "--porcelain") == ""


@pytest.mark.parametrize(("edited", "state"), [("fails", "failed"), ("shared", "conflict")])
def test_a_result_that_does_not_land_leaves_a_sparse_checkout_alone(project, edited, state):
    one = mate("one", shell("mkdir far; echo job | tee far/b shared"), project.gate())
    project.team(one, checks=["test ! -e fails"])
    project.commit({"far/b": "b\n", "shared": "old\n"})
    project.git("sparse-checkout", "set", ".moai")
    job_id = project.start()
    project.reach()
    project.write({edited: "mine\n"})
    before = project.files(), project.git("ls-files", "-t")
    project.open()
    assert project.wait(job_id)["state"] == state
    assert (project.files(), project.git("ls-files", "-t")) == before

    project.write({"shared": "old\n"})
    project.ohctl("jobs", "apply", job_id)
    assert project.git("diff", "--name-status").split() == ["M", "far/b", "M", "shared"]


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="needs git-lfs")
def test_files_in_lfs(project):
    project.git("lfs", "install", "--local")
    project.git("lfs", "track", "*.bin")
    project.commit({"a.bin": b"\0one", "b.bin": b"\0two"})
    project.write({"mine.bin": b"\0uncommitted"})
    project.team(mate("one", shell("cat b.bin >>a.bin")))
    before, first, second = project.everything(), project.run("--hold"), project.run()
    assert (second["filesChanged"], project.files()["a.bin"][0]) == (["a.bin"], b"\0one\0two")
    project.ohctl("jobs", "undo", second["id"])
    assert project.everything() == before
    project.ohctl("jobs", "apply", first["id"], "--branch", "b")
    assert project.git("show", "b:a.bin").endswith("size 8")
    project.git("switch", "b")
    assert project.files()["a.bin"][0] == b"\0one\0two"


def test_what_a_filter_hides_from_git_lands_and_comes_back(project):
    project.git("config", "filter.strip.clean", "sed /^OUT/d")
    project.commit({".gitattributes": "*.nb filter=strip\n", "a.nb": "1\nOUT user\n"})
    project.team(mate("one", shell("(echo 2; echo OUT mate) >>a.nb")))
    files, job = project.files(), project.run()
    assert project.read("a.nb") == "1\nOUT user\n2\nOUT mate\n"
    project.ohctl("jobs", "undo", job["id"])
    assert project.files() == files


@pytest.mark.parametrize("rule", ["text", "eol=crlf", "text=auto", "autocrlf"])
def test_a_file_keeps_its_crlf_where_git_converts(project, rule):
    project.commit({"idle.txt": b"1\r\n", "f.txt": crlf(numbered())})
    if rule == "autocrlf":
        project.git("config", "core.autocrlf", "true")
    else:
        project.commit({".gitattributes": f"*.txt {rule}\n"})
    rewrites = "tr -d '\\r' <f.txt | sed 's/line {}$/{}/' >new; mv new f.txt"
    project.team(
        mate("one", shell(rewrites.format(5, "one")), **PARALLEL),
        mate("two", shell(rewrites.format(30, "two")), **PARALLEL),
    )
    files, job = project.files(), project.run("--on-conflict", "stop")
    assert project.files() == files | {"f.txt": (crlf(numbered(l5="one", l30="two")), 0o644)}
    project.ohctl("jobs", "undo", job["id"])
    assert project.files() == files


def test_a_repository_with_no_commit_no_identity_and_hooks(sandbox):
    project = ScriptedProject(sandbox, sandbox.folder("new"))
    project.git("init", "-q", "--object-format=sha256")
    project.git("config", "commit.gpgsign", "true")
    for hook in ("post-checkout", "post-index-change", "reference-transaction"):
        project.write({f".git/hooks/{hook}": f"#!/bin/sh\ntouch {project.root}/fired\n"})
        (project.root / ".git/hooks" / hook).chmod(0o755)
    project.team(mate("one", shell("echo a >a; git add a")))
    (files, repository), held, job = project.everything(), project.run("--hold"), project.run()
    assert project.everything() == (files | {"a": (b"a\n", 0o644)}, repository)
    project.ohctl("jobs", "undo", job["id"])
    project.ohctl("jobs", "apply", held["id"], "--branch", "b")
    assert (project.files(), project.git("ls-tree", "--name-only", "b")) == (files, "a")


def test_all_uncommitted_work_of_a_linked_worktree_is_in_the_copy(sandbox):
    main = ScriptedProject(sandbox)
    main.commit({"a": "1\n", "hidden": "1\n", "skipped": "1\n", ".gitignore": "*.log\n"})
    main.git("worktree", "add", "-q", "../linked")
    project = ScriptedProject(sandbox, main.root.with_name("linked"))
    project.write({"a": "staged\n", "forced.log": "f\n", "intended": "i\n"})
    project.git("add", "-f", "a", "forced.log")
    project.git("add", "-N", "intended")
    project.git("update-index", "--assume-unchanged", "hidden")
    project.git("update-index", "--skip-worktree", "skipped", "--split-index")
    project.write({"a": "unstaged\n", "hidden": "2\n", "skipped": "2\n"})
    main.write({".git/worktrees/linked/index.lock": ""})
    names = ["a", "forced.log", "hidden", "intended", "skipped"]
    project.team(mate("one", shell(f"echo job | tee -a {' '.join(names)}")))
    before, files = main.everything(), project.files()
    assert project.run()["filesChanged"] == names
    assert [project.files()[name][0] for name in names] == [files[n][0] + b"job\n" for n in names]
    assert main.everything() == before


@pytest.mark.skipif(not shutil.which("git-crypt"), reason="needs git-crypt")
def test_files_under_git_crypt(project):
    project.git("crypt", "init")
    project.commit({".gitattributes": "*.key filter=git-crypt\n", "a.key": "secret\n"})
    project.team(mate("a", shell("echo more >>a.key; git diff --quiet || touch differs")))
    held, job = project.run("--hold"), project.run()
    project.ohctl("jobs", "apply", held["id"], "--branch", "b")
    assert (
        "GITCRYPT"
        in project.sandbox.run(
            "sh", "-c", "git cat-file blob b:a.key | head -c 9", cwd=project.root
        ).stdout
    )
    assert job["filesChanged"] == ["a.key", "differs"]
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
def test_a_filter_that_hangs_is_ended(project, sandbox, way, state):
    pid_file = project.gates / "pid"
    project.commit({".gitattributes": "*.slow filter=slow\n"})
    project.git("config", "filter.slow.clean", f"echo $$ >>{pid_file}; exec sleep 900")
    project.write({"mine.slow": "uncommitted\n"})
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
    project.assert_nothing_left()
    assert project.resume(job_id)["filesChanged"] == ["a.slow"]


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
    project.ohctl("jobs", "undo", job["id"])
    assert project.files() == files


@pytest.mark.parametrize(
    ("rule", "old", "work", "new"),
    [
        ("text", b"1\r\n", "printf '1\\n' >f", b"1\n"),
        ("text eol=lf", b"1\r\n", "printf '2\\n' >f", b"2\n"),
        ("text", b"1\r\n2\r\n3\n", "echo 4 >>f", b"1\r\n2\r\n3\n4\n"),
    ],
)
def test_line_endings_that_are_meant_land_as_written(project, rule, old, work, new):
    project.commit({".gitattributes": f"f {rule}\n", "f": old})
    project.team(mate("one", shell(work)))
    project.run()
    assert project.files()["f"][0] == new


def test_a_branch_goes_through_a_filter_whose_rule_is_not_committed(project):
    project.git("config", "filter.hide.clean", "tr a-z n-za-m")
    project.write({".gitattributes": "*.sec filter=hide\n"})
    project.team(mate("one", shell("echo secret >b.sec")))
    project.run("--branch", "b")
    assert project.git("cat-file", "blob", "b:b.sec") == "frperg"


def test_undo_does_not_keep_a_line_by_a_union_merge(project):
    project.commit({".gitattributes": "log merge=union\n", "log": "1\n"})
    project.team(mate("one", shell("echo job >>log")))
    job = project.run()
    project.write({"log": "1\njob\nmine\n"})
    assert "nothing was undone" in project.refusal("jobs", "undo", job["id"])


def test_a_submodules_file_goes_by_its_own_ignore_rules(project):
    local = ("-c", "protocol.file.allow=always")
    project.git(*local, "submodule", "add", str(project.sandbox.repo("library")), "lib")
    project.commit({".gitignore": "*.txt\n"})
    project.team(mate("one", shell("touch a.txt lib/b.txt")))
    assert project.run()["filesChanged"] == ["lib/b.txt"]
