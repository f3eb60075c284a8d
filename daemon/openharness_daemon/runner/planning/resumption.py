"""Prepares a stopped job's record for another run, by the team's current plan."""

from openharness_daemon.errors import OpenHarnessError
from openharness_daemon.runner.job.records import Job, Teammate
from openharness_daemon.runner.job.states import check_transition
from openharness_daemon.runner.planning.plan import JobPlan, TeammatePlan


def check_resumable(job: Job, plan: JobPlan) -> None:
    if not job.waits_until:
        check_transition(job.id, job.state, "queued")
    if job.discarded or job.applied_branch:
        raise OpenHarnessError(f"job {job.id} was discarded or made a branch; start a new one")
    if job.expired:
        raise OpenHarnessError(f"job {job.id} has expired; start a new one with `ohctl run`")
    if job.repository != (str(plan.repo.top) if plan.repo else None):
        raise OpenHarnessError("the project's repository has changed; start a new job")


def prepare(job: Job, plan: JobPlan, message: str | None) -> None:
    job.teammates, job.verified = _carried_over(job.teammates, plan.teammates()), None
    job.in_place, job.ready, job.told_of_yardstick = plan.in_place, False, False
    if job.in_place:
        job.result = None
    job.warnings = list(dict.fromkeys([*job.warnings, *plan.warnings]))
    if job.failure in ("checks", "tests", "review") or not job.fix_rounds:
        job.rounds_left = plan.team.manifest.fix_rounds
    if job.failure == "unchanged":
        for planned in plan.teammates():
            if planned.is_writer:
                planned.record.move("pending")
    if message:
        job.messages.append(message)
        job.rounds_left = max(1, job.rounds_left)
    if not (job.rounds_left and any(planned.may_write for planned in plan.teammates())):
        # No fix round can follow, but the user may have mended what a reviewer objected to.
        for teammate in job.teammates:
            if teammate.verdict == "changes" and not teammate.awaits_merge:
                teammate.move("pending")


def _carried_over(old: list[Teammate], plans: list[TeammatePlan]) -> list[Teammate]:
    """Keep what each teammate has done, and let the rest follow the new plan."""
    earlier = {teammate.key: teammate for teammate in old}
    for planned in plans:
        new = planned.record
        teammate = earlier.pop(new.key, new)
        for each in (planned, *planned.fallbacks):
            each.record = teammate
        teammate.wave, teammate.reviews = new.wave, new.reviews
        if teammate.has_work_left():
            teammate.move("pending")
            teammate.agent, teammate.model, teammate.writes = new.agent, new.model, new.writes
            teammate.isolated, teammate.isolation_reason = new.isolated, new.isolation_reason
    former = [teammate for teammate in earlier.values() if teammate.attempts]
    return [planned.record for planned in plans] + former
