"""`ohctl handoff` and `resume`, with programs that only say how they were started."""

import json
import shutil
import sys

import pexpect
import pytest

from tests.support.samples import SAMPLES
from tests.support.transcripts import Claude, Codex, Gemini

PROGRAM = f"""#!{sys.executable}
import json, os, sys
print(json.dumps({{"cwd": os.getcwd(), "argv": sys.argv[1:], "env": dict(os.environ)}}))
"""


@pytest.fixture
def started(sandbox):
    programs = sandbox.folder("bin")
    for name in ("claude", "codex", "gemini"):
        (programs / name).write_text(PROGRAM)
        (programs / name).chmod(0o755)
    sandbox.env["PATH"] = f"{programs}:{sandbox.env['PATH']}"
    return lambda *args, **options: json.loads(sandbox.ohctl(*args, **options).stdout)


@pytest.mark.parametrize("agent", ["claude", "codex", "gemini"])
def test_the_next_agent_is_told_to_run_the_brief_and_gets_no_text(sandbox, started, agent):
    app = sandbox.repo("it's $(here)\tand\nthere")
    session = Claude(sandbox.home, app).prompt("zebrafrost").answer("zebrafrost")
    command = ("handoff", "--to", agent, "--message", "--mind 'the' $gap")

    start = started(*command[:3], f"--message={command[4]}", "--", "--model", "x y", cwd=app)

    assert start["cwd"] == str(app)
    # Gemini CLI would ask before a command with a path from outside the project.
    assert f"ohctl brief {session.id if agent == 'gemini' else session.path}\n" in start["argv"][-1]
    assert start["env"]["OPENHARNESS_CONTINUES"] == session.id
    assert start["argv"][-1].endswith("\n\n--mind 'the' $gap")
    assert "--model x y" in " ".join(start["argv"][:-1])
    stored = [path.read_bytes() for path in sandbox.state_dir.rglob("*") if path.is_file()]
    assert "zebrafrost" not in json.dumps(start) + str(stored)
    flags = (f"--message={command[4]}", "--print", "--", "--model", "x y")
    printed = sandbox.ohctl(*command[:3], session.path, *flags).stdout
    again = json.loads(sandbox.run("bash", "-c", printed).stdout)
    assert (again["cwd"], again["argv"]) == (start["cwd"], start["argv"])
    assert printed.rstrip("\n").isprintable()


def test_from_takes_that_agents_latest_and_its_store_goes_along(sandbox, started):
    app, moved = sandbox.repo("app"), sandbox.folder("moved")
    session = Claude(sandbox.home, app, root=moved).turn()
    Gemini(sandbox.home, app).turn()
    sandbox.ohctl("daemon", "start", env={"CLAUDE_CONFIG_DIR": moved})

    start = started("handoff", "--to", "codex", "--from", "claude", cwd=app)

    assert "An answer" in sandbox.ohctl("brief", session.path, env=start["env"]).stdout
    assert str(session.path) in start["argv"][-1]


@pytest.mark.slow
def test_for_a_removed_worktree_the_agent_starts_in_the_repository(sandbox, started):
    app, side = sandbox.repo("app"), sandbox.home / "work/side"
    sandbox.git(app, "worktree", "add", "-q", side)
    rollout, chat = Codex(sandbox.home, side).turn(), Gemini(sandbox.home, side).turn()
    sandbox.ohctl("sessions", "--project", app)
    sandbox.git(app, "worktree", "remove", side)

    resumed = started("resume", rollout.id, "--", "--model", "x")

    assert (resumed["cwd"], resumed["argv"]) == (str(app), ["resume", rollout.id, "--model", "x"])
    assert started("resume", chat.path)["argv"] == ["--session-file", str(chat.path)]
    assert started("handoff", rollout.id, "--to", "claude")["cwd"] == str(app)
    assert "no longer exists" in sandbox.ohctl("resume", rollout.id, "--print").stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "code", "cause"),
    [
        (["--to", "nobody"], 2, "unknown agent"),
        ([], 2, "--to"),
        (["--to", "codex"], 1, "has no session"),
        (["--to", "codex", "one"], 1, "no longer exists"),
        (["--to", "codex", "one", "--from", "gemini"], 1, "a session of claude-code"),
        (["--to", "codex", "./README.md"], 1, "not a session"),
    ],
)
def test_what_cannot_be_handed_off_is_named(sandbox, flags, code, cause):
    Claude(sandbox.home, sandbox.home / "work/gone", id="one").turn()

    done = sandbox.ohctl("handoff", *flags, cwd=sandbox.repo("app"), check=False)

    assert (done.returncode, cause in done.stderr) == (code, True), done.stderr


@pytest.mark.slow
def test_a_table_shows_the_slash_command_or_request_that_began_a_session(sandbox):
    shutil.copytree(SAMPLES / "found/home", sandbox.home, dirs_exist_ok=True)
    context = "# Context from my IDE setup:\n\n## My request for Codex:\n"
    Codex(sandbox.home, "/p").prompt(f"{context}add a test")

    table = pexpect.run("ohctl sessions", env=sandbox.env | {"COLUMNS": "200"}, timeout=120)

    assert b"  /fix the poplar crash\r\n" in table
    assert b"  add a test\r\n" in table
