"""The section of a brief that holds what the user said."""

import re

from openharness_client.handoff.brief import fitting
from openharness_client.handoff.brief.digest import Digest, ThreadEntry
from openharness_client.handoff.brief.fitting import end_of, line, size

HEADING = "\n## What the user said, in order\n"
# A statement of up to this length is not shortened.
ORDINARY_CHARACTERS = 600
# The *detail* is how many characters are kept of a long statement, or of the question before one.
LEAST_DETAIL = 80
USUAL_DETAIL = 200
LONGEST_QUESTION = 240
SHORT_CHARACTERS = 60
# Options are looked for in this much of the end of an answer.
ANSWER_CHARACTERS = 6000
MOST_OPTIONS = 4

_YES_OR_NO = (
    r"(?i)\W*(?:y|ye[sap]h?|yup|no|nope|ok(?:ay)?|sure|right|correct|agreed|both|all|sounds"
    r"|go|do|please|proceed|continue|let'?s|lgtm)\b"
)
# These words suggest that the user states a rule, which the next agent must know.
_RULE = (
    r"(?i)\b(?:never|always|must|only|don'?t|do not|no|avoid|instead|keep|stop|prefer"
    r"|nie|nicht|keine?|immer|jamais|pas|toujours|nunca|não|si?empre|не|никогда|всегда)\b"
    r"|不要|必须|禁止|必ず|ないで"
)
# This matches a line of an answer that offers an option, with the option's label.
_OPTION = (
    r"(?m)^[#*| -]{0,8}"
    r"((?:(?i:op[ct]i[oó]n|approach|variante?|вариант|方案|选项|案) ?(\d\d?|[A-F])(?a:\b)"
    r"|(\d\d?|[A-F])\**(?:[.:)：、]| \|)(?a:(?!\w))).*)"
)
# This matches such a label in what the user then says.
_CHOICE = r"(?a)(?<![\w#./-])(\d\d?|[A-F]|(?<=[Oo]ption )[a-f])(?![\w/'-]|\.\w)"


class Statements:
    def __init__(self, digest: Digest) -> None:
        self._digest = digest
        self._all = list(digest.statements)
        if digest.first_statement and digest.statement_count > len(self._all):
            self._all.insert(0, digest.first_statement)
        between = range(len(self._all) - 2, 0, -1)
        ends = dict.fromkeys((len(self._all) - 1, 0) if self._all else ())
        self._by_priority = [*ends, *sorted(between, key=self._priority)]
        self._shortest: dict[int, str] = {}
        """The items with the least detail, by index. Every fitting begins with them."""

    def usual_sizes(self, room: int) -> tuple[int, int]:
        """The bytes for all statements of ordinary length, and a little of each long one.

        The first size covers this session and the thread's first statement, the second the thread.
        """
        kept = self._fitting(room)
        own = [one for one in kept if one == 0 or self._all[one].session is self._digest.session]
        return size(self._text(own, USUAL_DETAIL)), size(self._text(kept, USUAL_DETAIL))

    def render(self, room: int) -> str:
        if not self._all:
            return ""
        kept = self._fitting(room)
        details = range(LEAST_DETAIL, max(room, LEAST_DETAIL + 1), 10)
        if text := fitting.largest(lambda detail: self._text(kept, detail), details, room):
            return text
        # So little room is left that even a statement of ordinary length must be cut.
        return fitting.largest(
            lambda most: self._text(kept, LEAST_DETAIL, most), range(20, ORDINARY_CHARACTERS), room
        )

    def _priority(self, index: int) -> tuple[bool, ...]:
        """A sort key. Statements of this session, short ones and decisions are left out last."""
        entry, is_own = self._all[index].entry, self._all[index].session is self._digest.session
        is_long = len(entry.text) > ORDINARY_CHARACTERS
        decides = entry.kind == "reply" or bool(re.search(_RULE, entry.text[:ORDINARY_CHARACTERS]))
        return is_long or not is_own, not (is_own or decides), is_long, not decides

    def _fitting(self, room: int) -> list[int]:
        """The indexes of the first and newest statements, and of as many others as can fit."""
        count, left = 0, room
        while count < len(self._all) and (count < 2 or left > 0):
            left -= size(self._item(self._by_priority[count], LEAST_DETAIL, None))
            count += 1
        while count > 2 and size(self._text(self._by_priority[:count], LEAST_DETAIL)) > room:
            count -= 1
        return self._by_priority[:count]

    def _text(self, kept: list[int], detail: int, most: int | None = None) -> str:
        pieces, session = [HEADING], self._digest.session
        for index in sorted(kept):
            if (own := self._all[index].session) is not session:
                session = own
                earlier = f"an earlier session, of {own.agent.label}: `{own.show_command()}`"
                place = "this session" if own is self._digest.session else earlier
                pieces.append(f"### In {place}\n")
            pieces.append(self._item(index, detail, most))
        if missing := self._digest.statement_count - len(kept):
            pieces.append(fitting.left_out(f"{missing:,} more", "--turn N"))
        return "".join(pieces)

    def _item(self, index: int, detail: int, most: int | None) -> str:
        if detail != LEAST_DETAIL or most is not None:
            return self._new_item(index, detail, most)
        if index not in self._shortest:
            self._shortest[index] = self._new_item(index, detail, most)
        return self._shortest[index]

    def _new_item(self, index: int, detail: int, most: int | None) -> str:
        statement = self._all[index]
        entry, is_newest = statement.entry, index == len(self._all) - 1
        weight = 5 if is_newest else 3 if index == 0 else 1
        text, plan = entry.text, self._digest.approved_plan
        if plan and entry.kind == "prompt" and len(plan.entry.text) > LEAST_DETAIL:
            text = text.replace(plan.entry.text, "[the approved plan, below]")
        if most is None:
            most = len(text) if len(text) <= ORDINARY_CHARACTERS else detail * weight
        characters = min(detail, LONGEST_QUESTION) * (2 if is_newest else 1)
        context = _what_it_answers(statement, characters)
        flags = statement.session.flags_for(entry, statement.turn)
        return f"- Turn {statement.turn}{context}:\n{fitting.shortened(text, most, flags)}"


def _what_it_answers(statement: ThreadEntry, characters: int) -> str:
    """The question or call before a statement that cannot be understood without it."""
    entry, answer = statement.entry, statement.answer
    if entry.kind == "reply":
        if not entry.about:
            return ", while the agent worked"
        verb = f"refusing {line(entry.tool)}" if statement.refuses else "replying to"
        about = entry.about.removeprefix(f"{statement.session.directory}/")
        return f', {verb} "{line(about, characters)}"'
    if not answer or len(entry.text) > ORDINARY_CHARACTERS or entry.text[0] == "/":
        return ""
    options = _options_named(entry.text, answer)
    is_short, is_yes_or_no = len(entry.text) <= SHORT_CHARACTERS, re.match(_YES_OR_NO, entry.text)
    was_asked = re.search("[?？؟]", answer[-LONGEST_QUESTION:])
    needs_context = options or (
        is_short and (is_yes_or_no or was_asked or len(entry.text.split()) <= 3)
    )
    if not (needs_context or (is_yes_or_no and was_asked and characters > LEAST_DETAIL)):
        return ""
    end = " ".join(end_of(answer, characters).split())
    if len(answer) > characters:
        end = re.sub(r"^(?:\S{0,20} )?", "…", end)
    named = [line(one, max(LEAST_DETAIL, characters // 2)) for one in options]
    return f', after "{" ".join([*(one for one in named if one not in end), end])}"'


def _options_named(text: str, answer: str) -> list[str]:
    """For "go with B" or "fix 1 and 3", the answer's lines that begin with those labels."""
    if len(text) > 3 * SHORT_CHARACTERS or not (labels := re.findall(_CHOICE, text)):
        return []
    # Where a label occurs twice the last one counts, but "Option 2" outranks a bare "2.".
    items = re.findall(_OPTION, end_of(answer, ANSWER_CHARACTERS))
    items.sort(key=lambda item: bool(item[1]))
    by_label = {named or bare: item for item, named, bare in items}
    chosen = list(dict.fromkeys(map(str.upper, labels)))[:MOST_OPTIONS]
    return [by_label[label] for label in chosen if label in by_label]
