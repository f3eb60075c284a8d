"""Which sessions are listed, by which copy, and in which order."""

import json
import shutil

import pytest

from openharness_client import Ambiguous, NotFound
from tests.support.transcripts import WRITERS, Claude, Codex, Gemini, OldGemini, ids


def paths(sandbox, **params):
    return [session["path"] for session in sandbox.call("sessions.list", **params)]


@pytest.mark.parametrize("beside", [True, False])
def test_a_claude_subagent_never_passes_for_its_parent(sandbox, beside):
    for name in ("S", "T"):
        Claude(sandbox.home, f"/{name}", id=name).turn().subagent("1a", beside).turn()

    everything = sandbox.call("sessions.list", subagents=True)

    assert ids(sandbox.call("sessions.list")) == ["T", "S"]
    assert [one["parentSessionId"] for one in everything] == ["T", None, "S", None]
    assert ids(sandbox.call("sessions.outline", sessionId="S")["subagents"]) == ["1a"]


def test_a_later_title_does_not_make_a_session_newer(sandbox):
    older, newer = (Claude(sandbox.home, "/p").turn() for _ in range(2))
    older.add({"type": "ai-title", "aiTitle": "Named today", "timestamp": "2030-01-01T00:00:00Z"})

    found = sandbox.call("sessions.list")

    assert [one["updatedAt"] for one in found] == [newer.updated_at, older.updated_at]


def test_order_uses_fractions_and_time_zones(sandbox):
    times = {"b": "10:00:00.9Z", "a": "10:00:00.1Z", "c": "09:00:01-01:00"}
    for name, time in times.items():
        transcript = Claude(sandbox.home, "/p", id=name)
        transcript.add(transcript.record("user", "x", timestamp=f"2026-01-01T{time}"))

    assert ids(sandbox.call("sessions.list")) == ["c", "b", "a"]
    assert ids(
        sandbox.call("sessions.list", since="2026-01-01T10:00:00.5Z", limit=1, offset=1)
    ) == ["b"]
    assert sandbox.call("sessions.list", since="2h") == []


def test_an_older_or_empty_copy_does_not_hide_the_current_one(sandbox):
    old = OldGemini(sandbox.home, "/p", id="S", slug=None).turn()
    current = Gemini(sandbox.home, "/p", id="S").turn()
    Gemini(sandbox.home, "/p", id="S", slug="header-only")
    assert paths(sandbox, project="/p") == [str(current.path)]

    current.path.unlink()

    assert paths(sandbox, project="/p") == [str(old.path)]


def test_an_archived_session_is_one_entry_and_no_longer_the_latest(sandbox):
    older, rollout = (Codex(sandbox.home, "/p").turn() for _ in range(2))
    archived = sandbox.home / ".codex/archived_sessions" / rollout.path.name
    archived.parent.mkdir()
    shutil.copy(rollout.path, archived)
    assert paths(sandbox) == [str(rollout.path), str(older.path)]

    rollout.path.unlink()
    assert paths(sandbox) == [str(archived), str(older.path)]
    assert sandbox.call("sessions.latest")["sessionId"] == older.id
    older.path.unlink()
    assert sandbox.call("sessions.latest")["archived"]


def test_a_compressed_session_is_listed_by_the_path_that_exists(sandbox):
    rollout = Codex(sandbox.home, "/p").turn()

    for change in (rollout.turn, rollout.compress, rollout.decompress):
        change()
        assert paths(sandbox, project="/p") == [str(rollout.path)]


def test_a_codex_title_comes_from_the_index_file(sandbox):
    rollout = Codex(sandbox.home, "/p").turn()
    for name in ("First name", "Second name"):
        with (sandbox.home / ".codex/session_index.jsonl").open("a") as index:
            print(json.dumps({"id": rollout.id, "thread_name": name}), file=index)
        assert sandbox.call("sessions.latest")["title"] == name


def test_a_lone_surrogate_reaches_no_answer(sandbox):
    transcript = Claude(sandbox.home, "/p", ascii_only=True).prompt("ok \ud83d").edit("/p/\ud83d")
    transcript.add({"type": "custom-title", "customTitle": "ok \ud83d"})

    session = sandbox.json("session", transcript.id)

    assert (session["title"], session["messages"]) == ("ok \ufffd", 3)
    assert session["outline"]["filesWritten"][0]["path"] == "/p/\ufffd"
    assert ids(sandbox.json("search", "ok")) == [transcript.id]


@pytest.mark.slow
def test_many_files_in_one_folder_give_a_bounded_answer(sandbox):
    written = [Claude(sandbox.home, "/p").prompt("x").id for _ in range(3000)]

    assert ids(sandbox.json("sessions", "--project", "/p")) == written[:-21:-1]
    assert sandbox.json("status")["sessions"] == 3000


def test_an_id_may_be_a_unique_prefix(sandbox):
    for name in ("abcdefghi-1", "abcdefghi-12", "abcdefghj-3", "b"):
        Claude(sandbox.home, "/p", id=name).turn()

    shown = [one["shortId"] for one in sandbox.call("sessions.list", display=True)]

    assert shown == ["b", "abcdefghj", "abcdefghi-12", "abcdefghi-1"]
    assert sandbox.call("sessions.get", sessionId="abcdefghi-1")["sessionId"] == "abcdefghi-1"
    with pytest.raises(Ambiguous, match="abcdefghi-1, abcdefghi-12"):
        sandbox.call("sessions.get", sessionId="abcdefghi")
    with pytest.raises(NotFound):
        sandbox.call("sessions.get", sessionId="%")


def test_projects_gather_subdirectories_under_their_repository(sandbox):
    app = sandbox.repo("app")
    Claude(sandbox.home, "/p/plain").turn().subagent().turn()
    Claude(sandbox.home, app / "src").turn()
    newest = Codex(sandbox.home, app).turn()

    first, second = sandbox.json("projects")

    counts = {"claude-code": 1, "codex": 1}
    assert first == {"path": str(app), "sessions": counts, "updatedAt": newest.updated_at}
    assert (second["path"], second["sessions"]) == ("/p/plain", {"claude-code": 1})


@pytest.mark.slow
@pytest.mark.parametrize("writer", WRITERS)
def test_who_touched_a_file(sandbox, writer):
    app, fix = sandbox.repo("app"), sandbox.home / "work/fix"
    sandbox.git(app, "worktree", "add", fix)
    (sandbox.home / "link").symlink_to(app)
    writer(sandbox.home, app, id="relative").prompt("x").edit("src/a.py")
    writer(sandbox.home, fix, id="worktree").prompt("x").edit(fix / "src/a.py")
    writer(sandbox.home, "/p", id="visitor").prompt("x").edit(sandbox.home / "link/src/a.py")
    writer(sandbox.home, app, id="failed").prompt("x").edit(app / "src/a.py", failed=True)
    writer(sandbox.home, app, id="other").prompt("x").edit(app / "src/a.pyc")
    editors = ["visitor", "worktree", "relative"]

    found = sandbox.json("sessions", "--project", ".", "--file", "src/a.py", cwd=app)

    assert ids(found) == editors
    assert [one["relation"] for one in found] == ["visited", "worktree", "exact"]
    assert ids(sandbox.call("sessions.list", file=fix / "src")) == ["other", *editors]
    assert "visitor" not in ids(sandbox.call("sessions.list", project=app))
    assert len(sandbox.call("sessions.list", project=app, visited=True)) == 5


def test_only_an_edit_inside_the_project_makes_a_visitor(sandbox):
    app, nested = sandbox.repo("app"), sandbox.repo("app/vendor")
    Claude(sandbox.home, "/other", id="stranger").prompt("x").edit("/other/a.py")
    Claude(sandbox.home, nested, id="nested").prompt("x").edit(nested / "a.py")
    Claude(sandbox.home, "/other", id="visitor").prompt("x").edit(app / "src/a.py")

    assert ids(sandbox.call("sessions.list", project=app, file="/")) == ["visitor"]
    assert "visitor" in ids(sandbox.call("sessions.list", project=app, scope="exact", visited=True))


def test_a_date_is_in_the_callers_time_zone(sandbox):
    transcript = Claude(sandbox.home, "/p")
    transcript.add(transcript.record("user", "x", timestamp="2026-01-01T00:30:00Z"))

    counts = [
        len(sandbox.json("sessions", "--since", "2026-01-01T09:00", env={"TZ": zone}))
        for zone in ("UTC0", "JST-9")
    ]

    assert counts == [0, 1]


def test_a_session_belongs_to_each_branch_that_it_worked_on(sandbox):
    claude = Claude(sandbox.home, "/p")
    claude.add(*(claude.record("user", "x", gitBranch=name) for name in ("fix", "", "main")))
    codex = Codex(sandbox.home, "/p", git={"branch": "fix"}).turn()
    codex.add(codex.header(codex.id, git={"branch": "main"})).turn()

    for branch in ("fix", "main"):
        found = sandbox.json("sessions", "--branch", branch)
        assert ids(found) == [codex.id, claude.id]
        assert [one["gitBranch"] for one in found] == ["main", "main"]
