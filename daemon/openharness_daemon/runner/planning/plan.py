"""Everything that is decided before a launch: waves, places, models, and whether it can run."""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from openharness_agents import AGENTS, roots_of
from openharness_agents.contract.launching.launcher import launchers
from openharness_agents.contract.launching.permissions import Permissions
from openharness_daemon.catalog.catalog import Catalog
from openharness_daemon.errors import OpenHarnessError
from openharness_daemon.git import GitError, branch
from openharness_daemon.git.listing import check_ready
from openharness_daemon.git.repo import NoRepositoryError, Repo, locate
from openharness_daemon.runner.job.records import Options, PublicModel, ScheduledTeammate, Teammate
from openharness_daemon.runner.planning import schedule
from openharness_daemon.runner.planning.schedule import Placement
from openharness_daemon.teams import manager_docs, manifest
from openharness_daemon.teams.approval_text import IN_PLACE_RISK, copy_command, describe
from openharness_daemon.teams.approvals import Approvals
from openharness_daemon.teams.manifest import INHERIT, Phase
from openharness_daemon.teams.team import Team


class PlannedTeammate(ScheduledTeammate):
    mode: str
    notes: list[str]
    """What its agent cannot enforce."""
    fallback: list[str]
    """The agents that would take over at a usage limit, in order."""


class DryRun(PublicModel):
    project: str
    team: str
    task: str
    approved: bool = True
    gate: str
    """What an approval of the team covers, as text for a person."""
    in_place: bool
    """The team would work in the project directory itself, and not in a private copy."""
    undoable: bool
    """False outside git, where a job needs `yes` or `withoutUndo`."""
    obstacles: list[str]
    """What would keep the job from starting, the approval aside."""
    warnings: list[str]
    teammates: list[PlannedTeammate]
    """In running order."""
    checks: list[str]
    """The commands that must pass."""
    fix_rounds: int
    """How often a failure would go back to the team."""


@dataclass
class TeammatePlan:
    """A teammate, with all that is decided about its launch."""

    phase: Phase
    spec: manifest.Teammate
    record: Teammate
    model: str | None
    permissions: Permissions
    notes: list[str]
    checks: list[str]
    # Each fallback is a plan for the same teammate on another agent.
    fallbacks: "list[TeammatePlan]" = field(default_factory=list)
    unusable_fallbacks: list[str] = field(default_factory=list)  # Each text gives the reason.

    @property
    def may_write(self) -> bool:
        return bool(self.permissions.editable())

    @property
    def is_writer(self) -> bool:
        """Whether this teammate is expected to make the task's changes."""
        only_assists = self.record.reviews or self.spec.name == manager_docs.NAME
        return self.may_write and self.phase.name != "plan" and not only_assists

    @property
    def agents(self) -> list[str]:
        return [each.spec.agent for each in (self, *self.fallbacks)]


@dataclass
class JobPlan:
    team: Team
    checks: list[str]
    repo: Repo | None = None
    in_place: bool = True
    outside_git: str | None = None  # It says why the job runs without git.
    waves: list[list[TeammatePlan]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    obstacles: list[str] = field(default_factory=list)

    def teammates(self) -> list[TeammatePlan]:
        return [planned for wave in self.waves for planned in wave]

    def dry_run(self, task: str, approvals: Approvals) -> DryRun:
        preview = DryRun(
            project=self.team.project,
            team=self.team.slug,
            task=task,
            gate=describe(self.team),
            in_place=self.in_place,
            undoable=not self.outside_git,
            obstacles=self.obstacles,
            warnings=self.warnings,
            teammates=[
                PlannedTeammate(
                    **vars(planned.record),
                    mode=planned.spec.mode,
                    notes=planned.notes,
                    fallback=[other.spec.agent for other in planned.fallbacks],
                )
                for planned in self.teammates()
            ],
            checks=self.checks,
            fix_rounds=self.team.manifest.fix_rounds,
        )
        try:
            approvals.require(self.team)
        except OpenHarnessError as error:
            preview.approved = False
            preview.warnings.append(str(error))
        return preview


def make_plan(
    team: Team,
    options: Options,
    env: Mapping[str, str],
    catalog: Catalog,
    scratch: Path,
    has_held_work: bool = False,
) -> JobPlan:
    checks = options.check if options.no_checks else [*team.manifest.checks, *options.check]
    plan = JobPlan(team, list(dict.fromkeys(checks)), warnings=team.warnings())
    in_git = _find_repository(plan, env, scratch, options.branch)
    if not (options.lands or in_git):
        flag = "--hold" if options.hold else "--branch"
        plan.obstacles.append(f"{flag} needs git, which makes the private copy")
    wants_copy = team.manifest.worktree_isolation != "none" or not options.lands or has_held_work
    plan.in_place = not (in_git and wants_copy)
    if in_git and plan.in_place:
        plan.warnings.append(f"{IN_PLACE_RISK}; for a private copy, run {copy_command(team)}")
    plan.warnings += (
        f"the check `{check}` names the project's directory, so it may test your tree "
        "and not the job's copy; use relative paths"
        for check in plan.checks
        if not plan.in_place and team.project in check
    )
    inherited = _inherited_models(plan, options.model, env, catalog)
    for phase in team.phases():
        for wave in schedule.waves(phase.teammates):
            placed = [(teammate, _place(team, teammate, wave)) for teammate in wave]
            if in_git or not any(placement.isolated for _, placement in placed):
                plan.waves.append([_plan_teammate(plan, phase, *one, inherited) for one in placed])
                continue
            for teammate, placement in placed:
                reason = f"outside git its wave runs one at a time ({placement.reason})"
                alone = Placement(False, reason)
                plan.waves.append([_plan_teammate(plan, phase, teammate, alone, inherited)])
            names = ", ".join(teammate.name for teammate in wave)
            plan.warnings.append(f"outside git there are no worktrees: {names} run one at a time")
    for planned in plan.teammates():
        _add_fallbacks(plan, planned, options, env)
        planned.record.reviews = _reviews(planned, plan.teammates())
    _check_agents(plan, options, env)
    return plan


def _reviews(planned: TeammatePlan, team: list[TeammatePlan]) -> bool:
    """A reviewer has `review` in its name, or only reads what an earlier wave has written."""
    if planned.phase.name == "plan":
        return False
    if "review" in planned.spec.name.lower():
        return True
    earlier = (other for other in team if other.record.wave < planned.record.wave)
    follows_a_writer = any(other.may_write and other.phase.name != "plan" for other in earlier)
    return not planned.may_write and (follows_a_writer or "review" in planned.spec.role.lower())


def _find_repository(
    plan: JobPlan, env: Mapping[str, str], scratch: Path, branch_name: str | None
) -> bool:
    try:
        plan.repo = locate(Path(plan.team.project), env, scratch)
        check_ready(plan.repo)
        _check_state_directory(plan.repo)
        if branch_name:
            branch.check_name(plan.repo, branch_name)
    except NoRepositoryError as why:
        plan.outside_git = f"{why}, so the team works in your own files, with no undo and no diff"
        plan.warnings.append(plan.outside_git)
        return False
    except GitError as error:
        plan.obstacles.append(str(error))
    return True


def _check_state_directory(repo: Repo) -> None:
    """A state directory in the project must be ignored, or each snapshot would hold the store."""
    state_dir = repo.scratch.parent
    if not state_dir.is_relative_to(repo.top):
        return
    if repo.call("check-ignore", "-q", str(state_dir), ok=(0, 1)).returncode != 0:
        raise GitError(f"the state directory {state_dir} lies in the project; add it to .gitignore")


def _place(team: Team, teammate: manifest.Teammate, wave: list[manifest.Teammate]) -> Placement:
    if team.manifest.worktree_isolation == "none":
        return Placement(False, "worktree_isolation is none")
    return schedule.place(teammate, wave, Path(team.project))


def _plan_teammate(
    plan: JobPlan,
    phase: Phase,
    teammate: manifest.Teammate,
    placement: Placement,
    models: dict[str, str],
) -> TeammatePlan:
    """Plan a teammate of the wave that is added to the plan next."""
    model = models.get(teammate.agent) if teammate.model == INHERIT else teammate.model
    record = Teammate(
        name=teammate.name,
        phase=phase.name,
        agent=teammate.agent,
        model=model,
        writes=teammate.writes,
        wave=len(plan.waves) + 1,
        isolated=placement.isolated,
        isolation_reason=placement.reason,
    )
    permissions, notes = plan.team.permissions(teammate), plan.team.caveats(teammate)
    return TeammatePlan(phase, teammate, record, model, permissions, notes, plan.checks)


def _add_fallbacks(
    plan: JobPlan, planned: TeammatePlan, options: Options, env: Mapping[str, str]
) -> None:
    """A fallback that cannot be used is only a warning, since it may never be needed."""
    teammate = planned.spec
    _, *agents = dict.fromkeys([teammate.agent, *teammate.fallback, *options.fallback])
    for agent in agents:
        try:
            permissions = plan.team.fallback_permissions(teammate, agent)
            find_cli(agent, env)
        except OpenHarnessError as error:
            planned.unusable_fallbacks.append(reason := f"{agent} cannot take over: {error}")
            if reason not in plan.warnings:
                plan.warnings.append(reason)
            continue
        is_own = AGENTS[agent].launcher.own_models.search(options.model or "")
        spec = teammate.model_copy(update={"agent": agent})
        model = options.model if is_own else None
        planned.fallbacks.append(
            replace(planned, spec=spec, model=model, permissions=permissions, fallbacks=[])
        )


def _inherited_models(
    plan: JobPlan, chosen: str | None, env: Mapping[str, str], catalog: Catalog
) -> dict[str, str]:
    """What `inherit` means for each agent. An agent with no entry uses its own default."""
    teammates = [teammate for phase in plan.team.phases() for teammate in phase.teammates]
    inheriting = {teammate.agent for teammate in teammates if teammate.model == INHERIT}
    models = {agent: model for agent in inheriting if (model := _caller_model(agent, env, catalog))}
    if chosen and chosen != INHERIT:
        owners = {name for name, it in launchers().items() if it.own_models.search(chosen)}
        # A name that no vendor claims, such as a local model's, is safe with one agent only.
        receiving = inheriting & owners if owners or len(inheriting) > 1 else inheriting
        models |= dict.fromkeys(receiving, chosen)
        if others := sorted(inheriting - receiving):
            plan.warnings.append(
                f"--model {chosen} is not known as a model of {' or '.join(others)}, and is not "
                "used there; name a teammate's model in the manifest"
            )
    return models


def _caller_model(agent: str, env: Mapping[str, str], catalog: Catalog) -> str | None:
    session_id = env.get(AGENTS[agent].session_variable)
    session = catalog.find(session_id, roots_of(env)) if session_id else None
    model: str | None = session["model"] if session and session["agent"] == agent else None
    return model if model and model[0].isalnum() else None


def _check_agents(plan: JobPlan, options: Options, env: Mapping[str, str]) -> None:
    for agent in dict.fromkeys(planned.spec.agent for planned in plan.teammates()):
        try:
            find_cli(agent, env)
        except OpenHarnessError as error:
            plan.obstacles.append(str(error))
    if not options.allow_bypass and (names := plan.team.bypassing()):
        plan.obstacles.append(
            f"{', '.join(names)} would run with bypassPermissions; accept that with --allow-bypass"
        )


def find_cli(agent: str, env: Mapping[str, str]) -> str:
    command, label = AGENTS[agent].command, AGENTS[agent].label
    if program := shutil.which(command, path=env.get("PATH")):
        return program
    raise OpenHarnessError(f"`{command}` is not on PATH: install {label}")
