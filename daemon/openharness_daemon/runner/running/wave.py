"""Runs the teammates of one wave, and brings their results together."""

from concurrent.futures import ThreadPoolExecutor

from openharness_daemon.git import trees, writer
from openharness_daemon.runner.job.records import Teammate
from openharness_daemon.runner.job.states import Halt
from openharness_daemon.runner.planning.plan import TeammatePlan
from openharness_daemon.runner.running import teardown
from openharness_daemon.runner.running.attempt import TeammateRun
from openharness_daemon.runner.running.run import Run


class Wave:
    """Only those who have not succeeded run, so a wave can be repeated."""

    def __init__(self, run: Run, plans: list[TeammatePlan]) -> None:
        self._run, self._plans, self._workspace = run, plans, run.workspace
        self._context, self._job = run.workspace.context, run.workspace.job

    def run(self) -> None:
        wave = self._plans
        clashing = self._integrate(wave)  # An earlier run of this job may have left results.
        self._launch([plan for plan in wave if plan in clashing or plan.record.has_work_left()])
        clashing = self._integrate([plan for plan in wave if plan.record.state != "conflict"])
        if self._job.options.on_conflict == "retry":
            for plan in clashing:
                self._context.log("runs once more, on the tree as it now is", plan.record)
                self._launch([plan], alone=True)
        teammates = [plan.record for plan in wave]
        for state in ("failed", "conflict"):
            if stuck := [teammate for teammate in teammates if teammate.state == state]:
                reason = "; ".join(f"{teammate.name}: {teammate.error}" for teammate in stuck)
                # Waiting is of use only if a limit is all that is wrong.
                others = (teammate.failure for teammate in stuck if teammate.failure != "limit")
                raise Halt(state, reason, next(others, "limit"))
        if any(teammate.state != "succeeded" for teammate in teammates):
            raise self._context.over_budget() or Halt(
                "failed", "an agent is at its usage limit", "limit"
            )

    def _launch(self, plans: list[TeammatePlan], *, alone: bool = False) -> None:
        context = self._context
        if not plans:
            return
        context.check_stop()
        self._run.settings.check(self._workspace.directory)
        if self._job.verified:  # It was true of a result that is about to change.
            self._job.verified = None
        if halt := context.over_budget():
            raise halt
        # With nobody beside it, a teammate needs no worktree.
        isolated = [] if alone or len(self._plans) == 1 else [p for p in plans if p.record.isolated]

        def run(plan: TeammatePlan, base: str | None) -> None:
            if not (context.stop or context.over_budget()) and (able := self._run.available(plan)):
                TeammateRun(self._run, able, base if plan in isolated else None).run()
                teardown.close_attempt(self._workspace, plan.record)

        sharing = [plan.record for plan in plans if plan not in isolated]
        with self._workspace.step(sharing) as base:
            with ThreadPoolExecutor(self._job.options.max_parallel, "teammate") as pool:
                futures = [pool.submit(run, plan, base) for plan in plans]
            for future in futures:
                future.result()
        context.check_stop()

    def _integrate(self, plans: list[TeammatePlan]) -> list[TeammatePlan]:
        """Merge the waiting results in order, and return who could do better by running again."""
        clashing = []
        for plan in plans:
            teammate = plan.record
            if not (teammate.awaits_merge and self._job.has_copy):
                continue
            self._context.check_stop()
            try:
                self._workspace.merge(teammate)
            except trees.ConflictError as conflict:
                teammate.conflicts = self._job.shown(conflict.paths)
                names = trees.name_some(teammate.conflicts)
                self._set_aside(teammate, f"its result conflicts in {names}")
                clashing.append(plan)
            except writer.BlockedError as error:
                self._set_aside(teammate, f"its result cannot be written: {error}")
        return clashing

    def _set_aside(self, teammate: Teammate, cause: str) -> None:
        assert teammate.unmerged
        teammate.move("conflict", f"{cause}; it is kept as {teammate.unmerged.ref}")
        self._context.save()
        self._context.log(f"conflict: {teammate.error}", teammate)
