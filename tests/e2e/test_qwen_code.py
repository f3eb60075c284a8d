"""Qwen Code goes on where another agent stopped, and the other way round."""

import functools

import pytest

from tests.e2e.terminal import Terminal, skip_first_run_questions
from tests.e2e.test_going_on import assert_is_brief_of, brief_seen_by, work


@pytest.mark.timeout(400)
def test_a_handoff_in_each_direction(agents, sandbox):
    for worker, successor in (("claude-code", "qwen-code"), ("qwen-code", "claude-code")):
        project, session = work(agents, sandbox, worker)
        skip_first_run_questions(sandbox, project)
        # The mock cannot read, so the message spells out what the prompt asks for.
        flags = ("--to", successor, "--message", f"@shell ohctl brief {session['path']}")

        with Terminal(sandbox, project, "ohctl", "handoff", session["sessionId"], *flags) as screen:
            brief = screen.until(functools.partial(brief_seen_by, agents, successor))

        assert_is_brief_of(worker, brief)
