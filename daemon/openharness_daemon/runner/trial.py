"""Runs a team's setup and checks once in a copy, with no teammate, and stores nothing."""

import secrets
from collections.abc import Callable, Mapping
from pathlib import Path

from openharness_daemon.catalog.catalog import Catalog
from openharness_daemon.errors import Cancelled
from openharness_daemon.runner import trash
from openharness_daemon.runner.job.context import JobContext, explain
from openharness_daemon.runner.job.records import Job, Options, Teammate, Trial, now
from openharness_daemon.runner.job.store import JobStore
from openharness_daemon.runner.planning.plan import JobPlan
from openharness_daemon.runner.proving.checks import run_check
from openharness_daemon.runner.workspace.workspace import Workspace


class _Unstored(JobContext):
    cancelled: Callable[[], bool]

    def save(self) -> None:
        """A trial is no job, so it has no record."""

    def log(self, message: str, teammate: Teammate | None = None) -> None:
        """Nor has it a log."""

    def check_stop(self) -> None:
        if self.cancelled():
            raise Cancelled

    def store_path(self) -> Path:
        return self.folder / "store"


def try_out(
    plan: JobPlan,
    jobs: JobStore,
    catalog: Catalog,
    state_dir: Path,
    env: Mapping[str, str],
    cancelled: Callable[[], bool],
) -> Trial:
    if not plan.repo:
        return Trial(error="a copy needs a git repository")
    team, trial = plan.team, Trial()
    job = Job(
        id=secrets.token_hex(5),
        project=team.project,
        team=team.slug,
        task="",
        options=Options(),
        created_at=now(),
        repository=str(plan.repo.top),
    )
    context = _Unstored(job, jobs, catalog, state_dir, env)
    # The next daemon clears the scratch folder, should this one die.
    context.folder, context.cancelled = context.scratch / job.id, cancelled
    workspace = Workspace(context, team.worktree_include)
    try:
        context.folder.mkdir(parents=True)
        workspace.open_copy()
        directory, environment = workspace.directory, workspace.environment_for("trial")
        if command := team.manifest.setup:
            trial.setup = run_check(context, command, directory, environment)
        if not trial.setup or trial.setup.passed:
            trial.checks = [run_check(context, c, directory, environment) for c in plan.checks]
    except Cancelled:
        raise
    except Exception as error:
        trial.error = explain(error)
    finally:
        trash.delete(context.folder)
        workspace.close()
    trial.warnings = job.warnings
    return trial
