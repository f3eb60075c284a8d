"""`sessions --commit` and `blame`, on real repositories whose dates follow the transcripts'."""

import json
import os

import pytest

from tests.support.edits import replace_text, write_file
from tests.support.transcripts import WRITERS, Claude, Codex, Gemini, OldGemini, next_time
from tests.support.working_tree import numbered, write


class Repository:
    def __init__(self, sandbox, root=None):
        self.sandbox, self.root = sandbox, root or sandbox.folder("app")
        if not root:
            self.git("init", "-q", "-b", "main")
            self.commit({"f": numbered(9)}, "Start")

    def git(self, *args):
        now = next_time()
        env = {"GIT_AUTHOR_DATE": now, "GIT_COMMITTER_DATE": now}
        identity = ("-c", "user.name=Ada", "-c", "user.email=ada@example.com")
        return self.sandbox.run("git", *identity, *args, cwd=self.root, env=env).stdout.strip()

    def commit(self, files, subject, by=None):
        write(self.root, files)
        self.git("add", "-A")
        said = self.git("commit", "-m", subject)
        if by:
            by.tool(f"git commit -am '{subject}'", said)
        return self.git("rev-parse", "HEAD")

    def session(self, writer=Claude):
        return writer(self.sandbox.home, self.root).turn()

    def edit(self, session, path, text):
        write(self.root, {path: text})
        write_file(session, self.root / path, text)

    def replace(self, session, path, old, new):
        write(self.root, {path: (self.root / path).read_text().replace(old, new)})
        replace_text(session, self.root / path, old, new)

    def opened_by_hint(self, place):
        """The turn that the first command under `ohctl blame` prints."""
        hint = self.ohctl("blame", place).stdout.split("\nohctl ")[1]
        return self.ohctl(*hint.split()).stdout

    def behind(self, revision, **more):
        found = self.sandbox.call("sessions.list", project=self.root, commit=revision, **more)
        return {session["sessionId"]: session["evidence"] for session in found}

    def blame(self, path, **more):
        runs = self.sandbox.call("sessions.blame", file=self.root / path, **more)["runs"]
        return {
            line: [author["sessionId"] for author in run["sessions"]]
            for run in runs
            for line in range(run["line"], run["line"] + run["count"])
            if run["sessions"]
        }

    def ohctl(self, *args, **options):
        return self.sandbox.ohctl(*args, cwd=self.root, **options)


@pytest.fixture
def repo(sandbox):
    return Repository(sandbox)


def test_each_agents_edits_and_commits_count_and_nothing_else_does(repo):
    for writer in WRITERS:
        editor, committer, onlooker = (repo.session(writer) for _ in range(3))
        repo.edit(editor, "f", numbered(9, l2=writer.__name__))
        onlooker.edit(repo.root / "f", failed=True).edit(repo.root / "other")
        commit = repo.commit({}, "Ünïque subject", by=committer)
        onlooker.tool("git log --oneline", f"[main {commit[:7]}] Ünïque subject")
        onlooker.edit(repo.root / "elsewhere/f")
        assert repo.behind(commit[:8]) == {editor.id: "edited", committer.id: "committed"}
        assert repo.blame("f") == {2: [editor.id, committer.id]}
    repo.commit({"f": numbered(9, l7="by hand")}, "By hand")
    assert (repo.behind("HEAD"), repo.blame("f")) == ({}, {})
    assert repo.behind("HEAD^", agent="codex") == {}
    repo.ohctl("daemon", "stop")
    assert b"que subject" not in (repo.sandbox.state_dir / "catalog.db").read_bytes()


def test_evidence_lasts_through_an_amend_a_rebase_and_a_collection(repo):
    first, second, late = repo.session(), repo.session(Codex), repo.session()
    repo.git("switch", "-c", "topic")
    repo.commit({"f": numbered(9, l1="1")}, "First", by=first)
    repo.edit(second, "f", numbered(9, l1="1", l5="5"))
    repo.commit({}, "Second")
    repo.commit({"g": "g\n"}, "Third", by=first)
    repo.edit(late, "g", "more\n")
    repo.git("commit", "-a", "--amend", "-m", "Third, in other words")
    assert repo.behind("HEAD") == {first.id: "committed", late.id: "edited"}

    repo.git("switch", "main")
    repo.commit({"h": "h\n"}, "First")
    repo.git("rebase", "main", "topic")
    assert repo.behind("main") == {}
    assert repo.blame("f") == {1: [first.id], 5: [second.id]}
    repo.git("reflog", "expire", "--expire=now", "--all")
    repo.git("gc", "-q", "--prune=now")
    assert repo.behind("HEAD~2") == {first.id: "committed"}
    assert repo.behind("HEAD~1") == {second.id: "edited"}


def test_blame_follows_a_rename_and_tells_uncommitted_lines_apart(repo):
    old, one, two = (repo.session() for _ in range(3))
    repo.edit(old, "f", numbered(9, l1="old"))
    repo.commit({}, "Old")
    name = 'new "ü" *'
    repo.git("mv", "f", name)
    repo.commit({}, "Rename")
    repo.edit(one.prompt("Why one"), name, numbered(9, l1="old", l3="one"))
    one.answer("Done").prompt("Something else")
    repo.edit(two.subagent().turn(), name, numbered(9, l1="old", l3="one", l4="two\x1b[2J"))
    repo.edit(two, "untracked", "a\nb")

    assert repo.blame(name) == {1: [old.id], 3: [one.id], 4: [two.id]}
    assert repo.blame("untracked") == {1: [two.id], 2: [two.id]}
    whole = repo.ohctl("blame", name).stdout
    assert "\x1b" not in whole and whole.count("ohctl show") == 3
    line, _, command = repo.ohctl("blame", f"{name}:3").stdout.splitlines()
    assert line.split() == ["not", "committed", "claude-code", one.id[:8], "edited", "3", "one"]
    shown = repo.ohctl(*command.split()[1:]).stdout
    assert "Why one" in shown and "Something else" not in shown
    assert "edited" in repo.ohctl("sessions", "--commit", "HEAD^").stdout


@pytest.mark.slow
def test_an_edit_in_another_worktree_counts_once_it_has_arrived(repo, sandbox):
    repo.git("worktree", "add", "-q", str(sandbox.home / "linked"))
    linked = Repository(sandbox, sandbox.home / "linked")
    session = linked.session()
    linked.edit(session, "f", numbered(9, l1="there"))
    write(repo.root, {"f": numbered(9, l9="by hand")})
    assert repo.blame("f") == {}
    write(repo.root, {"f": numbered(9, l1="there", l9="by hand")})
    assert repo.blame("f") == {1: [session.id]}
    assert repo.behind(linked.commit({}, "There")) == {session.id: "edited"}


RETRY = "def retry(request):\n    return send(request, attempts=3)\n"


@pytest.mark.parametrize("writer", WRITERS)
def test_moved_lines_keep_their_session(repo, writer):
    session = repo.session(writer)
    repo.edit(session, "draft.py", RETRY)
    repo.edit(session, "kept.py", "from __future__ import annotations\n")
    (repo.root / "draft.py").unlink()
    write(repo.root, {"net.py": f"from __future__ import annotations\n{RETRY}by_hand = 1\n"})

    assert repo.blame("net.py") == {2: [session.id], 3: [session.id]}
    repo.commit({}, "Moved")
    assert repo.blame("net.py") == {2: [session.id], 3: [session.id]}
    assert repo.blame("net.py", line=2) == {2: [session.id]}


@pytest.mark.parametrize("writer", WRITERS)
def test_work_that_was_set_aside_counts_when_it_comes_back_and_not_before(repo, writer):
    session = repo.session(writer)
    repo.replace(session, "f", numbered(9).split("\n")[-2] + "\n", RETRY)
    repo.git("stash")
    write(repo.root, {"f": numbered(9, l1="by hand")})
    assert repo.blame("f") == {}
    repo.commit({}, "By hand")
    assert repo.blame("f") == {}

    repo.git("stash", "pop")
    assert repo.blame("f") == {9: [session.id], 10: [session.id]}
    repo.commit({}, "Back")
    assert repo.blame("f") == {9: [session.id], 10: [session.id]}


@pytest.mark.parametrize("writer", WRITERS)
def test_a_line_that_an_edit_only_quotes_is_not_the_sessions(repo, writer):
    session = repo.session(writer)
    write(repo.root, {"g": "by hand\nlimit = 30\n"})
    repo.replace(session, "g", "by hand\nlimit = 30\n", "by hand\nlimit = 60\nsize = 10\n")
    assert repo.blame("g") == {2: [session.id], 3: [session.id]}

    write(repo.root, {"g": "by hand\nlimit = 60\nsize = 1\n"})
    assert repo.blame("g") == {2: [session.id]}


def test_a_formatter_and_an_edit_inside_a_line_do_not_hide_the_session(repo):
    one, two = repo.session(), repo.session()
    repo.commit({"g": "wait(seconds=30)\n"}, "By hand")
    repo.replace(one, "g", "seconds=30", "minutes=2")
    repo.replace(two, "g", ")\n", ")\nname='x'\nsend(request, attempts=3)\n")
    write(repo.root, {"g": 'wait(minutes=2)\nname = "x"\nsend(\n  request,\n  attempts=3,\n)\n'})

    assert repo.blame("g") == {1: [one.id]} | {line: [two.id] for line in range(2, 7)}


@pytest.mark.parametrize("marked", ["file", "edit"])
def test_a_byte_order_mark_and_crlf_change_nothing(repo, marked):
    session, odd = repo.session(), "\ufeff" + RETRY.replace("\n", "\r\n")
    repo.edit(session, "g", odd if marked == "edit" else RETRY)
    write(repo.root, {"g": (odd if marked == "file" else RETRY).encode()})
    assert repo.blame("g") == {1: [session.id], 2: [session.id]}


def test_an_edit_whose_text_is_not_recorded_counts_for_the_commit_but_for_no_line(repo):
    session = repo.session(Gemini).edit(repo.root / "f")
    repo.commit({"f": numbered(9, l2="by hand")}, "Two")
    assert (repo.behind("HEAD"), repo.blame("f")) == ({session.id: "edited"}, {})


def test_the_hint_of_a_committed_line_opens_the_turn_that_wrote_it(repo):
    session = repo.session()
    repo.edit(session.prompt("Add a"), "g", "def a():\n    return None\n")
    repo.replace(
        session.answer("Done").prompt("Add b"), "g", "def a", "def b():\n  return None\ndef a"
    )
    repo.commit({}, "Both", by=session.answer("Done").prompt("Commit this"))

    assert "committed" in repo.ohctl("blame", "g:2").stdout
    for place, prompt in {"g:2": "Add b", "g:4": "Add a", "g": "Add b"}.items():
        shown = repo.opened_by_hint(place)
        assert prompt in shown and "Commit this" not in shown, place

    repo.edit(session.answer("Done").prompt("Add h"), "h", "h = 1\n")
    repo.commit({}, "Another's", by=repo.session().prompt("Commit this"))
    assert "Add h" in repo.opened_by_hint("h:1")

    repo.edit(session.answer("Done").prompt("Add i"), "i", "i = 1\n")
    repo.commit({"i": "rewritten\n"}, "Hook", by=session.answer("Done").prompt("Commit this"))
    assert "Add i" in repo.opened_by_hint("i:1")


@pytest.mark.slow
def test_the_users_git_settings_change_nothing(repo, sandbox):
    session = repo.session()
    repo.edit(session, "dir/é", "1\n")
    repo.commit({}, "Édit")
    settings = "[color]\nui=always\n[log]\nshowRoot=false\nfollow=true\n[core]\nquotePath=false\n"
    settings += "[blame]\nshowEmail=true\nblankBoundary=true\n[i18n]\nlogOutputEncoding=UTF-16\n"
    (sandbox.home / ".gitconfig").write_text(settings + "[diff]\nrelative=true\n")
    assert (repo.behind("HEAD"), repo.blame("dir/é")) == ({session.id: "edited"}, {1: [session.id]})


@pytest.mark.slow
def test_a_shallow_clone_names_no_session_for_what_it_cannot_see(repo, sandbox):
    repo.commit({"f": numbered(9, l1="1")}, "One")
    repo.git("clone", "-q", "--depth=1", f"file://{repo.root}", str(sandbox.home / "shallow"))
    clone = Repository(sandbox, sandbox.home / "shallow")
    session = clone.session()
    clone.edit(session, "f", numbered(9, l1="1", l2="2"))
    assert clone.blame("f") == {2: [session.id]}
    assert "shallow" in clone.ohctl("blame", "f").stderr
    for revision in ("HEAD", "HEAD^"):
        assert "shallow" in clone.ohctl("sessions", "--commit", revision, check=False).stderr


def test_bad_input_is_named(repo, sandbox):
    write(sandbox.home, {"loose": "x\n"})
    write(repo.root, {"empty": "", "a:1": "x\n", "binary": b"\xff\0\r"})
    os.mkfifo(repo.root / "pipe")
    cases = {
        ("sessions", "--commit", "nope"): (1, "'nope' names no commit"),
        ("sessions", "--commit=--all"): (1, "names no commit"),
        ("sessions", "--commit", "HEAD:f"): (1, "names no commit"),
        ("sessions", "--commit", "HEAD..HEAD"): (1, "names no commit"),
        ("sessions", "--commit", "HEAD", "--project", "/"): (1, "not in a git repository"),
        ("blame", sandbox.home / "loose"): (1, "not in a git repository"),
        ("blame", "gone/f"): (1, "does not exist"),
        ("blame", "."): (1, "is not a file"),
        ("blame", "pipe"): (1, "is not a file"),
        ("blame", "f:10"): (2, "only 9 lines"),
        ("blame", "f:0"): (2, "line"),
    }
    for args, (code, cause) in cases.items():
        done = repo.ohctl(*args, check=False)
        assert (done.returncode, cause in done.stderr) == (code, True), (args, done.stderr)
    assert json.loads(repo.ohctl("blame", "empty", "--json").stdout)["runs"] == []
    for name in ("a:1", "binary"):
        assert "No session" in repo.ohctl("blame", name).stderr
    assert repo.behind(":/Start") == {}
    repo.git("switch", "--orphan", "unborn")
    assert repo.blame("binary") == {}


def test_a_commit_can_be_narrowed_to_a_file_whose_repository_git_was_not_asked_about(repo):
    """Only that repository reveals where the session ran, and a lost worktree makes it ask git."""
    sandbox, library = repo.sandbox, repo.sandbox.repo("library")
    Codex(sandbox.home, "/gone", git={"commit_hash": repo.git("rev-parse", "HEAD")}).turn()
    OldGemini(sandbox.home, library, slug=None).turn().edit("notes")

    assert repo.behind("HEAD", file=library / "notes") == {}
