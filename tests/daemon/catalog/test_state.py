"""A session's state: what its file tells, joined with the processes that run."""

import contextlib
import json
import shutil
import signal
import subprocess
from datetime import UTC, datetime

import psutil
import pytest

from openharness_client import InvalidParams
from tests.support.conditions import background, patched_python
from tests.support.samples import SAMPLES
from tests.support.sandbox import wait_until
from tests.support.transcripts import Claude, Codex, Gemini, ids

BREAKS_OPEN_FILES = """
import psutil
def open_files(self):
    raise RuntimeError("proc_pidinfo(PROC_PIDLISTFDS) 2/2 syscall failed")
psutil.Process.open_files = open_files
"""


@contextlib.contextmanager
def stand_in(sandbox, command, **options):
    """A process that is called as an agent is, and lasts until it is killed."""
    program = shutil.copy(shutil.which("cat"), sandbox.folder("bin") / command)
    with background(sandbox, program, stdin=subprocess.PIPE, **options) as process:
        yield process


@contextlib.contextmanager
def called(sandbox, *argv, **options):
    """A process with this command line. After its own name, `sh -s` ignores every word."""
    first, *rest = argv
    options |= {"executable": "/bin/sh", "stdin": subprocess.PIPE}
    with background(sandbox, first, "-s", "--", *rest, **options) as process:
        yield process


def open_qwen_turn(sandbox, directory, name):
    path = sandbox.home / f".qwen/projects/app/chats/{name}.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    record = {"type": "user", "sessionId": name, "cwd": str(directory)}
    record |= {"timestamp": "2100-01-01T00:00:00Z", "message": {"parts": [{"text": "x"}]}}
    path.write_text(json.dumps(record) + "\n")
    return path


def says(sandbox, process, session, status):
    path = sandbox.home / f".claude/sessions/{process.pid}.json"
    path.parent.mkdir(exist_ok=True)
    path.with_suffix(".new").write_text(json.dumps({"sessionId": session.id, "status": status}))
    path.with_suffix(".new").rename(path)


def states(sandbox, **params):
    return {one["sessionId"]: one["state"] for one in sandbox.call("sessions.list", **params)}


@contextlib.contextmanager
def changes_of_state(sandbox, **params):
    with sandbox.connect() as client, client.makefile("rb") as lines:
        request = {"jsonrpc": "2.0", "id": 1, "method": "sessions.subscribe", "params": params}
        client.sendall(json.dumps(request).encode() + b"\n")
        assert "result" in json.loads(lines.readline())
        changes = (json.loads(line)["params"] for line in lines)
        yield (
            (one["session"]["sessionId"], one["previousState"], one["session"]["state"])
            for one in changes
            if "previousState" in one or "state" in params
        )


def test_the_recorded_endings_with_no_agent_running(sandbox):
    shutil.copytree(SAMPLES / "states/home", sandbox.home, dirs_exist_ok=True)
    cases = json.loads((SAMPLES / "states/expected.json").read_text())

    listed = sandbox.call("sessions.list", limit=0)
    limited = sandbox.json("sessions", "--state", "Limited")

    expected = {str(sandbox.home / one["path"]): one["stateWithNoAgentRunning"] for one in cases}
    assert {one["path"]: one["state"] for one in listed} == expected
    assert limited == [one for one in listed if one["state"] == "limited"]
    assert {one["state"] for one in listed if one["resetsAt"]} == {"limited"}
    with pytest.raises(InvalidParams, match=r"state: .*'finished'"):
        sandbox.call("sessions.list", state="done")


def test_an_open_turn_is_under_way_only_while_its_own_agent_runs(sandbox):
    app = sandbox.folder("app")
    Claude(sandbox.home, app, id="killed").prompt("x")
    Gemini(sandbox.home, app, id="earlier").prompt("x")
    claude = Claude(sandbox.home, app, id="claude").prompt("x")
    claude.subagent("helper").prompt("x")
    codex = Codex(sandbox.home, app).prompt("x")
    assert set(states(sandbox, subagents=True).values()) == {"interrupted"}

    with (
        codex.path.open("ab") as rollout,
        stand_in(sandbox, "codex", stdout=rollout),
        stand_in(sandbox, "gemini", cwd=app),
        stand_in(sandbox, "claude") as process,
    ):
        gemini = Gemini(sandbox.home, app, id="gemini")
        gemini.add(gemini.message("user", "x", timestamp="2100-01-01T00:00:00Z"))
        says(sandbox, process, claude, "waiting")
        process.send_signal(signal.SIGSTOP)  # an agent that hangs holds up no answer

        assert states(sandbox, state="waiting") == {"claude": "waiting"}
        working = states(sandbox, state="working", subagents=True)
        assert set(working) == {codex.id, "gemini", "helper"}
    assert set(states(sandbox, subagents=True).values()) == {"interrupted"}


def test_a_process_keeps_its_open_turn_though_another_has_come_and_gone(sandbox):
    def session(name):
        gemini, now = Gemini(sandbox.home, app, id=name), datetime.now(UTC).isoformat()
        gemini.add({"$set": {"startTime": now}})
        return gemini.add(gemini.message("user", "x", timestamp=now))

    with stand_in(sandbox, "gemini", cwd=(app := sandbox.folder("app"))):
        own, killed = session("own"), session("killed")

        assert states(sandbox) == {"own": "working", "killed": "interrupted"}
        assert sandbox.json("brief", own.path)["state"] == "working"
        assert sandbox.json("brief", killed.path)["state"] == "interrupted"

        own.answer("Done")
        assert states(sandbox)["killed"] == sandbox.json("brief", killed.path)["state"]


def test_a_brief_does_not_call_an_agent_gone_where_it_cannot_even_see_its_caller(sandbox):
    session, in_codex = Claude(sandbox.home, "/p").prompt("x"), {"CODEX_THREAD_ID": "caller"}
    hides_processes = patched_python(sandbox, "patch", "import psutil\npsutil.pids = list")

    told = sandbox.json("brief", session.path, env=in_codex | hides_processes)

    assert told["state"] is None
    assert "hides whether its agent is still running" in told["brief"]
    with stand_in(sandbox, "codex"):
        assert sandbox.json("brief", session.path, env=in_codex)["state"] == "interrupted"


@pytest.mark.slow
def test_an_agent_that_has_added_a_word_to_its_name_is_seen(sandbox):
    session = Claude(sandbox.home, "/p", id="one").prompt("x")

    with called(sandbox, "claude bg-spare", "--bg-spare", "/tmp/a.sock") as process:
        says(sandbox, process, session, "busy")

        assert states(sandbox) == {"one": "working"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "state"),
    [
        ("node /usr/lib/node_modules/@qwen-code/qwen-code/cli-entry.js", "working"),
        ("/usr/bin/nodejs --expose-gc -r ./trace.js /opt/qwen-code/lib/cli.js", "working"),
        ("bun run /usr/bin/qwen", "working"),
        ("node /opt/other/cli-entry.js qwen", "interrupted"),
        ("vim /opt/qwen-code/cli.js", "interrupted"),
    ],
)
def test_an_agent_is_known_by_the_script_that_an_interpreter_runs(sandbox, command, state):
    path = open_qwen_turn(sandbox, app := sandbox.folder("app"), "one")

    with called(sandbox, *command.split(), cwd=app):
        assert states(sandbox) == {"one": state}
        assert sandbox.json("brief", path)["state"] == state


def test_a_wrapper_takes_no_session_beside_those_that_its_child_names(sandbox):
    app, registry = sandbox.folder("app"), sandbox.home / ".qwen/sessions"
    for name, directory in (("killed", app), ("own", app), ("served", "/elsewhere")):
        open_qwen_turn(sandbox, directory, name)
    registry.mkdir()
    program = shutil.copy(shutil.which("cat"), sandbox.folder("bin") / "qwen")

    with called(sandbox, "qwen", cwd=app) as wrapper:
        wrapper.stdin.write(f"{program}\n".encode())
        wrapper.stdin.flush()
        (child,) = wait_until(psutil.Process(wrapper.pid).children)
        wait_until(lambda: child.name() == "qwen")
        for slot, name in (("", "own"), ("-0123abcd", "served")):
            (registry / f"{child.pid}{slot}.json").write_text(json.dumps({"sessionId": name}))

        assert states(sandbox) == {"killed": "interrupted", "own": "working", "served": "working"}


@pytest.mark.slow
def test_a_process_whose_open_files_cannot_be_listed_is_unseen(sandbox):
    sandbox.env |= patched_python(sandbox, "patch", BREAKS_OPEN_FILES)
    codex = Codex(sandbox.home, "/p").prompt("x")

    with stand_in(sandbox, "codex"):
        assert states(sandbox) == {codex.id: "interrupted"}
        assert sandbox.json("brief", codex.path)["state"] == "interrupted"


@pytest.mark.slow
def test_a_subscriber_hears_each_change_of_state_also_when_the_agent_goes(sandbox):
    session = Claude(sandbox.home, "/p", id="one").prompt("x")
    with stand_in(sandbox, "claude") as process:
        says(sandbox, process, session, "busy")
        with (
            changes_of_state(sandbox) as heard,
            changes_of_state(sandbox, state="finished") as ends,
        ):
            says(sandbox, process, session, "waiting")
            assert next(heard) == ("one", "working", "waiting")
            session.answer("y")
            assert next(heard) == ("one", "waiting", "finished")
            assert next(ends)[2] == "finished"
            says(sandbox, process, session, "busy")
            session.prompt("z")
            assert next(heard) == ("one", "finished", "working")
            process.kill()
            assert next(heard) == ("one", "working", "interrupted")
            Claude(sandbox.home, "/p", id="two").turn()
            assert next(ends)[::2] == ("two", "finished")


def test_until_includes_its_day_in_the_clients_time_zone_and_branch_is_exact(sandbox):
    for name, at, branch in (("in", "17T14:59", "fix"), ("out", "17T15:00", "fix-2")):
        session = Claude(sandbox.home, "/p", id=name)
        session.add(session.record("user", "x", timestamp=f"2026-03-{at}:00Z", gitBranch=branch))
    sandbox.start_daemon()

    assert ids(sandbox.json("sessions", "--until", "2026-03-17", env={"TZ": "JST-9"})) == ["in"]
    assert ids(sandbox.call("sessions.list", until="2026-03-17T15:00:00Z")) == ["in"]
    assert ids(sandbox.json("sessions", "--branch", "fix")) == ["in"]
    assert "shell command" in sandbox.ohctl("sessions", "--file", "a.py").stderr


def test_an_edit_of_a_turn_that_gemini_cancelled_finds_its_session(sandbox):
    shutil.copytree(SAMPLES / "states/home", sandbox.home, dirs_exist_ok=True)

    (session,) = sandbox.json("sessions", "--file", "/home/dev/work/gemini-esc/parser.py")

    assert (session["agent"], session["state"]) == ("gemini-cli", "interrupted")
