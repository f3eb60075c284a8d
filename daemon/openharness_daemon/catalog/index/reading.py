"""Reads session files into what the catalog stores. Runs in the daemon or in a worker."""

import errno
import functools
import os
import time
from typing import NamedTuple

from openharness_agents import AGENTS
from openharness_agents.contract.reader import Summary
from openharness_agents.sources.records import Unreadable
from openharness_agents.sources.scan import OverBudget
from openharness_daemon.catalog.projects.canonical import Canonical

# These say nothing about the file, so they must not be held against it.
OUT_OF_RESOURCES = (errno.EMFILE, errno.ENFILE, errno.ENOMEM)
SYMLINK_MEMORY_SECONDS = 5


class Job(NamedTuple):
    agent: str
    path: str
    checkpoint: bytes | None


class Outcome(NamedTuple):
    sessions: list[tuple[Summary, bytes]]
    """Each with the paths that it edited, as the store keeps them."""
    checkpoint: bytes | None = None
    problem: tuple[str, str] | None = None
    size: int = 0
    bytes_read: int = 0


def read_batch(jobs: list[Job]) -> list[Outcome]:
    canonical = _canonical(int(time.monotonic() // SYMLINK_MEMORY_SECONDS))
    return [read_file(job, canonical) for job in jobs]


@functools.lru_cache(maxsize=1)
def _canonical(period: int) -> Canonical:
    """Batches edit the same files over and over, so they share what was resolved."""
    return Canonical()


def read_file(job: Job, canonical: Canonical, budget: int | None = None) -> Outcome:
    agent = AGENTS[job.agent]
    try:
        size = os.stat(job.path).st_size
        reading = agent.read(job.path, job.checkpoint, budget)
    except FileNotFoundError:
        return Outcome([])
    except OSError as error:
        if error.errno in OUT_OF_RESOURCES:
            raise
        return Outcome([], problem=("unreadable", os.strerror(error.errno or 0)))
    except Unreadable as error:
        return Outcome([], problem=("unreadable", str(error)))
    except (OverBudget, MemoryError):
        raise
    except Exception as error:  # one file must not stop the index; its text stays out of this
        return Outcome([], problem=("unreadable", f"the reader failed ({type(error).__name__})"))
    sessions = [
        (summary._replace(files_written={}), _packed_edits(summary, canonical))
        for summary in reading.sessions
    ]
    problem = ("unknown-format", f"it holds no record that {agent.label} is known to write")
    return Outcome(
        sessions,
        reading.checkpoint,
        None if reading.understood else problem,
        size,
        reading.bytes_read,
    )


def _packed_edits(summary: Summary, canonical: Canonical) -> bytes:
    """A path stays relative where the launch directory is known only by its hash."""
    paths = [canonical(path) if path[0] == "/" else path for path in summary.files_written]
    return "\0".join(["", *paths, ""]).encode(errors="replace") if paths else b""
