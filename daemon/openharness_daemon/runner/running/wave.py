"""Runs the teammates of one wave, and brings their results together."""

from concurrent.futures import ThreadPoolExecutor

from openharness_daemon.git import trees, writer
from openharness_daemon.runner.job.records import Teammate
from openharness_daemon.runner.job.states import Halt
from openharness_daemon.runner.planning.plan import TeammatePlan
from openharness_daemon.runner.running import teardown
from openharness_daemon.runner.running.attempt import TeammateRun
from openharness_daemon.runner.running.run import JobRun


class Wave:
    """A teammate that has succeeded is not launched again, so a wave can be repeated."""

    def __init__(self, run: JobRun, plans: list[TeammatePlan]) -> None:
        self._run, self._plans, self._workspace = run, plans, run.workspace
        self._recorder, self._stop, self._job = run.recorder, run.stop, run.job

    def run(self) -> None:
        wave = self._plans
        conflicting = self._integrate(wave)  # An earlier run of this job may have left results.
        self._launch([plan for plan in wave if plan in conflicting or plan.record.has_work_left()])
        conflicting = self._integrate([plan for plan in wave if plan.record.state != "conflict"])
        if self._job.options.on_conflict == "retry":
            for plan in conflicting:
                self._recorder.log("runs once more, on the tree as it now is", plan.record)
                self._launch([plan], alone=True)
        teammates = [plan.record for plan in wave]
        for state in ("failed", "conflict"):
            if stuck := [teammate for teammate in teammates if teammate.state == state]:
                reason = "; ".join(f"{teammate.name}: {teammate.error}" for teammate in stuck)
                # The job fails with `limit`, and so may wait, only if nothing else went wrong.
                others = (teammate.failure for teammate in stuck if teammate.failure != "limit")
                raise Halt(state, reason, next(others, "limit"))
        if any(teammate.state != "succeeded" for teammate in teammates):
            at_limit = Halt("failed", "an agent is at its usage limit", "limit")
            raise self._job.over_budget() or at_limit

    def _launch(self, plans: list[TeammatePlan], *, alone: bool = False) -> None:
        if not plans:
            return
        self._stop.check()
        self._run.settings.check(self._workspace.directory)
        if self._job.verified:  # The result is about to change.
            self._job.verified = None
        if halt := self._job.over_budget():
            raise halt
        # A teammate that runs alone needs no worktree.
        isolated = [] if alone or len(self._plans) == 1 else [p for p in plans if p.record.isolated]

        def run(plan: TeammatePlan, base: str | None) -> None:
            if self._stop.is_requested() or self._job.over_budget():
                return
            if available := self._run.available(plan):
                TeammateRun(self._run, available, base if plan in isolated else None).run()
                teardown.close_attempt(self._workspace, self._run.transcripts, plan.record)

        sharing = [plan.record for plan in plans if plan not in isolated]
        with self._workspace.step(sharing) as base:
            with ThreadPoolExecutor(self._job.options.max_parallel, "teammate") as pool:
                futures = [pool.submit(run, plan, base) for plan in plans]
            for future in futures:
                future.result()
        self._stop.check()

    def _integrate(self, plans: list[TeammatePlan]) -> list[TeammatePlan]:
        """Merge the waiting results in order, and return the teammates whose results conflict."""
        conflicting = []
        for plan in plans:
            teammate = plan.record
            if not (teammate.awaits_merge and self._job.has_copy):
                continue
            self._stop.check()
            try:
                self._workspace.merge(teammate)
            except trees.ConflictError as conflict:
                teammate.conflicts = self._job.project_paths(conflict.paths)
                names = trees.short_list(teammate.conflicts)
                self._set_aside(teammate, f"its result conflicts in {names}")
                conflicting.append(plan)
            except writer.BlockedError as error:
                self._set_aside(teammate, f"its result cannot be written: {error}")
        return conflicting

    def _set_aside(self, teammate: Teammate, cause: str) -> None:
        assert teammate.unmerged
        teammate.move("conflict", f"{cause}; it is kept as {teammate.unmerged.ref}")
        self._recorder.save()
        self._recorder.log(f"conflict: {teammate.error}", teammate)
