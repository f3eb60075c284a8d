"""Takes a job through its stages: a copy is made, the team works, and the result lands.

A resumed job starts at the first stage again, so each passes over what is already done.
"""

from collections.abc import Callable
from itertools import groupby
from pathlib import Path

from openharness_daemon.git import listing, trees, writer
from openharness_daemon.runner.job.changes import Change
from openharness_daemon.runner.job.context import JobContext
from openharness_daemon.runner.job.states import Halt
from openharness_daemon.runner.planning import trust
from openharness_daemon.runner.planning.plan import JobPlan, TeammatePlan
from openharness_daemon.runner.planning.trust import ApprovedSettings
from openharness_daemon.runner.proving.checks import Checks
from openharness_daemon.runner.proving.verification import Verification, causes
from openharness_daemon.runner.running import commands, teardown
from openharness_daemon.runner.running.run import Run
from openharness_daemon.runner.running.wave import Wave
from openharness_daemon.runner.workspace import landing, resuming
from openharness_daemon.runner.workspace.workspace import Workspace, merge_into
from openharness_daemon.teams.approvals import Approvals


class Execution:
    """`recall` gives what the team is told of the job that this one follows up."""

    def __init__(
        self,
        context: JobContext,
        plan: JobPlan,
        approvals: Approvals,
        recall: Callable[[JobContext], str | None],
    ) -> None:
        self.context, self._job = context, context.job
        self._plan, self._approvals, self._recall = plan, approvals, recall
        self._workspace = Workspace(context, plan.team.worktree_include)
        self._run = Run(plan.team, self._workspace, ApprovedSettings(plan.team))
        self._checks = Checks(self._workspace, plan.checks)

    def run(self) -> Halt | None:
        """Return why the job did not succeed, once nothing of it is left running."""
        try:
            self._begin()
            if not self._job.in_place:
                self._make_copy()
            self._checks.before_work()
            self._work()
            if not self._job.in_place:
                self._land()
        except Exception as error:
            return self.context.ending(error)
        finally:
            teardown.settle(self._workspace)
        return None

    def _begin(self) -> None:
        context, job = self.context, self._job
        first_run = not job.started_at
        context.move("running")
        self._workspace.check_present()
        trust.check_not_revoked(self._plan.team, self._approvals)
        if first_run and job.repository:  # It may have been queued for a long time.
            job.branch = self._workspace.users.repo.checkout()
        self._run.background = self._recall(context)

    def _make_copy(self) -> None:
        workspace, team = self._workspace, self._plan.team
        base, directory = workspace.open_copy(), workspace.directory
        self._run.settings.check(Path(team.project))
        as_copied = ApprovedSettings(team, directory)
        resuming.restore(workspace, base)
        as_copied.check(directory)
        self.context.log(f"works in a private copy, {directory}")
        if command := team.manifest.setup:
            self.context.log("running the setup command")
            env = workspace.environment_for("setup")
            commands.set_up(self.context, command, directory, env)
        self._run.settings = ApprovedSettings(team, directory)
        workspace.copy.note_ignored()

    def _work(self) -> None:
        done: list[TeammatePlan] = []
        for _, waves in groupby(self._plan.waves, key=lambda wave: wave[0].phase.name == "sync"):
            for wave in waves:
                Wave(self._run, wave).run()
                done = [*done, *wave]
            Verification(self._run, done, self._checks).run()

    def _land(self) -> None:
        context, job, workspace = self.context, self._job, self._workspace
        context.check_stop()
        with context.changing():
            job.ready = True
        if job.options.hold:
            return
        workspace.check_present()
        if not job.began_on(checkout := workspace.users.repo.checkout()):
            raise Halt(
                "failed",
                f"the job began on {job.branch or 'a detached HEAD'}, and now {checkout} is "
                "checked out; switch back and apply it, or apply it here",
            )
        if job.verified:
            self._check_with_users_changes()
        context.check_stop()
        try:
            landing.land(context, workspace.users)
        except landing.DoesNotFitError as error:
            raise Halt("conflict", str(error)) from None

    def _check_with_users_changes(self) -> None:
        """What is to land is the merge with the user's tree, and that may have changed."""
        job, workspace, result = self._job, self._workspace, self._job.result
        assert result
        listing.check_merged(workspace.users.repo)
        if (current := workspace.users.snapshot(result.paths)) == result.before:
            return
        self.context.keep(current)
        try:
            merged = trees.merge(workspace.users.view, result.before, current, result.after)
            theirs = Change(before=result.after, after=merged, paths=[])
            merge_into(workspace.copy, theirs, workspace.snapshot())
        except (trees.ConflictError, writer.BlockedError):
            return  # Landing names the conflict, or else ends unverified.
        with self.context.changing():
            workspace.set_result(current, merged, result.permissions)
            job.verified, job.ready = None, False
        self.context.log("your tree changed meanwhile, so the checks run on the two together")
        if failed := self._checks.on_result():
            reason = f"together with what you changed meanwhile, {causes(failed, [])}"
            raise Halt("failed", reason, "checks")
        job.ready = True
