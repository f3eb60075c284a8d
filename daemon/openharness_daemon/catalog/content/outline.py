"""Pointers into one session's file, found on demand."""

import contextlib
import os
import shlex
from collections.abc import Callable

import orjson

from openharness_agents import AGENTS
from openharness_agents.contract.entry import LANDMARKS
from openharness_agents.contract.reader import Landmarks
from openharness_agents.sources import scan
from openharness_agents.sources.records import Span, Unreadable, open_session, parse_object
from openharness_client.results import Outline, Pointer, Session, Subagent, Turn, WrittenFile
from openharness_daemon.catalog.query.present import pointer, timestamp
from openharness_daemon.errors import NotFound, OpenHarnessError
from openharness_daemon.process.workers import heavy_turn, run_in_worker

ON_THE_SPOT_BYTES = 4 << 20
DEFAULT_PAGE = 50
# With its session around it, a default outline stays under 8 KB.
DEFAULT_BYTES = 6000
PROMPT_CHARACTERS = 200
LONGEST_PROMPT_RECORD = 4 << 20


def outline(
    session: Session,
    subagents: list[Subagent],
    limit: int | None,
    offset: int,
    cancelled: Callable[[], bool],
) -> Outline:
    with heavy_turn(cancelled):
        marks, lines = _landmarks(session, cancelled)
    if limit is not None:
        return _page(session, marks, lines, subagents, offset, limit)
    for size in range(DEFAULT_PAGE, 0, -1):
        page = _page(session, marks, lines, subagents, offset, size)
        if len(orjson.dumps(page)) <= DEFAULT_BYTES:
            break
    return page


def first_prompt(session: Session, record: Span) -> Pointer | None:
    """Where the text of the first prompt begins, so that a client can show it."""
    from openharness_daemon.catalog.content.literal import locate, strings_in

    line, offset, length = record
    if length > LONGEST_PROMPT_RECORD:
        return None
    with contextlib.suppress(OSError, Unreadable, IndexError):
        with open_session(session["path"]) as stream:
            scan.skip_to(stream, offset)
            raw = stream.read(length)
        reader = AGENTS[session["agent"]].reader(session["path"], LANDMARKS)
        entry = reader.entries_of(parse_object(raw) or {}, record)[0]
        holders = [one for one in strings_in(entry.values) if entry.text in one]
        begin = holders[0].index(entry.text) if holders else 0
        opening = (begin, begin + min(len(entry.text), PROMPT_CHARACTERS))
        for start, end in locate(raw, holders[:1], lambda _: [opening]):
            return pointer((line + raw.count(b"\n", 0, start), offset + start, end - start))
        return pointer(record)
    return None


def _landmarks(session: Session, cancelled: Callable[[], bool]) -> tuple[Landmarks, int]:
    read, path = AGENTS[session["agent"]].landmarks, session["path"]
    try:
        if session["sizeBytes"] <= ON_THE_SPOT_BYTES and "readHint" not in session:
            return read(path, session["sessionId"])
        return run_in_worker(read, path, session["sessionId"], cancelled=cancelled)
    except FileNotFoundError:
        raise NotFound(f"{path} has just been deleted or moved; ask again") from None
    except Unreadable as error:
        raise OpenHarnessError(f"cannot read {path}: {error}") from None


def _page(
    session: Session,
    marks: Landmarks,
    lines: int,
    subagents: list[Subagent],
    offset: int,
    limit: int,
) -> Outline:
    page = slice(offset, offset + limit if limit else None)
    longest = max(len(marks.turns), len(marks.files_written), len(subagents))
    cwd = session["cwd"] or ""
    written = {os.path.join(cwd, path): span for path, span in marks.files_written.items()}
    return {
        "sessionId": session["sessionId"],
        "agent": session["agent"],
        "path": session["path"],
        "format": session["format"],
        "readHint": _how_to_read(session),
        "lines": lines,
        "turns": [_turn(*turn) for turn in marks.turns[page]],
        "lastTurn": _turn(*marks.turns[-1]) if marks.turns else None,
        "lastAnswer": pointer(marks.last_answer) if marks.last_answer else None,
        "lastCompaction": pointer(marks.last_compaction) if marks.last_compaction else None,
        "filesWritten": [_written(*entry) for entry in sorted(written.items())[page]],
        "subagents": subagents[page],
        "totals": {
            "turns": len(marks.turns),
            "filesWritten": len(written),
            "subagents": len(subagents),
        },
        "nextOffset": page.stop if page.stop and page.stop < longest else None,
    }


def _turn(span: Span, at: float | None) -> Turn:
    return {**pointer(span), "at": None if at is None else timestamp(at)}


def _written(path: str, span: Span) -> WrittenFile:
    return {"path": os.path.normpath(path), **pointer(span)}


def _how_to_read(session: Session) -> str:
    path = shlex.quote(session["path"])
    if session["format"] == "json":
        return (
            "One JSON object; each message spans several lines, from LINE on. "
            f"Print one with: tail -c +$((OFFSET+1)) {path} | head -c LENGTH"
        )
    if decompress := session.get("readHint"):
        return (
            "Compressed; one JSON record per line, counted after decompression. "
            f"Print one with: {decompress} | sed -n LINEp"
        )
    return f"One JSON record per line. Print one with: sed -n LINEp {path}"
