"""Fits a brief's sections into a number of bytes."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

# Gemini CLI cuts a line at 2,000 characters, and people read briefs too.
LONGEST_LINE = 400
SHORTEST_EXCERPT = 40


class Section(NamedTuple):
    render: Callable[[int], str]
    """Gives at most that many bytes, or nothing if that is too few to be of use."""
    share: float
    """Of the whole, before any section gets more."""
    rank: int
    """What is left over goes to the lowest rank first."""


def fit(sections: Sequence[Section], room: int) -> str:
    texts = [section.render(int(room * section.share)) for section in sections]
    for index in sorted(range(len(sections)), key=lambda index: sections[index].rank):
        others = sum(map(size, texts)) - size(texts[index])
        texts[index] = sections[index].render(room - others)
    return "".join(texts)


def size(text: str) -> int:
    return len(text.encode())


def clip(text: str, room: int) -> str:
    return text[: max(0, room)].encode()[:room].decode(errors="ignore")


def excerpt(heading: str, text: str, command: str, room: int) -> str:
    """Quoted, so that it cannot pass for a part of the brief. A long text loses its middle."""
    opening, text = f"\n## {heading}\n", text.strip()
    if len(text) <= room and size(whole := opening + _quoted(text)) <= room:
        return whole
    cut = f"[{len(text):,} characters left out: `{command}`]\n"
    keep = min(room - size(opening + cut), len(text) - 1)
    while keep >= SHORTEST_EXCERPT:
        head, tail = text[: keep * 2 // 3], text[-(keep // 3) :]
        cut = f"[{len(text) - len(head + tail):,} characters left out: `{command}`]\n"
        if size(result := f"{opening}{_quoted(head)}{cut}{_quoted(tail)}") <= room:
            return result
        keep = min(keep - 1, keep * room // size(result))
    return _if_it_fits(f"{opening}[left out: `{command}`]\n", room)


def listing(heading: str, items: Sequence[str], total: int, command: str, room: int) -> str:
    """As many of the first items as fit. `total` counts those that are not given, too."""
    if not total:
        return ""
    opening, lines = f"\n## {heading}\n", []
    left = room - size(opening)
    for item in items:
        lines.append(f"{item}\n")
        left -= size(lines[-1])
        if left < 0:
            break
    if left >= 0 and len(lines) == total:
        return opening + "".join(lines)
    left -= size(f"[{total:,} more left out: `{command}`]\n")
    while lines and left < 0:
        left += size(lines.pop())
    cut = f"[{total - len(lines):,}{' more' if lines else ''} left out: `{command}`]\n"
    return _if_it_fits(opening + "".join(lines) + cut, room)


def _if_it_fits(text: str, room: int) -> str:
    return text if size(text) <= room else ""


def _quoted(text: str) -> str:
    lines = re.sub(r"\n{3,}", "\n\n", text).split("\n")
    return "".join(f"> {piece}".rstrip() + "\n" for line in lines for piece in _wrapped(line))


def _wrapped(line: str) -> Iterator[str]:
    start = 0
    while len(line) - start > LONGEST_LINE:
        space = line.rfind(" ", start + LONGEST_LINE // 2, start + LONGEST_LINE)
        end = space + 1 if space > 0 else start + LONGEST_LINE
        yield line[start:end]
        start = end
    yield line[start:]
