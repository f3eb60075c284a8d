"""What the commands make of one finished turn of each real CLI. The tests share that turn."""

from pathlib import Path
from typing import NamedTuple

import pytest

from tests.e2e.harness import AGENTS, open_agents
from tests.support.sandbox import Sandbox, open_sandbox

ANSWER = "It is made. Shall I push?"
SCRIPT = f"""\
Make two files
@write draft.txt a line that the agent has written
@write a.txt one\\ntwo
@read a.txt
@say {ANSWER}"""


class Turn(NamedTuple):
    agent: str
    sandbox: Sandbox
    project: Path
    printed: str
    tool_results: list[str]


@pytest.fixture(scope="module", params=AGENTS)
def turn(request, tmp_path_factory, shared_code):
    agent, home = request.param, tmp_path_factory.mktemp("turn")
    with open_sandbox(home, shared_code) as sandbox, open_agents(sandbox) as agents:
        project = sandbox.repo("app")
        printed = agents.run(agent, SCRIPT, project, edit=True).stdout
        yield Turn(agent, sandbox, project, printed, agents.tool_results(agent))


def test_the_mock_has_the_cli_write_read_and_answer(turn):
    assert (turn.project / "a.txt").read_text() == "one\ntwo\n"
    assert "two" in turn.tool_results[-1]
    assert turn.printed.strip() == ANSWER


def test_a_closing_question_is_in_the_inbox_and_in_the_recap(turn):
    (row,) = turn.sandbox.json("inbox")
    assert (row["reason"], row["session"]["agent"]) == ("question", turn.agent)
    assert "  Shall I push?\n" in turn.sandbox.ohctl("inbox").stdout
    recap = turn.sandbox.ohctl("recap", cwd=turn.project).stdout
    for words in ("asks you, 2 files", ': "Make two files', 'It asks: "Shall I push?"'):
        assert words in recap


def test_only_the_lines_of_an_edit_are_the_sessions_wherever_they_go(turn):
    with open(turn.project / "draft.txt", "a") as file:
        file.write("\nby hand\n")

    for name in ("draft.txt", "moved.txt"):
        (turn.project / "draft.txt").rename(turn.project / name)
        runs = turn.sandbox.json("blame", name, cwd=turn.project)["runs"]
        assert (len(runs[0]["sessions"]), runs[-1]["sessions"]) == (1, [])
    assert turn.sandbox.ohctl("sessions", "--json").stderr == ""
