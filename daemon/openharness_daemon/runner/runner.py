"""The daemon's jobs: which run, which wait, and what can be asked of them."""

import contextlib
import logging
import os
import secrets
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from openharness_agents import roots_of
from openharness_daemon.catalog.catalog import Catalog
from openharness_daemon.errors import Cancelled, OpenHarnessError
from openharness_daemon.git import disk
from openharness_daemon.process.userdata import UserData
from openharness_daemon.runner.job.ledger import Ledger
from openharness_daemon.runner.job.records import Job, Member, Options, now
from openharness_daemon.runner.job.states import ACTIVE, Halt, check_transition
from openharness_daemon.runner.job.store import JobStore
from openharness_daemon.runner.planning.plan import JobPlan, make_plan
from openharness_daemon.runner.running import teardown
from openharness_daemon.runner.running.execution import Execution
from openharness_daemon.runner.running.processes import MARK
from openharness_daemon.runner.tree import changes, held, undo
from openharness_daemon.teams.approvals import Approvals
from openharness_daemon.teams.team import Team

SHUTDOWN_PATIENCE_SECONDS = 45
CLIENT_CHECK_SECONDS = 1.0

log = logging.getLogger(__name__)


class Runner:
    """`_changed` guards the tables below. It is never held while git or an agent runs."""

    def __init__(self, state_dir: Path, userdata: UserData, catalog: Catalog) -> None:
        self.store = JobStore(userdata)
        self._approvals = Approvals(userdata)
        self._state_dir, self._catalog = state_dir, catalog
        self._changed = threading.Condition()
        self._active: dict[str, Execution] = {}  # queued and running, oldest first
        self._busy: dict[str, Ledger] = {}  # at work in their projects: running, or being undone
        self._unsaved: dict[str, Ledger] = {}  # ended while the database could not be written
        self._closing = False
        self._emptying = threading.Lock()

    def recover(self) -> None:
        """Settle what an earlier daemon left. Call it before anything else."""
        for record in self.store.unsettled():
            ledger = self._ledger(Job.model_validate(record), os.environ)
            ledger.stop = Halt("interrupted", "the daemon ended while the job was under way")
            teardown.recover(ledger)
            if ledger.job.state in ACTIVE:
                self._end(ledger, ledger.stop)
            else:
                ledger.save()
        disk.delete(self._state_dir / "scratch")
        self._empty_trash()

    def expire(self) -> None:
        for record in self.store.expired():
            # Where another job is at work, this one waits for the next upkeep.
            with contextlib.suppress(OpenHarnessError), self._occupying(record["id"]) as ledger:
                teardown.expire(ledger)

    def plan(self, team: Team, options: Options, env: Mapping[str, str]) -> JobPlan:
        return make_plan(team, options, env, self._catalog, self._state_dir / "scratch")

    def start(
        self, team: Team, task: str, options: Options, env: Mapping[str, str], after: str | None
    ) -> Job:
        plan = self._checked_plan(team, options, env)
        job = Job(
            id=secrets.token_hex(5),
            project=team.project,
            team=team.slug,
            task=task,
            options=options,
            created_at=now(),
            warnings=plan.warnings,
            repository=str(plan.repo.top) if plan.repo else None,
            branch=plan.repo.checkout() if plan.repo else None,
            roots=roots_of(env),
            teammates=plan.members(),
            rounds_left=team.manifest.fix_rounds,
            after=after,
            held=options.hold,
        )
        ledger = self._ledger(job, env)
        with self._changed:
            self._check_open()
            ledger.save()
            ledger.log("job queued")
            self._enqueue(ledger, plan)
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
        job = self.get(job_id)
        options = job.options.changed(changed_options)
        plan = self._checked_plan(team, options, env)
        branch = plan.repo.checkout() if plan.repo and this_branch else job.branch
        if not job.is_settled():
            with self._occupying(job_id, env) as ledger:
                teardown.ensure_settled(ledger)
        with self._changed:
            self._check_open()
            job = self.get(job_id).model_copy(deep=True)
            check_transition(job.id, job.state, "queued")
            _check_resumable(job, plan, undoing=job.id in self._busy)
            ledger, job.branch = self._ledger(job, env), branch
            job.options, job.roots = options, list(dict.fromkeys([*roots_of(env), *job.roots]))
            job.teammates = _carried_over(job.teammates, plan.members())
            job.warnings = list(dict.fromkeys([*job.warnings, *plan.warnings]))
            if job.failure in ("checks", "review"):
                job.rounds_left = max(1, team.manifest.fix_rounds)
            elif not job.fix_rounds:
                job.rounds_left = team.manifest.fix_rounds
            if message:
                job.messages.append(ledger.redact(message))
            job.verified = None
            ledger.move("queued")
            self._unsaved.pop(job.id, None)
            self._enqueue(ledger, plan)
        return job

    def get(self, prefix: str) -> Job:
        job_id = prefix if prefix in self._active else self.store.find(prefix)["id"]
        with self._changed:
            return self._in_memory(job_id) or Job.model_validate(self.store.find(job_id))

    def newest(self, project: str | None, limit: int, offset: int) -> list[Job]:
        records = self.store.newest(project, limit, offset)
        return [self._in_memory(record["id"]) or Job.model_validate(record) for record in records]

    def wait(self, prefix: str, seconds: float | None, cancelled: Callable[[], bool]) -> Job:
        job_id = self.get(prefix).id
        deadline = time.monotonic() + (float("inf") if seconds is None else seconds)
        with self._changed:
            while job_id in self._active and (left := deadline - time.monotonic()) > 0:
                if cancelled():
                    raise Cancelled
                self._changed.wait(min(left, CLIENT_CHECK_SECONDS))
        return self.get(job_id)

    def cancel(self, prefix: str) -> None:
        with self._changed:
            job = self.get(prefix)
            if job.state != "cancelled":
                check_transition(job.id, job.state, "cancelled")
                self._halt(job.id, Halt("cancelled", "cancelled by the user"))

    def undo(
        self, prefix: str, env: Mapping[str, str], *, everything: bool, this_branch: bool
    ) -> Job:
        job = self.get(prefix)
        check_transition(job.id, job.state, "undone")
        with self._occupying(job.id, env) as ledger:
            teardown.ensure_settled(ledger)
            undo.undo(ledger, everything=everything, this_branch=this_branch)
        return ledger.job

    def apply(self, prefix: str, env: Mapping[str, str], branch: str | None) -> Job:
        with self._holding(prefix, env, writes=not branch) as ledger:
            if branch:
                held.make_branch(ledger, branch)
            else:
                held.apply(ledger)
        return ledger.job

    def discard(self, prefix: str, env: Mapping[str, str]) -> Job:
        with self._holding(prefix, env, writes=False) as ledger:
            held.discard(ledger)
        return ledger.job

    def found_from(self, prefix: str, folder: str | None, env: Mapping[str, str]) -> Job:
        """A job whose repository was moved is found again, when it is asked for from there."""
        job = self.get(prefix)
        if folder and job.repository and self._ledger(job, env).location.is_gone():
            with contextlib.suppress(OpenHarnessError), self._occupying(job.id, env) as ledger:
                ledger.location.look_in(folder)
        return self.get(job.id)

    def diff(
        self, prefix: str, env: Mapping[str, str], teammate: str | None, *, everything: bool
    ) -> bytes:
        return changes.diff(self._ledger(self.get(prefix), env), teammate, everything=everything)

    def running(self) -> list[str]:
        with self._changed:
            return list(self._busy | self._active)

    def close(self) -> None:
        with self._changed:
            self._closing = True
            for job_id in self.running():
                self._halt(job_id, Halt("interrupted", "the daemon was stopped"))
            self._changed.wait_for(lambda: not self._busy, SHUTDOWN_PATIENCE_SECONDS)

    def _ledger(self, job: Job, env: Mapping[str, str]) -> Ledger:
        return Ledger(job, self.store, self._catalog, self._state_dir, env)

    def _in_memory(self, job_id: str) -> Job | None:
        if execution := self._active.get(job_id):
            return execution.ledger.job
        if ledger := self._unsaved.get(job_id):
            with contextlib.suppress(OpenHarnessError):
                ledger.save()
                self._unsaved.pop(job_id, None)
            return ledger.job
        return None

    def _checked_plan(self, team: Team, options: Options, env: Mapping[str, str]) -> JobPlan:
        if env.get(MARK, "").partition("/")[0] in self._active:
            raise OpenHarnessError("a teammate cannot start a job: it would wait for its own")
        plan = self.plan(team, options, env)
        if plan.obstacles:
            raise OpenHarnessError("; ".join(plan.obstacles))
        return plan

    def _check_open(self) -> None:
        if self._closing:
            raise OpenHarnessError("the daemon is stopping; try again")

    @contextlib.contextmanager
    def _holding(self, prefix: str, env: Mapping[str, str], *, writes: bool) -> Iterator[Ledger]:
        with self._occupying(self.get(prefix).id, env, writes=writes) as ledger:
            if not ledger.job.held:
                raise OpenHarnessError(f"job {ledger.job.id} is not held, or not any more")
            teardown.ensure_settled(ledger)
            yield ledger

    @contextlib.contextmanager
    def _occupying(
        self, job_id: str, env: Mapping[str, str] = os.environ, *, writes: bool = True
    ) -> Iterator[Ledger]:
        """Keep others away from a job that has ended, and from its project, to work on it."""
        with self._changed:
            self._check_open()
            ledger = self._ledger(self.get(job_id), env)
            if job_id in self._active:
                raise OpenHarnessError(f"job {job_id} is {ledger.job.state}; wait or cancel it")
            if other := job_id if job_id in self._busy else writes and self._occupant(ledger.job):
                raise OpenHarnessError(f"job {other} is at work there; wait for it or cancel it")
            self._busy[job_id] = ledger
        try:
            yield ledger
        finally:
            with self._changed:
                self._unsaved[job_id] = ledger  # the work may have stopped halfway
                self._in_memory(job_id)
                self._release(job_id)

    def _occupant(self, job: Job) -> str | None:
        """Who is at work in the job's tree. A held job that runs has a tree of its own."""
        private = {key for key, execution in self._active.items() if execution.ledger.job.held}
        for job_id in self._busy.keys() - private if job.id not in private else ():
            own, other = Path(job.project), Path(self._busy[job_id].job.project)
            if own.is_relative_to(other) or other.is_relative_to(own):
                return job_id
        return None

    def _enqueue(self, ledger: Ledger, plan: JobPlan) -> None:
        self._active[ledger.job.id] = Execution(ledger, plan, self._approvals)
        if other := self._occupant(ledger.job):
            ledger.log(f"waits for job {other}, which is at work in this directory")
        self._dispatch()

    def _dispatch(self) -> None:
        for job_id, execution in self._active.items():
            waits = execution.ledger.job.after in self._active
            if not (
                self._closing
                or waits
                or job_id in self._busy
                or self._occupant(execution.ledger.job)
            ):
                self._busy[job_id] = execution.ledger
                threading.Thread(target=self._run, args=[execution], daemon=True).start()
        self._changed.notify_all()

    def _run(self, execution: Execution) -> None:
        halt = execution.run()
        with self._changed:  # whoever sees the final state finds the project free
            self._end(execution.ledger, halt)
        self._empty_trash()

    def _halt(self, job_id: str, halt: Halt) -> None:
        if ledger := self._busy.get(job_id):
            ledger.stop = ledger.stop or halt
        else:
            self._end(self._active[job_id].ledger, halt)

    def _end(self, ledger: Ledger, halt: Halt | None) -> None:
        for member in ledger.job.teammates:
            if member.state == "pending":
                member.move("skipped")
        try:
            if halt:
                ledger.move(halt.state, str(halt), halt.failure)
            else:
                ledger.move("succeeded")
        except OpenHarnessError as error:
            log.error("job %s ended, but that is not stored yet: %s", ledger.job.id, error)
            self._unsaved[ledger.job.id] = ledger
        self._release(ledger.job.id)

    def _release(self, job_id: str) -> None:
        with self._changed:
            self._active.pop(job_id, None)
            self._busy.pop(job_id, None)
            self._dispatch()

    def _empty_trash(self) -> None:
        def empty() -> None:
            with self._emptying:
                for folder in (self._state_dir / "trash").glob("*"):
                    disk.delete(folder)

        threading.Thread(target=empty, daemon=True).start()


def _check_resumable(job: Job, plan: JobPlan, *, undoing: bool) -> None:
    if undoing:
        raise OpenHarnessError(f"job {job.id} is being undone, applied or discarded")
    if not (job.held or job.in_tree):
        raise OpenHarnessError(f"job {job.id} was discarded or made a branch; start a new one")
    if job.expired:
        raise OpenHarnessError(f"job {job.id} has expired; start a new one with `ohctl run`")
    if job.repository != (str(plan.repo.top) if plan.repo else None):
        raise OpenHarnessError("the project's repository has changed; start a new job")


def _carried_over(old: list[Member], planned: list[Member]) -> list[Member]:
    """Keep what each teammate has done, and let the rest follow the new plan."""
    earlier = {member.key: member for member in old}
    members = []
    for new in planned:
        member = earlier.pop(new.key, new)
        member.wave = new.wave
        if member.state != "succeeded" and not member.awaits_merge:
            member.move("pending")
            member.agent, member.model, member.writes = new.agent, new.model, new.writes
            member.isolated, member.isolation_reason = new.isolated, new.isolation_reason
        members.append(member)
    return members + [member for member in earlier.values() if member.attempts]
