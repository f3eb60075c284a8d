"""Transcript text is never stored or relayed, and session files are never written."""

import json
import zlib

import apsw
import psutil
import pytest

from tests.support.mcp import Shim
from tests.support.transcripts import WRITERS, Claude, Codex, Gemini

MARKER = "zebrafrost"


def files_below(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_marker_word_appears_in_no_reply_and_nowhere_in_the_state(sandbox):
    app, padding = sandbox.folder("app"), "x" * 300_000
    written = [
        writer(sandbox.home, app).prompt(MARKER).tool(MARKER, MARKER + padding).answer(MARKER)
        for writer in (*WRITERS, Codex)
    ]
    written[-1].compress()
    written[0].add_bytes(f'{{"broken": {MARKER}\n'.encode()).subagent().prompt(MARKER)
    helper = Gemini(sandbox.home, app).add({"kind": "subagent"}).prompt(padding)
    helper.add({"$set": {"summary": MARKER}})
    written[0].path.with_name("unknown.jsonl").write_text(f"{MARKER}\n")
    before = {root: files_below(sandbox.home / root) for root in (".claude", ".codex", ".gemini")}

    with Shim(sandbox, cwd=app) as shim:
        replies = [
            sandbox.call("sessions.list", subagents=True, display=True),
            hits := sandbox.call("sessions.search", query=MARKER, subagents=True, display=True),
            *(sandbox.call("sessions.get", sessionId=one.id) for one in written),
            *map(sandbox.call, ("projects.list", "daemon.status", "daemon.diagnose")),
            sandbox.json("sessions"),
            shim.tool("get_agent_sessions"),
            shim.tool("search_sessions", query=MARKER),
            shim.tool("get_session_outline", sessionId=written[0].id),
        ]
    network = psutil.Process(sandbox.daemon_pid()).net_connections("inet")
    sandbox.ohctl("daemon", "stop")

    stored = list(files_below(sandbox.state_dir).values())
    catalog = apsw.Connection(str(sandbox.state_dir / "catalog.db"))
    checkpoints = [
        zlib.decompress(one) for (one,) in catalog.execute("SELECT state FROM checkpoints")
    ]
    assert (len(hits), len(checkpoints), network) == (6, 4, [])
    assert MARKER not in json.dumps(replies)
    assert not any(MARKER.encode() in content for content in stored + checkpoints)
    assert before == {root: files_below(sandbox.home / root) for root in before}


@pytest.mark.slow
def test_nor_does_one_in_a_question_a_plan_a_commit_or_an_error(sandbox):
    """Each is the last thing in its session, so the saved reader has just seen it."""
    app, commit = sandbox.folder("app"), f"git commit -m {MARKER}"
    written = [
        writer(sandbox.home, app).prompt("x" * 300_000) for writer in (Claude, Codex, Gemini)
    ]
    for transcript in written:
        transcript.tool(commit, f"[main 1234567] {MARKER}")
    claude, codex, gemini = written
    claude.add({"type": "queue-operation", "reason": "absorbed_mid_turn", "content": MARKER})
    claude.add(claude.record("assistant", MARKER, isApiErrorMessage=True))
    calls = {
        "TaskCreate": {"subject": MARKER},
        "Bash": {"command": commit},
        "AskUserQuestion": {"questions": [{"question": MARKER}]},
    }
    for name, arguments in calls.items():
        use = {"type": "tool_use", "id": name, "name": name, "input": arguments}
        claude.add(claude.record("assistant", [use]))
    failure = {"type": "task_complete", "error": {"message": MARKER}}
    codex.add({"type": "event_msg", "payload": failure}).add(
        {"type": "compacted", "payload": {"message": MARKER}}
    )
    gemini.add(gemini.message("error", MARKER))

    with Shim(sandbox, cwd=app) as shim:
        replies = [sandbox.call("sessions.list", display=True), shim.tool("get_agent_sessions")]
    for transcript in written:
        for command in ("brief", "show"):
            assert MARKER in sandbox.ohctl(command, transcript.id).stdout
        replies.append(sandbox.ohctl("handoff", transcript.id, "--to", "gemini", "--print").stdout)
    sandbox.ohctl("daemon", "stop")

    stored = list(files_below(sandbox.state_dir).values())
    catalog = apsw.Connection(str(sandbox.state_dir / "catalog.db"))
    saved = [zlib.decompress(one) for (one,) in catalog.execute("SELECT state FROM checkpoints")]
    assert len(saved) == 3
    assert MARKER not in json.dumps(replies)
    assert not any(MARKER.encode() in content for content in stored + saved)
