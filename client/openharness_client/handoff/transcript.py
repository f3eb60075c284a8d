"""A session's entries as a person reads them."""

import json
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from openharness_agents.contract.entry import Entry, EntryKind
from openharness_client.errors import NotFound
from openharness_client.handoff.conversation import Conversation
from openharness_client.handoff.text import one_line, printable
from openharness_client.times import timestamp

KINDS: frozenset[EntryKind] = frozenset(
    ("prompt", "reply", "answer", "tool", "result", "plan", "compaction", "error", "end")
)
# An outline points at edits, and a search at notices.
AT_A_LINE: frozenset[EntryKind] = KINDS | {"edit", "notice"}
CALL_CHARACTERS = 160
ABOUT_CHARACTERS = 600


class Passage(NamedTuple):
    """An entry as `show` gives it. Its text is safe to print."""

    kind: EntryKind
    text: str
    at: str | None
    line: int
    in_file: str
    """Empty for the session's own path."""
    call_id: str = ""
    outcome: str = ""
    """Of a result, or the verdict on a written plan."""
    detail: str = ""
    """A call's diff or arguments, or a result's output. Only in full."""
    about: str = ""
    """What a reply answers."""

    def as_json(self) -> dict[str, object]:
        text = f"{self.text}\n{self.detail}" if self.detail else self.text
        fields: dict[str, object] = {"kind": self.kind, "text": text, "at": self.at}
        verdict = self.outcome if self.kind == "plan" else ""
        optional = {"inFile": self.in_file, "about": self.about, "status": verdict}
        return fields | {"line": self.line} | {name: one for name, one in optional.items() if one}


def whole(conversation: Conversation, full: bool) -> list[Passage]:
    passages = conversation.fold(KINDS, lambda entries: _passages(conversation, entries, full))
    return _with_accepted_plan(conversation, passages)


def turn(conversation: Conversation, number: int, full: bool) -> tuple[list[Passage], int | None]:
    """Turns count from 1, or back from -1. Also gives the turn's own number, where it is known."""
    if number == -1 and (last := conversation.last_turn(KINDS)):
        return _with_accepted_plan(conversation, _passages(conversation, last, full)), None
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
    passages = _passages(conversation, chosen, full)
    return _with_accepted_plan(conversation, passages) if wanted == turns else passages, wanted


def turn_at(conversation: Conversation, second: float) -> int:
    def count(prompts: Iterator[Entry]) -> int:
        return sum((prompt.at or 0) < second + 1 for prompt in prompts)

    return max(1, conversation.fold({"prompt"}, count))


def at_line(conversation: Conversation, line: int) -> list[Passage]:
    if passages := _passages(conversation, conversation.at_line(line, AT_A_LINE), full=True):
        return passages
    raise NotFound(f"line {line} of {conversation.path} holds no part of the conversation")


def _passages(conversation: Conversation, entries: Iterable[Entry], full: bool) -> list[Passage]:
    """A plan stands once, where it was proposed, with the verdict that it got later."""
    passages: list[Passage] = []
    proposals: dict[tuple[str, str], int] = {}
    for entry in entries:
        kind, text, outcome, detail = entry.kind, entry.text, "", ""
        if kind == "tool":
            subject = one_line(text, CALL_CHARACTERS)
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
        text, detail = printable(text), printable(detail).rstrip()
        in_file = "" if entry.path == conversation.path else entry.path
        about = one_line(printable(entry.about), ABOUT_CHARACTERS) if kind == "reply" else ""
        place = (at, entry.span[0], in_file)
        passages.append(Passage(kind, text, *place, entry.id, outcome, detail, about))
    return passages


def _with_accepted_plan(conversation: Conversation, passages: list[Passage]) -> list[Passage]:
    """`passages` end where the session does, and so may its plan, accepted into a new session."""
    for index in reversed(range(len(passages))):
        passage = passages[index]
        if passage.kind in ("prompt", "reply"):
            break
        if passage.kind == "plan" and passage.outcome:
            if passage.outcome != "approved" and conversation.plan_was_accepted:
                passages[index] = passage._replace(outcome="approved")
                # What follows is the refusal and the interruption that never were.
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
    """Most agents' edit tools take these arguments."""
    edits = arguments.get("edits")
    lines: list[str] = []
    for edit in edits if isinstance(edits, list) else [arguments]:
        if isinstance(edit, dict):
            old, new = edit.get("old_string", ""), edit.get("new_string", edit.get("content"))
            if isinstance(old, str) and isinstance(new, str):
                lines += (f"-{line}" for line in old.splitlines())
                lines += (f"+{line}" for line in new.splitlines())
    return "\n".join(lines)
