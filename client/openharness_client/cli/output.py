"""What every command prints with: JSON, tables, times, and text made safe for a terminal."""

import functools
import json
import os
import sys
from collections.abc import Collection, Mapping, Sequence

# The C0 and C1 controls drive a terminal. The other characters reorder or break a line.
_UNSAFE = (
    *range(0x20),
    *range(0x7F, 0xA0),
    *range(0x2028, 0x202F),
    *range(0x2066, 0x206A),
)
_REPLACEMENTS = dict.fromkeys(_UNSAFE, "\ufffd") | dict.fromkeys(b"\t\n\r", " ")
_AGES = ((365 * 86400, "y"), (30 * 86400, "mo"), (86400, "d"), (3600, "h"), (60, "m"))
_COLUMN_GAP = 2
_NARROWEST_COLUMN = 8
_READABLE_COLUMN = 20


def sanitized(text: str, *, keep_newlines: bool = False) -> str:
    """Replace the characters that a terminal would obey."""
    if keep_newlines:
        return "\n".join(map(sanitized, text.split("\n")))
    return text.translate(_REPLACEMENTS).encode(errors="replace").decode()


def print_json(value: object, *, one_line: bool = False) -> None:
    ascii_only = sys.stdout.encoding.lower() != "utf-8"
    if sys.stdout.isatty() and not one_line:
        text = json.dumps(value, ensure_ascii=ascii_only, indent=2)
    else:
        text = json.dumps(value, ensure_ascii=ascii_only, separators=(",", ":"))
    # JSON leaves these characters as they are, but a terminal would obey them.
    if not text.isascii() or "\x7f" in text:
        text = text.translate({code: f"\\u{code:04x}" for code in _UNSAFE if code >= 0x7F})
    print(text, flush=one_line)


def say(line: str = "", style: str | None = None) -> None:
    """Print one line of the command's result."""
    print(styled(sanitized(line), style))


def note(text: str) -> None:
    """Print a message on stderr, apart from the command's result."""
    sys.stdout.flush()
    print(sanitized(text, keep_newlines=True), file=sys.stderr)


@functools.cache
def warn_once(text: str) -> None:
    note(f"ohctl: {sanitized(text)}")


def has_terminal() -> bool:
    """Whether there is a person to ask."""
    return bool(sys.stdin) and sys.stdin.isatty()


def tilde(path: str) -> str:
    home = os.path.expanduser("~").rstrip("/")
    return "~" + path[len(home) :] if home and f"{path}/".startswith(f"{home}/") else path


def on_host(host: str | None, text: str) -> str:
    """Write a path or an id as the commands take it: `HOST:TEXT` if it is on a host."""
    return f"{host}:{text}" if host else tilde(text)


def relative_time(moment: str | None) -> str:
    from datetime import UTC, datetime

    if not moment:
        return "-"
    age = (datetime.now(UTC) - datetime.fromisoformat(moment)).total_seconds()
    for seconds, unit in _AGES:
        if abs(age) >= seconds:
            amount = f"{int(abs(age) // seconds)}{unit}"
            return f"{amount} ago" if age > 0 else f"in {amount}"
    return "just now"


def print_table(
    headers: Sequence[str],
    rows: Sequence[Sequence[object]],
    *,
    shrink: Collection[str] = (),
    spare: Sequence[str] = (),
    styles: Mapping[str, str] | None = None,
) -> None:
    """Print aligned columns. On a terminal no line is wider than the terminal.

    To fit, the columns in `spare` are left out in turn, and those in `shrink` are cut first.
    `styles` maps a cell's text, or else its column's header, to a rich style.
    """
    from rich.cells import cell_len, set_cell_size

    lines = [list(headers), *([sanitized(str(cell)) for cell in row] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    if sys.stdout.isatty():
        widths = _fitted_widths(dict(zip(headers, widths, strict=True)), shrink, spare)
    styles = styles or {}
    for number, line in enumerate(lines):
        cells = []
        for header, text, width in zip(headers, line, widths, strict=True):
            if width < 0:
                continue
            style = "bold" if number == 0 else styles.get(text) or styles.get(header)
            if cell_len(text) > width:
                text = _cut(text, width, keep_end=_is_path(text))
            padded = text if header == headers[-1] else set_cell_size(text, width)
            cells.append(styled(padded, style))
        print((" " * _COLUMN_GAP).join(cells).rstrip())


def fitted(text: str, indent: int, *, keep_end: bool = False) -> str:
    """On a terminal, cut the text to what is left of the line."""
    if not sys.stdout.isatty():
        return text
    import shutil

    from rich.cells import cell_len

    room = max(_NARROWEST_COLUMN, shutil.get_terminal_size().columns - indent)
    return text if cell_len(text) <= room else _cut(text, room, keep_end)


def print_fields(fields: Mapping[str, str | None]) -> None:
    """Print one labelled line for each field that has a value."""
    shown = {label: value for label, value in fields.items() if value}
    width = max(map(len, shown))
    for label, value in shown.items():
        print(styled(label.ljust(width), "bold"), sanitized(value), sep=" " * _COLUMN_GAP)


def styled(text: str, style: str | None) -> str:
    """Apply a rich style, such as "bold red", unless the output is to have no colour."""
    no_colour = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    if not style or not sys.stdout.isatty() or no_colour:
        return text
    from rich.style import Style

    return Style.parse(style).render(text)


def _fitted_widths(
    widths: dict[str, int], shrink: Collection[str], spare: Sequence[str]
) -> list[int]:
    """The width of each column, or -1 for one that is left out."""
    import shutil

    headers, room = list(widths), shutil.get_terminal_size().columns + _COLUMN_GAP
    for header in spare:
        least = [min(w, _READABLE_COLUMN) if name in shrink else w for name, w in widths.items()]
        if sum(least) + _COLUMN_GAP * len(least) > room:
            widths.pop(header, None)
    for _ in range(sum(widths.values()) + _COLUMN_GAP * len(widths) - room):
        flexible = [name for name in shrink if widths.get(name, 0) > _NARROWEST_COLUMN]
        widest = max(flexible or widths, key=widths.__getitem__)
        widths[widest] = max(1, widths[widest] - 1)
    return [widths.get(header, -1) for header in headers]


def _is_path(text: str) -> bool:
    """A path is cut at its start, since its end says the most. A slash command is no path."""
    return text.startswith(("/", "~/")) and "/" in text.partition(" ")[0][1:]


def _cut(text: str, width: int, keep_end: bool) -> str:
    from rich.cells import set_cell_size

    if keep_end:
        return "…" + set_cell_size(text[::-1], width - 1)[::-1]
    return set_cell_size(text, width - 1) + "…"
