"""Which sessions the user's agent processes are working on now."""

import contextlib
import os
import sys
import time
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import psutil

from openharness_agents import AGENTS
from openharness_agents.contract.state import State

INTERPRETERS = ("node", "bun", "deno")
# On macOS psutil raises SystemError for some processes.
UNSEEN = (psutil.Error, OSError, SystemError)
# A younger process may be a shell that is about to become an agent.
SETTLED_SECONDS = 3


class Launch(NamedTuple):
    cwd: str
    began: float


class AtWork(NamedTuple):
    named: dict[str, State | None]
    """Sessions by id, with the state where the process tells it."""
    unnamed: list[Launch]
    """A process that names no session has the newest one of its directory since it began."""


class Processes:
    """Remembers which processes are no agents, since to examine them all takes long."""

    def __init__(self) -> None:
        self.all_examined_at = 0.0
        self._others: set[int] = set()

    def by_agent(self, examine_all: bool = False) -> dict[str, list[psutil.Process]]:
        now, pids = time.time(), set(psutil.pids())
        self._others &= set() if examine_all else pids
        if not self._others:
            self.all_examined_at = now
        names = {agent.command: agent.name for agent in AGENTS.values()}
        found: dict[str, list[psutil.Process]] = {}
        for pid in pids - self._others:
            with contextlib.suppress(*UNSEEN):
                process = psutil.Process(pid)
                if agent := names.get(_command_of(process)):
                    found.setdefault(agent, []).append(process)
                elif process.create_time() < now - SETTLED_SECONDS:
                    self._others.add(pid)
        return found


def at_work(agent: str, processes: Iterable[psutil.Process], roots: Sequence[str]) -> AtWork:
    work = AtWork({}, [])
    for process in processes:
        with contextlib.suppress(*UNSEEN):
            told = [AGENTS[agent].sessions_in_use(process, root) for root in roots]
            for sessions in filter(None, told):
                work.named.update(sessions)
            if all(sessions is None for sessions in told) and (launch := _launch_of(process)):
                work.unnamed.append(launch)
    return work


def _launch_of(process: psutil.Process) -> Launch | None:
    """None for the second process of an agent that starts itself again."""
    parent = process.parent()
    if parent and _command_of(parent) == _command_of(process):
        return None
    began = process.create_time()
    if sys.platform == "linux":  # psutil counts from a boot time that is cut to whole seconds
        began += time.time() - time.clock_gettime(time.CLOCK_BOOTTIME) - psutil.boot_time()
    return Launch(process.cwd(), began)


def _command_of(process: psutil.Process) -> str:
    """The name of the program or script that one of the user's processes runs."""
    try:
        argv = process.cmdline() if process.uids().real == os.getuid() else []
    except psutil.NoSuchProcess:
        argv = []
    except UNSEEN:
        argv = [process.name()]
    names = [os.path.basename(word) for word in argv if not word.startswith("-")]
    if names and names[0] in INTERPRETERS:
        names.pop(0)
    return os.path.splitext(names[0])[0] if names else ""
