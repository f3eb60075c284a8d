"""Which sessions an agent process is working on now."""

import contextlib
import os
import sys
import time
from collections.abc import Iterable, Iterator, Sequence

import psutil

from openharness_agents.contract.agent import Agent
from openharness_daemon.catalog.index.store import Row
from openharness_daemon.catalog.projects.canonical import Canonical
from openharness_daemon.catalog.query.present import Presenter

INTERPRETERS = ("node", "bun", "deno")
# On macOS psutil raises SystemError for some processes.
UNSEEN = (psutil.Error, OSError, SystemError)


class Running:
    """A look at the user's processes. Take it before the catalog's lock: it is slow."""

    def __init__(self, roots: Sequence[tuple[Agent, str]]) -> None:
        self._canonical = Canonical()
        self._named: set[tuple[str, str]] = set()
        self._started: dict[tuple[str, str], list[float]] = {}
        for process in psutil.process_iter():
            command = _command_of(process)
            for agent in {agent for agent, _ in roots if agent.command == command}:
                with contextlib.suppress(*UNSEEN):
                    self._note(process, agent, [path for one, path in roots if one is agent])

    def among(self, newest_first: Iterable[Row], presenter: Presenter) -> Iterator[Row]:
        """A process that names no session has the newest one of its directory since it began."""
        started = {key: sorted(times) for key, times in self._started.items()}
        for row in newest_first:
            agent = presenter.agent_of(row)
            if (agent, row.session_id) in self._named:
                yield row
            elif started and not row.subagent and (cwd := presenter.cwd_of(row)):
                times = started.get((agent, self._canonical(cwd)), [])
                earlier = [began for began in times if began <= row.updated]
                if earlier:
                    times.remove(earlier[-1])
                    yield row

    def _note(self, process: psutil.Process, agent: Agent, roots: list[str]) -> None:
        shown = [ids for root in roots if (ids := agent.sessions_in_use(process, root)) is not None]
        if shown:
            self._named |= {(agent.name, session_id) for ids in shown for session_id in ids}
            return
        parent = process.parent()
        if not (parent and _command_of(parent) == agent.command):  # else it relaunched
            key = (agent.name, self._canonical(process.cwd()))
            self._started.setdefault(key, []).append(_start_of(process))


def _start_of(process: psutil.Process) -> float:
    if sys.platform != "linux":
        return process.create_time()
    # psutil counts from a boot time that is cut to whole seconds.
    booted = time.time() - time.clock_gettime(time.CLOCK_BOOTTIME)
    return process.create_time() - psutil.boot_time() + booted


def _command_of(process: psutil.Process) -> str:
    """The name of the program or script that one of the user's processes runs."""
    argv = []
    with contextlib.suppress(*UNSEEN):
        if process.uids().real == os.getuid():
            argv = [process.name()]  # in case the command line is not to be had
            argv = process.cmdline()
    names = [os.path.basename(word) for word in argv if not word.startswith("-")]
    if names and names[0] in INTERPRETERS:
        names.pop(0)
    return os.path.splitext(names[0])[0] if names else ""
