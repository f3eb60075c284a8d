"""Each real CLI's edit and commit lead back to its session."""

import pytest

from tests.e2e.harness import AGENTS, CLIS
from tests.support.jobs import put

# No at sign in the address: Qwen Code would take it for the mention of a file.
COMMIT = "git -c user.name=A -c user.email=none commit -am"


@pytest.mark.parametrize("agent", AGENTS)
def test_a_line_leads_to_the_session_that_committed_or_edited_it(sandbox, agents, agent):
    root = sandbox.repo("app")
    if agent == "copilot-cli":  # The tool with which its mock writes refuses an existing file.
        (root / "README.md").unlink()
    script = [put("README.md", "committed"), f"@shell {COMMIT} Work", "@write new.txt loose"]
    agents.run(agent, "\n".join(script), root, *CLIS[agent].MAY_COMMIT)
    [session] = sandbox.json("sessions", "--commit", "HEAD", cwd=root)
    assert (session["agent"], session["evidence"]) == (agent, "committed")
    for name, evidence in (("README.md", "committed"), ("new.txt", "edited")):
        *lines, command = sandbox.ohctl("blame", name, cwd=root).stdout.splitlines()
        assert f"{agent} {session['sessionId'][:8]} {evidence}" in lines[0]
    assert "@write new.txt" in sandbox.run(*command.split(), cwd=root).stdout
