import base64
import os
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from openharness_client.cli import durations
from openharness_daemon.errors import InvalidParams, OpenHarnessError
from openharness_daemon.rpc.params import AbsolutePath, AgentName, Count, Params, Result
from openharness_daemon.rpc.registry import Call, method
from openharness_daemon.runner.job.records import Job, Options
from openharness_daemon.runner.job.states import check_transition
from openharness_daemon.runner.planning.plan import DryRun
from openharness_daemon.teams.approvals import Approvals
from openharness_daemon.teams.discovery import choose_team
from openharness_daemon.teams.manifest import MODEL, NOT_BLANK
from openharness_daemon.teams.team import load_team

LONGEST_TASK = 500_000  # characters; more than a model takes in beside its other input
LONGEST_CHECK = 10_000
MOST_CHECKS = 100
LONGEST_WAIT = 30 * 24 * 3600


def _usable(env: dict[str, str]) -> dict[str, str]:
    for name, value in env.items():
        if not name or "=" in name or "\0" in name + value:
            raise ValueError(f"{name[:80]!r} cannot be an environment variable")
    return env


def _seconds(given: object) -> object:
    return durations.seconds(given) if isinstance(given, str) else given


Seconds = Annotated[float, BeforeValidator(_seconds, json_schema_input_type=float | str)]
CheckCommand = Annotated[str, Field(pattern=NOT_BLANK, max_length=LONGEST_CHECK)]


class EnvParams(Params):
    env: Annotated[dict[str, str], AfterValidator(_usable)] | None = None
    """The environment for the agents and git; by default the daemon's. It is never stored."""

    def environment(self) -> dict[str, str]:
        return dict(os.environ) if self.env is None else self.env


class JobParams(Params):
    job_id: str = Field(min_length=1, max_length=100)
    """A job's id, or a unique prefix."""
    project: AbsolutePath | None = None
    """Only needed to work on a job whose project was moved: where it is now."""


class RunParams(EnvParams):
    wait: bool = False
    """Answer only once the job has ended."""
    yes: bool = False
    """Approve the team as it is on disk."""
    model: str | None = Field(None, pattern=MODEL, max_length=200)
    """What `inherit` stands for, with the agent whose model it is."""
    timeout: Seconds | None = Field(None, gt=0, le=LONGEST_WAIT)
    """The time for each teammate or check, in seconds or as in `45m`; 30 minutes by default."""
    max_cost: float | None = Field(None, ge=0)
    """US dollars after which no further teammate is launched."""
    max_parallel: int | None = Field(None, ge=1, le=1000)
    """Teammates at once; 8 by default."""
    on_conflict: Literal["retry", "stop"] | None = None
    """Whether a teammate whose result conflicts runs once more; `retry` by default."""
    allow_bypass: bool | None = None
    """Accept teammates whose mode is `bypassPermissions`."""
    umask: int | None = Field(None, ge=0, le=0o777)
    """For the files that the job creates; 18 (octal 022) by default."""
    check: list[CheckCommand] | None = Field(None, max_length=MOST_CHECKS)
    """Shell commands that must exit 0, besides the manifest's `checks`."""
    no_checks: bool | None = None
    """Skip every check but those that this request gives as `check`."""
    fallback: list[AgentName] | None = Field(None, max_length=100)
    """Agents that take over at a usage limit, after those of a teammate's own `fallback`."""

    def options(self) -> dict[str, Any]:
        given = self.model_dump() | {"timeout_seconds": self.timeout}
        return {name: given[name] for name in Options.model_fields if given.get(name) is not None}


class StartParams(RunParams):
    project: AbsolutePath
    """The project's directory."""
    team: str | None = None
    """The team's slug. It may be left out when there is only one."""
    task: str = Field("", max_length=LONGEST_TASK)
    """What the team is to do. Only a dry run can do without."""
    dry_run: bool = False
    """Start nothing, and return who would run when, where and why."""
    hold: bool = False
    """Do not let the result land, but keep it until it is applied or discarded."""
    without_undo: bool = False
    """Accept that outside git the team works in the project itself. `yes` does so too."""
    after: str | None = Field(None, min_length=1, max_length=100)
    """A job to follow up. The team is told its task, changes and reports, once it has ended."""


@method("jobs.start")
def start(call: Call, params: StartParams) -> Job | DryRun:
    """Start a job, or queue it behind the one that is at work in the project."""
    if not params.task.strip() and not params.dry_run:
        raise InvalidParams("task: say what the team is to do, with --task")
    runner, env = call.daemon.jobs.get(), params.environment()
    options, approvals = Options(**params.options()), Approvals(call.daemon.userdata)
    earlier, slug = runner.get(params.after) if params.after else None, params.team
    if earlier and earlier.project == os.path.realpath(params.project):
        slug = slug or earlier.team
    team = load_team(choose_team(params.project, slug), env)
    if params.dry_run:
        return runner.plan(team, options, env).dry_run(params.task, approvals)
    if params.yes:
        approvals.record(team)
    job = runner.start(
        approvals.require(team),
        params.task,
        options,
        env,
        earlier.id if earlier else None,
        without_undo=params.yes or params.without_undo,
    )
    return runner.wait(job.id, None, call.cancelled) if params.wait else job


class ResumeParams(RunParams, JobParams):
    this_branch: bool = False
    """Go on with the branch that is checked out now, though the job began on another."""
    message: str | None = Field(None, max_length=LONGEST_TASK)
    """For every teammate that runs from now on, such as the answer to a blocked one."""


@method("jobs.resume")
def resume(call: Call, params: ResumeParams) -> Job:
    """Redo what did not succeed, with the team as it is approved now and the job's options."""
    runner, env = call.daemon.jobs.get(), params.environment()
    job = runner.found_from(params.job_id, params.project, env)
    approvals = Approvals(call.daemon.userdata)
    if job.state == "succeeded":
        raise OpenHarnessError(
            f"job {job.id} cannot be resumed: its state is succeeded; "
            f"follow it up with `ohctl run --after {job.id} --task TEXT`"
        )
    check_transition(job.id, job.state, "queued")
    team = load_team(choose_team(job.project, job.team), env)
    if team.project != job.project:
        raise OpenHarnessError(f"{job.project} no longer has the team {job.team}")
    if params.yes:
        approvals.record(team)
    approved = approvals.require(team)
    job = runner.resume(
        job.id,
        approved,
        params.options(),
        env,
        this_branch=params.this_branch,
        message=params.message,
    )
    return runner.wait(job.id, None, call.cancelled) if params.wait else job


class JobListParams(Params):
    project: AbsolutePath | None = None
    """A project's directory, or one inside it; by default every project."""
    limit: Count = 20
    """At most this many; 0 for all."""
    offset: Count = 0
    """How many to skip."""


@method("jobs.list")
def list_jobs(call: Call, params: JobListParams) -> list[Job]:
    """Jobs, newest first."""
    project = params.project and os.path.realpath(params.project)
    return call.daemon.jobs.get().newest(project, params.limit, params.offset)


@method("jobs.get")
def get(call: Call, params: JobParams) -> Job:
    """One job."""
    return call.daemon.jobs.get().get(params.job_id)


class WaitParams(JobParams):
    timeout: Seconds | None = Field(None, ge=0, le=LONGEST_WAIT)
    """Seconds after which to return the job as it is; by default no limit."""


@method("jobs.wait")
def wait(call: Call, params: WaitParams) -> Job:
    """The job, once it has ended."""
    return call.daemon.jobs.get().wait(params.job_id, params.timeout, call.cancelled)


class LogsParams(JobParams):
    limit: Count = 0
    """At most this many; 0 for all."""
    offset: Count = 0
    """How many to skip. The log only grows, so this is how to follow it."""


class LogEntry(Result):
    at: str
    teammate: str | None
    """Null for the job as a whole."""
    message: str


@method("jobs.logs")
def logs(call: Call, params: LogsParams) -> list[LogEntry]:
    """A job's state changes, tool calls, commands with exit codes, and errors, oldest first."""
    store = call.daemon.jobs.get().store
    entries = store.log(store.find(params.job_id)["id"], params.offset, params.limit)
    return [LogEntry(**entry) for entry in entries]


@method("jobs.cancel")
def cancel(call: Call, params: JobParams) -> Job:
    """End a job and all its processes, keeping the work done so far."""
    runner = call.daemon.jobs.get()
    runner.cancel(params.job_id)
    return runner.wait(params.job_id, None, call.cancelled)


class DiffParams(EnvParams, JobParams):
    all: bool = False
    """It makes no difference, since the patch always has the job's `otherChanges`."""
    teammate: str | None = None
    """Only this teammate's latest result, whether or not it was integrated."""


class Diff(Result):
    diff: str
    diff_base64: str | None
    """The exact bytes, where they are not UTF-8."""


@method("jobs.diff")
def diff(call: Call, params: DiffParams) -> Diff:
    """What a job changed, as a patch from the top of the repository."""
    runner, env = call.daemon.jobs.get(), params.environment()
    job = runner.found_from(params.job_id, params.project, env)
    patch = runner.diff(job.id, env, params.teammate)
    text = patch.decode(errors="replace")
    exact = None if text.encode() == patch else base64.b64encode(patch).decode()
    return Diff(diff=text, diff_base64=exact)


class UndoParams(EnvParams, JobParams):
    all: bool = False
    """Go ahead although that takes out the job's `otherChanges` as well."""
    this_branch: bool = False
    """Undo on the branch that is checked out now, though the job landed on another."""


@method("jobs.undo")
def undo(call: Call, params: UndoParams) -> Job:
    """Save the tree under a ref, then take the job's changes out and keep the user's."""
    runner, env = call.daemon.jobs.get(), params.environment()
    job = runner.found_from(params.job_id, params.project, env)
    return runner.undo(job.id, env, everything=params.all, this_branch=params.this_branch)


class HeldParams(EnvParams, JobParams):
    pass


class ApplyParams(HeldParams):
    branch: str | None = Field(None, pattern=r"^[^\x00]+$", max_length=250)
    """Leave the tree alone, and make the result a commit on a new branch of this name."""


@method("jobs.apply")
def apply(call: Call, params: ApplyParams) -> Job:
    """Merge a held job's result into the tree as it now is. A conflict writes nothing."""
    runner, env = call.daemon.jobs.get(), params.environment()
    job = runner.found_from(params.job_id, params.project, env)
    return runner.apply(job.id, env, params.branch)


@method("jobs.discard")
def discard(call: Call, params: HeldParams) -> Job:
    """Drop a held job's result."""
    runner, env = call.daemon.jobs.get(), params.environment()
    return runner.discard(runner.found_from(params.job_id, params.project, env).id, env)
