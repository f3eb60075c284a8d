"""The git layer on real repositories: a worktree's result goes into the tree and out again."""

import errno
import os
import shutil
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from openharness_daemon.git import GitError, trees, worktrees, writer
from openharness_daemon.git.repo import NoRepositoryError, locate
from openharness_daemon.git.snapshot import check_ready, snapshot
from tests.support.sandbox import Sandbox
from tests.support.working_tree import files_of, git_state, numbered, write


class Bench:
    def __init__(self, sandbox, files=None, root=None):
        self.sandbox, self.root = sandbox, root or sandbox.repo("app")
        if files:
            write(self.root, files)
            self.git("add", "-A", "-f")
            self.git("commit", "-qm", "Files")
        self.repo = locate(self.root, sandbox.env, sandbox.home / "scratch")

    def git(self, *args):
        return self.sandbox.git(self.root, *args)

    def branch_off(self):
        self.base = snapshot(self.repo)
        self.worktree = worktrees.add(self.repo, self.sandbox.home / "trees" / "one", self.base)
        return self.worktree.top

    def prepare(self):
        result = worktrees.harvest(self.worktree, self.base, [], []).commit
        before = snapshot(self.repo, [self.base])
        after = trees.merge(self.repo, self.base, before, result)
        return writer.prepare(self.repo, before, after)

    def integrate(self):
        writer.apply(self.repo, self.prepare())


def test_uncommitted_work_reaches_the_worktree_and_git_state_is_untouched(sandbox):
    bench = Bench(sandbox, {"a": "1\n", "hidden": "1\n", "skipped": "1\n", ".gitignore": "*.log\n"})
    write(bench.root, {"a": "stashed\n"})
    bench.git("stash")
    write(bench.root, {"a": "staged\n", "forced.log": "f\n", "intended": "i\n"})
    bench.git("add", "-f", "a", "forced.log")
    bench.git("add", "-N", "intended")
    bench.git("update-index", "--assume-unchanged", "hidden")
    bench.git("update-index", "--skip-worktree", "skipped")
    write(bench.root, {"a": "unstaged\n", "hidden": "2\n", "skipped": "2\n", "new/u": "u\n"})
    write(bench.root, {".git/index.lock": ""})
    state, files = git_state(sandbox, bench.root), files_of(bench.root)

    tree = bench.branch_off()
    assert {k: v for k, v in files_of(tree).items() if k != ".git"} == files
    write(tree, {"made": "m\n"})
    bench.integrate()

    assert files_of(bench.root) == files | {"made": (b"m\n", 0o644)}
    assert git_state(sandbox, bench.root) == state


def test_every_kind_of_change_arrives(sandbox):
    names = [
        "with space",
        "日本語",
        "new\nline",
        "*",
        "-dash",
        ":colon",
        'q"\\',
        os.fsdecode(b"\xff"),
    ]
    start = {"gone/deep/x": "x", "to-folder": "f", "to-file/x": "x", "bin": b"\0\1", "run": "r"}
    bench = Bench(sandbox, start | {"secret": "s"} | dict.fromkeys(names, "old\n"))
    (bench.root / "secret").chmod(0o600)
    (bench.root / "link").symlink_to("bin")
    tree = bench.branch_off()
    shutil.rmtree(tree / "gone")
    shutil.rmtree(tree / "to-file")
    (tree / "to-folder").unlink()
    (tree / "link").unlink()
    (tree / "link").symlink_to("nowhere")
    (tree / "run").chmod(0o755)
    write(tree, {"to-folder/y": "y", "to-file": "f", "bin": b"\0\2", "secret": "t"})
    write(tree, dict.fromkeys(names, "new\n"))
    (tree / ".git").unlink()

    bench.integrate()

    assert files_of(bench.root) == files_of(tree) | {"secret": (b"t", 0o600)}
    assert not (bench.root / "gone").exists()


def test_a_users_commit_and_edit_meanwhile_follow_a_rename(sandbox):
    bench = Bench(sandbox, {"old": numbered()})
    tree = bench.branch_off()
    (tree / "old").rename(tree / "new")
    write(bench.root, {"old": numbered(l3="user")})
    bench.git("commit", "-qam", "Edit")
    bench.integrate()
    assert (bench.root / "new").read_text() == numbered(l3="user")


@pytest.mark.parametrize(
    ("mine", "theirs", "path"),
    [
        ({"a": numbered(l5="x")}, {"a": numbered(l5="y")}, "a"),
        ({"n": "x"}, {"n": "y"}, "n"),
        ({"n": "x"}, {"n/inner": "y"}, "n"),
    ],
)
def test_a_conflict_names_the_path(sandbox, mine, theirs, path):
    bench = Bench(sandbox, {"a": numbered()})
    write(bench.branch_off(), theirs)
    write(bench.root, mine)
    with pytest.raises(trees.ConflictError) as conflict:
        bench.prepare()
    assert conflict.value.paths == [path]


@pytest.mark.parametrize("made", [".env", "cache", "linked/x", ".env/x"])
def test_an_ignored_file_in_the_way_is_never_overwritten(sandbox, made):
    bench = Bench(sandbox, {".gitignore": ".env\ncache\nlinked\n"})
    write(bench.root, {".env": "secret", "cache/data": "d"})
    (bench.root / "linked").symlink_to("cache")
    write(bench.branch_off(), {".gitignore": "", made: "theirs"})
    files = files_of(bench.root)
    with pytest.raises(writer.BlockedError):
        bench.integrate()
    assert files_of(bench.root) == files


def test_a_file_keeps_its_crlf_under_text_auto(sandbox):
    bench = Bench(sandbox, {".gitattributes": "* text=auto\n", "a": "1\r\n2\r\n"})
    write(bench.branch_off(), {"a": "1\n2\n3\n"})
    bench.integrate()
    assert (bench.root / "a").read_bytes() == b"1\r\n2\r\n3\r\n"


def test_filters_and_eol_apply_in_a_linked_worktree(sandbox):
    main = Bench(sandbox, {".gitattributes": "*.bat eol=crlf\n*.rot filter=rot\n"})
    for direction in ("clean", "smudge"):
        main.git("config", f"filter.rot.{direction}", "tr a-z n-za-m")
    main.git("worktree", "add", "-q", str(sandbox.home / "linked"))
    bench = Bench(sandbox, {"a.bat": "1\r\n", "b.rot": "abc\n"}, sandbox.home / "linked")
    write(bench.branch_off(), {"a.bat": "1\n2\n", "b.rot": "abc\ndef\n"})
    bench.integrate()
    assert (bench.root / "a.bat").read_bytes() == b"1\r\n2\r\n"
    assert (bench.root / "b.rot").read_text() == "abc\ndef\n"
    assert main.git("status", "-s") == ""


def test_no_commit_no_identity_and_no_hook(sandbox):
    root = sandbox.folder("new")
    sandbox.git(root, "init", "-q", "--object-format=sha256")
    sandbox.git(root, "config", "commit.gpgsign", "true")
    for hook in ("post-checkout", "post-index-change", "reference-transaction"):
        write(root, {f".git/hooks/{hook}": f"#!/bin/sh\ntouch {root}/fired\n"})
        (root / ".git/hooks" / hook).chmod(0o755)
    bench = Bench(sandbox, root=root)
    write(bench.branch_off(), {"a": "a"})
    bench.integrate()
    assert list(files_of(root)) == ["a"]
    assert not (root / ".git/index").exists()


def test_a_sparse_checkout_loses_nothing_outside_its_cone(sandbox):
    bench = Bench(sandbox, {"in/a": "a", "out/b": "b"})
    bench.git("sparse-checkout", "set", "--sparse-index", "in")
    write(bench.branch_off(), {"in/a": "new", "elsewhere/c": "c"})
    assert [w.path for w in bench.prepare()] == ["elsewhere/c", "in/a"]
    bench.integrate()
    assert (bench.root / "elsewhere/c").read_text() == "c"


def test_a_nested_repository_is_left_out_and_a_teammates_is_kept(sandbox):
    bench = Bench(sandbox)
    bench.git("init", "-q", "mine")
    write(bench.root, {"mine/x": "x"})
    tree = bench.branch_off()
    bench.git("init", "-q", str(tree / "theirs"))
    write(tree, {"theirs/y": "y"})
    harvest = worktrees.harvest(bench.worktree, bench.base, [], [])
    assert (harvest.changed, list(harvest.stranded)) == ([], ["theirs/y"])


def test_supplied_files_stay_out_of_the_result(sandbox):
    bench = Bench(sandbox, {".gitignore": ".env\ndeps/\n*.log\n", "app/tracked.cfg": ""})
    write(bench.root, {"app/.env": "s", "app/deps/a/b": "b", "app/x.log": "", ".env": "other"})
    tree = bench.branch_off()
    found = worktrees.ignored_matches(bench.repo, Path("app"), "/.env\r\ndeps/\n*.cfg")
    assert worktrees.supply(bench.root, tree, found) == ["app/.env", "app/deps/a/b"]
    write(tree, {".gitignore": ""})
    assert worktrees.harvest(bench.worktree, bench.base, found, []).changed == [".gitignore"]


def test_an_edit_after_the_journal_stops_the_write(sandbox):
    bench = Bench(sandbox, {"a": "1", "b": "1"})
    write(bench.branch_off(), {"a": "2", "b": "2"})
    writes = bench.prepare()
    write(bench.root, {"b": "user"})
    files = files_of(bench.root)
    with pytest.raises(writer.MovedError):
        writer.apply(bench.repo, writes)
    assert files_of(bench.root) == files


def test_a_full_disk_stops_the_write_before_any_file_is_replaced(sandbox, monkeypatch):
    bench = Bench(sandbox, {"a": "1", "b": "1", "c": "1"})
    tree = bench.branch_off()
    write(tree, {"a": "2", "b": "2"})
    (tree / "c").unlink()
    writes, files, room = bench.prepare(), files_of(bench.root), iter([True, False])

    def fsync(_):
        if not next(room):
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(OSError, match="No space"):
        writer.apply(bench.repo, writes)
    assert files_of(bench.root) == files


@pytest.mark.parametrize("position", range(4))
def test_a_write_that_dies_at_any_file_is_finished_by_the_next(sandbox, position):
    bench = Bench(sandbox, {"a": "1", "b": "1", "c/x": "1"})
    tree = bench.branch_off()
    (tree / "b").unlink()
    shutil.rmtree(tree / "c")
    write(tree, {"a": "2", "b/x": "2", "c": "2", "d/e/f": "2"})
    writes = bench.prepare()
    if not (child := os.fork()):
        replace, calls = os.replace, iter(range(9))
        os.replace = lambda *paths: os._exit(9) if next(calls) == position else replace(*paths)
        try:
            writer.apply(bench.repo, writes)
        finally:
            os._exit(0)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 9

    writer.apply(bench.repo, writes)

    (tree / ".git").unlink()
    assert files_of(bench.root) == files_of(tree)


def test_an_unresolved_merge_is_refused(sandbox):
    bench = Bench(sandbox, {"a": "1"})
    write(bench.root, {"a": "2"})
    bench.git("stash")
    write(bench.root, {"a": "3"})
    bench.git("commit", "-qam", "Three")
    sandbox.run("git", "stash", "pop", cwd=bench.root, check=False)
    with pytest.raises(GitError, match="merge is unresolved in a"):
        check_ready(bench.repo)


def test_a_huge_untracked_file_is_refused_by_name(sandbox):
    bench = Bench(sandbox)
    with open(bench.root / "data.bin", "wb") as file:
        file.truncate(3 * 1024**3)
    with pytest.raises(GitError, match=r"data\.bin"):
        check_ready(bench.repo)


def test_a_repository_that_ignores_the_project_is_not_its_own(sandbox):
    bench = Bench(sandbox, {".gitignore": "inner\n"})
    (bench.root / "inner").mkdir()
    with pytest.raises(NoRepositoryError, match="ignores the project"):
        locate(bench.root / "inner", sandbox.env, sandbox.home)


PATHS = st.lists(st.sampled_from("ab"), min_size=1, max_size=3).map("/".join)
LAYOUTS = st.dictionaries(PATHS, st.sampled_from(["1", "2"]), max_size=4).map(
    lambda files: {p: c for p, c in files.items() if not any(q.startswith(f"{p}/") for q in files)}
)


@settings(max_examples=25)
@given(LAYOUTS, LAYOUTS)
def test_any_layout_can_become_any_other(tmp_path_factory, old, new):
    bench = Bench(Sandbox(tmp_path_factory.mktemp("layout")))
    write(bench.root, old)
    tree = bench.branch_off()
    for name in "ab":
        shutil.rmtree(tree / name, ignore_errors=True)
        (tree / name).unlink(missing_ok=True)
    write(tree, new)
    (tree / ".git").unlink()
    bench.integrate()
    assert files_of(bench.root) == files_of(tree)
