"""Runs a team's setup and checks once in a copy, with no teammate, and stores nothing."""

import secrets
from collections.abc import Callable, Mapping
from pathlib import Path

from openharness_daemon.catalog.catalog import Catalog
from openharness_daemon.errors import Cancelled
from openharness_daemon.runner.commands import Commands
from openharness_daemon.runner.job.context import JobContext
from openharness_daemon.runner.job.records import Job, Options, Trial, now
from openharness_daemon.runner.job.stopping import StopSignal, explain
from openharness_daemon.runner.planning.plan import JobPlan
from openharness_daemon.runner.verification.checks import run_check
from openharness_daemon.runner.workspace.workspace import Workspace


def try_out(
    plan: JobPlan,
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
    context = JobContext(job, None, catalog, state_dir, env)
    context.stop = StopSignal(cancelled)
    context.folder = context.scratch / job.id  # If this daemon dies, the next one deletes it.
    context.snapshots = context.snapshots_at(context.folder / "store")
    recorder, commands = context.recorder, Commands(context.recorder, context.stop)
    workspace = Workspace(context, team.worktree_include)
    try:
        context.folder.mkdir(parents=True)
        workspace.open_copy()
        directory, environment = workspace.directory, workspace.environment_for("trial")
        if command := team.manifest.setup:
            trial.setup = run_check(recorder, commands, command, directory, environment)
        if not trial.setup or trial.setup.passed:
            trial.checks = [
                run_check(recorder, commands, check, directory, environment)
                for check in plan.checks
            ]
    except Cancelled:
        raise
    except Exception as error:
        trial.error = explain(error)
    finally:
        workspace.throw_away(context.folder)
        workspace.close()
    trial.warnings = job.warnings
    return trial
