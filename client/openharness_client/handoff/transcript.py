"""A session's entries as a person reads them."""

import json
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from openharness_agents.contract.reading.entry import Entry, EntryKind
from openharness_client.errors import NotFound
from openharness_client.handoff.conversation import Conversation
from openharness_client.handoff.text import one_line, printable
from openharness_client.times import timestamp

KINDS: frozenset[EntryKind] = frozenset(
    ("prompt", "reply", "answer", "tool", "result", "plan", "compaction", "error", "end")
)
# `--line` prints these too, since an outline points at edits and a search at notices.
AT_A_LINE: frozenset[EntryKind] = KINDS | {"edit", "notice"}
CALL_CHARACTERS = 160
ABOUT_CHARACTERS = 600
# This much of a call is masked before it is cut, since masking does not notice half a key.
CLEANED_CHARACTERS = 2000

Clean = Callable[[str], str]
"""`printable`, or `masking.masked`, which also hides credentials."""


class Passage(NamedTuple):
    """An entry as `show` gives it. Its text is safe to print."""

    kind: EntryKind
    text: str
    at: str | None
    line: int
    in_file: str
    """The file that holds the entry, or "" if that is the session's own path."""
    call_id: str = ""
    outcome: str = ""
    """A result's outcome, or the verdict on a written plan."""
    detail: str = ""
    """A call's diff or arguments, or a result's output. Only `--full` gives it."""
    about: str = ""
    """What a reply answers."""

    def as_json(self) -> dict[str, object]:
        text = f"{self.text}\n{self.detail}" if self.detail else self.text
        fields: dict[str, object] = {"kind": self.kind, "text": text, "at": self.at}
        verdict = self.outcome if self.kind == "plan" else ""
        optional = {"inFile": self.in_file, "about": self.about, "status": verdict}
        return fields | {"line": self.line} | {name: one for name, one in optional.items() if one}


def whole(conversation: Conversation, full: bool, clean: Clean = printable) -> list[Passage]:
    passages = conversation.fold(KINDS, lambda found: _passages(conversation, found, full, clean))
    return _with_accepted_plan(conversation, passages)


def turn(
    conversation: Conversation, number: int, full: bool, clean: Clean = printable
) -> tuple[list[Passage], int | None]:
    """A turn's passages, and its number if known. `number` counts from 1, or back from -1."""
    if number == -1 and (last := conversation.from_last({"prompt"}, KINDS)):
        return _with_accepted_plan(conversation, _passages(conversation, last, full, clean)), None
    wanted = number
    if number < 0:
        wanted += 1 + conversation.fold({"prompt"}, lambda prompts: sum(1 for _ in prompts))

    def gather(entries: Iterator[Entry]) -> tuple[list[Entry], int]:
        chosen, turns = [], 0
        for entry in entries:
            turns += entry.kind == "prompt"
            if turns == wanted:
                chosen.append(entry)
        return chosen, turns

    chosen, turns = conversation.fold(KINDS, gather)
    if not 1 <= wanted <= turns:
        raise NotFound(f"there is no turn {number}; the session has {turns}")
    passages = _passages(conversation, chosen, full, clean)
    return _with_accepted_plan(conversation, passages) if wanted == turns else passages, wanted


def turn_at(conversation: Conversation, second: float) -> int:
    """The number of the turn that was under way in that second."""

    def count(prompts: Iterator[Entry]) -> int:
        return sum((prompt.at or 0) < second + 1 for prompt in prompts)

    return max(1, conversation.fold({"prompt"}, count))


def at_line(conversation: Conversation, line: int, clean: Clean = printable) -> list[Passage]:
    entries = conversation.at_line(line, AT_A_LINE)
    if passages := _passages(conversation, entries, full=True, clean=clean):
        return passages
    raise NotFound(f"line {line} of {conversation.path} holds no part of the conversation")


def _passages(
    conversation: Conversation, entries: Iterable[Entry], full: bool, clean: Clean
) -> list[Passage]:
    """A plan is given once, where it was proposed, with the verdict that it got later."""
    passages: list[Passage] = []
    proposals: dict[tuple[str, str], int] = {}
    for entry in entries:
        kind, text, outcome, detail = entry.kind, entry.text, "", ""
        if kind == "tool":
            subject = one_line(clean(text[:CLEANED_CHARACTERS]), CALL_CHARACTERS)
            text = f"{entry.tool}: {subject}" if subject else entry.tool
            detail = _in_full(entry) if full else ""
        elif kind == "result":
            code = f" (exit {entry.exit_code})" if entry.exit_code else ""
            text = outcome = entry.outcome + code
            detail = entry.text if full else ""
        elif kind == "plan" and entry.verdict:
            outcome = entry.verdict
            if (index := proposals.pop((entry.id, text), None)) is not None:
                passages[index] = passages[index]._replace(outcome=outcome)
                continue
            if outcome == "proposed":
                proposals[entry.id, text] = len(passages)
        elif kind == "edit":
            kind, text = "result", f"edited {text}"
        elif kind == "notice":
            values = entry.values if isinstance(entry.values, list) else [entry.values]
            kind, text = "result", "\n".join(map(str, values))
        elif kind == "end":
            if entry.state != "interrupted":
                continue
            kind, text = "error", "Stopped by the user."
        at = timestamp(entry.at) if entry.at else None
        text = printable(text) if kind == "tool" or text == outcome else clean(text)
        detail = clean(detail).rstrip() if detail else ""
        in_file = "" if entry.path == conversation.path else entry.path
        about = one_line(clean(entry.about), ABOUT_CHARACTERS) if kind == "reply" else ""
        place = (at, entry.span[0], in_file)
        passages.append(Passage(kind, text, *place, entry.id, outcome, detail, about))
    return passages


def _with_accepted_plan(conversation: Conversation, passages: list[Passage]) -> list[Passage]:
    """Correct the end of a session whose last plan the user accepted into a new session."""
    for index in reversed(range(len(passages))):
        passage = passages[index]
        if passage.kind in ("prompt", "reply"):
            break
        if passage.kind == "plan" and passage.outcome:
            if passage.outcome != "approved" and conversation.plan_was_accepted:
                passages[index] = passage._replace(outcome="approved")
                # The agent recorded the acceptance as a refusal and an interruption.
                rest = [one for one in passages[index + 1 :] if one.kind != "error"]
                passages[index + 1 :] = [
                    one._replace(text="ok", outcome="ok") if one.outcome == "refused" else one
                    for one in rest
                ]
            break
    return passages


def _in_full(call: Entry) -> str:
    """An edit as a diff, a long command whole, and any other call's arguments."""
    if call.diff:
        return call.diff
    if call.command:
        return call.command if call.command != one_line(call.command, CALL_CHARACTERS) else ""
    _, arguments = call.values if isinstance(call.values, list) else (None, None)
    if isinstance(arguments, dict) and (diff := _diff(arguments)):
        return diff
    is_text = isinstance(arguments, str)
    return str(arguments) if is_text else json.dumps(arguments, ensure_ascii=False, indent=2)


def _diff(arguments: dict[str, object]) -> str:
    """A diff made from the arguments that most agents' edit tools take."""
    edits = arguments.get("edits")
    lines: list[str] = []
    for edit in edits if isinstance(edits, list) else [arguments]:
        if isinstance(edit, dict):
            old, new = edit.get("old_string", ""), edit.get("new_string", edit.get("content"))
            if isinstance(old, str) and isinstance(new, str):
                lines += (f"-{line}" for line in old.splitlines())
                lines += (f"+{line}" for line in new.splitlines())
    return "\n".join(lines)
