"""What a tool's result, or a background task's notification, tells.

Newer versions give fields beside the text. Older ones have only their wording.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from openharness_agents.contract.reading.entry import Outcome
from openharness_agents.dialogs import described
from openharness_agents.parsing.records import Record

NOTIFICATION = "<task-notification>"
TASK_OUTPUT = "<retrieval_status>"
WORDING_CHARACTERS = 600

_EXIT_CODE = re.compile(r"Exit code (-?\d{1,9})")
_REFUSAL = re.compile(
    r"(?:<tool_use_error>)?(?:The user doesn't want to proceed|Permission (?:for this|to use) "
    r"|Claude requested permissions|This command requires approval|PreToolUse:\S+ hook)"
)
_STOP = re.compile(
    r"(?:Exit code \d+\n)?(?:\[Request interrupted|The user doesn't want to take this action"
    r"|The user doesn't want to proceed[^\n]{0,400}stopped while running)"
)
_REASON = re.compile(r"[Tt]he user said:\n(?!The user (?:wants to clarify|has indicated))")
_AFTER_REASON = re.compile(r"\n\n(?:Note: The user's next message|<system-reminder>)")
_BACKGROUND = re.compile(
    r"Async agent launched.{0,600}?agentId: (\w+)|Command running in background with ID: (\w+)",
    re.DOTALL,
)
_CHOICE = re.compile(r'"([^"]{1,2000})"="(.{0,2000}?)"(?=, "|\. You can now|\Z)', re.DOTALL)
_TASK_EXIT_CODE = re.compile(r"exit[ _]code[ >](-?\d{1,9})")
_TASK_OUTCOMES: dict[str, Outcome] = {"completed": "ok", "failed": "failed", "running": "running"}


class Choice(NamedTuple):
    question: str
    text: str
    words: list[str]
    """What the user picked or typed, as it stands in the record."""


class TaskNews(NamedTuple):
    task_id: str
    outcome: Outcome
    exit_code: int | None
    text: str


def outcome_of_error(record: Record, text: str) -> Outcome:
    denial = record.get("toolDenialKind")
    if _STOP.match(text) or denial in ("interrupted", "cancelled"):
        return "stopped"
    return "refused" if denial or _REFUSAL.match(text) else "failed"


def exit_code_in(text: str) -> int | None:
    code = _EXIT_CODE.match(text)
    return int(code[1]) if code else None


def reason_in(refusal: str) -> str:
    said = _REASON.search(refusal, 0, WORDING_CHARACTERS)
    return _AFTER_REASON.split(refusal[said.end() :], 1)[0] if said else ""


def background_task_in(text: str, details: Record) -> str | None:
    """The id under which the call goes on in the background."""
    if task_id := details.get("backgroundTaskId") or (
        details.get("isAsync") and details["agentId"]
    ):
        return str(task_id)
    started = _BACKGROUND.match(text)
    return started[1] or started[2] if started else None


def choices_in(text: str, details: Record) -> Iterator[Choice]:
    if "answers" in details and "questions" in details:
        for asked in details["questions"]:
            question = asked["question"]
            answer = str(details["answers"].get(question, ""))
            note = (details.get("annotations") or {}).get(question, {}).get("notes", "")
            yield Choice(question, f"{described(answer, asked)}\n{note}", [answer, note])
    elif text.startswith("User has answered your question"):
        for question, answer in _CHOICE.findall(text[:20_000]):
            yield Choice(question, answer, [text])


def task_news(text: str) -> TaskNews:
    """Parse a notification, or the result of the tool that polls a task."""
    tag = "result" if text.startswith(NOTIFICATION) else "output"
    head, _, rest = text.partition(f"<{tag}>")
    stated = _TASK_EXIT_CODE.findall(head)
    code = int(stated[-1]) if stated else None
    outcome = _TASK_OUTCOMES.get(_inside(head, "status"), "stopped")
    return TaskNews(
        _inside(head, "task-id") or _inside(head, "task_id"),
        "failed" if code and outcome == "ok" else outcome,
        code,
        rest.rpartition(f"</{tag}>")[0].strip(),
    )


def _inside(text: str, tag: str) -> str:
    return text.partition(f"<{tag}>")[2].partition(f"</{tag}>")[0].strip()
