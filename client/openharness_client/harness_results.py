"""The shapes of the `harness.*` methods' results, for type checkers and for `rpc.discover`."""

from typing import Any, Literal

# Before Python 3.12, pydantic refuses the standard library's TypedDict.
from typing_extensions import TypedDict

TeamState = Literal["invalid", "inactive", "changed", "active"]


class Scale(TypedDict):
    """Source files only: ignored, vendored and generated ones do not count."""

    files: int
    lines: int
    size: str
    """`empty`, `small`, `medium` or `large`."""


class Gap(TypedDict):
    """Expertise that the project calls for and none of its own agents has."""

    area: str
    title: str
    evidence: list[str]


class CorePackage(TypedDict):
    """One of the largest directories of code."""

    path: str
    language: str
    files: int
    lines: int


class Structure(TypedDict):
    """Where things are, relative to the project."""

    core_packages: list[CorePackage]
    monorepo: bool
    packages: list[str]
    """The directories below the root that have a dependency file."""
    tests: list[str]
    """Globs that match the test files."""


class Commands(TypedDict):
    """The primary language's commands, as typed in the project's root."""

    test: str | None
    lint: str | None
    others: list[str]
    """Further checks, and those of other packages."""


class Evidence(TypedDict):
    """What the findings rest on."""

    languages: dict[str, int]
    """Lines by language."""
    frameworks: dict[str, str]
    test_command: str | None
    test_files: int
    agents: list[str]
    covered: dict[str, str]
    """The user's own agent for each area that is therefore no gap."""
    instructions: list[str]
    hot_spots: dict[str, int]
    """How many agent sessions edited each of the most edited files."""


class AnalysisResult(TypedDict):
    """What a project is, and which expertise it lacks."""

    languages: list[str]
    """The primary one first."""
    frameworks: list[str]
    scale: Scale
    existing_agents: int
    expertise_gaps: list[Gap]
    """The most pressing first."""
    structure: Structure
    dependencies: dict[str, list[str]]
    """The dependencies that each dependency file names."""
    commands: Commands
    evidence: Evidence
    warnings: list[str]


class Analyzed(TypedDict):
    """The answer to `harness.analyze`."""

    analysis_result: AnalysisResult


class Question(TypedDict):
    """An open question. The plan assumes its default."""

    key: str
    question: str
    reason: str
    default: str
    choices: list[str]
    """Empty where any text will do."""
    meanings: dict[str, str]
    """What each choice stands for."""


class Reason(TypedDict):
    """Why the plan made one choice."""

    choice: str
    reason: str


class Plan(TypedDict):
    """A team that is not written yet."""

    id: str
    project: str
    slug: str
    manifest: dict[str, Any]
    files: list[str]
    """What `harness.generate` would write, relative to the project."""
    questions: list[Question]
    reasons: list[Reason]
    gate: str
    """The text to show before asking for approval."""
    warnings: list[str]


class Outcome(TypedDict):
    """What was done to a team's files; with `dryRun`, what would be."""

    project: str
    slug: str
    written: list[str]
    removed: list[str]
    warnings: list[str]


class Edited(Outcome):
    """The answer to `harness.edit`."""

    offer: dict[str, Any]
    """For a team whose manifest is silent on checks, a `set` that would give it the project's."""


class Gated(Outcome):
    """The outcome of a step that needs the user's yes."""

    gate: str
    """The text to show before asking."""
    digest: str
    """Send it back with `yes`, and only what was shown is approved."""
    active: bool
    """Whether this call recorded the approval."""


class Problem(TypedDict):
    """Something wrong in one of a team's files."""

    file: str
    place: str
    """Such as `phases[1].teammates[0].mode` or `line 3, column 7`; empty for the whole file."""
    message: str


class Validation(TypedDict):
    """The answer to `harness.validate`."""

    slug: str
    valid: bool
    errors: list[Problem]
    warnings: list[Problem]


class TeammateStatus(TypedDict):
    """A teammate, as its manifest declares it."""

    name: str
    phase: str
    role: str
    agent: str
    model: str
    mode: str
    parallel: bool


class TeamStatus(TypedDict):
    """One team of a project."""

    slug: str
    name: str | None
    project: str
    manifest: str
    """Its path, relative to the project."""
    state: TeamState
    """`changed` means since the approval."""
    details: list[str]
    """What changed, or what is invalid."""
    approvedAt: str | None
    isolation: str | None
    checks: list[str]
    teammates: list[TeammateStatus]
    lastJob: dict[str, Any] | None
    """Its `id`, `state`, `task`, `createdAt` and `endedAt`."""
