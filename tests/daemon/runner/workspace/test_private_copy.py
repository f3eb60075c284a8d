"""What the job's copy has, and that nothing done there reaches the user."""

import os
import stat
from pathlib import Path

import pytest

from tests.support.conditions import small_disk
from tests.support.jobs import PARALLEL, by_name, mate
from tests.support.stand_in import edit, shell
from tests.support.venvs import SHOP, install
from tests.support.working_tree import files_of, numbered, write


def in_a_worktree(teammate):
    return teammate | PARALLEL, mate("idle", **PARALLEL)


@pytest.mark.parametrize("isolated", [False, True])
def test_ignored_files_are_there_and_a_change_to_them_is_named_but_does_not_land(project, isolated):
    project.commit({".gitignore": "data/\ndev.db\n.env\nsame.cfg\n__pycache__/\n"})
    project.write({"data/a": "a\n", "dev.db": "d" * 2_000_000, ".env": "A=1\n", "same.cfg": ""})
    (project.root / "empty").mkdir()
    one = mate(
        "one",
        shell("cat data/a .env >seen; ls -d empty >>seen; rm -rf data dev.db"),
        shell("mkdir __pycache__; touch __pycache__/a.pyc"),
        edit(".env", "echo B=2 >>.env"),
    )
    project.team(*in_a_worktree(one) if isolated else [one])
    files = project.files()

    job = project.run()

    assert project.files() == files | {"seen": (b"a\nA=1\nempty\n", 0o644)}
    assert (job["filesChanged"], job["ignoredChanges"]) == (["seen"], [".env", "data", "dev.db"])
    [ref] = by_name(job)["one"]["keptRefs"]
    assert project.stored(job, "show", f"{ref}:.env") == "A=1\nB=2"
    summary = project.ohctl("jobs", "show", job["id"]).stdout
    assert all(said in summary for said in ("dev.db", ref, f"git -C {job['store']} show"))


@pytest.mark.slow
def test_a_file_that_only_stopped_being_ignored_does_not_land(project):
    project.commit({".gitignore": "data/\n*.tmp\n"})
    project.write({"data/precious": "p\n", "docs/a.tmp": ""})
    project.team(mate("one", shell("echo >.gitignore; echo a >docs/a.md")))
    files, job = project.files(), project.run()
    assert job["filesChanged"] == [".gitignore", "docs/a.md"]
    project.ohctl("jobs", "undo", job["id"])
    assert project.files() == files


@pytest.mark.slow
def test_rules_outside_the_tree_hold_in_the_copy(project, sandbox):
    write(sandbox.home, {".config/git/ignore": "*.swp\n"})
    project.write({".git/info/exclude": "*.log\n"})
    project.team(mate("one", shell("touch a.swp a.log a.txt")))
    assert project.run()["filesChanged"] == ["a.txt"]


@pytest.mark.slow
@pytest.mark.parametrize("ignore", ["data\nkey\nalias\nabove\n", ""])
def test_no_write_goes_through_a_symlink(project, ignore):
    outside = project.sandbox.folder("outside")
    write(outside, {"data/rows": "1\n", "key": "k\n", "more/file": "m\n"})
    (outside / "data/more").symlink_to("../more")
    (outside / "more/back").symlink_to(outside / "data")
    project.commit({".gitignore": ignore, "own": "own\n"})
    links = {"data": outside / "data", "key": "../outside/key", "alias": project.root / "own"}
    for name, target in (links | {"above": ".."}).items():
        (project.root / name).symlink_to(target)
    reads = "cat data/rows data/more/file key alias >seen"
    writes = "rm data/rows; echo x | tee key data/more/file data/more/back/new above/x"
    project.team(mate("one", shell(f"{reads}; {writes}; echo through >alias")), checks=["true"])
    theirs, files = files_of(outside), project.files()

    job = project.run()

    assert files_of(outside) == theirs and not (project.root.parent / "x").exists()
    changed = {"seen": (b"1\nm\nk\nown\n", 0o644), "own": (b"through\n", 0o644)}
    assert (project.files(), job["verified"]) == (files | changed, True)
    assert job["ignoredChanges"] == ["data", "key"]
    assert "the copy lacks above: it leads to" in job["warnings"][0]


@pytest.mark.slow
def test_past_the_limit_the_largest_ignored_files_are_left_out_and_named(project):
    project.commit(
        {".gitignore": "*.bin\nsets/\nvenv/\nbuild/\n", ".worktreeinclude": "\ufeffvenv/index\r\n"}
    )
    project.write(
        {
            "sets/index": "i\n",
            "small.bin": "s\n",
            "venv/index": "",
            "venv/pyvenv.cfg": "",
            "build/CMakeCache.txt": "",
        }
    )
    for name in ("sets/a", "venv/a", "huge.bin"):
        with open(project.root / name, "wb") as file:
            file.truncate(5 * 1024**3 // 2)
    project.team(mate("one", shell("ls -d *.bin sets/* venv/index venv/a build >seen")))
    job = project.run()
    assert project.read("seen") == "sets/index\nsmall.bin\nvenv/index\n"
    lacking = dict(
        warning.removeprefix("the copy lacks ").split(": ") for warning in job["warnings"]
    )
    assert lacking.keys() == {"huge.bin", "sets/a", "venv", "build"}
    assert "over 2 GiB" in lacking["huge.bin"]
    assert (job["state"], job["ignoredChanges"]) == ("succeeded", [])


def test_a_teammates_git_has_the_history_and_cannot_move_anything_of_the_users(project):
    remote = project.sandbox.folder("remote.git")
    project.sandbox.git(remote, "init", "--bare")
    project.git("remote", "add", "origin", str(remote))
    project.git("config", "user.name", 'A "quoted" \\ name')
    project.git("config", "user.email", "a@example.com")
    project.git("tag", "v1")
    project.git("branch", "keep")
    project.write({"README.md": "stashed\n"})
    project.git("stash")
    project.write({"README.md": "uncommitted\n", "untracked": "u\n"})
    looks = "(git log --format=%s v1; git config user.name; git status -s) >$HOME/seen"
    wrecks = (
        "git reset --hard; git clean -fd; git branch -D keep; git branch -C main other; "
        "git tag -d v1; git stash clear; git config a.b c; git commit --allow-empty -m m; "
        "git push origin main; git gc --prune=now; rm -rf .git"
    )
    project.team(mate("one", shell(looks), shell(wrecks)))
    before = project.everything()

    job = project.run()

    assert (project.sandbox.home / "seen").read_text() == 'Start\nA "quoted" \\ name\n'
    assert (job["state"], job["filesChanged"]) == ("succeeded", [])
    assert project.everything() == before
    assert not project.sandbox.git(remote, "for-each-ref")


@pytest.mark.slow
def test_no_secret_gets_into_the_users_repository_and_the_store_is_private(project, sandbox):
    project.commit({".gitignore": ".env\n"})
    project.write({"creds.env": "SECRET-ONE\n", ".env": "SECRET-TWO\n"})
    project.team(mate("one", edit(".env", "echo more >>.env"), shell("echo a >a")))
    repository = project.everything()[1]
    job = project.run()
    project.ohctl("jobs", "undo", job["id"])
    assert project.everything()[1] == repository
    assert Path(job["store"]).is_relative_to(sandbox.state_dir)
    assert stat.S_IMODE(os.stat(job["store"]).st_mode) == 0o700


@pytest.mark.slow
@pytest.mark.parametrize("isolated", [False, True])
def test_an_editable_install_tests_the_copy_with_no_setup(project, sandbox, isolated):
    sandbox.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    project.commit(SHOP)
    install(project.root, project.root / ".venv")
    breaks = "echo TOTAL = 40 >src/shop.py; .venv/bin/pytest >$HOME/said; rm -r .venv/lib"
    one = mate("one", shell(breaks))
    project.team(
        *in_a_worktree(one) if isolated else [one], checks=[".venv/bin/pytest"], fix_rounds=0
    )
    files = project.files()
    job = project.run()
    assert [check["exitCode"] for check in job["checks"]] == [0, 1]
    assert "assert 40 == 3" in (sandbox.home / "said").read_text()
    assert project.files() == files


@pytest.mark.slow
def test_a_disk_that_fills_while_the_copy_is_made(project, sandbox):
    project.commit({".gitignore": "big\n"})
    project.write({"big": os.urandom(30_000_000)})
    project.team(mate("one", shell("echo a >a")))
    before = project.everything()
    with small_disk(sandbox, sandbox.state_dir, 16):
        job = project.run()
        assert (job["state"], job["held"]) == ("failed", False)
        assert (
            job["error"] == "the copy was not made: the disk that holds the state directory is full"
        )
        assert project.everything() == before
        project.assert_nothing_left()

        (project.root / "big").unlink()  # The state directory is on another disk, and has room.
        assert project.resume(job["id"])["filesChanged"] == ["a"]
        project.ohctl("jobs", "undo", job["id"])
        assert not (project.root / "a").exists()


@pytest.mark.slow
def test_files_in_a_new_repository_land_and_the_users_own_is_left_alone(project):
    project.git("init", "-q", "mine")
    project.write({"mine/x": "x\n"})
    project.team(
        mate("one", shell("cp mine/x seen; rm -rf mine; git init -q new; mv README.md new"))
    )
    job = project.run()
    assert job["filesChanged"] == ["README.md", "new/README.md", "seen"]
    assert project.read("mine/x") == "x\n"


@pytest.mark.slow
def test_a_worktree_or_a_build_deep_in_an_ignored_folder_is_not_copied(project):
    project.commit({".gitignore": ".worktrees/\nbuild/\n"})
    project.git("worktree", "add", "-q", ".worktrees/feature")
    project.write({"build/debug/CMakeCache.txt": "", "build/notes": ""})
    project.team(mate("one", shell("ls -d .worktrees/* build/* >$HOME/seen")))
    assert "the copy lacks build/debug" in project.run()["warnings"][0]
    assert (project.sandbox.home / "seen").read_text() == "build/notes\n"


@pytest.mark.slow
def test_no_write_goes_through_a_dangling_symlink(project):
    project.commit({".gitignore": "*.db\n"})
    targets = {
        "a.db": project.sandbox.folder("outside") / "new.db",
        "b.db": project.root / "real.db",
    }
    for name, target in targets.items():
        (project.root / name).symlink_to(target)
    project.team(mate("one", shell("echo rows | tee a.db b.db")))
    assert project.run()["state"] == "succeeded"
    assert not any(target.exists() for target in targets.values())


@pytest.mark.slow
def test_a_change_to_a_symlink_itself_lands(project):
    write(project.sandbox.folder("outside"), {"file": "f\n"})
    for name in ("removed", "retargeted", "kept"):
        (project.root / name).symlink_to(project.sandbox.folder("outside"))
    project.commit({})
    work = "rm -r removed retargeted; ln -s README.md retargeted; ln -s $PWD/README.md new"
    project.team(mate("one", shell(work)), checks=["cat kept/file"])
    files, job = project.files(), project.run()
    assert (job["verified"], job["filesChanged"]) == (True, ["new", "removed", "retargeted"])
    assert project.files()["new"] == project.files()["retargeted"] == "README.md"
    project.ohctl("jobs", "undo", job["id"])
    assert project.files() == files


@pytest.mark.slow
@pytest.mark.parametrize("how", ["landed", "worktree", "resumed"])
def test_a_symlink_that_is_moved_lands_as_a_symlink(project, sandbox, how):
    outside = sandbox.folder("outside")
    write(outside, {"key": "SECRET\n", "data/rows": "SECRET\n", "gone": "SECRET\n"})
    for name in ("key", "data", "gone"):
        (project.root / name).symlink_to(outside / name)
    project.commit({})
    moves = "mkdir conf; mv key conf/key; git mv data sets; rm gone; echo own | tee fresh key"
    one = mate("one", shell(moves))
    check = 'test -z "$FAILS" && cat conf/key sets/rows && echo x >>conf/key'
    project.team(*in_a_worktree(one) if how == "worktree" else [one], checks=[check], fix_rounds=0)
    theirs = files_of(outside)

    job = project.run(env={"FAILS": 1} if how == "resumed" else {})
    if how == "resumed":
        job = project.resume(job["id"])

    assert "SECRET" not in project.ohctl("jobs", "diff", job["id"]).stdout
    assert (job["error"], job["verified"], files_of(outside)) == (None, True, theirs)
    files = project.files()
    assert (files["conf/key"], files["sets"]) == (str(outside / "key"), str(outside / "data"))
    assert files["fresh"] == files["key"] == (b"own\n", 0o644)
    assert files.keys().isdisjoint({"data", "gone"})


@pytest.mark.slow
def test_what_setup_writes_into_a_file_that_the_team_changes_does_not_land(project):
    project.commit({"config": numbered()})
    setup = 'sed -i.x "1s#.*#$PWD#" config; rm config.x'
    project.team(mate("one", shell("echo job >>config")), setup=setup)
    project.run()
    assert project.read("config") == numbered() + "job\n"


@pytest.mark.slow
def test_an_ignored_file_lands_if_a_teammate_adds_it_by_force(project):
    project.commit({".gitignore": "lib/\n"})
    work = "mkdir -p src/lib; echo true >src/lib/a; git add -f src/lib/a"
    project.team(mate("one", shell(work)), checks=["sh src/lib/a || false"])
    assert project.run()["verified"] is True
    assert project.read("src/lib/a") == "true\n"


@pytest.mark.slow
def test_an_empty_folder_outlasts_checks_and_undo(project):
    for name in ("out", "src"):
        (project.root / name).mkdir()
    project.team(mate("one", shell("touch src/a")), checks=["echo ok >out/report && mkdir made"])
    job = project.run()
    assert (job["verified"], job["fixRounds"]) == (True, 0)
    project.ohctl("jobs", "undo", job["id"])
    assert (project.root / "src").is_dir()


@pytest.mark.slow
def test_a_state_directory_in_the_project_is_not_copied(project, sandbox):
    sandbox.env["OPENHARNESS_HOME"] = str(project.root / ".oh")
    project.team(mate("one", shell("ls -A >seen")))
    assert "add it to .gitignore" in project.refusal("run", "--yes", "--task", "Go")
    project.write({".gitignore": ".oh\n"})
    assert project.run()["filesChanged"] == ["seen"]
    assert ".oh" not in project.read("seen")
