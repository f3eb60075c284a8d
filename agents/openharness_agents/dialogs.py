"""What the dialogs of several agents have in common."""

from collections.abc import Iterable

from openharness_agents.sources.records import Record

PLAN_QUESTION = "May I carry out this plan?"


def described(answer: str, question: Record) -> str:
    """A label such as "Option A" says little without the description that the user saw."""
    options: Iterable[Record] = question.get("options") or ()
    meaning = next((one.get("description") for one in options if one.get("label") == answer), "")
    return f"{answer} ({meaning})" if meaning and meaning != answer else answer
