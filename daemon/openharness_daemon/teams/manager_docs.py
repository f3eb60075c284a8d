"""The built-in teammate that updates the documentation for a team with no sync phase."""

from openharness_daemon.teams.agent_file import AgentFile
from openharness_daemon.teams.manifest import INHERIT, Manifest, Phase, Teammate

NAME = "manager-docs"
ROLE = "Update the documentation to match the job's changes, and nothing else"
WRITES = ["**/*.md", "**/*.mdx", "**/*.rst", "**/*.adoc", "docs/**", "doc/**", "README*", "CHANGE*"]

AGENT_FILE = AgentFile(
    name=NAME,
    description=ROLE,
    tools=("Read", "Grep", "Glob", "Edit", "Write"),
    model=INHERIT,
    skills=(),
    prompt="""\
You keep this project's documentation true. The other teammates have finished, and their reports
say what changed.

1. Read the changed code itself; do not document from the reports alone.
2. Find what the change made wrong or incomplete in the README, the manual and the changelog,
   and correct it in the voice, language and format of the text around it.
3. Add a page or a changelog only where the project already keeps such files.

Change documentation only: no code, tests or configuration, and no agent instructions, agent
files or skills. If nothing needs to change, change nothing. End with a short report that lists
each file that you changed and why.""",
)


def phases_to_run(manifest: Manifest) -> list[Phase]:
    """The phases in running order, with the built-in sync phase where none is declared."""
    phases = manifest.ordered_phases()
    if any(phase.name == "sync" for phase in phases):
        return phases
    *_, last = manifest.teammates()
    teammate = Teammate(name=NAME, role=ROLE, agent=last.agent, writes=WRITES)
    return [*phases, Phase(name="sync", description=ROLE, teammates=[teammate])]
