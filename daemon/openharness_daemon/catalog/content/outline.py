"""Pointers into one session's file, found on demand."""

import contextlib
import os
from collections.abc import Callable
from typing import NamedTuple

import orjson

from openharness_agents import AGENTS, shell
from openharness_agents.contract.reading.entry import Entry
from openharness_agents.contract.reading.source import SessionFile
from openharness_agents.contract.reading.summary import Landmarks
from openharness_agents.parsing.records import Span, Unreadable, parse_object
from openharness_agents.sources import scan
from openharness_client.results import Outline, Pointer, Session, Subagent, Turn
from openharness_client.times import timestamp
from openharness_daemon.errors import NotFound, OpenHarnessError
from openharness_daemon.process.workers import heavy_slot, run_in_worker

MOST_BYTES_WITHOUT_WORKER = 4 << 20
DEFAULT_PAGE = 50
# With its session around it, a default outline stays under 8 KB.
DEFAULT_BYTES = 6000
PROMPT_CHARACTERS = 200
LONGEST_PROMPT_RECORD = 4 << 20
SEVERAL_FILES = ". A pointer with `inFile` is a place in that earlier file of the session."


class _Scanned(NamedTuple):
    landmarks: Landmarks
    files: list[SessionFile]
    lines: int


def outline(
    session: Session,
    subagents: list[Subagent],
    limit: int | None,
    offset: int,
    cancelled: Callable[[], bool],
) -> Outline:
    name = (session["agent"], session["path"])
    is_small = (
        session["sizeBytes"] <= MOST_BYTES_WITHOUT_WORKER and session["format"] != "jsonl.zst"
    )
    try:
        with heavy_slot(cancelled):
            scanned = _read(*name) if is_small else run_in_worker(_read, *name, cancelled=cancelled)
    except FileNotFoundError:
        raise NotFound(f"{session['path']} has just been deleted or moved; ask again") from None
    except Unreadable as error:
        raise OpenHarnessError(f"cannot read {session['path']}: {error}") from None
    if limit is not None:
        return _page(session, scanned, subagents, offset, limit)
    for size in range(DEFAULT_PAGE, 0, -1):
        page = _page(session, scanned, subagents, offset, size)
        if len(orjson.dumps(page)) <= DEFAULT_BYTES:
            break
    return page


def pointer_into(session: Session, path: str, span: Span) -> Pointer:
    pointer: Pointer = {"line": span[0], "offset": span[1], "length": span[2]}
    return pointer if path == session["path"] else {**pointer, "inFile": path}


def first_prompt(session: Session, record: Span) -> Pointer | None:
    """Where the text of the first prompt begins, so that a client can show it."""
    source, (_, offset, length) = AGENTS[session["agent"]].source, record
    if length > LONGEST_PROMPT_RECORD:
        return None
    with contextlib.suppress(OSError, Unreadable):
        for path, kept, _ in source.files(session["path"], inherited=False):
            raw = source.fetch(path, offset, length) if kept is None or offset < kept else b""
            prompts = source.reader(path, ["prompt"]).entries_of(parse_object(raw) or {}, record)
            if prompts:
                return pointer_into(session, path, _opening_of(prompts[0], raw))
    return None


def _opening_of(prompt: Entry, raw: bytes) -> Span:
    """The place of the prompt's first words in its record, or else the whole record."""
    from openharness_daemon.catalog.content.literal import locate, strings_in

    line, offset, _ = prompt.span
    value = next((one for one in strings_in(prompt.values) if prompt.text in one), None)
    if value is not None:
        begin = value.index(prompt.text)
        opening = [(begin, begin + min(len(prompt.text), PROMPT_CHARACTERS))]
        for start, end in locate(raw, [value], lambda _: opening):
            return line + raw.count(b"\n", 0, start), offset + start, end - start
    return prompt.span


def _read(agent: str, path: str) -> _Scanned:
    source = AGENTS[agent].source
    files = source.files(path, inherited=False)
    return _Scanned(scan.landmarks(source, files), files, source.line_at(path, -1))


def _page(
    session: Session, scanned: _Scanned, subagents: list[Subagent], offset: int, limit: int
) -> Outline:
    def place(span: Span) -> Pointer:
        number, line = divmod(span[0], scan.LINES_PER_FILE)
        return pointer_into(session, scanned.files[number].path, (line, *span[1:]))

    def turn(span: Span, at: float | None) -> Turn:
        return {**place(span), "at": None if at is None else timestamp(at)}

    turns, last_answer, last_compaction, edits = scanned.landmarks
    page = slice(offset, offset + limit if limit else None)
    longest = max(len(turns), len(edits), len(subagents))
    cwd = session["cwd"] or ""
    written = {os.path.normpath(os.path.join(cwd, path)): span for path, span in edits.items()}
    return {
        "sessionId": session["sessionId"],
        "agent": session["agent"],
        "path": session["path"],
        "format": session["format"],
        "readHint": _how_to_read(session) + (SEVERAL_FILES if scanned.files[1:] else ""),
        "lines": scanned.lines,
        "turns": [turn(*one) for one in turns[page]],
        "lastTurn": turn(*turns[-1]) if turns else None,
        "lastAnswer": place(last_answer) if last_answer else None,
        "lastCompaction": place(last_compaction) if last_compaction else None,
        "filesWritten": [
            {"path": path, **place(span)} for path, span in sorted(written.items())[page]
        ],
        "subagents": subagents[page],
        "totals": {"turns": len(turns), "filesWritten": len(written), "subagents": len(subagents)},
        "nextOffset": page.stop if page.stop and page.stop < longest else None,
    }


def _how_to_read(session: Session) -> str:
    path = shell.quote(session["path"])
    if session["format"] == "json":
        return (
            "One JSON object; each message spans several lines, from LINE on. "
            f"Print one with: tail -c +$((OFFSET+1)) {path} | head -c LENGTH"
        )
    if session["format"] == "sqlite":
        return f"One session in a database. Print an entry with: {session['readHint']} --line LINE"
    if decompress := session.get("readHint"):
        return (
            "Compressed; one JSON record per line, counted after decompression. "
            f"Print one with: {decompress} | sed -n LINEp"
        )
    return f"One JSON record per line. Print one with: sed -n LINEp {path}"
