"""An upgrade in the middle of a job leaves the teammate's permissions as they were."""

import pytest

from tests.support.installation import Installation
from tests.support.jobs import Project, mate


@pytest.mark.parametrize("agent", ["codex", "pi"])
def test_the_hook_of_a_running_job_outlives_its_installed_file(sandbox, agents, agent):
    site, project = Installation(sandbox), Project(sandbox)
    script = (project.gate(), "@write src/allowed.txt yes", "@write forbidden.txt no")
    header = ("---", "name: a", "description: d", "disallowedTools: Edit(forbidden.txt)", "---")
    project.write({".claude/agents/harness/a.md": "\n".join([*header, *script])})
    project.team(mate("a", agent=agent))
    job = project.start()
    project.reach_gate(job)

    site.spoil()
    project.open()

    assert project.wait(job)["state"] == "succeeded"
    assert project.read("src/allowed.txt") == "yes\n"
    assert not (project.root / "forbidden.txt").exists()
