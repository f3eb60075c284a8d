"""The inbox and the recap, for sessions of the real CLIs."""

import pytest

from tests.e2e.harness import AGENTS


@pytest.mark.parametrize("agent", AGENTS)
def test_a_closing_question_is_in_the_inbox_and_in_the_recap(sandbox, agents, agent):
    app = sandbox.repo("app")

    script = "Make a file\n@write made.txt hello\n@say It is made. Shall I push?"
    agents.run(agent, script, app, edit=True)

    (row,) = sandbox.json("inbox")
    assert (row["reason"], row["session"]["agent"]) == ("question", agent)
    assert "  Shall I push?\n" in sandbox.ohctl("inbox").stdout
    recap = sandbox.ohctl("recap", cwd=app).stdout
    for words in ("asks you, 1 file", ': "Make a file', 'It asks: "Shall I push?"'):
        assert words in recap
