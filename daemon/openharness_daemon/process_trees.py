"""Ends a program together with all that it started."""

import contextlib
import os
import time
from collections.abc import Collection

import psutil

from openharness_agents.running import UNSEEN

# Every process of a job inherits this variable, so it is found even after its parents are gone.
MARK = "OH_JOB"

GRACE_SECONDS = 3.0  # SIGKILL follows SIGTERM this late, so that git can remove its lock files.
GIVE_UP_SECONDS = 20.0


def end(sessions: Collection[int], mark: str | None = None) -> bool:
    """End the processes in these sessions or with this mark, and their descendants.

    Return whether there were any.
    """
    began, pause = time.monotonic(), 0.005
    known: set[psutil.Process] = set()
    while time.monotonic() < began + GIVE_UP_SECONDS:
        alive = _find(sessions, mark, known)
        if not alive:
            break
        for process in alive:
            with contextlib.suppress(psutil.Error):
                if time.monotonic() > began + GRACE_SECONDS:
                    process.kill()
                elif process not in known:
                    process.terminate()
        known |= alive
        time.sleep(pause)
        pause = min(2 * pause, 0.1)
    return bool(known)


def is_same(pid: int, created: float) -> bool:
    """Tell whether the pid still belongs to the process that was created at that time."""
    try:
        return abs(psutil.Process(pid).create_time() - created) < 0.05
    except psutil.Error:
        return False


def live_sessions(pid: int, known: Collection[int]) -> set[int]:
    """Add the sessions that the process's descendants lead to the known ones, and drop empty ones.

    macOS hides the environment of system programs, so only their session identifies them.
    """
    sessions, live = set(known), {pid}
    with contextlib.suppress(*UNSEEN):
        children = psutil.Process(pid).children(recursive=True)
        sessions.update(child.pid for child in children if _session_of(child) == child.pid)
    for session in sessions:
        with contextlib.suppress(OSError):  # An empty session's number may be given out again.
            os.killpg(session, 0)
            live.add(session)
    return live


def _session_of(process: psutil.Process) -> int | None:
    try:
        return os.getsid(process.pid)
    except OSError:
        return None


def _find(
    sessions: Collection[int], mark: str | None, known: set[psutil.Process]
) -> set[psutil.Process]:
    found, children = [], dict[int, list[psutil.Process]]()
    for pid in set(psutil.pids()) - {0, os.getpid()}:
        with contextlib.suppress(*UNSEEN):
            process = psutil.Process(pid)
            with process.oneshot():
                if process.status() == psutil.STATUS_ZOMBIE:
                    continue
                children.setdefault(process.ppid(), []).append(process)
            if process in known or _session_of(process) in sessions or _is_marked(process, mark):
                found.append(process)
    for process in found:  # The list grows meanwhile, so this reaches every descendant.
        found += children.pop(process.pid, [])
    return set(found)


def _is_marked(process: psutil.Process, mark: str | None) -> bool:
    try:
        return bool(mark) and f"{process.environ().get(MARK)}/".startswith(f"{mark}/")
    except UNSEEN:
        return False
