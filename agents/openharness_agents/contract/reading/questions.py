"""Tells whether an answer ends by asking the user something."""

import re

# A question is looked for in this much of an answer's end, which leaves room for its options.
END_CHARACTERS = 1200
LONGEST_AFTERTHOUGHT = 200

_MARK = re.compile(r"[?\uff1f\u061f]")
_QUESTION = re.compile(
    r"(?:^|(?<=[.!:?] ))(?:[^.!?]|[.!?](?! ))*?"  # the sentence, which may hold a file's name
    r"""(?:\?[*_)]*(?= |$)|[\uff1f\u061f])"""
)
_CODE = re.compile(r"`[^`]*`")
_OPTION = re.compile(r"\s|[-*•] |\**(?:\d+|[A-Za-z])[.)]\** |\*\*Option ")
_TO_THE_USER = re.compile(r"(?i)\b(?:you|your|me|i|we|which)\b")
_COURTESY = re.compile(r"(?i)\banything else\b")


def closing_question(answer: str) -> str:
    """The question, or "". Options and a short remark may follow one that addresses the user."""
    end = answer[-END_CHARACTERS:]
    if not _MARK.search(end):
        return ""
    lines, after = [line for line in end.splitlines() if line.strip()], 0
    for index in reversed(range(len(lines))):
        line = lines[index].rstrip()
        if line.lstrip().startswith(("```", "#", ">", "|")) or after > LONGEST_AFTERTHOUGHT:
            break
        prose = _CODE.sub(lambda code: "x" * len(code[0]), line)
        if _MARK.search(prose) and (found := list(_QUESTION.finditer(prose))):
            start, stop = found[-1].span()
            question, rest = line[start:stop].strip(), len(line) - stop
            is_last = index == len(lines) - 1 and not rest
            if is_last or (after + rest <= LONGEST_AFTERTHOUGHT and _TO_THE_USER.search(question)):
                if _OPTION.match(line):
                    return _whole_list(lines[: index + 1])
                return "" if _COURTESY.search(question) else question
        after += 0 if _OPTION.match(line) else len(line)
    return ""


def _whole_list(lines: list[str]) -> str:
    """One option says little without the others and the line that leads to them."""
    leads = [index for index, line in enumerate(lines) if not _OPTION.match(line)]
    return "\n".join(lines[leads[-1] if leads else 0 :])
