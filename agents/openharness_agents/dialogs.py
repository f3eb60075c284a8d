"""What is common to the dialogs in which agents ask the user a question."""

from collections.abc import Iterable

from openharness_agents.parsing.records import Record

PLAN_QUESTION = "May I carry out this plan?"


def described(answer: str, question: Record) -> str:
    """The answer with its option's description, since a label such as "Option A" says little."""
    options: Iterable[Record] = question.get("options") or ()
    meaning = next((one.get("description") for one in options if one.get("label") == answer), "")
    return f"{answer} ({meaning})" if meaning and meaning != answer else answer
