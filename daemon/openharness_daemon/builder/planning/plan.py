"""Turns an analysis and the answers so far into a manifest, with a reason for each choice."""

import itertools
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from openharness_agents import AGENTS
from openharness_daemon.builder.analysis.model import Analysis, Toolchain, from_root, some
from openharness_daemon.builder.knowledge import PROFILES, WORK
from openharness_daemon.builder.ownership import sealed
from openharness_daemon.builder.planning import access
from openharness_daemon.builder.planning.interview import MIXED, Interview, Question, with_answers
from openharness_daemon.builder.planning.lineup import Seat, choose_lineup, teammate_name
from openharness_daemon.builder.planning.naming import choose_identity
from openharness_daemon.builder.planning.skills import choose_skills, describe_skills
from openharness_daemon.builder.writing.agent_files import agent_files
from openharness_daemon.teams.manifest import DEFAULT_AGENT, INHERIT, PHASE_ORDER, Manifest

Json = dict[str, Any]
LONGEST_GOAL_IN_AIM = 200


@dataclass
class Draft:
    """A team that is not written yet."""

    manifest_path: str
    manifest: Json
    agent_files: dict[str, str]
    questions: list[Question] = field(default_factory=list)
    reasons: list[tuple[str, str]] = field(default_factory=list)
    """Each choice, and why it was made."""
    warnings: list[str] = field(default_factory=list)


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
        self.lineup = choose_lineup(analysis, interview)
        self.reasons = [(f"{len(self.lineup.seats)} teammates", self.lineup.size_reason)]
        self.models: dict[tuple[str, str], list[str]] = {}
        self._ask_limits(analysis)
        self.analysis = with_answers(analysis, interview.settled)
        self.identity = choose_identity(project, analysis, self.lineup, interview)
        self.skills = describe_skills(project, env, self.warnings)
        keys = [seat.specialty.key for seat in self.lineup.implementers]
        self.places = access.divide_code(self.analysis, keys) if keys else {}
        self.agent, self.reviewing_agent = self._choose_agents()

    def draft(self) -> Draft:
        seats, identity = self.lineup.seats, self.identity
        teammates = [self._teammate(seat) for seat in seats]
        for (model, why), names in self.models.items():
            self.reasons.append((f"model {model} for {', '.join(names)}", why))
        parallel = [teammate for teammate in teammates if "isolation" in teammate]
        manifest: Json = {
            "spec_id": identity.spec_id,
            "name": identity.name,
            "slug": identity.slug,
            "version": "1.0.0",
            "created_at": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
            "worktree_isolation": self._choose_isolation(parallel),
        }
        if manifest["worktree_isolation"] != "none" and (setup := self._choose_setup()):
            manifest["setup"] = setup
        manifest["phases"] = self._phases(teammates)
        specialties = {t["name"]: s.specialty.key for t, s in zip(teammates, seats, strict=True)}
        manifest["builder"] = {"answers": self.interview.settled, "specialties": specialties}
        if identity.replaces:
            self.warnings.append(f"this plan replaces the team {identity.slug} in {identity.path}")
        files = agent_files(Manifest.model_validate(manifest), identity.path, self.analysis)
        questions = self.interview.open
        return Draft(identity.path, sealed(manifest), files, questions, self.reasons, self.warnings)

    def _ask_limits(self, analysis: Analysis) -> None:
        keys = {seat.specialty.key for seat in self.lineup.implementers} - {"docs"}
        database = analysis.areas.get("database")
        if "database" in self.lineup.goal.spared:
            self.interview.assume("schema", "no")
        if "database" in keys and database and database.migrations:
            self.interview.ask(
                "schema",
                "May the team change the database schema?",
                f"There are migrations in {some(database.migrations)}, so live data may exist.",
                "yes",
                {"yes": "through new migrations", "no": "it works within today's schema"},
            )
        if keys and "library" in analysis.areas and self.lineup.work != "fix":
            self.interview.ask(
                "compatibility",
                "Must code that uses this package keep working?",
                f"Others depend on it: {analysis.areas['library'].evidence[0]}.",
                "keep",
                {"keep": "add and deprecate only", "break": "a breaking change is fine if listed"},
            )
        if self.lineup.work != "docs" and not any(chain.test for chain in analysis.toolchains):
            self.interview.ask(
                "test-command",
                "Which command runs the tests?",
                "The project's files name none, and teammates run only what you allow.",
                "",
            )

    def _choose_agents(self) -> tuple[str, str]:
        """Who works, and who reviews."""
        path = self.env.get("PATH")
        found = [name for name, agent in AGENTS.items() if shutil.which(agent.command, path=path)]
        default = next(iter(found), DEFAULT_AGENT)
        if len(found) > 1:
            choices = {name: AGENTS[name].label for name in found}
            labels = list(choices.values())
            choices[MIXED] = f"{labels[0]} builds, and {labels[1]} checks its work"
            reason = f"{' and '.join(labels)} are installed."
            self.interview.ask(
                "agent", "Which agent should run the team?", reason, default, choices
            )
        chosen = self.interview.assume("agent", default)
        pair = (default, (found or [default])[:2][-1]) if chosen == MIXED else (chosen, chosen)
        if "agent" in self.interview.given:
            why = "your choice"
        else:
            why = "the only agent installed" if len(found) == 1 else "the default"
        self.reasons.append((f"agent {' and '.join(dict.fromkeys(pair))}", why))
        return pair

    def _teammate(self, seat: Seat) -> Json:
        specialty, profile = seat.specialty, PROFILES[seat.specialty.profile]
        language = self.analysis.language
        name = self.identity.free_name(teammate_name(specialty, language))
        has_reviewer = any(other.specialty.profile == "reviewer" for other in self.lineup.seats)
        checks = specialty.profile == ("reviewer" if has_reviewer else "tester")
        agent = AGENTS[self.reviewing_agent if checks else self.agent]
        model = agent.routine_model if specialty.routine else INHERIT
        skills = choose_skills(specialty, self.analysis, self.skills)
        writes = self._writes(seat)
        self.reasons.append((name, seat.reason))
        self.models.setdefault((model, _model_reason(specialty.routine, model)), []).append(name)
        for skill, words in skills.items():
            self.reasons.append((f"{name} with {skill}", f"an installed skill about {words}"))
        teammate = {
            "name": name,
            "role": self._role(seat),
            "agent": agent.name,
            "model": model,
            "mode": "acceptEdits" if profile.edits else "default",
            "skills": list(skills),
            "isolation": "worktree_optional" if seat.parallel else None,
            "writes": writes,
            "allow": access.allow_of(specialty, self.analysis, self._toolchains(seat)) or None,
        }
        return {key: value for key, value in teammate.items() if value is not None}

    def _writes(self, seat: Seat) -> list[str] | None:
        writes = access.writes_of(seat.specialty, self.analysis, self.places)
        database = self.analysis.areas.get("database")
        if writes and database and self.interview.settled.get("schema") == "no":
            writes = [g for g in writes if g.rstrip("*") not in database.migrations] or None
        return access.folded(writes) if writes and seat.specialty.key == "database" else writes

    def _toolchains(self, seat: Seat) -> list[Toolchain]:
        implementers = self.lineup.implementers
        writes = self._writes(seat) if seat in implementers else None
        others = [self._writes(other) or [] for other in implementers]
        directories = access.directories_of(self.analysis, writes or [], others)
        return access.toolchains_for(self.analysis, directories)

    def _role(self, seat: Seat) -> str:
        specialty, answers = seat.specialty, self.interview.settled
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

    def _phases(self, teammates: list[Json]) -> list[Json]:
        work, goal = WORK[self.lineup.work], " ".join(self.interview.settled["goal"].split())
        stated = self.interview.given.get("goal") and len(goal) <= LONGEST_GOAL_IN_AIM
        aims = {"plan": work.plan_aim, "run": work.run_aim + (f". Goal: {goal}" if stated else "")}
        seated = list(zip(self.lineup.seats, teammates, strict=True))
        phases = [
            {"name": name, "description": aims[name], "teammates": members}
            for name in PHASE_ORDER
            if (members := [teammate for seat, teammate in seated if seat.phase == name])
        ]
        if not work.changes_code:
            phases.append({"name": "sync", "teammates": []})
            self.reasons.append(("no manager-docs", "this team changes no behaviour to document"))
        return phases

    def _choose_isolation(self, parallel: list[Json]) -> str:
        isolation, why = "none", "the teammates work one after another, so they cannot collide"
        for first, second in itertools.combinations(parallel, 2):
            pair = f"{first['name']} and {second['name']} work at the same time"
            if where := access.overlap(first.get("writes"), second.get("writes")):
                isolation, why = "L1_optional", f"{pair}, and both may write {where}"
                break
            if shared := set(first.get("allow", ())) & set(second.get("allow", ())):
                isolation = "L1_optional"
                why = f"{pair}, and `{min(shared)}` would see the other's half-written code"
                break
            why = f"{pair}, but in separate packages with their own tests"
        self.reasons.append((f"isolation {isolation}", why))
        return isolation

    def _choose_setup(self) -> str:
        parallel = (seat for seat in self.lineup.seats if seat.parallel)
        chains = (chain for seat in parallel for chain in self._toolchains(seat))
        steps = list(dict.fromkeys(from_root(c.directory, c.setup) for c in chains if c.setup))
        setup = " && ".join(f"({s})" if len(steps) > 1 and "&&" in s else s for s in steps)
        if setup:
            self.reasons.append((f"setup {setup}", "a new worktree has no installed dependencies"))
        return setup


def _model_reason(routine: bool, model: str) -> str:
    if not routine:
        return "the work is deep reasoning, which gets the model that you use"
    if model == INHERIT:
        return "repetitive work, but its agent has no stable name for a cheaper model"
    return "repetitive work, which a faster and cheaper model does well"
