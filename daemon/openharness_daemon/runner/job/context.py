"""The parts that work on one job, put together.

Only code that directs a job takes the context. All other code takes the parts that it uses.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from openharness_daemon.catalog.catalog import Catalog
from openharness_daemon.git import store
from openharness_daemon.git.repo import Repo, locate
from openharness_daemon.process_trees import MARK
from openharness_daemon.runner.job.environment import Redactor
from openharness_daemon.runner.job.recorder import Recorder
from openharness_daemon.runner.job.records import Job
from openharness_daemon.runner.job.repository import RepositoryFinder
from openharness_daemon.runner.job.snapshots import Snapshots
from openharness_daemon.runner.job.stopping import StopSignal
from openharness_daemon.runner.job.store import JobStore


class JobContext:
    """`env` is the caller's environment. It is never stored, and ends with this object."""

    def __init__(
        self,
        job: Job,
        jobs: JobStore | None,
        catalog: Catalog,
        state_dir: Path,
        env: Mapping[str, str],
    ) -> None:
        self.job, self.catalog, self.state_dir, self.env = job, catalog, state_dir, env
        self.folder = state_dir / "jobs" / job.id
        self.scratch = state_dir / "scratch"
        self.recorder = Recorder(job, jobs, Redactor(env), state_dir)
        self.stop = StopSignal()
        self.repository = RepositoryFinder(job, self._locate)
        self._git_env = {**env, MARK: job.id}

    @cached_property
    def snapshots(self) -> Snapshots:
        assert self.job.store
        # Only the name counts, because the state directory may have been moved.
        return self.snapshots_at(self.state_dir / "stores" / Path(self.job.store).name)

    def snapshots_at(self, path: Path) -> Snapshots:
        return Snapshots(self._limited(store.at(path, self.scratch, self._git_env)), self.job)

    def _locate(self, folder: Path) -> Repo:
        return self._limited(locate(folder, self._git_env, self.scratch, self.job.options.umask))

    def _limited(self, repo: Repo) -> Repo:
        seconds = self.job.options.timeout_seconds
        return replace(repo, seconds=seconds, stopped=self.stop.is_requested)
