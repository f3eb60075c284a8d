import os
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from openharness_agents import roots_of
from openharness_client import harness_results as results
from openharness_daemon.builder import problems
from openharness_daemon.builder.analysis.analyze import analyze as analyze_project
from openharness_daemon.builder.analysis.model import Analysis
from openharness_daemon.builder.analysis.report import report
from openharness_daemon.builder.builder import Builder, Consent
from openharness_daemon.builder.editing import ManifestEdits
from openharness_daemon.builder.status import team_status
from openharness_daemon.errors import OpenHarnessError
from openharness_daemon.git.repo import NoRepositoryError, locate
from openharness_daemon.process.workers import run_in_worker
from openharness_daemon.rpc.params import AbsolutePath, Params
from openharness_daemon.rpc.registry import Call, method
from openharness_daemon.runner.job.records import Trial
from openharness_daemon.runner.job.store import JobStore
from openharness_daemon.teams import discovery
from openharness_daemon.teams.approvals import Approvals
from openharness_daemon.teams.manifest import json_schema
from openharness_daemon.teams.team import load_team

Environment = dict[str, Annotated[str, Field(pattern=r"^[^\x00]*$")]]


def _pairs(given: Any) -> Any:
    """Accept the `KEY=VALUE` texts of a repeated flag in place of an object."""
    texts = [given] if isinstance(given, str) else given
    if not isinstance(texts, list):
        return given
    for text in texts:
        if not isinstance(text, str) or "=" not in text:
            raise ValueError(f"expected KEY=VALUE, found {str(text)[:80]!r}")
    return dict(text.split("=", 1) for text in texts)


class WithEnv(Params):
    env: Environment | None = None
    """The user's PATH, HOME and agent variables, which say what is installed. Never stored."""

    def environment(self) -> dict[str, str]:
        return dict(os.environ) if self.env is None else self.env


class ProjectParams(WithEnv):
    project: AbsolutePath
    """The project's directory."""


class TeamParams(ProjectParams):
    team: str | None = None
    """The team's slug. It may be left out when there is only one."""

    def chosen(self) -> discovery.ManifestFile:
        return discovery.choose_team(self.project, self.team)


def _analyze(call: Call, project: Path, params: WithEnv) -> Analysis:
    edits = call.daemon.catalog.edit_counts(str(project), roots_of(params.environment()))
    path = params.environment().get("PATH")
    return run_in_worker(analyze_project, project, edits, path, cancelled=call.cancelled)


def _builder(call: Call, params: WithEnv) -> Builder:
    return Builder(call.daemon.userdata, params.environment())


def _status(call: Call, team: discovery.ManifestFile, params: WithEnv) -> results.TeamStatus:
    userdata = call.daemon.userdata
    last_job = JobStore(userdata).last_summary(str(team.project), team.slug)
    return team_status(team, Approvals(userdata), params.environment(), last_job)


@method("harness.analyze")
def analyze(call: Call, params: ProjectParams) -> results.Analyzed:
    """What the project is and which expertise it lacks. It runs none of the project's code."""
    project = discovery.project_directory(params.project)
    return {"analysis_result": report(_analyze(call, project, params))}


class PlanParams(ProjectParams):
    goal: str | None = None
    """What the team is for, in any language."""
    answer: Annotated[dict[str, str], BeforeValidator(_pairs, dict[str, str] | list[str])] = Field(
        default_factory=dict
    )
    """Answers to the plan's questions, by key."""


@method("harness.plan")
def plan(call: Call, params: PlanParams) -> results.Plan:
    """Plan a team. Open questions take their defaults, and nothing is written in the project."""
    project = discovery.project_directory(params.project)
    answers = params.answer | ({"goal": params.goal} if params.goal else {})
    return _builder(call, params).plan(project, _analyze(call, project, params), answers)


class GenerateParams(Consent, WithEnv):
    plan_id: str = Field(min_length=1, max_length=80)
    """The plan's id, or the start of it."""
    project: AbsolutePath | None = None
    """If given, the plan must be for this project."""
    activate: bool = False
    """Also register the team's command and record the approval, in the same step."""


@method("harness.generate")
def generate(call: Call, params: GenerateParams) -> results.Gated:
    """Write a plan's agent files and manifest, all or nothing."""
    builder = _builder(call, params)
    outcome = builder.generate(params.plan_id, params.project, params, params.activate)
    try:
        _check_git(call, Path(outcome["project"]), params)
    except OpenHarnessError as error:
        outcome["warnings"].append(str(error))
    return outcome


class ActivateParams(Consent, TeamParams):
    pass


@method("harness.activate")
def activate(call: Call, params: ActivateParams) -> results.Gated:
    """Check a team and the tools that it needs, register its command, and record the approval."""
    team = params.chosen()
    warnings = _check_git(call, team.project, params)
    outcome = _builder(call, params).activate(team, params)
    outcome["warnings"] += warnings
    return outcome


def _check_git(call: Call, project: Path, params: WithEnv) -> list[str]:
    """Raise if git would fail a job, and return a warning if the project has no repository."""
    try:
        locate(project, params.environment(), call.daemon.state_dir / "scratch")
    except NoRepositoryError as error:
        return [f"{error}, so a job has no worktrees and no undo"]
    return []


class CheckParams(TeamParams):
    env: Environment | None = None
    """The whole environment for the commands, as for `jobs.start`. Never stored."""


@method("harness.check")
def check(call: Call, params: CheckParams) -> Trial:
    """Run an approved team's setup and checks once in a copy. Hanging up stops them."""
    env = params.environment()
    team = Approvals(call.daemon.userdata).require(load_team(params.chosen(), env))
    return call.daemon.jobs.get().try_out(team, env, call.cancelled)


@method("harness.list")
def list_teams(call: Call, params: ProjectParams) -> list[results.TeamStatus]:
    """The project's teams, invalid ones included."""
    teams = discovery.find_teams(discovery.team_root(params.project))
    return [_status(call, team, params) for team in teams]


@method("harness.status")
def status(call: Call, params: TeamParams) -> results.TeamStatus:
    """A team's teammates, models, state and last job."""
    return _status(call, params.chosen(), params)


@method("harness.validate")
def validate(call: Call, params: TeamParams) -> results.Validation:
    """Every problem in a team's manifest and agent files."""
    return problems.validate(params.chosen(), params.environment())


class EditParams(ManifestEdits, TeamParams):
    set: Annotated[dict[str, Any], BeforeValidator(_pairs)] = Field(default_factory=dict)
    """Values for the team's `FIELD` or a teammate's `NAME.FIELD`."""
    force: bool = False
    """Also rewrite agent files that the user wrote or changed."""


@method("harness.edit")
def edit(call: Call, params: EditParams) -> results.Edited:
    """Change a manifest, and bring the agent files in line with it. It approves nothing."""
    team = params.chosen()
    analysis = _analyze(call, team.project, params)
    return _builder(call, params).edit(team, params, analysis, params.force)


class RemoveParams(TeamParams):
    team: str
    """The team's slug."""
    force: bool = False
    """Also remove files that the user wrote or changed."""


@method("harness.remove")
def remove(call: Call, params: RemoveParams) -> results.Outcome:
    """Remove a team's files and its approval."""
    return _builder(call, params).remove(params.chosen(), params.force)


@method("harness.schema")
def schema(call: Call, params: Params) -> dict[str, Any]:
    """The manifest's JSON Schema."""
    return json_schema()
