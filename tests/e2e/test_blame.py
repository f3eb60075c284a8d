"""Each real CLI's edit and commit lead back to its session."""

import pytest

from tests.e2e.harness import CLIS
from tests.support.jobs import put

# No at sign in the address: Qwen Code would take it for the mention of a file.
COMMIT = "git -c user.name=A -c user.email=none commit -am"


@pytest.mark.parametrize("agent", [a for a, cli in CLIS.items() if hasattr(cli, "MAY_COMMIT")])
def test_a_line_leads_to_the_session_that_committed_or_edited_it(sandbox, agents, agent):
    root = sandbox.repo("app")
    script = [put("README.md", "committed"), f"@shell {COMMIT} Work", "@write new.txt loose"]
    agents.run(agent, "\n".join(script), root, *CLIS[agent].MAY_COMMIT)
    [session] = sandbox.json("sessions", "--commit", "HEAD", cwd=root)
    assert (session["agent"], session["evidence"]) == (agent, "committed")
    for name, evidence in (("README.md", "committed"), ("new.txt", "edited")):
        *lines, command = sandbox.ohctl("blame", name, cwd=root).stdout.splitlines()
        assert f"{agent} {session['sessionId'][:8]} {evidence}" in lines[0]
    assert "@write new.txt" in sandbox.run(*command.split(), cwd=root).stdout


@pytest.mark.parametrize("agent", CLIS)
def test_only_the_lines_of_an_edit_are_the_sessions_wherever_they_go(sandbox, agents, agent):
    root = sandbox.repo("app")
    agents.run(agent, "@write draft.txt a line that the agent has written", root, edit=True)
    with open(root / "draft.txt", "a") as file:
        file.write("\nby hand\n")

    for name in ("draft.txt", "moved.txt"):
        (root / "draft.txt").rename(root / name)
        runs = sandbox.json("blame", name, cwd=root)["runs"]
        assert (len(runs[0]["sessions"]), runs[-1]["sessions"]) == (1, [])
    assert sandbox.ohctl("sessions", "--json").stderr == ""
