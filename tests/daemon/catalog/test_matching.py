"""Every session of the project, and no session of another."""

import os
import shutil
import sys
import tempfile
import unicodedata
from datetime import UTC, datetime
from pathlib import Path

import apsw
import pytest
from hypothesis import given
from hypothesis import strategies as st

from openharness_client import InvalidParams, NotFound
from openharness_daemon.catalog.projects.canonical import Canonical, is_within
from tests.support.samples import SAMPLES
from tests.support.sandbox import wait_until
from tests.support.transcripts import WRITERS, Claude, Codex, Gemini, claude_folder, ids


def relations(sandbox, project, **params):
    found = sandbox.call("sessions.list", project=project, limit=0, **params)
    return {session["sessionId"]: session["relation"] for session in found}


def launch(sandbox, **directories):
    for name, cwd in directories.items():
        Claude(sandbox.home, cwd, id=name).turn()


@pytest.mark.slow
@pytest.mark.parametrize("writer", WRITERS)
def test_directories_that_look_alike_stay_apart(sandbox, writer):
    alike = ["/p/a-b", "/p/a/b", "/p/a_b", "/p/猫", "/p/犬", "/p/a-b-2", "/q/a-b"]
    written = {cwd: writer(sandbox.home, cwd).turn() for cwd in alike}

    for cwd, transcript in written.items():
        assert relations(sandbox, cwd) == {transcript.id: "exact"}


@pytest.mark.slow
def test_a_directory_in_another_letter_case_counts_only_where_the_disk_ignores_case(sandbox):
    """The session may be from before the project was renamed from `App` to `app`."""
    project = sandbox.repo("app")
    launch(sandbox, before=project.with_name("App"), after=project)
    if sys.platform == "linux":
        assert relations(sandbox, project) == {"after": "exact"}
        if not shutil.which("cc"):
            pytest.skip("needs a C compiler")
        [source] = Path(__file__).parents[2].rglob("ignore_case.c")
        sandbox.run("cc", "-shared", "-fPIC", "-o", sandbox.home / "case.so", source)
        sandbox.ohctl("daemon", "stop")
        sandbox.run("openharnessd", "--detach", env={"LD_PRELOAD": sandbox.home / "case.so"})

    for asked in (project, project.with_name("APP")):
        assert relations(sandbox, asked) == {"before": "exact", "after": "exact"}


@pytest.mark.slow
def test_a_folder_may_have_any_name(sandbox):
    long = "/p/" + "x" * 130 + "/" + "y" * 130
    Claude(sandbox.home, long, id="long", folder=claude_folder(long)[:200] + "-1a2b3c").turn()
    Claude(sandbox.home, "/p/app", id="chosen", folder="job7").turn()

    assert relations(sandbox, long) == {"long": "exact"}
    assert relations(sandbox, "/p/app") == {"chosen": "exact"}


@pytest.mark.slow
@pytest.mark.parametrize("exists", [True, False])
@pytest.mark.parametrize(("recorded", "asked"), [("NFC", "NFD"), ("NFD", "NFC")])
def test_unicode_forms_of_one_directory_match(sandbox, recorded, asked, exists):
    cwd = unicodedata.normalize(recorded, str(sandbox.home / "café"))
    if exists:
        os.mkdir(cwd)
    written = [Claude(sandbox.home, cwd).turn(), Gemini(sandbox.home, cwd, slug=None).turn()]

    found = sandbox.call("sessions.list", project=unicodedata.normalize(asked, cwd))

    assert [(one["sessionId"], one["cwd"]) for one in found] == [(t.id, cwd) for t in written[::-1]]


@pytest.mark.slow
def test_two_directories_that_differ_only_in_form_stay_apart(sandbox):
    composed, decomposed = sandbox.folder("caf\u00e9"), sandbox.folder("cafe\u0301")
    launch(sandbox, composed=composed, decomposed=decomposed)

    wanted = {"composed", "decomposed"} if composed.samefile(decomposed) else {"decomposed"}
    assert set(relations(sandbox, decomposed)) == wanted


@pytest.mark.slow
def test_symlinks_are_resolved_on_both_sides_as_they_are_now(sandbox):
    real, other, link = sandbox.folder("real"), sandbox.folder("other"), sandbox.home / "link"
    link.symlink_to(real)
    launch(sandbox, by_link=link, by_real=real)

    assert set(relations(sandbox, link)) == set(relations(sandbox, real)) == {"by_link", "by_real"}
    link.unlink()
    link.symlink_to(other)
    assert set(relations(sandbox, real)) == {"by_real"}


@pytest.mark.slow
@pytest.mark.parametrize("spelling", [".", "../app/", "~/work/app", "./src/.."])
def test_the_project_may_be_spelt_as_people_type_it(sandbox, spelling):
    project = sandbox.folder("app")
    launch(sandbox, one=project)

    (session,) = sandbox.json("sessions", "--project", spelling, cwd=project)

    assert session["matchedProject"] == str(project)


def test_the_three_scopes(sandbox):
    app, fix = sandbox.repo("app"), sandbox.home / "work/fix"
    sandbox.git(app, "worktree", "add", fix)
    nested, library = sandbox.repo("app/src/nested"), sandbox.repo("library")
    sandbox.git(app, "-c", "protocol.file.allow=always", "submodule", "add", library, "lib")
    launch(sandbox, top=app, src=app / "src", fix=fix, fix_src=fix / "src", nested=nested)
    launch(sandbox, module=app / "lib", sibling=f"{app}-2", above=app.parent)

    assert relations(sandbox, app, scope="exact") == {"top": "exact"}
    assert set(relations(sandbox, app, scope="tree")) == {"top", "src", "nested", "module"}
    assert relations(sandbox, app) == {
        "top": "exact",
        "src": "subdirectory",
        "module": "subdirectory",
        "fix": "worktree",
        "fix_src": "worktree",
    }
    assert set(relations(sandbox, app / "src")) == set(relations(sandbox, app))
    assert relations(sandbox, fix)["top"] == "worktree"
    assert relations(sandbox, nested) == {"nested": "exact"}
    shutil.rmtree(nested)
    assert "nested" not in relations(sandbox, app)


def test_the_home_directory_and_the_root_never_widen(sandbox):
    sandbox.git(sandbox.home, "init")
    notes = sandbox.folder("notes")
    launch(sandbox, home=sandbox.home, notes=notes, below=notes / "a", root="/")

    assert relations(sandbox, sandbox.home) == {"home": "exact"}
    assert relations(sandbox, "/") == {"root": "exact"}
    assert relations(sandbox, notes) == {"notes": "exact", "below": "subdirectory"}


def test_a_removed_worktree_counts_until_another_repository_takes_its_path(sandbox):
    app, fix = sandbox.repo("app"), sandbox.home / "work/fix"
    sandbox.git(app, "worktree", "add", fix)
    written = [Codex(sandbox.home, fix).turn(), Gemini(sandbox.home, fix, slug=None).turn()]
    wanted = {transcript.id: "worktree" for transcript in written}
    assert relations(sandbox, app) == wanted

    sandbox.git(app, "worktree", "remove", fix)
    sandbox.ohctl("daemon", "restart")
    assert relations(sandbox, app) == wanted
    assert [project["path"] for project in sandbox.call("projects.list")] == [str(app)]
    later = Claude(sandbox.home, sandbox.repo("fix"))
    later.add(later.record("user", "x", timestamp=datetime.now(UTC).isoformat()))
    assert relations(sandbox, app) == wanted


@pytest.mark.slow
def test_a_worktree_is_remembered_without_a_query_for_its_project(sandbox):
    app, fix = sandbox.repo("app"), sandbox.home / "work/fix"
    sandbox.git(app, "worktree", "add", fix)
    launch(sandbox, fix=fix)
    sandbox.call("sessions.list")

    sandbox.git(app, "worktree", "remove", fix)

    assert relations(sandbox, app) == {"fix": "worktree"}


@pytest.mark.slow
def test_a_later_cwd_or_folder_does_not_take_a_session_away(sandbox):
    transcript = Claude(sandbox.home, "/p/app", id="one").turn()
    assert relations(sandbox, "/p/app") == {"one": "exact"}

    transcript.cwd = "/p/elsewhere"
    moved = transcript.turn().path.parent.with_name("-p-app--claude-worktrees-x")
    transcript.path.parent.rename(moved)

    (session,) = sandbox.call("sessions.list")
    assert (session["cwd"], session["path"]) == ("/p/app", str(moved / "one.jsonl"))
    assert relations(sandbox, "/p/elsewhere") == {}


def test_a_moved_repository_keeps_its_sessions_and_a_clone_gets_none(sandbox):
    old = sandbox.repo("old")
    written = [writer(sandbox.home, old).turn() for writer in (Claude, Codex)]
    written.append(Gemini(sandbox.home, old, slug=None).turn())
    assert len(relations(sandbox, old)) == 3
    clone = old.with_name("clone")
    sandbox.git(old, "clone", old, clone)

    new = old.rename(old.with_name("new"))

    assert relations(sandbox, new) == {transcript.id: "moved" for transcript in written}
    assert relations(sandbox, new, scope="tree") == relations(sandbox, clone) == {}
    assert set(relations(sandbox, old).values()) == {"exact"}
    assert len(relations(sandbox, new.rename(old.with_name("newer")))) == 3


@pytest.mark.slow
def test_a_renamed_claude_folder_shows_a_move(sandbox):
    old, new, kept = sandbox.home / "old", sandbox.folder("new"), sandbox.folder("kept")
    Claude(sandbox.home, old, id="renamed", folder=claude_folder(new)).turn()
    Claude(sandbox.home, kept, id="still there", folder=claude_folder(new)).turn()
    Codex(sandbox.home, old / "src", id="companion").turn()

    assert relations(sandbox, new) == {"renamed": "moved", "companion": "moved"}


def test_links_chain_survive_a_restart_and_can_be_removed(sandbox):
    new = sandbox.folder("new")
    launch(sandbox, first="/p/first", second="/p/second/src")
    sandbox.ohctl("projects", "link", "/p/first", "/p/second")
    sandbox.ohctl("projects", "link", "/p/second", "new", cwd=new.parent)
    sandbox.ohctl("daemon", "restart")

    assert relations(sandbox, new) == {"first": "moved", "second": "moved"}
    assert sandbox.json("projects", "unlink", "/p/first") == {"old": "/p/first", "new": "/p/second"}
    assert relations(sandbox, new) == {"second": "moved"}
    with pytest.raises(NotFound, match="linked: /p/second"):
        sandbox.call("projects.unlink", old="/p/first")
    with pytest.raises(InvalidParams, match="same directory"):
        sandbox.call("projects.link", old=new, new=new)


@pytest.mark.slow
def test_links_that_form_a_loop_end(sandbox):
    launch(sandbox, one="/p/a/b")
    sandbox.call("projects.link", old="/p/a/b", new="/p/a")
    sandbox.call("projects.link", old="/p/c", new="/p/a/b")
    sandbox.call("projects.link", old="/p/a", new="/p/c/d")

    assert relations(sandbox, "/p/c") == {"one": "moved"}


def test_gemini_finds_its_project_by_marker_registry_or_known_directory(sandbox):
    Gemini(sandbox.home, "/p/marked", id="marked").turn()
    listed = Gemini(sandbox.home, "/p/listed", id="listed", slug="listed").turn()
    (listed.path.parents[1] / ".project_root").unlink()
    (sandbox.home / ".gemini/projects.json").write_text('{"projects": {"/p/listed": "listed"}}')
    Gemini(sandbox.home, "/p/known", id="hashed", slug=None).turn()
    Codex(sandbox.home, "/p/known", id="other").turn()
    Gemini(sandbox.home, "/p/secret", id="unknown", slug=None).turn()

    found = sandbox.call("sessions.list", agent="Gemini")

    assert [one["cwd"] for one in found] == [None, "/p/known", "/p/listed", "/p/marked"]
    assert ids(sandbox.call("sessions.list", project="/p/secret")) == ["unknown"]


names = st.lists(st.sampled_from(["a", "b", "l1", "l2", "gone", ".", ".."]), max_size=5)


@given(names, names, names)
def test_canonical_paths_agree_with_realpath(first_target, second_target, asked):
    with tempfile.TemporaryDirectory() as scratch:
        base = Path(scratch, "1/2/3/4/5")
        (base / "a/b").mkdir(parents=True)
        (base / "l1").symlink_to(os.path.join(".", *(n for n in first_target if n[0] != "l")))
        (base / "a/l2").symlink_to(os.path.join(base, *(n for n in second_target if n != "l2")))
        path = os.path.join(base, *asked)

        assert Canonical()(path) == os.path.realpath(path)


def test_a_link_that_leads_back_to_itself_ends(tmp_path):
    (tmp_path / "loop").symlink_to("gone/../loop")

    assert Canonical()(f"{tmp_path}/loop/a").endswith("/a")


@given(*[st.lists(st.sampled_from(["a", "a-2", "b"]), max_size=3)] * 2)
def test_a_path_is_within_exactly_its_ancestors(path, directory):
    within = is_within("/" + "/".join(path), "/" + "/".join(directory))

    assert within == (path[: len(directory)] == directory)


@pytest.mark.slow
def test_a_checkout_that_is_gone_still_names_its_repository(sandbox):
    app, fix = sandbox.repo("app"), sandbox.home / "work/fix"
    sandbox.git(app, "worktree", "add", fix)
    nested = sandbox.repo("app/vendor")
    launch(sandbox, app=app, fix=fix, nested=nested / "src")
    sandbox.call("sessions.list")

    shutil.rmtree(nested)
    sandbox.git(app, "worktree", "remove", fix)
    (fix / ".idea").mkdir(parents=True)

    assert relations(sandbox, nested) == {"nested": "subdirectory"}
    assert relations(sandbox, fix) == {"fix": "exact", "app": "worktree"}
    assert relations(sandbox, app) == {"fix": "worktree", "app": "exact"}


@pytest.mark.slow
def test_an_unrelated_repository_inherits_no_worktree(sandbox):
    app, fix = sandbox.repo("app"), sandbox.home / "work/fix"
    sandbox.git(app, "worktree", "add", fix)
    launch(sandbox, fix=fix)
    assert relations(sandbox, app) == {"fix": "worktree"}
    state = apsw.Connection(str(sandbox.state_dir / "state.db"))
    wait_until(lambda: state.execute("SELECT first_commit FROM repositories").get)

    sandbox.run("rm", "-rf", app, fix)
    sandbox.repo("other").rename(app)

    assert relations(sandbox, app) == {}


@pytest.mark.slow
@pytest.mark.parametrize("marker", ["\ufeff/p/app \r\n", "/p/edited"])
def test_a_marker_never_hides_a_session_from_the_project_of_its_hash(sandbox, marker):
    chat = Gemini(sandbox.home, "/p/app").turn()
    (chat.path.parents[1] / ".project_root").write_text(marker)

    assert relations(sandbox, "/p/app") == {chat.id: "exact"}


@pytest.mark.slow
def test_two_repositories_that_use_one_worktree_path_in_turn(sandbox):
    fix = sandbox.home / "work/fix"
    for name in ("a", "b"):
        sandbox.git(sandbox.repo(name), "worktree", "add", fix)
        transcript = Claude(sandbox.home, fix, id=name)
        transcript.add(transcript.record("user", "x", timestamp=datetime.now(UTC).isoformat()))
        sandbox.call("sessions.list")
        sandbox.git(fix.with_name(name), "worktree", "remove", fix)
    sandbox.ohctl("daemon", "restart")

    assert [relations(sandbox, fix.with_name(name)) for name in "ab"] == [
        {"a": "worktree"},
        {"b": "worktree"},
    ]


@pytest.mark.slow
def test_a_repository_made_during_a_session_can_move(sandbox):
    transcript = Claude(sandbox.home, sandbox.folder("old")).turn()
    sandbox.call("sessions.list")
    old = sandbox.repo("old")
    transcript.turn()
    sandbox.call("sessions.list")

    assert relations(sandbox, old.rename(old.with_name("new"))) == {transcript.id: "moved"}


@pytest.mark.slow
def test_edits_follow_a_project_that_left_a_symlink_behind(sandbox):
    old = sandbox.folder("old")
    Claude(sandbox.home, old, id="one").prompt("x").edit(old / "a.py")
    sandbox.call("sessions.list")

    old.symlink_to(new := old.rename(old.with_name("new")))

    assert ids(sandbox.call("sessions.list", file=new / "a.py")) == ["one"]


@pytest.mark.slow
@pytest.mark.parametrize("layout", ["bare", "hidden", "separate"])
def test_worktrees_are_one_project_wherever_their_git_directory_is(sandbox, layout):
    top, source = sandbox.folder("app"), sandbox.repo("source")
    if layout == "separate":
        sandbox.git(top, "clone", "-q", "--separate-git-dir", top.parent / "store", source, ".")
    else:
        sandbox.git(top, "clone", "-q", "--bare", source, ".bare" if layout == "hidden" else ".")
    if layout == "hidden":
        (top / ".git").write_text("gitdir: ./.bare\n")
    for name in ("one", "two"):
        sandbox.git(top, "worktree", "add", "-q", sandbox.folder(name))
    launch(sandbox, one=sandbox.folder("one"), two=sandbox.folder("two"), top=top)

    (project,) = sandbox.call("projects.list")

    assert project["sessions"] == {"claude-code": 3}
    assert set(relations(sandbox, project["path"])) == {"one", "two", "top"}
    assert layout == "separate" or project["path"] == str(top)


@pytest.mark.slow
@pytest.mark.parametrize("remote", [None, "git@example.com:team/app.git"])
def test_a_worktree_that_the_daemon_never_saw_is_known_by_its_remote_and_commit(sandbox, remote):
    app, other = sandbox.repo("app"), sandbox.repo("other")
    if remote:
        sandbox.git(app, "remote", "add", "origin", remote)
    url = remote and "https://me:hunter2@example.com/Team/app"
    here, there = (sandbox.git(top, "rev-parse", "HEAD") for top in (app, other))
    headers = {
        "ours": ("/gone/tree", here, url),
        "other-commit": ("/gone/tree", there, url),
        "other-remote": ("/gone/fork", here, "https://example.com/rival/app"),
        "still-there": (sandbox.folder("copy"), here, url),
    }
    for name, (cwd, commit, address) in headers.items():
        git = {"commit_hash": commit, "repository_url": address}
        Codex(sandbox.home, cwd, id=name, git=git).turn()

    assert relations(sandbox, app) == {"ours": "worktree"}
    assert relations(sandbox, app, scope="tree") == {}
    sandbox.ohctl("daemon", "stop")
    assert b"hunter2" not in (sandbox.state_dir / "catalog.db").read_bytes()


@pytest.mark.slow
def test_a_session_that_was_moved_with_cd_belongs_to_both_directories(sandbox):
    shutil.copytree(SAMPLES / "found/home", sandbox.home, dirs_exist_ok=True)

    after = relations(sandbox, "/home/dev/work/cd-to")

    ((session_id, relation),) = after.items()
    assert (relation, relations(sandbox, "/home/dev/work/cd-from")) == ("exact", after)
    resumption = sandbox.call("sessions.resumeCommand", sessionId=session_id)
    assert resumption["cwd"] == "/home/dev/work/cd-to"


@pytest.mark.slow
def test_a_forks_copied_edit_counts_only_once_the_original_is_gone(sandbox):
    shutil.copytree(SAMPLES / "found/home", sandbox.home, dirs_exist_ok=True)
    project = "/home/dev/work/c-fork"

    (original,) = sandbox.call("sessions.list", file=f"{project}/maple.txt")
    os.unlink(original["path"])

    forks = ids(sandbox.call("sessions.list", file=f"{project}/maple.txt"))
    assert forks == list(relations(sandbox, project)) != []
