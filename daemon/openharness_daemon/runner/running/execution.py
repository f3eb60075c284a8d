"""Takes a job through its stages: a copy is made, the team works, and the result lands.

A resumed job starts at the first stage again, so each stage skips what is already done.
"""

from collections.abc import Callable
from itertools import groupby
from pathlib import Path

from openharness_daemon.git import listing, trees, writer
from openharness_daemon.runner.job.changes import TreeChange
from openharness_daemon.runner.job.context import JobContext
from openharness_daemon.runner.job.records import Job
from openharness_daemon.runner.job.states import Halt
from openharness_daemon.runner.planning import prompt, trust
from openharness_daemon.runner.planning.plan import JobPlan, TeammatePlan
from openharness_daemon.runner.planning.trust import ApprovedSettings
from openharness_daemon.runner.running import teardown
from openharness_daemon.runner.running.fix_rounds import FixRounds, describe_failures
from openharness_daemon.runner.running.limits import UsageLimits
from openharness_daemon.runner.running.run import JobRun
from openharness_daemon.runner.running.wave import Wave
from openharness_daemon.runner.verification.checks import Checks
from openharness_daemon.runner.verification.verifier import Verifier
from openharness_daemon.runner.workspace import follow_up, resuming
from openharness_daemon.runner.workspace.branching import make_branch
from openharness_daemon.runner.workspace.landing import DoesNotFitError
from openharness_daemon.teams.approvals import Approvals


class Execution:
    """`load_earlier` returns the job that this one follows up, with its patch."""

    def __init__(
        self,
        context: JobContext,
        plan: JobPlan,
        approvals: Approvals,
        limits: UsageLimits,
        load_earlier: Callable[[str], tuple[Job, bytes]],
    ) -> None:
        self.context, self._job = context, context.job
        self._recorder, self._stop = context.recorder, context.stop
        self._plan, self._approvals, self._limits = plan, approvals, limits
        self._load_earlier = load_earlier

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
        self._run = JobRun(self.context, team, self._limits)
        self._workspace = self._run.workspace
        checks = Checks(self._workspace, self._run.commands, self._plan.checks, team.manifest.setup)
        self._verifier = Verifier(self._workspace, checks, team.manifest.protected)
        try:
            self._begin()
            if not self._job.in_place:
                self._make_copy()
            self._verifier.before_work()
            self._work()
            if not self._job.in_place:
                self._deliver()
        except DoesNotFitError as error:
            return Halt("conflict", str(error))
        except Exception as error:
            return self._stop.halt_for(error)
        finally:
            teardown.clean_up(self.context, self._workspace)
        return None

    def _begin(self) -> None:
        job = self._job
        first_run = not job.started_at
        self._recorder.move("running")
        self._workspace.check_present()
        trust.check_not_revoked(self._plan.team, self._approvals)
        if first_run and job.repository:  # It may have been queued for a long time.
            job.branch = self._workspace.user_tree.repo.checkout()
        if job.after:
            earlier, patch = self._load_earlier(job.after)
            if obstacle := earlier.why_no_follow_up():
                raise Halt("failed", obstacle)
            self._run.background = prompt.earlier_job(earlier, patch)
            user_repo = self._workspace.user_tree.repo if job.repository else None
            follow_up.inherit(self._recorder, earlier, user_repo)

    def _make_copy(self) -> None:
        workspace, team = self._workspace, self._plan.team
        base, directory = workspace.open_copy(), workspace.directory
        self._run.settings.check(Path(team.project))
        # The earlier work that is restored must not bring hooks that nobody has approved.
        as_copied = ApprovedSettings(team, directory)
        resuming.restore(workspace, base)
        as_copied.check(directory)
        self._recorder.log(f"works in a private copy, {directory}")
        env = workspace.environment_for("setup")  # This also prepares the virtual environments.
        if command := team.manifest.setup:
            self._recorder.log("running the setup command")
            self._run.commands.set_up(command, directory, env)
        self._run.settings = ApprovedSettings(team, directory)

    def _work(self) -> None:
        done: list[TeammatePlan] = []
        # The work is verified before the `sync` phase, and again after it.
        for _, waves in groupby(self._plan.waves, key=lambda wave: wave[0].phase.name == "sync"):
            for wave in waves:
                Wave(self._run, wave).run()
                done = [*done, *wave]
            FixRounds(self._run, done, self._verifier).run()

    def _deliver(self) -> None:
        job = self._job
        self._stop.check()
        with self._recorder.changing():
            job.ready = True
        if not job.options.hold:
            self.context.repository.get()  # This raises if another project has replaced the folder.
        if job.options.lands:
            self._land()
        elif job.options.branch and not job.files_changed:
            self._recorder.warn("no branch was made, since nothing changed")
        elif job.options.branch:
            workspace = self._workspace
            make_branch(
                self._recorder, workspace.user_tree.repo, workspace.store, job.options.branch
            )

    def _land(self) -> None:
        job, workspace = self._job, self._workspace
        if not job.began_on(checkout := workspace.user_tree.repo.checkout()):
            raise Halt(
                "failed",
                f"the job began on {job.branch or 'a detached HEAD'}, and now {checkout} is "
                "checked out; switch back and apply it, or apply it here",
            )
        if job.verified:
            self._check_with_users_changes()
        self._stop.check()
        workspace.landing().land()

    def _check_with_users_changes(self) -> None:
        """If the user's tree has changed, run the checks again on its merge with the result."""
        job, workspace, result = self._job, self._workspace, self._job.result
        assert result
        listing.check_merged(workspace.user_tree.repo)
        if (current := workspace.user_tree.snapshot_for([result])) == result.before:
            return
        workspace.snapshots.keep(current)
        try:
            merged = trees.merge(workspace.user_tree.view, result.before, current, result.after)
            theirs = TreeChange(before=result.after, after=merged, paths=[])
            workspace.copy.merge(theirs, workspace.snapshot())
        except (trees.ConflictError, writer.BlockedError, writer.ChangedError):
            return  # Landing then reports the conflict, or marks the job unverified.
        with self._recorder.changing():
            workspace.set_result(current, merged, result.permissions)
            job.verified, job.ready = None, False
        self._recorder.log("your tree changed meanwhile, so the checks run on the two together")
        if failed := self._verifier.failed_checks():
            reason = f"together with what you changed meanwhile, {describe_failures(failed, [])}"
            raise Halt("failed", reason, "tests" if failed[0].old_yardstick else "checks")
        job.ready = True
