"""Fits a brief's sections into a number of bytes, and masks all text on its way there."""

import bisect
import functools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from openharness_client.handoff.masking import masked
from openharness_client.handoff.text import one_line

Section = Callable[[int], str]
"""Renders a section in at most the given number of bytes, or as "" if those are too few."""

# Some agents cut a tool's line at 2,000 characters, and people read briefs too.
LONGEST_LINE = 700
WRAPPED_LINE = 400
LINE_CHARACTERS = 200
SHORTEST_EXCERPT = 40
# This many characters beyond a cut are masked too, since masking does not notice half a key.
MARGIN = 2000


def fit(sections: Sequence[Section], allowances: Iterable[tuple[Section, int]], room: int) -> str:
    """Render the sections within `room` bytes.

    An *allowance* is a section and a size. In their order, each lets its section grow to that size.
    """
    texts = dict.fromkeys(sections, "")
    for section, most in allowances:
        own = size(texts[section])
        if (allowed := min(most, own + room)) > own and (text := section(allowed)):
            texts[section], room = text, room + own - size(text)
    _masked.cache_clear()  # The daemon writes briefs too, and must keep no text.
    return "".join(texts.values())


def largest(render: Callable[[int], str], values: range, room: int) -> str:
    """The text that `render` gives for the greatest value with which it fits the room."""
    if not values:
        return ""
    if size(text := render(values[-1])) <= room:
        return text
    fitting = bisect.bisect_right(values, room, key=lambda value: size(render(value)))
    return render(values[fitting - 1]) if fitting else ""


def size(text: str) -> int:
    return len(text.encode())


def clip(text: str, room: int) -> str:
    return text[: max(0, room)].encode()[:room].decode(errors="ignore")


def start_of(text: str, characters: int) -> str:
    return _masked(text[: _with_margin(characters)]).lstrip()[:characters]


def end_of(text: str, characters: int) -> str:
    return _masked(text[-_with_margin(characters) :]).rstrip()[-characters:]


def line(text: str, longest: int = LINE_CHARACTERS) -> str:
    return one_line(start_of(text, 4 * longest + 1), longest)


def shortened(text: str, characters: int, flags: str) -> str:
    """The text, quoted so that it cannot pass for the brief's own. A long one loses its middle."""
    if len(text) <= _with_margin(characters):
        text = _masked(text).strip()
    if len(text) <= characters + SHORTEST_EXCERPT:
        return quoted(text)
    head, tail = start_of(text, characters * 2 // 3), end_of(text, characters // 3)
    head, tail = re.sub(r"\s+\S{0,20}\Z", "", head), re.sub(r"\A\S{0,20}\s+", "", tail)
    cut = left_out(f"{len(text) - len(head + tail):,} characters", flags)
    return quoted(head) + cut + quoted(tail)


def excerpt(heading: str, text: str, flags: str, room: int) -> str:
    opening, lengths = f"\n## {heading}\n", range(SHORTEST_EXCERPT, room, 10)
    fitted = largest(lambda length: opening + shortened(text, length, flags), lengths, room)
    return fitted or if_it_fits(opening + left_out("all", flags), room)


def listing(heading: str, items: Iterable[str], total: int, flags: str, room: int) -> str:
    """A section with as many items as fit. `total` may count more than `items` holds."""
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
    left -= size(left_out(f"{total:,} more", flags))
    while lines and left < 0:
        left += size(lines.pop())
    cut = left_out(f"{total - len(lines):,}{' more' if lines else ''}", flags)
    return if_it_fits(opening + "".join(lines) + cut, room)


def left_out(what: str, flags: str) -> str:
    return f"[{what} left out: `{flags}`]\n"


def if_it_fits(text: str, room: int) -> str:
    return text if size(text) <= room else ""


def quoted(text: str) -> str:
    lines = re.sub(r"\n{3,}", "\n\n", text).split("\n")
    return "".join(f"> {piece}".rstrip() + "\n" for one in lines for piece in _wrapped(one))


def _wrapped(text: str) -> Iterator[str]:
    start = 0
    while len(text) > LONGEST_LINE and len(text) - start > WRAPPED_LINE:
        space = text.rfind(" ", start + WRAPPED_LINE // 2, start + WRAPPED_LINE)
        end = space + 1 if space > 0 else start + WRAPPED_LINE
        yield text[start:end]
        start = end
    yield text[start:]


def _with_margin(characters: int) -> int:
    """The length is rounded up, so that the many tries of `largest` share the masking's cache."""
    return (characters // MARGIN + 2) * MARGIN


_masked = functools.lru_cache(maxsize=256)(masked)
