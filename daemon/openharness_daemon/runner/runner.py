"""What can be asked of the daemon's jobs."""

import contextlib
import os
import secrets
import threading
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from openharness_agents import roots_of
from openharness_daemon.catalog.catalog import Catalog
from openharness_daemon.errors import OpenHarnessError
from openharness_daemon.git import disk
from openharness_daemon.process.userdata import UserData
from openharness_daemon.runner.job.ledger import JobLedger
from openharness_daemon.runner.job.records import Job, Member, Options, now
from openharness_daemon.runner.job.states import ACTIVE, Halt, check_transition
from openharness_daemon.runner.job.store import JobStore
from openharness_daemon.runner.job_queue import JobQueue
from openharness_daemon.runner.planning.plan import JobPlan, Seat, make_plan
from openharness_daemon.runner.running import teardown
from openharness_daemon.runner.running.execution import Execution
from openharness_daemon.runner.running.processes import MARK
from openharness_daemon.runner.tree import changes, held, integration, undo
from openharness_daemon.teams.approvals import Approvals
from openharness_daemon.teams.team import Team


class Runner:
    def __init__(self, state_dir: Path, userdata: UserData, catalog: Catalog) -> None:
        self.store = JobStore(userdata)
        self._approvals = Approvals(userdata)
        self._state_dir, self._catalog = state_dir, catalog
        self.queue = JobQueue(state_dir / "trash")

    def recover(self) -> None:
        """Settle what an earlier daemon left. Call it before anything else."""
        for record in self.store.unsettled():
            ledger = self._ledger(Job.model_validate(record), os.environ)
            ledger.stop = Halt("interrupted", "the daemon ended while the job was under way")
            teardown.recover(ledger)
            if ledger.job.state in ACTIVE:
                self.queue.end(ledger, ledger.stop)
            else:
                ledger.save()
        disk.delete(self._state_dir / "scratch")
        threading.Thread(target=self.queue.empty_trash, daemon=True).start()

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
            teammates=[seat.member for seat in plan.seats()],
            rounds_left=team.manifest.fix_rounds,
            after=after,
            held=options.hold,
        )
        self.queue.add(Execution(self._ledger(job, env), plan, self._approvals))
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
        with self.queue.lock:
            ledger = self._ledger(self.get(job_id).model_copy(deep=True), env)
            if job_id in self.queue.busy and job_id not in self.queue.active:
                raise OpenHarnessError(f"job {job_id} is being undone, applied or discarded")
            _check_resumable(ledger.job, plan)
            _renew(ledger.job, plan, message and ledger.redact(message))
            job = ledger.job
            job.options, job.branch = options, branch
            job.roots = list(dict.fromkeys([*roots_of(env), *job.roots]))
            self.queue.add(Execution(ledger, plan, self._approvals))
        return job

    def get(self, prefix: str) -> Job:
        job_id = prefix if prefix in self.queue.active else self.store.find(prefix)["id"]
        with self.queue.lock:
            return self.queue.live(job_id) or Job.model_validate(self.store.find(job_id))

    def newest(self, project: str | None, limit: int, offset: int) -> list[Job]:
        records = self.store.newest(project, limit, offset)
        return [self.queue.live(record["id"]) or Job.model_validate(record) for record in records]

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
            integration.end_hold(ledger, "the result was discarded")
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

    def _ledger(self, job: Job, env: Mapping[str, str]) -> JobLedger:
        return JobLedger(job, self.store, self._catalog, self._state_dir, env)

    def _checked_plan(self, team: Team, options: Options, env: Mapping[str, str]) -> JobPlan:
        if env.get(MARK, "").partition("/")[0] in self.queue.active:
            raise OpenHarnessError("a teammate cannot start a job: it would wait for its own")
        plan = self.plan(team, options, env)
        if plan.obstacles:
            raise OpenHarnessError("; ".join(plan.obstacles))
        return plan

    @contextlib.contextmanager
    def _holding(self, prefix: str, env: Mapping[str, str], *, writes: bool) -> Iterator[JobLedger]:
        with self._occupying(self.get(prefix).id, env, writes=writes) as ledger:
            if not ledger.job.held:
                raise OpenHarnessError(f"job {ledger.job.id} is not held, or not any more")
            teardown.ensure_settled(ledger)
            yield ledger

    def _occupying(
        self, job_id: str, env: Mapping[str, str] = os.environ, *, writes: bool = True
    ) -> contextlib.AbstractContextManager[JobLedger]:
        return self.queue.occupying(lambda: self._ledger(self.get(job_id), env), writes=writes)


def _check_resumable(job: Job, plan: JobPlan) -> None:
    check_transition(job.id, job.state, "queued")
    if not (job.held or job.in_tree):
        raise OpenHarnessError(f"job {job.id} was discarded or made a branch; start a new one")
    if job.expired:
        raise OpenHarnessError(f"job {job.id} has expired; start a new one with `ohctl run`")
    if job.repository != (str(plan.repo.top) if plan.repo else None):
        raise OpenHarnessError("the project's repository has changed; start a new job")


def _renew(job: Job, plan: JobPlan, message: str | None) -> None:
    job.teammates, job.verified = _carried_over(job.teammates, plan.seats()), None
    job.warnings = list(dict.fromkeys([*job.warnings, *plan.warnings]))
    if job.failure in ("checks", "review") or not job.fix_rounds:
        job.rounds_left = plan.team.manifest.fix_rounds
    if message:
        job.messages.append(message)
        job.rounds_left = max(1, job.rounds_left)
    if not (job.rounds_left and any(seat.may_write for seat in plan.seats())):
        for member in job.teammates:  # no fix round will come, but the user may have mended it
            if member.verdict == "changes" and not member.awaits_merge:
                member.move("pending")


def _carried_over(old: list[Member], seats: list[Seat]) -> list[Member]:
    """Keep what each teammate has done, and let the rest follow the new plan."""
    earlier = {member.key: member for member in old}
    for seat in seats:
        new = seat.member
        member = earlier.pop(new.key, new)
        for each in (seat, *seat.fallbacks):
            each.member = member
        member.wave = new.wave
        if member.has_work_left():
            member.move("pending")
            member.agent, member.model, member.writes = new.agent, new.model, new.writes
            member.isolated, member.isolation_reason = new.isolated, new.isolation_reason
    former = [member for member in earlier.values() if member.attempts]
    return [seat.member for seat in seats] + former
