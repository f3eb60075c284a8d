"""Takes a job through its stages."""

import contextlib
from collections.abc import Callable
from itertools import groupby

from openharness_daemon.errors import OpenHarnessError
from openharness_daemon.runner.job.ledger import JobLedger
from openharness_daemon.runner.job.states import Halt
from openharness_daemon.runner.planning import prompt, trust
from openharness_daemon.runner.planning.plan import JobPlan, Seat
from openharness_daemon.runner.proving.checks import Checks
from openharness_daemon.runner.proving.verification import Verification
from openharness_daemon.runner.running import commands, teardown
from openharness_daemon.runner.running.wave import Wave
from openharness_daemon.runner.tree import changes, held
from openharness_daemon.teams.approvals import Approvals

# It raises Halt to end the job. A resumed job starts at its first stage again, so each passes over
# what is already done.
Stage = Callable[[], None]


class Execution:
    def __init__(self, ledger: JobLedger, plan: JobPlan, approvals: Approvals) -> None:
        self.ledger = ledger
        self._plan, self._approvals = plan, approvals

    def run(self) -> Halt | None:
        """Return why the job did not succeed, once nothing of it is left running."""
        with self.ledger.location.followed():
            try:
                self._begin()
                for stage in self._stages():
                    stage()
            except Exception as error:
                return self.ledger.ending(error)
            finally:
                teardown.settle(self.ledger)
        return None

    def _begin(self) -> None:
        ledger, job = self.ledger, self.ledger.job
        first_run = not job.started_at
        ledger.move("running")
        trust.check_not_revoked(self._plan.team, self._approvals)
        if first_run and job.repository:  # it may have been queued for a long time
            job.branch = ledger.repo.checkout()
        if job.after:
            ledger.background = self._recall(job.after)

    def _stages(self) -> list[Stage]:
        ledger, plan = self.ledger, self._plan
        checks = Checks(ledger, plan.checks)
        stages: list[Stage] = [self._open_private_copy] if ledger.job.held else []
        stages.append(checks.before_work)
        seats: list[Seat] = []
        for _, waves in groupby(plan.waves, key=lambda wave: wave[0].phase.name == "sync"):
            for wave in waves:
                stages.append(Wave(ledger, plan.team, wave).run)
                seats = [*seats, *wave]
            stages.append(Verification(ledger, plan.team, seats, checks).run)
        return stages

    def _open_private_copy(self) -> None:
        ledger, team = self.ledger, self._plan.team
        held.open_copy(ledger, team)
        directory = ledger.directory
        trust.check_worktree(team, directory)
        as_the_user_has_them = team.settings_changes(directory)
        held.restore_work(ledger)
        trust.check_unchanged(team, directory, as_the_user_has_them)
        ledger.log(f"works in a private copy, {directory}")
        if command := team.manifest.setup:
            ledger.log("running the setup command")
            env = commands.environment_for(ledger, directory, "setup")
            commands.set_up(ledger, command, directory, env)
        ledger.settings_of_copy = team.settings_changes(directory)

    def _recall(self, job_id: str) -> str:
        earlier, patch = self.ledger.of_job(job_id), b""
        if not earlier.job.in_tree:
            self.ledger.warn(f"the result of job {job_id} was not applied, so the team lacks it")
        with contextlib.suppress(OpenHarnessError):  # it ran outside git, or has expired
            patch = changes.diff(earlier, None, everything=False)
        return prompt.earlier_job(earlier.job, patch.decode(errors="replace"))
