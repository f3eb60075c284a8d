"""Takes a job through its stages: a copy is made, the team works, and the result lands.

A resumed job starts at the first stage again, so each passes over what is already done.
"""

from collections.abc import Callable
from itertools import groupby
from pathlib import Path

from openharness_daemon.git import listing, trees, writer
from openharness_daemon.runner.job.changes import Change
from openharness_daemon.runner.job.context import JobContext
from openharness_daemon.runner.job.records import Job
from openharness_daemon.runner.job.states import Halt
from openharness_daemon.runner.planning import prompt, trust
from openharness_daemon.runner.planning.plan import JobPlan, TeammatePlan
from openharness_daemon.runner.planning.trust import ApprovedSettings
from openharness_daemon.runner.proving.checks import Checks
from openharness_daemon.runner.proving.proof import Proof
from openharness_daemon.runner.proving.verification import Verification, causes
from openharness_daemon.runner.running import commands, teardown
from openharness_daemon.runner.running.limits import UsageLimits
from openharness_daemon.runner.running.run import Run
from openharness_daemon.runner.running.wave import Wave
from openharness_daemon.runner.workspace import landing, resuming
from openharness_daemon.runner.workspace.workspace import Workspace, merge_into
from openharness_daemon.teams.approvals import Approvals


class Execution:
    """`recall` gives the job that this one follows up, with its patch."""

    def __init__(
        self,
        context: JobContext,
        plan: JobPlan,
        approvals: Approvals,
        limits: UsageLimits,
        recall: Callable[[str], tuple[Job, bytes]],
    ) -> None:
        self.context, self._job = context, context.job
        self._plan, self._approvals, self._limits, self._recall = plan, approvals, limits, recall

    def waits_until(self) -> float | None:
        """When the next teammate's agent is free again, for a job that waits at a limit."""
        if self._job.after and not self._job.started_at:
            return None  # It must first learn whether the job before it has succeeded.
        upcoming = (plan for plan in self._plan.teammates() if plan.record.has_work_left())
        if self._job.options.on_limit == "wait" and (plan := next(upcoming, None)):
            return self._limits.until(plan.agents)
        return None

    def run(self) -> Halt | None:
        """Return why the job did not succeed, once nothing of it is left running."""
        team = self._plan.team
        self._workspace = Workspace(self.context, team.worktree_include)
        self._run = Run(team, self._workspace, ApprovedSettings(team), self._limits)
        checks = Checks(self._workspace, self._plan.checks, team.manifest.setup)
        self._proof = Proof(self._workspace, checks, team.manifest.protected)
        try:
            self._begin()
            if not self._job.in_place:
                self._make_copy()
            self._proof.before_work()
            self._work()
            if not self._job.in_place:
                self._deliver()
        except landing.DoesNotFitError as error:
            return Halt("conflict", str(error))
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
            job.branch = self._workspace.user_tree.repo.checkout()
        if job.after:
            self._follow_up(*self._recall(job.after))

    def _follow_up(self, earlier: Job, patch: bytes) -> None:
        job = self._job
        if obstacle := earlier.why_no_follow_up():
            raise Halt("failed", obstacle)
        self._run.background = prompt.earlier_job(earlier, patch)
        changes = earlier.not_landed()
        if job.result or job.landed or not any(change.paths for change in changes):
            return
        if earlier.store != job.store:
            self.context.warn(
                f"job {earlier.id} is of another repository, so its files are not here"
            )
            return
        repo = self._workspace.user_tree.repo
        if commit := earlier.branch_commit:
            if not repo.call(
                "merge-base", "--is-ancestor", commit, "HEAD", ok=(0, 1, 128)
            ).returncode:
                return  # The user has checked that branch out, or merged it.
            if repo.resolve(f"refs/heads/{earlier.applied_branch}") != commit:
                self.context.warn(
                    f"it starts from job {earlier.id}, without later commits on its branch"
                )
        paths = sorted({path for change in changes for path in change.paths})
        permissions = {path: bits for c in changes for path, bits in c.permissions.items()}
        before, after = changes[0].before, changes[-1].after
        job.inherited = Change(before=before, after=after, paths=paths, permissions=permissions)
        job.stacked_on, job.in_place = earlier.branch_commit, False
        # A stacked branch has the files that the checks see only if both began alike.
        job.was_dirty = bool(job.stacked_on) and (
            earlier.was_dirty or earlier.head != self._workspace.user_tree.repo.resolve("HEAD")
        )

    def _make_copy(self) -> None:
        workspace, team = self._workspace, self._plan.team
        base, directory = workspace.open_copy(), workspace.directory
        self._run.settings.check(Path(team.project))
        as_copied = ApprovedSettings(team, directory)
        resuming.restore(workspace, base)
        as_copied.check(directory)
        self.context.log(f"works in a private copy, {directory}")
        env = workspace.environment_for("setup")
        if command := team.manifest.setup:
            self.context.log("running the setup command")
            commands.set_up(self.context, command, directory, env)
        self._run.settings = ApprovedSettings(team, directory)

    def _work(self) -> None:
        done: list[TeammatePlan] = []
        for _, waves in groupby(self._plan.waves, key=lambda wave: wave[0].phase.name == "sync"):
            for wave in waves:
                Wave(self._run, wave).run()
                done = [*done, *wave]
            Verification(self._run, done, self._proof).run()

    def _deliver(self) -> None:
        context, job = self.context, self._job
        context.check_stop()
        with context.changing():
            job.ready = True
        if not job.options.hold:
            context.repository()  # It raises if another project has taken the folder's place.
        if job.options.lands:
            self._land()
        elif job.options.branch and not job.files_changed:
            context.warn("no branch was made, since nothing changed")
        elif job.options.branch:
            landing.make_branch(context, self._workspace.user_tree, job.options.branch)

    def _land(self) -> None:
        context, job, workspace = self.context, self._job, self._workspace
        if not job.began_on(checkout := workspace.user_tree.repo.checkout()):
            raise Halt(
                "failed",
                f"the job began on {job.branch or 'a detached HEAD'}, and now {checkout} is "
                "checked out; switch back and apply it, or apply it here",
            )
        if job.verified:
            self._check_with_users_changes()
        context.check_stop()
        landing.land(context, workspace.user_tree)

    def _check_with_users_changes(self) -> None:
        """What is to land is the merge with the user's tree, and that may have changed."""
        job, workspace, result = self._job, self._workspace, self._job.result
        assert result
        listing.check_merged(workspace.user_tree.repo)
        if (current := workspace.user_tree.snapshot(result.paths)) == result.before:
            return
        self.context.keep(current)
        try:
            merged = trees.merge(workspace.user_tree.view, result.before, current, result.after)
            theirs = Change(before=result.after, after=merged, paths=[])
            merge_into(workspace.copy, theirs, workspace.snapshot())
        except (trees.ConflictError, writer.BlockedError, writer.MovedError):
            return  # Landing names the conflict, or else ends unverified.
        with self.context.changing():
            workspace.set_result(current, merged, result.permissions)
            job.verified, job.ready = None, False
        self.context.log("your tree changed meanwhile, so the checks run on the two together")
        if failed := self._proof.failed_checks():
            reason = f"together with what you changed meanwhile, {causes(failed, [])}"
            raise Halt("failed", reason, "tests" if failed[0].old_yardstick else "checks")
        job.ready = True
