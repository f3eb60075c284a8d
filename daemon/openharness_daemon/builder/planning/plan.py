"""Turns an analysis and the answers so far into a manifest, with a reason for each choice."""

import shutil
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from openharness_agents import AGENTS
from openharness_daemon.builder.analysis.model import Analysis, Toolchain, abridged
from openharness_daemon.builder.knowledge import PROFILES, WORK
from openharness_daemon.builder.ownership import with_checksum
from openharness_daemon.builder.planning import access, checks
from openharness_daemon.builder.planning.agent_files import agent_files
from openharness_daemon.builder.planning.interview import MIXED, Interview, with_answers
from openharness_daemon.builder.planning.lineup import ChosenTeammate, Lineup, teammate_name
from openharness_daemon.builder.planning.naming import TeamNames
from openharness_daemon.builder.planning.skills import choose_skills, describe_skills
from openharness_daemon.builder.planning.store import Draft
from openharness_daemon.teams.manifest import (
    DEFAULT_AGENT,
    INHERIT,
    PHASE_ORDER,
    TEAMMATE_AGENTS,
    Manifest,
)

Json = dict[str, Any]
LONGEST_GOAL_IN_AIM = 200


def make_plan(
    project: Path, analysis: Analysis, answers: Mapping[str, str], env: Mapping[str, str]
) -> Draft:
    return _Planner(project, analysis, Interview(answers), env).draft()


class _Planner:
    def __init__(
        self, project: Path, analysis: Analysis, interview: Interview, env: Mapping[str, str]
    ) -> None:
        self.interview, self.env = interview, env
        self.warnings = list(analysis.warnings)
        self.lineup = Lineup(analysis, interview)
        self.reasons = [(f"{len(self.lineup.teammates)} teammates", self.lineup.size_reason)]
        self.models: dict[tuple[str, str], list[str]] = {}
        self._ask_limits(analysis)
        self.analysis = with_answers(analysis, interview.settled)
        self.names = TeamNames(project, analysis, self.lineup, interview)
        self.skills = describe_skills(project, env, self.warnings)
        keys = [teammate.specialty.key for teammate in self.lineup.implementers]
        self.places = access.divide_code(self.analysis, keys) if keys else {}
        self._choose_parallel()
        self.agent, self.reviewing_agent = self._choose_agents()

    def draft(self) -> Draft:
        names = self.names
        replaced = names.replaces.parsed.data if names.replaces else {}
        teammates = [self._entry(teammate) for teammate in self.lineup.teammates]
        for (model, why), teammate_names in self.models.items():
            self.reasons.append((f"model {model} for {', '.join(teammate_names)}", why))
        self.reasons.append(("isolation L1_optional", "a job works in a copy of your files"))
        manifest: Json = {
            "spec_id": names.spec_id,
            "name": names.name,
            "slug": names.slug,
            "version": "1.0.0",
            "created_at": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
            "worktree_isolation": "L1_optional",
        }
        manifest |= self._choose_checks()
        manifest["phases"] = self._phases(teammates)
        pairs = zip(teammates, self.lineup.teammates, strict=True)
        specialties = {entry["name"]: teammate.specialty.key for entry, teammate in pairs}
        manifest["builder"] = {"answers": self.interview.settled, "specialties": specialties}
        if names.replaces:
            self.warnings.append(f"this plan replaces the team {names.slug} in {names.path}")
        return Draft(
            project=str(names.project),
            manifest_path=names.path,
            manifest=with_checksum(manifest),
            agent_files=agent_files(Manifest.model_validate(manifest), names.path, self.analysis),
            replaces=replaced or None,
            questions=self.interview.open,
            reasons=self.reasons,
            warnings=self.warnings,
        )

    def _ask_limits(self, analysis: Analysis) -> None:
        keys = {teammate.specialty.key for teammate in self.lineup.implementers} - {"docs"}
        database = analysis.areas.get("database")
        if "database" in self.lineup.goal.excluded:
            self.interview.assume("schema", "no")
        may_migrate = "database" in keys or (keys and self.lineup.work == "feature")
        if may_migrate and database and database.migrations:
            reason = (
                f"There are migrations in {abridged(database.migrations)}, so live data may exist."
            )
            self.interview.ask("schema", reason, "yes")
        if keys and "library" in analysis.areas and self.lineup.work != "fix":
            reason = f"Others depend on it: {analysis.areas['library'].evidence[0]}."
            self.interview.ask("compatibility", reason, "keep")
        checks.ask_test_command(analysis, self.interview)

    def _choose_parallel(self) -> None:
        """Implementers work at the same time by default only where no file belongs to two."""
        teammates = self.lineup.implementers
        if len(teammates) < 2:
            return
        apart = access.without_overlaps(self.analysis, self.places)
        shared = access.shared_place(apart)
        if self.analysis.in_git and not shared:
            topics = " and ".join(teammate.specialty.topic for teammate in teammates)
            reason = f"The team has {len(teammates)} of them, for {topics}."
            self.interview.ask("parallel", reason, "yes")
        parallel = self.interview.assume("parallel", "no") == "yes"
        for teammate in teammates:
            teammate.parallel = parallel
        if parallel and not shared:
            self.places = apart
        if shared and not parallel:
            self.reasons.append(("one implementer at a time", f"two of them own {shared}"))

    def _choose_agents(self) -> tuple[str, str]:
        """The agent that does the work, and the agent that reviews it."""
        path = self.env.get("PATH")
        found = [name for name in TEAMMATE_AGENTS if shutil.which(AGENTS[name].command, path=path)]
        default = next(iter(found), DEFAULT_AGENT)
        if len(found) > 1:
            choices = {name: AGENTS[name].label for name in found}
            labels = list(choices.values())
            choices[MIXED] = f"{labels[0]} builds, and {labels[1]} checks its work"
            reason = f"{' and '.join(labels)} are installed."
            self.interview.ask("agent", reason, default, choices)
        chosen = self.interview.assume("agent", default)
        pair = (chosen, chosen)
        if chosen == MIXED:
            pair = (default, found[1] if len(found) > 1 else default)
        if "agent" in self.interview.given:
            why = "your choice"
        else:
            why = "the only agent installed" if len(found) == 1 else "the default"
        self.reasons.append((f"agent {' and '.join(dict.fromkeys(pair))}", why))
        return pair

    def _entry(self, teammate: ChosenTeammate) -> Json:
        specialty, profile = teammate.specialty, PROFILES[teammate.specialty.profile]
        name = self.names.free_name(teammate_name(specialty, self.analysis.language))
        agent = AGENTS[self.reviewing_agent if specialty.profile == "reviewer" else self.agent]
        model = agent.routine_model if specialty.routine else INHERIT
        skills = choose_skills(specialty, self.analysis, self.skills)
        self.reasons.append((name, teammate.reason))
        self.models.setdefault((model, _model_reason(specialty.routine, model)), []).append(name)
        for skill, words in skills.items():
            self.reasons.append((f"{name} with {skill}", f"an installed skill about {words}"))
        entry = {
            "name": name,
            "role": self._role(teammate),
            "agent": agent.name,
            "model": model,
            "mode": "acceptEdits" if profile.edits else "default",
            "skills": list(skills),
            "isolation": "worktree_optional" if teammate.parallel else None,
            "writes": self._writes(teammate),
            "allow": self._allow(teammate) or None,
        }
        return {key: value for key, value in entry.items() if value is not None}

    def _allow(self, teammate: ChosenTeammate) -> list[str]:
        chains = self._toolchains(teammate)
        allow = access.allow_of(teammate.specialty, self.analysis, chains)
        keys = [key for key in self.places if key != "docs"]
        # With no database engineer, the schema belongs to the owner of the rest of the code.
        if keys and "database" not in keys and teammate.specialty.key == access.default_owner(keys):
            allow += [chain.generate for chain in chains if chain.generate]
        return allow

    def _writes(self, teammate: ChosenTeammate) -> list[str] | None:
        writes = access.writes_of(teammate.specialty, self.analysis, self.places)
        database = self.analysis.areas.get("database")
        if writes and database and self.interview.settled.get("schema") == "no":
            writes = [g for g in writes if g.rstrip("*") not in database.migrations] or None
        # A folded glob is wider, and could reach into the files of a parallel teammate.
        folds = teammate.specialty.key == "database" and not teammate.parallel
        return access.folded(writes) if writes and folds else writes

    def _toolchains(self, teammate: ChosenTeammate) -> list[Toolchain]:
        implementers = self.lineup.implementers
        writes = self._writes(teammate) if teammate in implementers else None
        others = [self._writes(other) or [] for other in implementers]
        directories = access.directories_of(self.analysis, writes or [], others)
        return access.toolchains_for(self.analysis, directories)

    def _role(self, teammate: ChosenTeammate) -> str:
        specialty, answers = teammate.specialty, self.interview.settled
        role = specialty.role
        if specialty.key == "database" and answers.get("schema") == "no":
            role = "Owns the queries, and leaves the schema as it is"
        used = [
            u.framework.name for u in self.analysis.frameworks if u.framework.area == specialty.key
        ]
        if not used and specialty.profile in ("implementer", "tester") and specialty.key != "docs":
            used = [self.analysis.language] if self.analysis.language else []
        if used:
            role += f" ({', '.join(used[:3])})"
        if specialty.key == self.lineup.focus and len(self.lineup.implementers) > 1:
            role += "; its needs come first"
        if specialty.profile == "implementer" and answers.get("compatibility") == "break":
            role += "; may break compatibility"
        return role

    def _phases(self, entries: list[Json]) -> list[Json]:
        work, goal = WORK[self.lineup.work], " ".join(self.interview.settled["goal"].split())
        stated = self.interview.given.get("goal") and len(goal) <= LONGEST_GOAL_IN_AIM
        aims = {"plan": work.plan_aim, "run": work.run_aim + (f". Goal: {goal}" if stated else "")}
        pairs = list(zip(self.lineup.teammates, entries, strict=True))
        phases = [
            {"name": name, "description": aims[name], "teammates": in_phase}
            for name in PHASE_ORDER
            if (in_phase := [entry for teammate, entry in pairs if teammate.phase == name])
        ]
        if not work.changes_code:
            phases.append({"name": "sync", "teammates": []})
            self.reasons.append(("no manager-docs", "this team changes no behaviour to document"))
        return phases

    def _choose_checks(self) -> Json:
        fields = checks.checks_and_setup(self.analysis, self.interview.settled)
        if setup := fields.get("setup"):
            self.reasons.append((f"setup {setup}", "it installs what a job's copy lacks"))
        for command in fields.get("checks", ()):
            self.reasons.append((f"check {command}", "a job succeeds only if the tests pass"))
        self.warnings += checks.left_out(self.analysis)
        return fields


def _model_reason(routine: bool, model: str) -> str:
    if not routine:
        return "the work is deep reasoning, which gets the model that you use"
    if model == INHERIT:
        return "repetitive work, but its agent has no stable name for a cheaper model"
    return "repetitive work, which a faster and cheaper model does well"
