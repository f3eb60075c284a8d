import errno
import os
import socket
import subprocess

import pexpect
import pytest
from rich.cells import cell_len

from openharness_client import DaemonUnavailable
from openharness_client.cli import commands
from openharness_client.cli.commands import dispatch
from tests.support.samples import MY_APP
from tests.support.sandbox import BIN
from tests.support.transcripts import WRITERS, Claude, Codex

HEAVY = {
    "pydantic",
    "asyncio",
    "apsw",
    "watchdog",
    "mcp",
    "rich",
    "typing_extensions",
    "dataclasses",
}


def on_terminal(sandbox, *args, columns=100, **env):
    child = pexpect.spawn(
        str(BIN / "ohctl"), list(args), env=sandbox.env | env, dimensions=(40, columns)
    )
    return child.read().decode()


@pytest.mark.parametrize("name", commands.NAMES)
def test_help_shows_an_example(samples, name):
    assert "example:\n" in samples.ohctl(name, "--help").stdout


def test_a_query_imports_nothing_heavy(samples):
    samples.start_daemon()
    profile = {"PYTHONPROFILEIMPORTTIME": "1"}
    call = '{"id": 1, "method": "tools/call", "params": {"name": "get_agent_sessions"}}'

    def imports(*argv, **options):
        lines = samples.run(*argv, env=profile, **options).stderr.splitlines()
        return {line.rpartition("| ")[2].strip() for line in lines}

    listing = ("sessions", "--project", MY_APP, "--json")
    query = imports("ohctl", *listing)
    shim = imports("openharness", input=call)

    assert "openharness_client.wire.connection" in query & shim
    assert (query | shim) & HEAVY <= imports("python", "-c", "pass")


@pytest.mark.parametrize(
    ("args", "code", "cause"),
    [
        ("sessions --agent cursor", 2, "claude-code, codex, gemini-cli"),
        ("sessions --scope all", 2, "'exact', 'tree' or 'repo'"),
        ("sessions --since soon", 2, "2026-03-17"),
        ("sessions --limit x", 2, "--limit"),
        ("sessions --projekt .", 2, "--projekt"),
        ("sesions", 2, "sessions"),
        ("call sessions.list {", 2, "not JSON"),
        ("session nothing", 1, "ohctl sessions"),
        ("session 01a2", 1, "several ids"),
        ("resume fcc80591", 1, f"{MY_APP} no longer exists"),
        ("resume fcc80591 --agent claude", 1, f"{MY_APP} no longer exists"),
        ("resume fcc80591 --agent codex", 1, "of claude-code, not of codex"),
        ("resume fcc80591 --agent cursor", 2, "claude-code, codex, gemini-cli"),
        ("resume a4d4f226", 1, "ohctl resume 135ff903"),
        ("resume 215a4234", 1, "--project"),
    ],
)
def test_an_error_is_one_line_with_its_exit_code(samples, args, code, cause):
    done = samples.ohctl(*args.split(), check=False)

    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (code, "", 1)
    assert cause in done.stderr


def test_an_empty_result_says_where_it_looked_and_what_to_try(samples):
    done = samples.ohctl("sessions", "--project", ".")
    latest = samples.ohctl("latest", check=False)

    assert all(word in done.stderr for word in ("~/.claude", "~/.codex", "ohctl projects"))
    assert samples.json("sessions", "--project", ".") == []
    assert (latest.returncode, latest.stdout) == (1, "")


def test_latest_prints_the_path_alone(samples):
    path = samples.ohctl(
        "latest", "--project", MY_APP, "--agent", "claude", "--scope", "exact"
    ).stdout

    assert path.endswith("/135ff903-ddca-41eb-8851-20659b8d3da2.jsonl\n")
    assert os.path.isfile(path.strip())


def test_a_closed_pipe_is_no_error(samples):
    reading, writing = os.pipe()
    os.close(reading)

    done = subprocess.run(
        ["ohctl", "sessions"], env=samples.env, stdout=writing, stderr=subprocess.PIPE
    )

    os.close(writing)
    assert (done.returncode, done.stderr) == (0, b"")


def test_a_terminal_shows_first_prompts_fitted_and_harmless(sandbox):
    for writer in WRITERS:
        writer(sandbox.home, "/p", ascii_only=True).prompt('\n設計 "a"\x1b[2J' + "長い" * 300)
    Codex(sandbox.home, "/p/\x1b]0;x\x07").prompt("packed prompt").compress()

    sandbox.json("sessions")  # so that no progress line comes first
    shown = on_terminal(sandbox, "sessions", columns=80, NO_COLOR="1")

    assert (shown.count('設計 "a"長い'), shown.count("packed prompt")) == (4, 1)
    assert "\x1b" not in shown
    assert max(map(cell_len, shown.splitlines())) == 80
    assert "\x1b[36mcodex" in on_terminal(sandbox, "sessions")
    assert sandbox.ohctl("sessions").stdout.count("設計") == 4


def test_resume_runs_the_agent_in_the_sessions_directory(sandbox):
    app, programs = sandbox.folder("it's $(here)"), sandbox.folder("bin")
    for name in ("claude", "codex"):
        (programs / name).write_text(f'#!/bin/sh\necho "$(pwd): {name} $*"\n')
        (programs / name).chmod(0o755)
    Claude(sandbox.home, app, id="one").turn()
    Codex(sandbox.home, app, id="two").turn()
    assert "codex is not on PATH" in sandbox.ohctl("resume", "two", check=False).stderr
    sandbox.env["PATH"] += f":{programs}"

    printed = sandbox.ohctl("resume", "--print", cwd=app).stdout

    assert sandbox.run("sh", "-c", printed).stdout == f"{app}: codex resume two\n"
    assert sandbox.ohctl("resume", "one").stdout == f"{app}: claude --resume one\n"


def test_resume_points_the_agent_at_the_sessions_root(sandbox):
    moved = sandbox.folder("moved")
    Claude(sandbox.home, sandbox.home, id="one", root=moved).turn()
    sandbox.ohctl("daemon", "start", env={"CLAUDE_CONFIG_DIR": moved})

    assert f"&& CLAUDE_CONFIG_DIR={moved} claude" in sandbox.ohctl("resume", "--print").stdout


def test_a_locale_that_is_not_utf_8(sandbox):
    Claude(sandbox.home, "/p").turn().add({"type": "ai-title", "aiTitle": "設計"})
    env = {"PYTHONIOENCODING": "latin-1"}

    assert "??" in sandbox.ohctl("sessions", env=env).stdout
    assert sandbox.json("sessions", env=env)[0]["title"] == "設計"


def test_a_credential_in_a_title_is_masked(sandbox):
    token = "ghp_" + "a1B2" * 9
    session = Claude(sandbox.home, "/p", id="one").prompt("Deploy the zebra").answer("Done")
    session.add({"type": "ai-title", "aiTitle": f"Deploy with {token}"})

    for command in ("sessions", "session one", "recall zebra --project /p --json"):
        assert "Deploy with [masked]" in sandbox.ohctl(*command.split()).stdout, command


def test_a_forbidden_socket_is_put_down_to_a_sandbox(tmp_path, monkeypatch):
    def forbid(*_):
        raise PermissionError(errno.EPERM, "Operation not permitted")

    monkeypatch.setenv("OPENHARNESS_HOME", str(tmp_path))
    monkeypatch.setattr(socket.socket, "connect", forbid)

    with pytest.raises(DaemonUnavailable, match=r"sandbox forbids.*search_sessions"):
        dispatch.run(["recall", "why"])
