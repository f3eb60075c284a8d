"""An agent has changed, and sessions may be missing. Whoever lists them is told so."""

import contextlib
import json
import os
import sqlite3

import pytest

from openharness_agents import AGENTS, home_of
from tests.support.mcp import Shim
from tests.support.sandbox import wait_until
from tests.support.transcripts import Claude, Codex, ids
from tests.support.working_tree import script, write

UUID = "0a1b2c3d-0000-4000-8000-000000000001"
LISTINGS = ("sessions", "latest --project /p", "search e --project /p", "projects", "usage")


def doctors_lines(sandbox):
    findings = sandbox.json("doctor", check=False)["findings"]
    return [finding["message"] for finding in findings if finding["subject"] == "formats"]


def install(sandbox, command, text):
    sandbox.env["PATH"] = f"{sandbox.home}/bin:{sandbox.env['PATH']}"
    return script(sandbox.home / "bin" / command, text)


def test_new_activity_in_an_unknown_format_is_one_line_everywhere(sandbox):
    known = Claude(sandbox.home, "/p").turn()
    strange = [Codex(sandbox.home, "/p").turn().path for _ in range(2)]
    for path in strange:
        path.write_text('{"kind": "turn.v9", "body": "private words"}\n' * 20)

    [line] = doctors_lines(sandbox)
    assert "Codex CLI" in line
    for listing in LISTINGS:
        done = sandbox.ohctl(*listing.split(), "--json")
        assert done.stderr == f"ohctl: {line}\n", listing
        assert json.loads(done.stdout) is not None
    assert doctors_lines(sandbox) == [line]
    with Shim(sandbox) as shim:
        result = shim.tool("get_agent_sessions", project="/p")
    assert ids(json.loads(result["content"][0]["text"])) == [known.id]
    assert result["structuredContent"]["warnings"] == [line] == [result["content"][-1]["text"]]

    for path in strange:
        os.utime(path, (1e9, 1e9))
    assert sandbox.ohctl("sessions", "--json").stderr == ""


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        f".claude/projects/-p/{UUID}.db",
        f".codex/sessions/2026/01/02/rollout-2026-01-02T03-04-05-{UUID}.jsonl.gz",
        ".gemini/tmp/p/chats/session-2026-01-02T03-04-0a1b2c3d.pb",
        f".copilot/session-state/{UUID}/events.cbor",
        f".pi/agent/sessions/--p--/2026-01-02T03-04-05-000Z_{UUID}.msgpack",
        f".qwen/projects/-p/chats/{UUID}.sqlite",
    ],
)
def test_a_session_under_an_unknown_extension_is_noticed(sandbox, name):
    sandbox.start_daemon()
    write(sandbox.home, {name: "\0binary"})

    assert "not understood" in sandbox.ohctl("sessions", "--json").stderr
    assert [one["path"] for one in sandbox.call("daemon.diagnose")] == [f"{sandbox.home}/{name}"]

    (sandbox.home / name).unlink()
    assert sandbox.ohctl("sessions", "--json").stderr == ""


@pytest.mark.slow
def test_a_database_with_unknown_tables_is_noticed_and_not_called_damaged(sandbox):
    os.makedirs(folder := home_of("opencode", sandbox.env))
    with contextlib.closing(sqlite3.connect(f"{folder}/opencode.db")) as database:
        database.executescript("CREATE TABLE chats (id); INSERT INTO chats VALUES ('ses_1')")

    assert "OpenCode has new records" in sandbox.ohctl("sessions", "--json").stderr
    assert [one["kind"] for one in sandbox.call("daemon.diagnose")] == ["unknown-format"]


@pytest.mark.slow
def test_what_agents_and_people_keep_beside_sessions_is_no_session(sandbox):
    session = Claude(sandbox.home, "/p", id=UUID).turn().path
    other = UUID.replace("0a", "ff")
    beside = (f"{UUID}.jsonl.bak", f"{UUID}.md", "sessions-index.json", ".DS_Store", "notes.txt")
    early = (f"{other}.runtime.json", f"{other}.lock", f"{other}.jsonl.tmp", f"{other}.d/x")
    write(session.parent, dict.fromkeys((*beside, *early), "x"))

    assert sandbox.ohctl("sessions", "--json").stderr == ""
    assert sandbox.call("daemon.diagnose") == []


@pytest.mark.slow
@pytest.mark.parametrize("agent", AGENTS.values(), ids=AGENTS)
def test_a_program_a_major_version_ahead_is_named(sandbox, agent):
    os.makedirs(home_of(agent.name, sandbox.env))
    major = int(agent.tested_version.partition(".")[0])
    install(sandbox, agent.command, f"touch ~/ran; echo {agent.command} v{major + 1}.0.2")

    said = wait_until(lambda: sandbox.ohctl("sessions", "--json").stderr)

    assert said.count("\n") == 1 and f"{agent.label} {major + 1}.0.2" in said
    assert not (sandbox.home / "ran").exists()


@pytest.mark.slow
def test_a_later_minor_version_is_not_and_an_upgrade_of_the_agent_is_noticed(sandbox):
    Claude(sandbox.home, "/p").turn()
    major = int(AGENTS["claude-code"].tested_version.partition(".")[0])
    program = install(sandbox, "claude", f"echo {major}.999.0")
    sandbox.start_daemon()
    assert doctors_lines(sandbox) == []

    package = script(sandbox.home / "node_modules/claude/dist/cli.js", "exit 1").parents[1]
    manifest = {"version": "77.0.0", "bin": {"claude": "dist/cli.js"}}
    (package / "package.json").write_text(json.dumps(manifest))
    program.unlink()
    program.symlink_to(package / "dist/cli.js")

    [line] = doctors_lines(sandbox)
    assert "77.0.0" in line
    sandbox.ohctl("daemon", "stop")
    assert doctors_lines(sandbox) == [line]


@pytest.mark.slow
def test_a_program_that_hangs_holds_up_no_listing(sandbox):
    known = Claude(sandbox.home, "/p").turn()
    gate = sandbox.home / "gate"
    install(sandbox, "claude", f"until [ -e {gate} ]; do sleep 0.1; done; echo 77.0.0")

    done = sandbox.ohctl("sessions", "--json")
    gate.touch()

    assert (ids(json.loads(done.stdout)), done.stderr) == ([known.id], "")
    assert "77.0.0" in wait_until(lambda: sandbox.ohctl("sessions", "--json").stderr)


def test_the_samples_raise_no_warning(samples):
    assert samples.ohctl("sessions", "--json").stderr == ""


@pytest.mark.slow
def test_doctor_never_advises_to_move_or_delete_an_agents_files(sandbox):
    Claude(sandbox.home, "/p").turn().path.write_text('{"kind": "turn.v9"}\n')
    Codex(sandbox.home, "/p").turn().compress().path.write_bytes(b"no zstd")
    (sandbox.home / ".gemini").write_text("no folder")

    findings = sandbox.json("doctor", check=False)["findings"]

    fixes = [one["fix"] for one in findings if one["subject"] in ("files", "root") and one["fix"]]
    assert len(fixes) >= 3
    assert not [fix for fix in fixes if "move" in fix or "delete" in fix]
