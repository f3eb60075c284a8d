"""What needs a person, through the installed command and a real daemon."""

import json
import shlex
import time

import pexpect
import pytest

from openharness_agents.contract.reading import takeover
from tests.support.conditions import patched_python
from tests.support.jobs import mate
from tests.support.live import Recent, running
from tests.support.sandbox import BIN
from tests.support.stand_in import ScriptedProject, edit
from tests.support.transcripts import Claude, Codex, Gemini
from tests.support.working_tree import names_below

KEY = "sk-ant-api03-" + "Ab1" * 12


def reasons(rows):
    return [(row["reason"], row["session"]["sessionId"]) for row in rows]


def test_each_reason_in_order_of_urgency_and_no_text_on_the_socket(sandbox):
    app = sandbox.repo("app")
    worktree = app / ".worktrees/2"
    sandbox.git(app, "worktree", "add", "-q", worktree)

    def session(name, cwd=app, age=0):
        return Recent(sandbox.home, cwd, id=name).aged(age).prompt("Mend the zebra")

    session("done").answer("Mended.")
    session("asks", worktree).answer(f"Mended the zebra.\n\nShall I use {KEY} for it?")
    session("answered").answer("Shall I?").prompt("Yes").answer("Done.")
    session("limited").limit(time.time() + 9000)
    session("reset", age=60).limit(time.time() - 5)
    session("cut-off", sandbox.folder("other"))
    session("old", age=4 * 86400)
    waits, works = session("waits", age=5 * 86400), session("works")
    Codex(sandbox.home, app).turn()

    with running(sandbox, waits, "waiting"), running(sandbox, works):
        rows, table = sandbox.json("inbox"), sandbox.ohctl("inbox").stdout
        here = sandbox.json("inbox", "--project", app, "--since", "1w")
        displayed = sandbox.call("inbox.list", display=True)

    assert [(*pair, row["command"]) for pair, row in zip(reasons(rows), rows, strict=True)] == [
        ("waiting", "waits", "ohctl show waits"),
        ("limited", "limited", "ohctl handoff limited --to codex"),
        ("limited", "reset", "ohctl resume reset"),
        ("question", "asks", "ohctl resume asks"),
        ("unfinished", "cut-off", "ohctl resume cut-off"),
    ]
    assert {tuple(row) for row in rows} == {("reason", "at", "session", "job", "files", "command")}
    assert reasons(here) == [*reasons(rows)[:-1], ("unfinished", "old")]
    assert "zebra" not in json.dumps([rows, displayed])
    for words in ("asks in app (main)", "Shall I use [masked] for it?", "resets in 2h", "zebra"):
        assert words in table


@pytest.mark.slow
def test_a_key_in_a_title_is_masked(sandbox):
    session = Recent(sandbox.home, "/app").prompt("Work")
    session.add({"type": "custom-title", "customTitle": f"Use {KEY}", "sessionId": session.id})

    assert "Use [masked]" in sandbox.ohctl("inbox").stdout


@pytest.mark.slow
def test_a_question_of_other_agents(sandbox):
    asking = [one(sandbox.home, "/app").turn().answer("Go on?") for one in (Codex, Gemini)]
    asking[0].add({"type": "event_msg", "payload": {"type": "task_complete"}})

    rows = sandbox.json("inbox", "--since", "2020-01-01")

    assert reasons(rows) == [("question", one.id) for one in reversed(asking)]
    assert sandbox.ohctl("inbox", "--since", "2020-01-01").stdout.count("Go on?") == 2


def test_a_session_leaves_when_it_goes_on_elsewhere_or_is_dismissed_until_it_changes(sandbox):
    first = Recent(sandbox.home, "/app", id="first").aged(90).prompt("Work")
    other = Recent(sandbox.home, "/app", id="fine").aged(80).prompt("Work").answer("Shall I?")
    refusals = [sandbox.ohctl("inbox", "dismiss", *w, check=False) for w in (["fi"], ["x"], [])]
    assert [done.returncode for done in refusals] == [1, 1, 2]
    assert "starts 2 ids" in refusals[0].stderr

    Recent(sandbox.home, "/app").aged(60).prompt(handoff_prompt(first)).answer("Done.")
    sandbox.ohctl("inbox", "dismiss", "FIN")
    sandbox.ohctl("daemon", "stop")
    assert sandbox.json("inbox") == []

    first.aged(0).prompt("More")
    other.aged(0).prompt("Yes").answer("And now, shall I?")
    assert reasons(sandbox.json("inbox")) == [("question", "fine"), ("unfinished", "first")]


def handoff_prompt(session):
    return takeover.prompt("Claude Code", f"ohctl brief {session.path}")


def test_an_overlap_needs_two_running_threads_one_tree_and_no_commit_between(sandbox):
    app = sandbox.repo("app")
    worktree, name = sandbox.home / "work/fix", "it's $(touch planted)\x1b[2J.py"
    sandbox.git(app, "worktree", "add", "-q", worktree)
    one, two, apart, gone = (
        Recent(sandbox.home, cwd, id=name).aged(50).prompt("Work")
        for name, cwd in (("one", app), ("two", app), ("apart", worktree), ("gone", app))
    )
    heir = Recent(sandbox.home, app, id="heir").prompt(handoff_prompt(one))
    one.edit(app / "README.md").edit(app / name).edit(app / "own.py").edit(sandbox.home / "note")
    two.edit(sandbox.home / "note").aged(-5).edit(app / "README.md")
    helper = two.subagent()
    helper.now = two.aged(40).now
    helper.prompt("Help").edit(app / name)
    apart.edit(worktree / name)
    gone.edit(app / "own.py").answer("Done.")
    heir.edit(app / "own.py")

    with (
        running(sandbox, one),
        running(sandbox, two),
        running(sandbox, apart),
        running(sandbox, heir),
    ):
        rows, table = sandbox.json("inbox"), sandbox.ohctl("inbox").stdout
        named = sandbox.run("bash", "-c", rows[0]["command"] + " --json").stdout
        sandbox.ohctl("inbox", "dismiss", "two")
        two.aged(0).answer("Still at it")
        left = sandbox.json("inbox")
        (app / name).write_text("x")
        sandbox.git(app, "add", ".")
        sandbox.git(app, "commit", "-qm", "Both")
        assert sandbox.json("inbox") == []

    assert reasons(rows) == [("overlap", "two"), ("overlap", "one")]
    assert [row["files"] for row in rows] == [[str(app / name)]] * 2
    assert {"one", "two"} <= {session["sessionId"] for session in json.loads(named)}
    assert "\x1b" not in table
    assert "planted" not in names_below(sandbox.home)
    assert reasons(left) == [("overlap", "one")]


NO_RUNNER = 'import sys; sys.modules["openharness_daemon.runner.runner"] = None'


@pytest.mark.slow
def test_jobs_stay_until_they_are_dealt_with_and_need_no_runner(sandbox):
    project = ScriptedProject(sandbox)
    project.team(mate("dev", edit("a.txt", "echo a >> a.txt")))
    held, failed = project.run("--hold"), project.run("--check", "false")
    sandbox.ohctl("daemon", "stop")

    rows = sandbox.json("inbox", env=patched_python(sandbox, "no-runner", NO_RUNNER))

    assert {(row["reason"], row["job"]["id"], row["command"]) for row in rows} == {
        ("job", held["id"], f"ohctl jobs apply {held['id']}"),
        ("job", failed["id"], f"ohctl jobs show {failed['id']}"),
    }
    assert "failed (checks), and its result is held" in sandbox.ohctl("inbox").stdout
    assert sandbox.json("inbox", "--project", sandbox.repo("other")) == []
    sandbox.ohctl("daemon", "stop")
    project.ohctl("jobs", "apply", held["id"])
    project.ohctl("jobs", "discard", failed["id"])
    assert sandbox.json("inbox") == []
    assert {row["reason"] for row in sandbox.call("inbox.list", finishedSince="1h")} == {"finished"}


def test_following_notifies_of_new_rows_only_and_outlives_a_restart(sandbox):
    Recent(sandbox.home, "/app", id="before").prompt("Work").answer("Shall I?")
    Recent(sandbox.home, "/app", id="earlier").turn()
    screen = pexpect.spawn(
        str(BIN / "ohctl"), ["inbox", "--follow"], env=sandbox.env, timeout=90, encoding="utf-8"
    )
    with screen:
        screen.expect("Following the inbox")
        assert "before" in screen.before
        assert "earlier" not in screen.before
        sandbox.ohctl("daemon", "restart")
        new = Recent(sandbox.home, "/app\x07\x1b]0;owned", id="new")
        new.add(new.record("user", "Go"), new.record("assistant", "Done."))
        screen.expect("\x1b]9;([^\a\x1b]*)\a\a")

    assert screen.match[1].startswith("OpenHarness, finished: claude-code new in app")
    assert "\x1b]" not in screen.before
    assert "before" not in screen.before


@pytest.mark.slow
def test_the_rows_of_all_hosts_with_commands_that_work_here(sandbox, network):
    dev = network.start("dev")
    Recent(sandbox.home, "/app", id="here").prompt("Work")
    Recent(dev.home, "/app", id="there").prompt("Work").answer("Shall I?")
    sandbox.ohctl("hosts", "add", "dev")

    rows = sandbox.json("inbox", "--all-hosts")

    assert [(row["host"], shlex.split(row["command"])) for row in rows] == [
        ("dev", ["ohctl", "--host", "dev", "resume", "there"]),
        (None, ["ohctl", "resume", "here"]),
    ]
    assert "dev:there" in sandbox.ohctl("inbox", "--all-hosts").stdout
    sandbox.ohctl("inbox", "dismiss", "dev:there")
    assert dev.json("inbox") == []


@pytest.mark.slow
@pytest.mark.parametrize("command", ["inbox", "recap"])
def test_a_bad_age_is_named(sandbox, command):
    Claude(sandbox.home, "/app").turn()

    done = sandbox.ohctl(command, "--since", "soon", check=False)

    assert done.returncode == 2
    assert "'soon' is no age or date" in done.stderr
