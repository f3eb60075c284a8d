import pytest
from hypothesis import given
from hypothesis import strategies as st

from openharness_agents.contract.reading.questions import closing_question

OPTIONS = "Would you like me to:\n1. Revert it?\n2. Go on?"


@pytest.mark.parametrize(
    ("answer", "question"),
    [
        ("It works. Ready to commit?\n", "Ready to commit?"),
        ("It works.\r\n\r\n**Shall I change `a.py` too?**", "**Shall I change `a.py` too?**"),
        ("Which do you prefer? I can do either.", "Which do you prefer?"),
        ("Which one?\n\n1. **A**, the quick way\n2. B\n\nLet me know.", "Which one?"),
        (f"Two ways.\n\n{OPTIONS}", OPTIONS),
        ("完了しました。続けますか\uff1f", "完了しました。続けますか\uff1f"),
        ("Why did it fail? The cache was stale.", ""),
        ("### What did I change?\n- The cache", ""),
        ("See https://example.com/new?template=a", ""),
        ("I changed it to `a ? b : c` and `x?`", ""),
        ("```\nAre you sure?\n```", ""),
        ("It prints:\n> Are you sure?", ""),
        ("Done. Is there anything else you need?", ""),
        ("Shall I?\n\n" + "I went ahead after all. " * 20, ""),
    ],
)
def test_the_question_that_an_answer_ends_with(answer, question):
    assert closing_question(answer) == question


@given(st.lists(st.sampled_from(["?", ". ", "\n", "`", "- ", "you ", "#", "**"])).map("".join))
def test_a_question_is_made_of_the_answers_own_lines(answer):
    question = closing_question(answer)

    assert all(line in answer for line in question.splitlines())
    assert not question or "?" in question
