"""Which sessions the user's agent processes are working on now."""

import contextlib
import itertools
import os
import sys
import time
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

import psutil

from openharness_agents import AGENTS
from openharness_agents.contract.state import State

INTERPRETERS = ("node", "nodejs", "bun", "deno")
# The word after one of an interpreter's options is that option's value, and not the script.
OPTIONS_WITH_A_VALUE = ("-r", "--require", "--import", "--loader", "--env-file")
# On macOS psutil raises SystemError or RuntimeError for some processes.
UNSEEN = (psutil.Error, OSError, SystemError, RuntimeError)
# A younger process may be a shell that is about to become an agent.
SETTLED_SECONDS = 3


class Launch(NamedTuple):
    cwd: str
    began: float


class AtWork(NamedTuple):
    named: dict[str, State | None]
    """Sessions by id, with the state where the process tells it."""
    unnamed: list[Launch]
    """A process that names no session has one of its directory, written to since it began."""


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
        found: dict[str, list[psutil.Process]] = {}
        for pid in pids - self._others:
            with contextlib.suppress(*UNSEEN):
                process = psutil.Process(pid)
                if agent := _agent_of(process):
                    found.setdefault(agent, []).append(process)
                elif process.create_time() < now - SETTLED_SECONDS:
                    self._others.add(pid)
        return found


def at_work(agent: str, processes: Iterable[psutil.Process], roots: Sequence[str]) -> AtWork:
    """An agent that starts itself again is a family of processes, which counts as one launch."""
    named: dict[str, State | None] = {}
    parents: dict[int, int] = {}
    silent: dict[int, Launch] = {}
    for process in processes:
        with contextlib.suppress(*UNSEEN):
            parents[process.pid] = process.ppid()
            told = [AGENTS[agent].sessions_in_use(process, root) for root in roots]
            for sessions in filter(None, told):
                named.update(sessions)
            if all(sessions is None for sessions in told):
                silent[process.pid] = _launch_of(process)
    for pid in parents.keys() - silent.keys():
        while (pid := parents[pid]) in silent:
            del silent[pid]  # it only wraps a process that speaks for itself
    return AtWork(named, [launch for pid, launch in silent.items() if parents[pid] not in parents])


def _launch_of(process: psutil.Process) -> Launch:
    began = process.create_time()
    if sys.platform == "linux":  # psutil counts from a boot time that is cut to whole seconds
        began += time.time() - time.clock_gettime(time.CLOCK_BOOTTIME) - psutil.boot_time()
    return Launch(process.cwd(), began)


def argv_of(process: psutil.Process) -> list[str]:
    """Of one of the user's processes. Where the system hides it, only the name is known."""
    try:
        return process.cmdline() if process.uids().real == os.getuid() else []
    except psutil.NoSuchProcess:
        return []
    except UNSEEN:
        return [process.name()]


def _agent_of(process: psutil.Process) -> str | None:
    """The agent whose program one of the user's processes runs."""
    if not (argv := argv_of(process)):
        return None
    program = _script_in(argv) if os.path.basename(argv[0]) in INTERPRETERS else argv[0]
    # A process may add its role to its name, after a space.
    name = os.path.splitext(os.path.basename(program).partition(" ")[0])[0]
    for agent in AGENTS.values():
        if name == agent.command or any(fnmatchcase(f"/{program}", one) for one in agent.programs):
            return agent.name
    return None


def _script_in(argv: list[str]) -> str:
    for before, word in itertools.pairwise(argv):
        if not (word.startswith("-") or word == "run" or before in OPTIONS_WITH_A_VALUE):
            return word
    return ""
