"""Takes a job through its stages."""

import contextlib
from collections.abc import Sequence
from itertools import groupby
from typing import Protocol

from openharness_daemon.errors import OpenHarnessError
from openharness_daemon.runner.job.ledger import JobLedger
from openharness_daemon.runner.job.states import Halt
from openharness_daemon.runner.planning import prompt, trust
from openharness_daemon.runner.planning.plan import JobPlan, Seat
from openharness_daemon.runner.proving.checks import Checks
from openharness_daemon.runner.proving.verification import Verification
from openharness_daemon.runner.running import teardown
from openharness_daemon.runner.running.private_copy import PrivateCopy
from openharness_daemon.runner.running.wave import Wave
from openharness_daemon.runner.tree import changes
from openharness_daemon.teams.approvals import Approvals


class Stage(Protocol):
    """A resumed job starts at its first stage again, so each passes over what is already done."""

    def run(self) -> "Sequence[Stage] | None":
        """Return any stages that must come next. Raises Halt to end the job."""


class Execution:
    def __init__(self, ledger: JobLedger, plan: JobPlan, approvals: Approvals) -> None:
        self.ledger = ledger
        self._plan, self._approvals = plan, approvals

    def run(self) -> Halt | None:
        """Return why the job did not succeed, once nothing of it is left running."""
        with self.ledger.location.followed():
            try:
                self._begin()
                stages = self._stages()
                while stages:
                    stages[:1] = stages[0].run() or []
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
        stages: list[Stage] = [PrivateCopy(ledger, plan.team)] if ledger.job.held else []
        stages.append(checks)
        seats: list[Seat] = []
        for _, waves in groupby(plan.waves, key=lambda wave: wave[0].phase.name == "sync"):
            for wave in waves:
                stages.append(Wave(ledger, plan.team, wave))
                seats = [*seats, *wave]
            stages.append(Verification(ledger, plan.team, seats, checks))
        return stages

    def _recall(self, job_id: str) -> str:
        earlier, patch = self.ledger.of_job(job_id), b""
        if not earlier.job.in_tree:
            self.ledger.warn(f"the result of job {job_id} was not applied, so the team lacks it")
        with contextlib.suppress(OpenHarnessError):  # it ran outside git, or has expired
            patch = changes.diff(earlier, None, everything=False)
        return prompt.earlier_job(earlier.job, patch.decode(errors="replace"))
