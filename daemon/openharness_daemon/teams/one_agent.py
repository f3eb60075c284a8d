"""The built-in team of a job that is given to one agent, with no manifest on disk."""

from collections.abc import Sequence
from pathlib import Path

from openharness_daemon.teams.manifest import Manifest, Phase, Teammate
from openharness_daemon.teams.team import BUILT_IN, Team, bare_team

SLUG = "one-agent"
_DEVELOPER = (
    "Do the whole task. Read the code and its tests first, follow the project's conventions, "
    "and add tests for what you change."
)
_REVIEWER = (
    "Review the change against the task. Judge the code and not the report: look for wrong "
    "behaviour, missing cases, and tests that were weakened or could not fail."
)


def manifest(
    agent: str, reviewer: str | None, checks: Sequence[str], allow: Sequence[str], setup: str | None
) -> Manifest:
    commands = list(dict.fromkeys([*checks, *allow]))
    teammates = [Teammate(name="developer", role=_DEVELOPER, agent=agent, allow=commands)]
    if reviewer:
        reviewing = Teammate(
            name="reviewer", role=_REVIEWER, agent=reviewer, writes=[], allow=[*checks]
        )
        teammates.append(reviewing)
    return Manifest(
        spec_id="HARNESS-ONE-AGENT-001",
        name="One agent",
        slug=SLUG,
        version="1.0.0",
        created_at="2027-01-01T00:00:00Z",
        worktree_isolation="L1_optional",
        setup=setup,
        checks=list(checks),
        phases=[Phase(name="run", teammates=teammates), Phase(name="sync")],
    )


def team(project: Path, built_in: Manifest) -> Team:
    return bare_team(project, SLUG, BUILT_IN, built_in)
