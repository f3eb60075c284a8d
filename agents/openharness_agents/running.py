"""Finds the user's agent processes, and the sessions that they have open."""

import contextlib
import itertools
import os
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple, Protocol

import psutil

from openharness_agents import AGENTS
from openharness_agents.contract.reading.state import UNDER_WAY, State

INTERPRETERS = ("node", "nodejs", "bun", "deno")
# The word after one of these options of an interpreter is the option's value, not the script.
OPTIONS_WITH_A_VALUE = ("-r", "--require", "--import", "--loader", "--env-file")
# psutil raises these for a process that is gone or hidden; the last two only on macOS.
UNSEEN = (psutil.Error, OSError, SystemError, RuntimeError)
# A process that is younger than this may be a shell that is about to become an agent.
SETTLED_SECONDS = 3
# An agent begins its first session within this time of its launch.
START_UP_SECONDS = 30

OpenSessions = dict[str, State | None]
"""The id of each open session, with its state if its process reports one."""


class Launch(NamedTuple):
    """A running agent that does not name its session."""

    cwd: str
    began: float


class Recorded(Protocol):
    """What a session's files say of it. Both a reader's summary and a row of the catalog fit."""

    @property
    def session_id(self) -> str: ...
    @property
    def parent_id(self) -> str | None: ...
    @property
    def started(self) -> float | None: ...
    @property
    def state(self) -> State | None: ...


class Processes:
    """Lists agent processes. To examine a process is slow, so it remembers the other ones."""

    def __init__(self) -> None:
        self.all_examined_at = 0.0
        self._not_agents: set[int] = set()

    def by_agent(self, examine_all: bool = False) -> dict[str, list[psutil.Process]]:
        now, pids = time.time(), set(psutil.pids())
        self._not_agents = set() if examine_all else self._not_agents & pids
        if not self._not_agents:
            self.all_examined_at = now
        found: dict[str, list[psutil.Process]] = {}
        for pid in pids - self._not_agents:
            with contextlib.suppress(*UNSEEN):
                process = psutil.Process(pid)
                if agent := _agent_of(process):
                    found.setdefault(agent, []).append(process)
                elif process.create_time() < now - SETTLED_SECONDS:
                    self._not_agents.add(pid)
        return found


def open_sessions(
    agent: str,
    processes: Iterable[psutil.Process],
    roots: Sequence[str],
    candidates_for: Callable[[Launch], Iterable[Recorded]],
) -> OpenSessions:
    """The sessions that these processes of one agent have open.

    A process that names no session gets one of its candidates: the agent's main sessions in its
    directory with a message since its launch, newest first. It gets the one that began with it
    while a turn is under way there, and otherwise the newest that no other process has.
    """
    sessions, launches = ask_processes(agent, processes, roots)
    for launch in sorted(launches, key=lambda launch: launch.began, reverse=True):
        free = [one for one in candidates_for(launch) if one.session_id not in sessions]
        if not free:
            continue
        at_launch = [one for one in free if 0 <= _start(one) - launch.began < START_UP_SECONDS]
        first = min(at_launch, key=_start, default=None)
        own = first if first and first.state in UNDER_WAY else free[0]
        sessions[own.session_id] = None
    return sessions


def is_open(session: Recorded, sessions: OpenSessions) -> bool:
    """A subagent counts as open while it is at work and its parent is open."""
    return session.session_id in sessions or (
        session.state in UNDER_WAY and session.parent_id in sessions
    )


def state_of_unfinished(session: Recorded, sessions: OpenSessions) -> State | None:
    """The present state of a session whose files end in the middle of a turn."""
    if not is_open(session, sessions):
        return "interrupted"
    return sessions.get(session.session_id) or session.state


def ask_processes(
    agent: str, processes: Iterable[psutil.Process], roots: Sequence[str]
) -> tuple[OpenSessions, list[Launch]]:
    """The sessions that the processes name, and the launches that name none.

    An agent may start itself again as a child. Such a family of processes is one launch.
    """
    named: OpenSessions = {}
    parents: dict[int, int] = {}
    unnamed: dict[int, Launch] = {}
    for process in processes:
        with contextlib.suppress(*UNSEEN):
            parents[process.pid] = process.ppid()
            answers = [AGENTS[agent].sessions_in_use(process, root) for root in roots]
            for sessions in filter(None, answers):
                named.update(sessions)
            if all(sessions is None for sessions in answers):
                unnamed[process.pid] = _launch_of(process)
    # The ancestors of a process that names its sessions are only its wrappers.
    for pid in parents.keys() - unnamed.keys():
        while (pid := parents[pid]) in unnamed:
            del unnamed[pid]
    return named, [launch for pid, launch in unnamed.items() if parents[pid] not in parents]


def argv_of(process: psutil.Process) -> list[str]:
    """The command line, or only the name if the system hides it. Another user's is empty."""
    try:
        return process.cmdline() if process.uids().real == os.getuid() else []
    except psutil.NoSuchProcess:
        return []
    except UNSEEN:
        return [process.name()]


def _start(session: Recorded) -> float:
    return session.started or 0


def _launch_of(process: psutil.Process) -> Launch:
    began = process.create_time()
    if sys.platform == "linux":  # psutil counts from a boot time that is cut to whole seconds.
        began += time.time() - time.clock_gettime(time.CLOCK_BOOTTIME) - psutil.boot_time()
    return Launch(process.cwd(), began)


def _agent_of(process: psutil.Process) -> str | None:
    """The agent whose program the process runs, if any."""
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
