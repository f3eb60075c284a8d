"""Reads session files into what the catalog stores. This runs in the daemon or in a worker."""

import errno
import functools
import marshal
import os
import time
from typing import NamedTuple

from openharness_agents import AGENTS
from openharness_agents.contract.reading.source import batch_of
from openharness_agents.contract.reading.summary import Summary
from openharness_agents.parsing.records import Locked, UnknownFormat, Unreadable
from openharness_agents.sources import scan
from openharness_daemon.catalog.projects.canonical import Canonical

# These errors are the process's and not the file's, so they are not stored as its problem.
OUT_OF_RESOURCES = (errno.EMFILE, errno.ENFILE, errno.ENOMEM)
SYMLINK_MEMORY_SECONDS = 5


class ReadRequest(NamedTuple):
    agent: str
    path: str
    checkpoint: bytes | None


class ReadResult(NamedTuple):
    summary: Summary | None = None
    edits: tuple[bytes, bytes] | None = None
    """The paths that the session edited and the times of each, as the store keeps them."""
    checkpoint: bytes | None = None
    problem: tuple[str, str] | None = None
    """Its kind and its reason."""
    size: int = 0
    bytes_read: int = 0
    was_locked: bool = False
    ranges: bytes | None = None
    """The marshalled byte ranges of the conversation."""
    skipped: int = 0
    """How many records were damaged, too large, or not understood."""


def read_batch(requests: list[ReadRequest]) -> list[ReadResult]:
    canonical = _canonical(int(time.monotonic() // SYMLINK_MEMORY_SECONDS))
    with batch_of(AGENTS[name].source for name in {request.agent for request in requests}):
        return [read_file(request, canonical) for request in requests]


@functools.lru_cache(maxsize=1)
def _canonical(period: int) -> Canonical:
    """Sessions edit the same files over and over, so the batches of a period share one cache."""
    return Canonical()


def read_file(request: ReadRequest, canonical: Canonical, budget: int | None = None) -> ReadResult:
    agent = AGENTS[request.agent]
    try:
        reading = scan.read(agent.source, request.path, request.checkpoint, budget)
    except FileNotFoundError:
        return ReadResult()
    except OSError as error:
        if error.errno in OUT_OF_RESOURCES:
            raise
        return ReadResult(problem=("unreadable", os.strerror(error.errno or 0)))
    except UnknownFormat as error:
        return ReadResult(problem=("unknown-format", str(error)))
    except Unreadable as error:
        return ReadResult(problem=("unreadable", str(error)), was_locked=isinstance(error, Locked))
    except (scan.OverBudget, MemoryError):
        raise
    except Exception as error:  # One file must not stop the index. The message may quote it.
        return ReadResult(problem=("unreadable", f"the reader failed ({type(error).__name__})"))
    summary = reading.summary
    return ReadResult(
        summary=_packed_summary(summary) if summary else None,
        edits=_packed_edits(summary, canonical) if summary else None,
        checkpoint=reading.checkpoint,
        problem=_format_problem(reading, agent.label),
        size=reading.size,
        bytes_read=reading.bytes_read,
        ranges=None if reading.ranges is None else marshal.dumps(reading.ranges),
        skipped=reading.skipped,
    )


def _format_problem(reading: scan.Reading, agent: str) -> tuple[str, str] | None:
    if reading.understood:
        return None
    if not reading.summary:
        return "unknown-format", f"it holds no record that {agent} is known to write"
    if misread := reading.summary.misread:
        return "unknown-format", f"{misread} of its records are not understood"
    return None


def _packed_summary(summary: Summary) -> Summary:
    """The summary with all its model calls packed, and without the edits, which travel apart."""
    return summary._replace(
        origin=summary.origin.needed(),
        files_written={},
        edit_times={},
        earlier_calls=summary.earlier_calls.extended(summary.calls),
        calls={},
    )


def _packed_edits(summary: Summary, canonical: Canonical) -> tuple[bytes, bytes] | None:
    """A path stays relative where the launch directory is known only by its hash."""
    if not summary.files_written:
        return None
    paths = [canonical(path) if path[0] == "/" else path for path in summary.files_written]
    times = [sorted(summary.edit_times.get(path, ())) for path in summary.files_written]
    return "\0".join(["", *paths, ""]).encode(errors="replace"), marshal.dumps(times)
