"""Holds the Runner for the daemon, and loads it only once there is something for it to do."""

import logging
import threading
from pathlib import Path
from typing import TYPE_CHECKING

from openharness_daemon.catalog.catalog import Catalog
from openharness_daemon.process.userdata import UserData
from openharness_daemon.runner import trash
from openharness_daemon.runner.job.store import JobStore

if TYPE_CHECKING:
    from openharness_daemon.runner.runner import Runner

MAINTENANCE_SECONDS = 6 * 3600

log = logging.getLogger(__name__)


class LazyRunner:
    def __init__(self, state_dir: Path, userdata: UserData, catalog: Catalog) -> None:
        self._state_dir, self._userdata, self._catalog = state_dir, userdata, catalog
        self._runner: Runner | None = None
        self._loading = threading.Lock()
        self._closed = threading.Event()

    def start(self) -> None:
        self._clear_scratch()
        threading.Thread(target=self._maintain, name="job maintenance", daemon=True).start()

    def get(self) -> "Runner":
        """Return the Runner, once it has cleaned up the jobs that a crash left behind."""
        with self._loading:
            if not self._runner:
                from openharness_daemon.runner.runner import Runner

                runner = Runner(self._state_dir, self._userdata, self._catalog)
                runner.recover()
                self._runner = runner
            return self._runner

    def running_jobs(self) -> list[str]:
        return self._runner.queue.running() if self._runner else []

    def close(self) -> None:
        self._closed.set()
        with self._loading:
            if self._runner:
                self._runner.queue.close()
                self._clear_scratch()
        trash.empty(self._state_dir)  # The copies in it hold the user's secrets.

    def _clear_scratch(self) -> None:
        """A trial that is cut off leaves its copy in the scratch folder."""
        trash.throw_away(self._state_dir / "scratch", self._state_dir)

    def _maintain(self) -> None:
        trash.empty(self._state_dir)
        while not self._closed.is_set():
            try:
                if self._userdata.path.exists() and JobStore(self._userdata).needs_maintenance():
                    self.get().maintain()
            except Exception:
                log.exception("old jobs could not be cleared up")
            self._closed.wait(MAINTENANCE_SECONDS)
