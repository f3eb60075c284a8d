"""What the wording of a tool's result, or of a background task's notification, tells."""

import re
from typing import NamedTuple

from openharness_agents.contract.entry import Outcome
from openharness_agents.sources.records import Record

NOTIFICATION = "<task-notification>"

_EXIT_CODE = re.compile(r"Exit code (-?\d{1,9})")
_REFUSAL = re.compile(
    r"(?:<tool_use_error>)?(?:The user doesn't want to proceed|Permission (?:for this|to use) "
    r"|Claude requested permissions|This command requires approval|PreToolUse:\S+ hook)"
)
_REASON = re.compile(r"[Tt]he user said:\n")
_STOP = re.compile(
    r"(?:Exit code \d+\n)?(?:\[Request interrupted|The user doesn't want to take this action)"
)
_BACKGROUND = re.compile(
    r"Async agent launched.{0,600}?agentId: (\w+)"
    r"|Command [^\n]{0,200}?background[^\n]{0,20}?ID: (\w+)",
    re.DOTALL,
)
_ANSWER = re.compile(r'"([^"]{1,2000})"="(.*?)"(?=, "|\. You can now|\Z)', re.DOTALL)
_TASK_EXIT_CODE = re.compile(r"exit[ _]code[ >](-?\d{1,9})")
_TASK_OUTCOMES: dict[str, Outcome] = {"completed": "ok", "failed": "failed", "running": "running"}


class TaskNews(NamedTuple):
    task_id: str
    outcome: Outcome
    exit_code: int | None
    text: str


def outcome_of_error(text: str) -> Outcome:
    return "refused" if _REFUSAL.match(text) else "stopped" if _STOP.match(text) else "failed"


def exit_code_in(text: str) -> int | None:
    code = _EXIT_CODE.match(text)
    return int(code[1]) if code else None


def reason_in(refusal: str) -> str:
    said = _REASON.search(refusal, 0, 400)
    return refusal[said.end() :] if said else ""


def background_task_in(text: str) -> str | None:
    """The id under which the call goes on in the background."""
    started = _BACKGROUND.match(text)
    return started[1] or started[2] if started else None


def choices_in(text: str, details: object) -> list[tuple[str, str]]:
    """Each question of a dialog, with the user's answer."""
    if isinstance(details, dict) and isinstance(answers := details.get("answers"), dict):
        return [(question, str(answer)) for question, answer in answers.items()]
    return _ANSWER.findall(text[:20_000])


def described(question: str, answer: str, details: Record) -> str:
    """A label such as "Option A" says little without the description that the user saw."""
    asked = [one for one in details.get("questions", ()) if one["question"] == question]
    options = [option for one in asked for option in one.get("options", ())]
    meaning = next((one.get("description") for one in options if one["label"] == answer), "")
    return f"{answer} ({meaning})" if meaning and meaning != answer else answer


def task_news(text: str) -> TaskNews:
    """From a notification, or from the result of a tool that asks after a task."""
    body = _inside(text, "result", last=True) or _inside(text, "output", last=True)
    head = text.partition(body)[0] if body else text
    outcome = _TASK_OUTCOMES.get(_inside(head, "status"), "stopped")
    stated = _TASK_EXIT_CODE.findall(head)
    code = int(stated[-1]) if stated else None
    task_id = _inside(head, "task-id") or _inside(head, "task_id")
    return TaskNews(task_id, "failed" if code and outcome == "ok" else outcome, code, body)


def _inside(text: str, tag: str, last: bool = False) -> str:
    rest = text.partition(f"<{tag}>")[2]
    return (rest.rpartition if last else rest.partition)(f"</{tag}>")[0].strip()
