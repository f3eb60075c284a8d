"""What Gemini CLI's tools take and give, as its chats record them."""

import contextlib
import json
import re
from collections.abc import Iterator
from typing import Any

from openharness_agents.contract.reading.entry import Outcome
from openharness_agents.contract.reading.fields import LONGEST_PATH, WRONG_SHAPE
from openharness_agents.dialogs import PLAN_QUESTION, described
from openharness_agents.parsing.records import Record

EDIT_TOOLS = ("write_file", "replace")
DELEGATING = ("invoke_agent", "delegate_to_agent")
SHELL = "run_shell_command"
POLL = "read_background_output"
ASK = "ask_user"
PROPOSE = "exit_plan_mode"
SUBAGENTS_END = "complete_task"
ENDED = ("success", "error", "cancelled")
# A command's exit code follows its output.
TRAILER_CHARACTERS = 400

_EXIT_CODE = re.compile(r"\nExit Code: (-?\d{1,9})$", re.MULTILINE)
_TRAILER = r"\n(?:Exit Code|Signal|Background PIDs|Process Group PGID): [\d(]"
_CANCELLED = r"(?:<untrusted_context>\n)?Command was (?:automatically )?cancelled"
_BACKGROUND = re.compile(
    r"(?:<untrusted_context>\n)?Command (?:moved to|is running in) background\W+PID: (\d{1,9})"
)
_REFUSED = re.compile(
    r"\[Operation Cancelled\] Reason: User (?:denied|did not allow)|User dismissed ask_user"
    r"|Plan rejected\.|User cancelled the plan|Tool execution (?:blocked|.{0,200}denied by policy)"
)
_FEEDBACK = re.compile(r"Plan rejected\. User feedback: (.*)\n\nThe plan is stored", re.DOTALL)


def is_conversation(call: Record) -> bool:
    """Whether the call may hold a question, a plan, a subagent's answer or the user's reason."""
    if call["name"] in EDIT_TOOLS and call.get("status") == "success":
        return str(edited_path(call)).endswith(".md")  # A later call may propose it as a plan.
    is_dialog = call["name"] in (ASK, PROPOSE, "write_todos", SUBAGENTS_END)
    return is_dialog or call.get("status") != "success"


def command_of(call: Record) -> str:
    return str((call.get("args") or {}).get("command", "")) if call["name"] == SHELL else ""


def question_of(tool: str, arguments: Record) -> str:
    if tool == PROPOSE:
        return PLAN_QUESTION
    asked = arguments.get("questions", ()) if tool == ASK else ()
    return " ".join(one["question"] for one in asked)


def subject_of(tool: str, arguments: Record) -> str:
    return str(arguments.get("prompt" if tool in DELEGATING else "file_path", ""))


def output_of(call: Record) -> str:
    """The call's output, as the model got it."""
    return "\n".join(str(one.get("output") or one.get("error") or "") for one in responses_of(call))


def shown_output(call: Record, output: str) -> str:
    """The output without the wrapping that is meant for the model."""
    shown = call.get("resultDisplay")
    if call["name"] == SHELL:
        if shown and isinstance(shown, str):
            return shown
        return re.split(_TRAILER, output.partition("Output: ")[2] or output, maxsplit=1)[0]
    if call["name"] in DELEGATING:
        report = output.partition("\nResult:\n")[2] or output
        with contextlib.suppress(*WRONG_SHAPE, RecursionError):
            return str(json.loads(report)["response"])
        return report
    return output


def outcome_of(call: Record, output: str) -> tuple[Outcome, int | None]:
    """The outcome and any exit code. The call's status is `success` even for a refused plan."""
    if (call["status"] != "success" or call["name"] in (ASK, PROPOSE)) and _REFUSED.match(output):
        return "refused", None
    if call["status"] == "cancelled":
        return "stopped", None
    if background_pid(call, output):
        return "running", None
    if call["name"] != SHELL:
        return "ok" if call["status"] == "success" else "failed", None
    trailer = output[-TRAILER_CHARACTERS:]
    stated = _EXIT_CODE.findall(trailer)
    code = int(stated[-1]) if stated else None
    was_killed = re.match(_CANCELLED, output) or re.search(r"\nSignal: \w", trailer)
    return "failed" if code or was_killed or call["status"] != "success" else "ok", code


def background_pid(call: Record, output: str) -> str | None:
    found = _BACKGROUND.match(output) if call["name"] == SHELL else None
    return found[1] if found else None


def reason_in(output: str) -> str:
    found = _FEEDBACK.match(output)
    return found[1] if found else ""


def choices_in(call: Record, output: str) -> Iterator[tuple[str, str]]:
    """Each question of a dialog, with its answer."""
    if call["name"] == ASK and output.startswith('{"answers"'):
        for number, answer in json.loads(output)["answers"].items():
            asked = call["args"]["questions"][int(number)]
            yield asked["question"], described(answer, asked)


def edited_path(call: Record) -> Any:
    """The path, absolute if the call shows it so anywhere: the launch directory may be unknown."""
    shown = call.get("resultDisplay")
    if isinstance(shown, dict) and shown.get("filePath"):
        return shown["filePath"]
    path = call["args"]["file_path"]
    for response in () if path.startswith("/") else responses_of(call):
        _, _, named = response.get("output", "")[:LONGEST_PATH].partition("\n")[0].partition(": /")
        directory, found, _ = named.rpartition("/" + path)
        if found:
            return f"/{directory}{found}"
    return path


def written_text(call: Record) -> str:
    """The whole file after an edit."""
    shown = call.get("resultDisplay")
    whole = shown.get("newContent") if isinstance(shown, dict) else None
    return str(whole or call["args"].get("content", ""))


def texts_in(content: Any) -> list[str]:
    if isinstance(content, str):
        return [content]
    return [part["text"] for part in _parts(content) if "text" in part and not part.get("thought")]


def responses_of(call: Record) -> list[Record]:
    parts = _parts(call.get("result"))
    return [part["functionResponse"]["response"] for part in parts if "functionResponse" in part]


def _parts(content: Any) -> list[Record]:
    parts = content if isinstance(content, list) else [content] if content else []
    return [{"text": part} if isinstance(part, str) else part for part in parts]
