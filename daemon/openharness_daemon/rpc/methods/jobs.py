import base64
import os
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from openharness_agents import roots_of
from openharness_client import durations
from openharness_client.results import Session
from openharness_daemon.catalog.query.selection import Query
from openharness_daemon.errors import InvalidParams, OpenHarnessError
from openharness_daemon.git import run_git
from openharness_daemon.process.workers import run_in_worker
from openharness_daemon.rpc.params import AbsolutePath, AgentName, Count, Params, Result
from openharness_daemon.rpc.registry import Call, method
from openharness_daemon.runner.job.records import Job, Options
from openharness_daemon.runner.job.states import ACTIVE, check_transition
from openharness_daemon.runner.planning.plan import DryRun
from openharness_daemon.teams import one_agent
from openharness_daemon.teams.approvals import Approvals
from openharness_daemon.teams.discovery import choose_team, find_teams, project_directory, team_root
from openharness_daemon.teams.manifest import MODEL, NOT_BLANK, Glob, Manifest
from openharness_daemon.teams.team import Team, load_team

# These are characters, and more than a model takes in beside its other input.
LONGEST_TASK = 500_000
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
BranchName = Annotated[str, Field(pattern=r"^[^\x00]+$", max_length=250)]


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
    digest: str | None = None
    """Approve the team only if it is the one whose `gate` and `digest` an error's data held."""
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
    on_limit: Literal["fail", "wait"] | None = None
    """With `wait`, a job that has no fallback left is queued until the usage limit resets."""
    may_change: list[Glob] | None = Field(None, max_length=1000)
    """Globs of existing tests, or of their configuration, that this job may change."""

    def approved(self, team: Team, approvals: Approvals) -> Team:
        if self.yes or self.digest == team.digest():
            approvals.record(team)
        return approvals.require(team)

    def options(self) -> dict[str, Any]:
        given = self.model_dump() | {"timeout_seconds": self.timeout}
        return {name: given[name] for name in Options.model_fields if given.get(name) is not None}


class StartParams(RunParams):
    project: AbsolutePath
    """The project's directory."""
    team: str | None = None
    """The team's slug. It may be left out when there is only one."""
    task: str = Field("", max_length=LONGEST_TASK)
    """What the team is to do. A dry run can do without, and so can `fromSession`."""
    dry_run: bool = False
    """Start nothing, and return who would run when, where and why."""
    hold: bool = False
    """Do not let the result land, but keep it until it is applied or discarded."""
    without_undo: bool = False
    """Accept that outside git the team works in the project itself. `yes` does so too."""
    after: str | None = Field(None, min_length=1, max_length=100)
    """A job to follow up. This one starts from its result, and only if it has succeeded."""
    branch: BranchName | None = None
    """Make the result a commit on a new branch of this name, and leave the tree alone."""
    agent: AgentName | None = None
    """Give the task to this one agent. The project then needs no team."""
    review: AgentName | None = None
    """With `agent`: the agent that reviews the work."""
    allow: list[CheckCommand] = Field([], max_length=MOST_CHECKS)
    """With `agent`: the commands that it may run, besides the checks."""
    from_session: str | None = Field(None, min_length=1, max_length=200)
    """The id, or a unique prefix, of a session whose work the job goes on with."""


@method("jobs.start")
def start(call: Call, params: StartParams) -> Job | DryRun:
    """Start a job, or queue it behind the one that is at work in the project."""
    runner, env = call.daemon.jobs.get(), params.environment()
    if params.hold and params.branch:
        raise InvalidParams("hold: a job is either held or makes a branch")
    session = _session(call, params) if params.from_session else None
    task = (
        params.task
        if params.task.strip() or not session
        else f"Finish the work of session {session['sessionId']}"
    )
    if not (task.strip() or params.dry_run):
        raise InvalidParams("task: say what is to be done, with --task")
    earlier = runner.get(params.after) if params.after else None
    if earlier and earlier.state not in ACTIVE and (obstacle := earlier.why_no_follow_up()):
        raise OpenHarnessError(obstacle)
    options, approvals = Options(**params.options()), Approvals(call.daemon.userdata)
    team = _team(call, params, earlier, session)
    if params.dry_run:
        return runner.plan(team, options, env).dry_run(task, approvals)
    job = runner.start(
        params.approved(team, approvals),
        task,
        options,
        env,
        after=earlier.id if earlier else None,
        from_session=session["sessionId"] if session else None,
        without_undo=params.yes or params.without_undo,
    )
    return runner.wait(job.id, None, call.cancelled) if params.wait else job


def _session(call: Call, params: StartParams) -> Session:
    """Find the session to go on with. It must have stopped, and its files must be in this tree."""
    query = Query(roots_of(params.environment()), params.project, everything=True, is_hint=True)
    session, _ = call.daemon.catalog.get(params.from_session or "", query, call.cancelled)
    name, directory = session["sessionId"], session["cwd"]
    if session["state"] in ("working", "waiting"):
        raise OpenHarnessError(
            f"session {name} is still {session['state']}; let it end, or stop it"
        )
    is_here = session["relation"] in ("exact", "subdirectory")
    if directory and not is_here and os.path.isdir(directory):
        raise OpenHarnessError(f"session {name} has its files in {directory}; start the job there")
    if params.branch and _has_uncommitted_edits(call, params, name):
        raise OpenHarnessError(
            f"a branch would lack the uncommitted work of session {name}; commit that first"
        )
    return session


def _has_uncommitted_edits(call: Call, params: StartParams, session_id: str) -> bool:
    env, project = params.environment(), project_directory(params.project)
    written = map(os.path.realpath, call.daemon.catalog.files_written(session_id, roots_of(env)))
    paths = [f":(literal){path}" for path in written if Path(path).is_relative_to(project)]
    status = ("status", "--porcelain", "--untracked-files=all", "--", *paths[:1000])
    return bool(paths and run_git(*status, cwd=project, env=env, ok=(0, 128)).stdout)


def _team(call: Call, params: StartParams, earlier: Job | None, session: Session | None) -> Team:
    project, slug, agent = project_directory(params.project), params.team, params.agent
    if agent and slug:
        raise InvalidParams("agent: name either a team or an agent")
    if (params.review or params.allow) and not agent:
        raise InvalidParams("agent: --review and --allow need --agent")
    if not (agent or slug) and earlier and earlier.project == str(project):
        if earlier.built_in:
            return one_agent.team(project, Manifest.model_validate(earlier.built_in))
        slug = earlier.team
    if not (agent or slug) and session and not find_teams(team_root(project)):
        agent = session["agent"]
    if not agent:
        return load_team(choose_team(project, slug), params.environment())
    proposed = {} if params.check or params.no_checks else _proposed(call, project, params)
    checks = params.check or proposed.get("checks", [])
    built_in = one_agent.manifest(agent, params.review, checks, params.allow, proposed.get("setup"))
    return one_agent.team(project, built_in)


def _proposed(call: Call, project: Path, params: StartParams) -> dict[str, Any]:
    """Return the checks and setup that the Builder proposes. It is slow to load, so only here."""
    from openharness_daemon.builder.analysis.analyze import analyze
    from openharness_daemon.builder.planning.checks import checks_and_setup

    path = params.environment().get("PATH")
    analysis = run_in_worker(analyze, project, {}, path, cancelled=call.cancelled)
    return checks_and_setup(analysis, {})


class ResumeParams(RunParams, JobParams):
    this_branch: bool = False
    """Go on with the branch that is checked out now, though the job began on another."""
    message: str | None = Field(None, max_length=LONGEST_TASK)
    """For every teammate that runs from now on, such as the answer to a blocked one."""


@method("jobs.resume")
def resume(call: Call, params: ResumeParams) -> Job:
    """Redo what did not succeed, or end a wait, with the team as it is approved now."""
    runner, env = call.daemon.jobs.get(), params.environment()
    job = runner.found_from(params.job_id, params.project, env)
    approvals = Approvals(call.daemon.userdata)
    if job.state == "succeeded":
        raise OpenHarnessError(
            f"job {job.id} cannot be resumed: its state is succeeded; "
            f"follow it up with `ohctl run --after {job.id} --task TEXT`"
        )
    if not job.waits_until:
        check_transition(job.id, job.state, "queued")
    if job.built_in:
        team = one_agent.team(project_directory(job.project), Manifest.model_validate(job.built_in))
    else:
        team = load_team(choose_team(job.project, job.team), env)
    if team.project != job.project:
        raise OpenHarnessError(f"{job.project} no longer has the team {job.team}")
    job = runner.resume(
        job.id,
        params.approved(team, approvals),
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
    job = runner.get(params.job_id)
    if job.to_import:  # Otherwise the store has all that a patch needs.
        job = runner.found_from(job.id, params.project, env)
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
    branch: BranchName | None = None
    """Leave the tree alone, and make the result a commit on a new branch of this name."""


@method("jobs.apply")
def apply(call: Call, params: ApplyParams) -> Job:
    """Merge a held job's result into the tree as it now is. A conflict writes nothing."""
    runner, env = call.daemon.jobs.get(), params.environment()
    job = runner.found_from(params.job_id, params.project, env)
    return runner.apply(job.id, env, params.branch)


@method("jobs.discard")
def discard(call: Call, params: HeldParams) -> Job:
    """Drop a held result, or give up a job that is `unfinished`."""
    runner, env = call.daemon.jobs.get(), params.environment()
    return runner.discard(runner.found_from(params.job_id, params.project, env).id, env)
