"""The manifest's models. `validation` reads them and checks the rules between fields."""

import contextlib
from collections.abc import Iterator
from datetime import datetime
from typing import Annotated, Any, Literal, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    StringConstraints,
    WithJsonSchema,
)
from pydantic.json_schema import GenerateJsonSchema

from openharness_agents import AGENTS, find_agent
from openharness_agents.contract.launching.launcher import launchers

INHERIT = "inherit"
TEAMMATE_AGENTS = list(launchers())
DEFAULT_AGENT = TEAMMATE_AGENTS[0]
ALIAS_OWNERS = {alias: name for name, agent in AGENTS.items() for alias in agent.model_aliases}
# These names of models are read in any letter case.
MODEL_WORDS = [INHERIT, *ALIAS_OWNERS]

PhaseName = Literal["plan", "run", "sync"]
Mode = Literal["acceptEdits", "default", "bypassPermissions"]
PHASE_ORDER: tuple[PhaseName, ...] = get_args(PhaseName)

SPEC_ID = r"^HARNESS-[A-Z0-9]+(-[A-Z0-9]+)*-[0-9]+$"
VERSION = r"^[0-9]+\.[0-9]+\.[0-9]+$"
SLUG = r"^[a-z0-9][a-z0-9-]*$"
TEAMMATE_NAME = r"^[A-Za-z0-9]([A-Za-z0-9-]*[A-Za-z0-9])?$"
MODEL = r"^[^-\s\x00-\x1f\x7f][^\x00-\x1f\x7f]*$"
SKILL_NAME = r"^[^./\\\x00-\x1f\x7f][^/\\\x00-\x1f\x7f]*$"
NOT_BLANK = r"^\s*[^\s\x00][^\x00]*$"

PATTERN_RULES = {
    SPEC_ID: "HARNESS-{DOMAIN}-{NUM} in capitals and digits, such as HARNESS-BACKEND-001",
    VERSION: "X.Y.Z, such as 1.0.0",
    SLUG: "lower-case letters, digits and hyphens, not starting with a hyphen",
    TEAMMATE_NAME: "letters, digits and inner hyphens",
    MODEL: "inherit, sonnet, opus or another model name, with no leading hyphen",
    SKILL_NAME: "the name of a skill, not a path",
    NOT_BLANK: "text that is not blank and holds no NUL character",
}

# Names become file names, and the checks between teammates are quadratic.
MAX_NAME_LENGTH = 120
MAX_TEAMMATES = 200
# Each round runs teammates again, at their full cost.
MAX_FIX_ROUNDS = 20


def _iso_8601(value: str) -> str:
    try:
        datetime.fromisoformat(value.upper())
    except ValueError:
        raise ValueError("an ISO 8601 time, such as 2026-07-01T10:00:00Z") from None
    return value


def _agent_name(value: str) -> str:
    with contextlib.suppress(ValueError):
        if (name := find_agent(value).name) in TEAMMATE_AGENTS:
            return name
    raise ValueError("an agent that can be a teammate, one of " + ", ".join(TEAMMATE_AGENTS))


def _inside_project(glob: str) -> str:
    if ".." in glob.split("/"):
        raise ValueError("a glob inside the project, such as src/**")
    return glob


Text = Annotated[str, StringConstraints(pattern=NOT_BLANK)]
Name = Annotated[str, StringConstraints(pattern=TEAMMATE_NAME, max_length=MAX_NAME_LENGTH)]
Slug = Annotated[str, StringConstraints(pattern=SLUG, max_length=MAX_NAME_LENGTH)]
SkillName = Annotated[str, StringConstraints(pattern=SKILL_NAME, max_length=MAX_NAME_LENGTH)]
Glob = Annotated[Text, AfterValidator(_inside_project)]
AgentName = Annotated[
    str,
    AfterValidator(_agent_name),
    WithJsonSchema({"type": "string", "enum": TEAMMATE_AGENTS}),
]


class ManifestPart(BaseModel):
    """An object of the manifest. Unknown keys are kept, so that a newer file survives an edit."""

    model_config = ConfigDict(strict=True, extra="allow")


class Teammate(ManifestPart):
    """One run of an agent CLI."""

    name: Name = Field(description="Unique in its phase; names .claude/agents/harness/<name>.md.")
    role: Text = Field(description="What it does, in any language.")
    model: str = Field(
        default=INHERIT, pattern=MODEL, description="inherit, or a model name that its agent takes."
    )
    mode: Mode = Field(default="acceptEdits", description="What it may do unasked.")
    skills: list[SkillName] = Field(default=[], description="Names of skills to preload.")
    isolation: Literal["worktree_optional"] | None = Field(
        default=None, description="Consecutive teammates with worktree_optional run in parallel."
    )
    agent: AgentName = Field(default=DEFAULT_AGENT, description="The CLI that runs it.")
    writes: list[Glob] | None = Field(
        default=None, description="Globs of what it will change; [] means that it only reads."
    )
    depends_on: list[Name] = Field(
        default=[], description="Teammates of this or an earlier phase whose results it needs."
    )
    allow: list[Text] = Field(default=[], description="Shell commands that it may run unasked.")
    fallback: list[AgentName] = Field(
        default=[], description="Agents that take over, in this order, at a usage limit."
    )


class Phase(ManifestPart):
    """A stage of a job."""

    name: PhaseName = Field(description="Phases run in the order plan, run, sync.")
    description: str | None = Field(default=None, description="The phase's aim.")
    teammates: list[Teammate] = Field(
        default=[], max_length=MAX_TEAMMATES, description="Who works in it, in order."
    )


class BuilderNotes(ManifestPart):
    """What the Builder needs to write the agent files again. A job does not read it."""

    answers: dict[str, str] = Field(
        default={}, description="The interview's answers, the goal included."
    )
    specialties: dict[str, str] = Field(default={}, description="The specialty of each teammate.")
    checksum: str | None = Field(
        default=None, description="Shows whether a person changed the manifest."
    )


class Manifest(ManifestPart):
    """A team of agents for one project."""

    model_config = ConfigDict(title="OpenHarness team manifest")

    spec_id: str = Field(
        pattern=SPEC_ID, max_length=MAX_NAME_LENGTH, description="HARNESS-{DOMAIN}-{NUM}."
    )
    name: Text = Field(description="The team's name, shown to people.")
    version: str = Field(pattern=VERSION, description="X.Y.Z.")
    created_at: Annotated[str, AfterValidator(_iso_8601)] = Field(description="ISO 8601.")
    worktree_isolation: Literal["L1_optional", "none"] = Field(
        description="With L1_optional a job works in a private copy; with none, in your own files."
    )
    phases: list[Phase] = Field(description="Each of plan, run and sync at most once.")
    slug: Slug | None = Field(
        default=None, description="The team's name in commands; by default the domain plus -team."
    )
    setup: Text | None = Field(default=None, description="A command to run in each new copy.")
    checks: list[Text] = Field(
        default=[], description="Commands that must exit 0 before a job succeeds, such as tests."
    )
    protected: list[Glob] = Field(
        default=[], description="Globs of further files that count as the project's tests."
    )
    fix_rounds: int = Field(
        default=2, ge=0, le=MAX_FIX_ROUNDS, description="How often a failure goes back to the team."
    )
    builder: BuilderNotes | None = Field(default=None, description="Written by the Builder.")

    @property
    def team_slug(self) -> str:
        return self.slug or slug_of(self.spec_id)

    def ordered_phases(self) -> list[Phase]:
        return sorted(self.phases, key=lambda phase: PHASE_ORDER.index(phase.name))

    def teammates(self) -> Iterator[Teammate]:
        """The declared teammates, in the order in which they run."""
        for phase in self.ordered_phases():
            yield from phase.teammates


def slug_of(spec_id: str) -> str:
    domain = spec_id.removeprefix("HARNESS-").rpartition("-")[0]
    return f"{domain.lower()}-team"


class _Untitled(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: object) -> bool:
        return False  # The title "Spec Id" would add nothing to the key `spec_id`.


def json_schema() -> dict[str, Any]:
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return dialect | Manifest.model_json_schema(schema_generator=_Untitled)
