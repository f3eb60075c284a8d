"""The git layer on real repositories: what changed in a copy goes into the tree."""

import errno
import os
import shutil

import pathspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from openharness_daemon.git import GitError, renames, store, trees, writer
from openharness_daemon.git.listing import check_ready
from openharness_daemon.git.repo import NoRepositoryError, locate
from openharness_daemon.runner.copies import copying
from openharness_daemon.runner.copies.user_tree import UserTree
from tests.support.sandbox import Sandbox
from tests.support.working_tree import files_of, numbered, write


class Bench:
    def __init__(self, sandbox, files=None):
        self.sandbox, self.root = sandbox, sandbox.repo("app")
        if files:
            write(self.root, files)
            self.git("add", "-A", "-f")
            self.git("commit", "-qm", "Files")
        scratch = sandbox.home / "scratch"
        snapshots = store.at(sandbox.home / "store", scratch, sandbox.env)
        store.create(snapshots, "sha1")
        self.users = UserTree(locate(self.root, sandbox.env, scratch), snapshots, scratch / "index")
        self.repo = self.users.view

    def git(self, *args):
        return self.sandbox.git(self.root, *args)

    def branch_off(self):
        folder, wanted = self.sandbox.home / "copy", pathspec.GitIgnoreSpec([])
        self.copy, self.base, _ = copying.create(
            folder, self.users, self.users, wanted, lambda: None
        )
        return self.copy.top

    def prepare(self):
        result, before = self.copy.snapshot(), self.users.snapshot()
        return writer.prepare(self.repo, before, trees.merge(self.repo, self.base, before, result))

    def integrate(self):
        writer.apply(self.repo, self.prepare())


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
    shutil.rmtree(tree / ".git")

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
    write(bench.branch_off(), {".gitignore": "", made: "theirs"})
    write(bench.root, {".env": "secret", "cache/data": "d"})
    (bench.root / "linked").symlink_to("cache")
    files = files_of(bench.root)
    with pytest.raises(writer.BlockedError):
        bench.integrate()
    assert files_of(bench.root) == files


@pytest.mark.parametrize("name", ["edited", "made"])
def test_a_save_just_before_the_rename_is_not_overwritten(sandbox, monkeypatch, name):
    bench = Bench(sandbox, {"edited": "1"})
    write(bench.branch_off(), {name: "job"})
    writes, rename, saves = bench.prepare(), renames._rename, [{name: "mine"}]

    def after_a_save(*arguments):
        write(bench.root, saves.pop() if saves else {})
        return rename(*arguments)

    monkeypatch.setattr(renames, "_rename", after_a_save)
    with pytest.raises(writer.ChangedError):
        writer.apply(bench.repo, writes)
    assert (bench.root / name).read_text() == "mine"


def test_an_edit_after_the_journal_stops_the_write(sandbox):
    bench = Bench(sandbox, {"a": "1", "b": "1"})
    write(bench.branch_off(), {"a": "2", "b": "2"})
    writes = bench.prepare()
    write(bench.root, {"b": "user"})
    files = files_of(bench.root)
    with pytest.raises(writer.ChangedError):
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


@pytest.mark.parametrize("finished", [True, False])
@pytest.mark.parametrize("position", range(4))
def test_a_write_that_dies_at_any_file_is_finished_or_taken_back(sandbox, position, finished):
    bench = Bench(sandbox, {"a": "1", "b": "1", "c/x": "1"})
    tree = bench.branch_off()
    (tree / "b").unlink()
    shutil.rmtree(tree / "c")
    write(tree, {"a": "2", "b/x": "2", "c": "2", "d/e/f": "2"})
    writes, files = bench.prepare(), files_of(bench.root)
    if not (child := os.fork()):
        rename, calls = renames._rename, iter(range(9))
        renames._rename = lambda *given: os._exit(9) if next(calls) == position else rename(*given)
        try:
            writer.apply(bench.repo, writes)
        finally:
            os._exit(0)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 9

    (writer.apply if finished else writer.roll_back)(bench.repo, writes)

    assert files_of(bench.root) == (files_of(tree) if finished else files)


def test_an_unresolved_merge_is_refused(sandbox):
    bench = Bench(sandbox, {"a": "1"})
    write(bench.root, {"a": "2"})
    bench.git("stash")
    write(bench.root, {"a": "3"})
    bench.git("commit", "-qam", "Three")
    sandbox.run("git", "stash", "pop", cwd=bench.root, check=False)
    with pytest.raises(GitError, match="merge is unresolved in a"):
        check_ready(bench.users.repo)


def test_a_huge_untracked_file_is_refused_by_name(sandbox):
    bench = Bench(sandbox)
    with open(bench.root / "data.bin", "wb") as file:
        file.truncate(3 * 1024**3)
    with pytest.raises(GitError, match=r"data\.bin"):
        check_ready(bench.users.repo)


def test_a_repository_that_ignores_the_project_is_not_its_own(sandbox):
    bench = Bench(sandbox, {".gitignore": "inner\n"})
    (bench.root / "inner").mkdir()
    with pytest.raises(NoRepositoryError, match="ignores the project"):
        locate(bench.root / "inner", sandbox.env, sandbox.home)


PATHS = st.lists(st.sampled_from("ab"), min_size=1, max_size=3).map("/".join)
LAYOUTS = st.dictionaries(PATHS, st.sampled_from(["1", "2"]), max_size=4).map(
    lambda files: {p: c for p, c in files.items() if not any(q.startswith(f"{p}/") for q in files)}
)


@pytest.mark.slow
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
    shutil.rmtree(tree / ".git")
    bench.integrate()
    assert files_of(bench.root) == files_of(tree)
