"""The mocks drive each real CLI, so that the other tests here prove what they claim."""

import pytest

from tests.e2e.harness import AGENTS


@pytest.mark.parametrize("agent", AGENTS)
def test_a_scripted_turn_writes_reads_and_answers(agents, sandbox, agent):
    project = sandbox.repo("app")

    script = "@write a.txt one\\ntwo\n@read a.txt\n@say all done"
    done = agents.run(agent, script, project, edit=True)

    assert (project / "a.txt").read_text() == "one\ntwo\n"
    assert "two" in agents.tool_results(agent)[-1]
    assert done.stdout.strip() == "all done"
