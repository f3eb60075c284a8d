"""The operations on jobs that the socket offers: start, resume, cancel, apply, undo and so on."""

import contextlib
import logging
import os
import secrets
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from openharness_agents import roots_of
from openharness_daemon.catalog.catalog import Catalog
from openharness_daemon.errors import OpenHarnessError
from openharness_daemon.git import store
from openharness_daemon.git.repo import Repo
from openharness_daemon.process.userdata import UserData
from openharness_daemon.process_trees import MARK
from openharness_daemon.runner import trash, trial, upgrade
from openharness_daemon.runner.job.context import JobContext
from openharness_daemon.runner.job.records import Job, Options, Trial, now
from openharness_daemon.runner.job.states import ACTIVE, Halt, check_transition
from openharness_daemon.runner.job.stopping import explain
from openharness_daemon.runner.job.store import JobStore, Record
from openharness_daemon.runner.job_queue import JobQueue, interruption
from openharness_daemon.runner.planning import resumption
from openharness_daemon.runner.planning.plan import JobPlan, make_plan
from openharness_daemon.runner.running import teardown
from openharness_daemon.runner.running.execution import Execution
from openharness_daemon.runner.running.limits import UsageLimits
from openharness_daemon.runner.workspace import diffs
from openharness_daemon.runner.workspace.branching import make_branch
from openharness_daemon.runner.workspace.landing import DoesNotFitError, check_undoable
from openharness_daemon.runner.workspace.workspace import Workspace
from openharness_daemon.teams.approvals import Approvals
from openharness_daemon.teams.team import Team

log = logging.getLogger(__name__)


class Runner:
    def __init__(self, state_dir: Path, userdata: UserData, catalog: Catalog) -> None:
        self.store = JobStore(userdata)
        self._approvals = Approvals(userdata)
        self._state_dir, self._catalog = state_dir.resolve(), catalog
        self._limits = UsageLimits()
        self.queue = JobQueue()

    def recover(self) -> None:
        """Clean up the jobs that an earlier daemon left. Call this before anything else."""
        for record in self.store.needing_cleanup():
            context = self._context(_job(record), os.environ)
            teardown.end_processes(context.job)
            context.recorder.save()
        self._move_old_snapshots()
        for record in self.store.needing_cleanup():
            context = self._context(job := _job(record), os.environ)
            if job.to_import is None:
                teardown.clean_up(context, Workspace(context))
            if job.state in ACTIVE:
                is_done = job.ready and (job.options.hold or job.applied_branch or not job.result)
                what = "ended" if job.waits_until else "ended while the job was under way"
                self.queue.end(context, None if is_done else interruption(job, what))
            else:
                context.recorder.save()

    def maintain(self) -> None:
        """Import the jobs of earlier versions, and drop the snapshots of expired jobs."""
        self._move_old_snapshots()
        for record in self.store.expired():
            with (
                contextlib.suppress(OpenHarnessError),
                self._reserving(record["id"], needs_files=False) as workspace,
            ):
                has_store = workspace.job.store and workspace.store.git_dir.exists()
                teardown.expire(workspace.job, workspace.store if has_store else None)
                workspace.recorder.save()
                if has_store:
                    self._drop_if_unused(workspace.job, workspace.store)

    def plan(
        self, team: Team, options: Options, env: Mapping[str, str], has_held_work: bool = False
    ) -> JobPlan:
        scratch = self._state_dir / "scratch"
        return make_plan(team, options, env, self._catalog, scratch, has_held_work)

    def try_out(self, team: Team, env: Mapping[str, str], cancelled: Callable[[], bool]) -> Trial:
        """Run an approved team's setup and checks once in a copy."""
        plan = self.plan(team, Options(), env)
        return trial.try_out(plan, self._catalog, self._state_dir, env, cancelled)

    def start(
        self,
        team: Team,
        task: str,
        options: Options,
        env: Mapping[str, str],
        *,
        after: str | None,
        from_session: str | None,
        without_undo: bool,
    ) -> Job:
        plan = self._checked(self.plan(team, options, env), env)
        if plan.outside_git and not without_undo:
            raise OpenHarnessError(
                f"{plan.outside_git}; accept that with --yes", {"needs": "withoutUndo"}
            )
        job = Job(
            id=secrets.token_hex(5),
            project=team.project,
            team=team.slug,
            task=task,
            options=options,
            created_at=now(),
            warnings=plan.warnings,
            roots=roots_of(env),
            teammates=[planned.record for planned in plan.teammates()],
            rounds_left=team.manifest.fix_rounds,
            after=after,
            from_session=from_session,
            built_in=team.manifest.model_dump() if team.is_built_in else None,
            held=options.hold,
            in_place=plan.in_place,
        )
        if plan.repo:
            job.repository, job.branch = str(plan.repo.top), plan.repo.checkout()
            job.head, job.identity = plan.repo.resolve("HEAD"), plan.repo.identity()
            job.store = self._store_for(plan.repo)
        with self.queue.lock:
            for other in (execution.context.job for execution in self.queue.active.values()):
                is_same_branch = options.branch and other.options.branch == options.branch
                if is_same_branch and other.store == job.store:
                    raise OpenHarnessError(f"job {other.id} is to make the branch {options.branch}")
            self._enqueue(self._context(job, env), plan)
        return job

    def resume(
        self,
        job_id: str,
        team: Team,
        changed_options: Mapping[str, Any],
        env: Mapping[str, str],
        *,
        this_branch: bool,
        message: str | None,
    ) -> Job:
        """Queue a job again, with the team as it is approved now."""
        job = self._cleaned_up(job_id, env)
        options = job.options.changed(changed_options)
        has_held_work = job.held or any(teammate.unmerged for teammate in job.teammates)
        plan = self._checked(self.plan(team, options, env, has_held_work), env)
        branch = plan.repo.checkout() if plan.repo and this_branch else job.branch
        with self.queue.lock:
            context = self._context(job := self.get(job_id).model_copy(deep=True), env)
            if job_id in self.queue.busy and job_id not in self.queue.active:
                raise OpenHarnessError(f"job {job_id} is being undone, applied or discarded")
            resumption.check_resumable(job, plan)
            resumption.prepare(job, plan, message and context.recorder.redact(message))
            job.options, job.branch = options, branch
            job.roots = list(dict.fromkeys([*roots_of(env), *job.roots]))
            for planned in plan.teammates():
                if not planned.fallbacks:  # The user may know that the limit is over.
                    self._limits.lifted(planned.spec.agent)
            self._enqueue(context, plan)
        return job

    def get(self, prefix: str) -> Job:
        job_id = prefix if prefix in self.queue.active else self.store.find(prefix)["id"]
        with self.queue.lock:
            return self.queue.live(job_id) or _job(self.store.find(job_id))

    def newest(self, project: str | None, limit: int, offset: int) -> list[Job]:
        records = self.store.newest(project, limit, offset)
        return [self.queue.live(record["id"]) or _job(record) for record in records]

    def wait(self, prefix: str, seconds: float | None, cancelled: Callable[[], bool]) -> Job:
        job_id = self.get(prefix).id
        self.queue.wait(job_id, seconds, cancelled)
        return self.get(job_id)

    def cancel(self, prefix: str) -> None:
        with self.queue.lock:
            job = self.get(prefix)
            if job.state != "cancelled":
                check_transition(job.id, job.state, "cancelled")
                self.queue.halt(job.id, Halt("cancelled", "cancelled by the user"))

    def undo(
        self, prefix: str, env: Mapping[str, str], *, everything: bool, this_branch: bool
    ) -> Job:
        job = self.get(prefix)
        check_transition(job.id, job.state, "undone")
        with self._reserving(job.id, env, writes=True) as workspace:
            check_undoable(workspace.job)
            workspace.landing().undo(everything=everything, this_branch=this_branch)
        return workspace.job

    def apply(self, prefix: str, env: Mapping[str, str], branch: str | None) -> Job:
        with self._reserving(self.get(prefix).id, env, writes=not branch) as workspace:
            _check_held(job := workspace.job)
            try:
                if branch:
                    user_repo = workspace.user_tree.repo
                    make_branch(workspace.recorder, user_repo, workspace.store, branch)
                else:
                    workspace.landing().land()
            except DoesNotFitError as error:
                message = f"{error}; the job is still held"
                if not branch:
                    message += f"; `ohctl jobs apply {job.id} --branch NAME` makes it a branch"
                raise OpenHarnessError(message) from None
        return job

    def discard(self, prefix: str, env: Mapping[str, str]) -> Job:
        with self._reserving(self.get(prefix).id, env, needs_files=False) as workspace:
            job = workspace.job
            if not job.unfinished:
                _check_held(job)
            job.discarded, job.ready = True, False
            workspace.recorder.release("the result was discarded")
        return job

    def found_from(self, prefix: str, folder: str | None, env: Mapping[str, str]) -> Job:
        """Return the job. If its project was moved to `folder`, update its paths first."""
        job = self.get(prefix)
        if folder and folder != job.project and job.repository and job.state not in ACTIVE:
            with (
                contextlib.suppress(OpenHarnessError),
                self.queue.reserving(lambda: self._context(job, env), writes=False) as context,
            ):
                context.repository.follow_to(folder)
        return self.get(job.id)

    def diff(self, prefix: str, env: Mapping[str, str], teammate: str | None) -> bytes:
        job = self.get(prefix)
        if job.to_import is not None:
            job = self._cleaned_up(job.id, env)
        changes = diffs.of_teammate(job, teammate) if teammate else job.changes()
        if not (changes and all(change.ref in job.lasting_refs for change in changes)):
            diffs.check_recorded(job, "shown")
        return diffs.patch(self._context(job, env).snapshots.store, changes)

    def _enqueue(self, context: JobContext, plan: JobPlan) -> None:
        def load_earlier(job_id: str) -> tuple[Job, bytes]:
            with contextlib.suppress(OpenHarnessError):  # It ran outside git, or has expired.
                patch = self.diff(job_id, context.env, None)
                return self.get(job_id), patch
            return self.get(job_id), b""

        self.queue.add(Execution(context, plan, self._approvals, self._limits, load_earlier))

    def _context(self, job: Job, env: Mapping[str, str]) -> JobContext:
        return JobContext(job, self.store, self._catalog, self._state_dir, env)

    def _checked(self, plan: JobPlan, env: Mapping[str, str]) -> JobPlan:
        # A caller that is one of a job's processes has the mark `JOB/KEY` in its environment.
        if env.get(MARK, "").partition("/")[0] in self.queue.active:
            raise OpenHarnessError("a teammate cannot start a job: it would wait for its own")
        if plan.obstacles:
            raise OpenHarnessError("; ".join(plan.obstacles))
        return plan

    def _cleaned_up(self, job_id: str, env: Mapping[str, str]) -> Job:
        job = self.get(job_id)
        if job.is_cleaned_up() and job.to_import is None:
            return job
        with self._reserving(job_id, env) as workspace:
            return workspace.job

    def _move_old_snapshots(self) -> None:
        for record in self.store.to_import():
            try:
                with self.queue.reserving(self._loader(record["id"]), writes=False) as context:
                    self._import(context)
            except Exception as error:  # The next command for that job tries again.
                log.warning("the snapshots of job %s were not moved: %s", record["id"], error)

    def _import(self, context: JobContext) -> None:
        user_repo = context.repository.get()
        context.job.store = context.job.store or self._store_for(user_repo)
        upgrade.move_snapshots(context.recorder, user_repo, context.snapshots, context.folder)
        trash.throw_away(context.folder, self._state_dir)

    def _store_for(self, user_repo: Repo) -> str:
        return str(self._state_dir / "stores" / store.name_for(user_repo))

    def _drop_if_unused(self, job: Job, job_store: Repo) -> None:
        """Delete a store once its last job has expired."""
        if job_store.refs():
            return
        with self.queue.lock:
            others = (context.job for key, context in self.queue.busy.items() if key != job.id)
            if all(other.store != job.store for other in others):
                trash.throw_away(job_store.git_dir, self._state_dir)

    @contextlib.contextmanager
    def _reserving(
        self,
        job_id: str,
        env: Mapping[str, str] = os.environ,
        *,
        writes: bool = False,
        needs_files: bool = True,
    ) -> Iterator[Workspace]:
        """Reserve a job that has ended, after importing it and cleaning it up as needed."""
        with self.queue.reserving(self._loader(job_id, env), writes=writes) as context:
            job = context.job
            if job.to_import is not None and (needs_files or context.repository.is_unmoved()):
                self._import(context)
            with contextlib.closing(Workspace(context)) as workspace:
                try:
                    # A full disk may have prevented the cleanup when the job ended.
                    if job.to_import is None and not job.is_cleaned_up():
                        teardown.clean_up(context, workspace)
                        context.recorder.save()
                        if not job.is_cleaned_up():
                            raise OpenHarnessError(job.warnings[-1])
                    yield workspace
                except OSError as error:
                    raise OpenHarnessError(explain(error)) from error

    def _loader(self, job_id: str, env: Mapping[str, str] = os.environ) -> Callable[[], JobContext]:
        return lambda: self._context(self.get(job_id), env)


def _job(record: Record) -> Job:
    return Job.model_validate(upgrade.record(record))


def _check_held(job: Job) -> None:
    if job.held:
        return
    if job.discarded:
        cause = "it was discarded"
    elif job.applied_branch:
        cause = f"it became the branch {job.applied_branch}"
    else:
        cause = "its work is in your tree" if job.landed or job.in_place else "it has no work"
    raise OpenHarnessError(f"job {job.id} is not held: {cause}")
