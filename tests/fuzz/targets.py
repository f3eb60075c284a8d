"""What must hold for any bytes, in a session file or on the socket."""

import json
import os
import types
from pathlib import Path
from unittest import mock

import orjson

from openharness_agents import AGENTS
from openharness_agents.contract.reading.source import SessionFile
from openharness_agents.parsing.records import Unreadable
from openharness_agents.sources import scan
from openharness_agents.sources.database import DatabaseSource
from openharness_client.times import timestamp
from openharness_daemon.catalog.catalog import Catalog
from openharness_daemon.catalog.content import outline
from openharness_daemon.catalog.index.schema import FACTS
from openharness_daemon.process.userdata import UserData
from openharness_daemon.rpc import dispatch
from openharness_daemon.rpc.framing import Framer
from openharness_daemon.rpc.methods import projects, sessions  # noqa: F401 (to be instrumented)
from tests.support.recordings import Recording
from tests.support.sandbox import Sandbox
from tests.support.search import spans_of
from tests.support.transcripts import WRITERS, Claude

# A database is SQLite's to parse.
IN_FILES = [name for name in AGENTS if not isinstance(AGENTS[name].source, DatabaseSource)]
NAMES = (*IN_FILES, "socket")
INTERNAL_ERROR = -32603
REQUESTS = (
    (
        "sessions.list",
        {"project": "/p", "since": "2d", "limit": 3, "file": "/p/a", "scope": "tree"},
    ),
    ("sessions.latest", {"agent": "claude", "since": "2026-01-01", "excludeSessionId": ["a"]}),
    ("sessions.search", {"query": "question", "project": "/p", "display": True}),
    ("sessions.outline", {"sessionId": "one", "limit": 1, "offset": 0}),
    ("projects.list", {"offset": 1}),
)


def seeds(name, scratch):
    if name == "socket":
        calls = [{"jsonrpc": "2.0", "id": 1, "method": m, "params": p} for m, p in REQUESTS]
        return [json.dumps(message).encode() + b"\n" for message in (*calls, calls)]
    written = [writer(scratch / "seed", "/p") for writer in WRITERS if writer.agent == name]
    files = [one.turn().tool("ls", "the 設計").edit("a.py").path for one in written]
    real = [path.read_bytes() for path in _recorded(name, scratch / "seed")]
    short = [[line for line in data.splitlines(True) if len(line) < 1500] for data in real]
    pieces = [b"".join(lines[at : at + 8]) for lines in short for at in range(0, len(lines), 8)]
    return [path.read_bytes() for path in files] + pieces


def _recorded(name, home):
    return [Path(session["path"]) for session in Recording(Sandbox(home), name).sessions]


def make(name, scratch):
    return _socket_target(scratch) if name == "socket" else _reader_target(AGENTS[name], scratch)


def _reader_target(agent, scratch):
    paths = [w(scratch, "/p").turn().path for w in WRITERS if w.agent == agent.name]
    paths = paths or _recorded(agent.name, scratch)[:1]

    def target(data):
        for path in paths:
            try:
                _check_file(agent, path, data)
            except Unreadable:
                continue

    return target


def _check_file(agent, path, data):
    name = str(path)
    path.write_bytes(data[: len(data) // 2])
    with mock.patch.object(scan, "SMALLEST_CHECKPOINTED", 0):
        checkpoint = scan.read(agent.source, name, None, None).checkpoint
    path.write_bytes(data)
    whole = scan.read(agent.source, name, None, None).summary
    assert scan.read(agent.source, name, checkpoint, None).summary == whole
    scan.read_origin(agent.source, name)
    spans = spans_of("the", agent.name, name, 5)
    if summary := whole:
        columns = [getattr(summary, name) for name in FACTS]
        orjson.dumps([*summary.origin, *columns, summary.files_written, timestamp(summary.updated)])
        marks = scan.landmarks(agent.source, [SessionFile(name)])
        spans += [*marks.files_written.values(), *(span for span, _ in marks.turns)]
        if summary.first_prompt:
            outline.first_prompt({"agent": agent.name, "path": name}, summary.first_prompt)
    for line, offset, length in spans:
        assert data.count(b"\n", 0, offset) + 1 == line
        assert 0 < length <= len(data) - offset


def _socket_target(scratch):
    Claude(scratch, "/p", id="one").turn().edit("/p/a")
    with mock.patch.dict(os.environ, {"HOME": str(scratch)}, clear=True):
        catalog = Catalog(scratch, UserData(scratch))
    daemon = types.SimpleNamespace(catalog=catalog, state_dir=scratch)
    call = types.SimpleNamespace(daemon=daemon, cancelled=bool)

    def target(data):
        # These would need a whole daemon, or send the catalog outside the scratch folder.
        if any(
            word in data for word in (b"daemon.", b"jobs.", b"harness.", b"subscribe", b"roots")
        ):
            return
        framer, middle = Framer(longest=4096), len(data) // 2
        for line in filter(
            None, [*framer.feed(data[:middle]), *framer.feed(data[middle:] + b"\n")]
        ):
            if answer := b"".join(dispatch.answer(line, call)):
                assert answer.index(b"\n") == len(answer) - 1
                replies = json.loads(answer)
                for reply in replies if isinstance(replies, list) else [replies]:
                    assert "result" in reply or reply["error"]["code"] != INTERNAL_ERROR

    return target
