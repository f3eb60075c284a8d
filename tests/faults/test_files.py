"""Nothing among the session files hangs or exhausts the daemon."""

import os
import re

import pytest

from openharness_agents.parsing.zstd import zstd
from tests.support.conditions import linux_only, patched_python
from tests.support.transcripts import Claude, Codex, OldGemini, ids

pytestmark = linux_only

# The daemon and each worker fail if their heap outgrows this.
LIMITED_MEMORY = "import resource; resource.setrlimit(resource.RLIMIT_DATA, (400 << 20,) * 2)"


@pytest.fixture
def good(sandbox):
    sandbox.env |= patched_python(sandbox, "limit", LIMITED_MEMORY)
    return Codex(sandbox.home, "/p").prompt("needle")


def reasons(sandbox, good):
    assert ids(sandbox.call("sessions.list", project="/p")) == [good.id]
    assert ids(sandbox.call("sessions.search", query="needle")) == [good.id]
    problems = sandbox.call("daemon.diagnose")
    assert sandbox.json("status")["unreadable"] == len(problems)
    return {os.path.basename(problem["path"]): problem["reason"] for problem in problems}


def test_fifos_devices_loops_and_strange_names(sandbox, good):
    folder = good.path.parent
    os.mkfifo(folder / "fifo.jsonl")
    os.mkfifo(sandbox.home / ".codex/session_index.jsonl")
    (folder / "device.jsonl").symlink_to("/dev/zero")
    (folder / "loop.jsonl").symlink_to("loop.jsonl")
    (folder.parent / "up").symlink_to("../..")
    (folder / os.fsdecode(b"\xff.jsonl")).write_text("{}\n")

    assert reasons(sandbox, good) == {
        "fifo.jsonl": "not a regular file",
        "session_index.jsonl": "not a regular file",
        "device.jsonl": "not a regular file",
        "loop.jsonl": "Too many levels of symbolic links",
        "\\xff.jsonl": "its name is not UTF-8",
    }
    for name in ("fifo.jsonl", "device.jsonl", "loop.jsonl"):
        (folder / name).unlink()
    assert len(reasons(sandbox, good)) == 2


def test_a_line_of_2_gigabytes_costs_that_line_alone(sandbox, good):
    os.truncate(good.path, 2 << 30)
    assert reasons(sandbox, good) == {}

    good.add_bytes(b"\n").answer("after")

    session = sandbox.call("sessions.get", sessionId=good.id)
    assert (session["messages"], session["outline"]["lastAnswer"]["line"]) == (2, 5)


@pytest.mark.parametrize(
    ("filling", "reason"),
    [
        (b"x", "expands"),
        (b"\n", "too short"),
        (b"{}\n", "too short"),
        (b"x" * 99 + b"\n", "not JSON"),
    ],
)
def test_a_decompression_bomb_is_refused(sandbox, good, filling, reason):
    frame = zstd.compress(filling * ((16 << 20) // len(filling)))
    good.path.with_name("bomb.jsonl.zst").write_bytes(frame * 640)

    assert re.search(f"{reason}|expands", reasons(sandbox, good)["bomb.jsonl.zst"])


def test_a_record_of_millions_of_values_is_not_parsed(sandbox, good):
    values = b"[" + b"{}," * 10_000_000 + b"{}]"
    Claude(sandbox.home, "/q").add_bytes(b'{"type": "user", "message": %s}\n' % values)
    OldGemini(sandbox.home, "/q").path.write_bytes(b'{"messages": [{"content": %s}]}' % values)

    assert len(reasons(sandbox, good)) == 2
